"""What people read of a result: sentences, a summary, the evidence and the page."""

"""The results of a run: their files, the comparisons between methods, and the report."""

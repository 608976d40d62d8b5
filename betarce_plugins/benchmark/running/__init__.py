"""Running a suite: its definition, the work in each cell, and the measurements."""

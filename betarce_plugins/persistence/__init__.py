"""Saved fits: the file's format, and how the files of earlier releases are read."""

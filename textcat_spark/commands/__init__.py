"""The six jobs. The command line, `jobs/` and Python callers all run these functions."""

"""What users call. The command line and `jobs/` call the same functions."""

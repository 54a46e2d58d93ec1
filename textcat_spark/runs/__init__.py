"""Run folders: what is in them, how they are published safely, and how they are found and read."""

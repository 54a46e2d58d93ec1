"""Drills against real servers. Run each from the repository root: python -m scripts.drills.NAME --help."""

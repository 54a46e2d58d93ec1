"""Failure drills. Run each from the repository root: python -m scripts.drills.NAME CORPUS."""

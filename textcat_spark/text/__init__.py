"""Text to terms: clean, fold characters, find words, filter them, and count them into blocks."""

"""Text to terms: fold characters, find words, filter them, and count them into blocks."""

"""From the term × class table to a vocabulary."""

"""What every stage shares: array operations, labelled vectors, and collections in pieces."""

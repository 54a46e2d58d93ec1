"""A fitted model, its predictions and its metrics."""

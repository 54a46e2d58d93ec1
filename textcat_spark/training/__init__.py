"""The one way from blocks to a model, and the folds, tuning and comparison that are built on it."""

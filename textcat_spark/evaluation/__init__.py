"""Measuring models: splits, metrics, cross-validation, and the automatic choice of settings."""

"""Scoring and learning: the one door to the model and the store."""

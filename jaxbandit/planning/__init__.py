"""Staged experiments: a saved plan, and the next stage from observed results."""

"""The evaluators, and the searches for the worst case that run on either."""

"""Bayes and minimax strategies for two arms."""

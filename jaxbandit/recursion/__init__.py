"""Noise-free evaluation of two-armed policies."""

"""Gradient descent on a policy's parameters."""

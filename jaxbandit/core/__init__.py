"""Foundations: the policy protocol, bandits, random draws and the numerics they share."""

"""Worst cases, minimax strategies and tuning, over either evaluator."""

"""Regret: what the items given to each arm lose against the best arm."""

from typing import Any

import jax.numpy as jnp
import numpy as np


def gaps_of(means: np.ndarray) -> np.ndarray:
    """How far each of the means [..., arms] lies below the best."""
    return means.max(axis=-1, keepdims=True) - means


def regret_of(gaps: Any, pulls: Any) -> Any:
    """[..., replications], from gaps [..., arms] and pulls [..., arms, replications]."""
    formula = "...k,...kr->...r"
    if isinstance(pulls, np.ndarray):
        return np.einsum(formula, gaps, pulls)
    return jnp.einsum(formula, gaps, pulls, precision="highest")


def regret_unit(sd: np.ndarray, horizon: int) -> float:
    """sqrt(D N) with D the largest variance: regret divided by this is the scaled regret."""
    return float(sd.max() * np.sqrt(horizon))

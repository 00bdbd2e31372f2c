"""Large means, kept out of float32 so that rounding does not pass for evidence."""

import numpy as np
from jaxtyping import Float

from jaxbandit.bandits import Bandit
from jaxbandit.model.binding import BoundPolicy

# Rounding must stay under this share of the standard error at the horizon.
_ROUNDING_SHARE = 0.02


def offset(
    bound: BoundPolicy, means: Float[np.ndarray, "... arms"], unless_below: float = 0
) -> Float[np.ndarray, "... 1"]:
    """The part of every reward that stays on the host, in float64.

    It is the best mean, if neither the policy nor the rewards' noise depends on it.
    """
    best = means.max(axis=-1, keepdims=True)
    return np.where(_is_centred(bound) & (np.abs(best) >= unless_below), best, 0)


def largest_mean(bound: BoundPolicy, bandit: Bandit) -> float:
    """No mean is further than this from zero, once its offset is taken off."""
    low, high = bandit.extreme_means
    return high - low if _is_centred(bound) else max(-low, high)


def _is_centred(bound: BoundPolicy) -> bool:
    return bound.problem.distribution.shiftable and bound.policy.shift_invariant


def check_resolution(bound: BoundPolicy, bandit: Bandit) -> None:
    problem = bound.problem
    if problem.distribution.binary:
        return
    size = np.abs(bandit.possible_means.max(axis=-1) - offset(bound, bandit.points)).max()
    if size * 2.0**-24 > _ROUNDING_SHARE * problem.sd.min() / np.sqrt(problem.horizon):
        raise ValueError(
            f"means near {size:g} are too large beside sd {problem.sd.min():g} for "
            f"{type(bound.policy).__name__} in float32; subtract a constant from the means, "
            "or set shift_invariant = True on a policy that only compares arms"
        )

"""Policies that know a level eta which only the best arm's mean reaches."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxbandit.model.noise import Noise
from jaxbandit.model.param import param
from jaxbandit.model.policy import Choice, Policy
from jaxbandit.model.seen import Problem, Seen
from jaxbandit.policies.recovery import until_exposed

# Five reach float32's precision from any start. Rewards of 0 and 1 keep every a below 1 when it
# matters, which leaves the start almost exact.
_ROOT_STEPS, _BINARY_ROOT_STEPS = 5, 1


class NoMR(Policy):
    """NoMR-Bandit of Yang, Wang, Gao and Chen (2018).

    If some sample mean m reaches eta, take the largest. Otherwise draw an arm in proportion to
    1 / (a + C), with a = (m (m - eta) / eta)^2. C is `c`, or by default the root of
    sum 1 / (a + C) = 1. The paper's line 9 sums to one only at that root; here it always does.
    """

    eta: float = param(above=0, tune=False)
    c: float | None = param(None, above=0)

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        a = (seen.means * (seen.means / self.eta - 1)) ** 2
        steps = _BINARY_ROOT_STEPS if seen.distribution.binary else _ROOT_STEPS
        offset = _root(a, steps) if self.c is None else self.c
        return exploit_or_explore(seen, self.eta, weights=1 / (a + offset))

    def recovery_time(self, problem: Problem, means: Float[np.ndarray, "points arms"]) -> ArrayLike:
        # A small fixed c can starve the best arm.
        return until_exposed(self.eta, problem, means) if self.c is None else np.inf


class VZ(Policy):
    """The largest sample mean if it reaches eta; otherwise any arm, uniformly.

    Reconstructed from what Yang et al. (2018) say of Vakili and Zhao (2013).
    """

    eta: float = param(tune=False)

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        return exploit_or_explore(seen, self.eta, weights=None)

    def recovery_time(self, problem: Problem, means: Float[np.ndarray, "points arms"]) -> ArrayLike:
        return until_exposed(self.eta, problem, means)


class RS(Policy):
    """Risk-sensitive satisficing: the largest n (m - eta), for n items with sample mean m.

    After Tamatsukuri and Takahashi (2019), read second hand.
    """

    eta: float = param(tune=False)

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        surplus = seen.totals - seen.n * self.eta
        # Different counts can tie, as 3 of 5 and 7 of 10 do at 0.8. Rounding must not part them.
        slack = 2e-7 * jnp.abs(self.eta) * seen.t
        return Choice(jnp.minimum(surplus, surplus.max() - slack))

    def recovery_time(self, problem: Problem, means: Float[np.ndarray, "points arms"]) -> ArrayLike:
        return until_exposed(self.eta, problem, means)


def exploit_or_explore(seen: Seen, level: Array | float, weights: Array | None) -> Choice:
    """The largest sample mean if it reaches `level`; otherwise a draw by `weights`."""
    excess = seen.excess(level)
    # Arms below the level all tie, so the weights decide only when no arm reaches it.
    scores = jnp.where(excess >= 0, excess, -1)
    return Choice(scores, weights=None if weights is None else jnp.where(excess >= 0, 1, weights))


def _root(a: Array, steps: int) -> Array:
    """The root C of sum 1 / (a + C) = 1, by Newton's method on the reciprocal of the sum."""
    offset = jnp.maximum(len(a) - a.mean(), 1 - a.min())
    for _ in range(steps):
        weights = 1 / (a + offset)
        total = weights.sum()
        offset += total * (total - 1) / (weights**2).sum()
    return offset

"""Policies that know the best mean. Below, n is an arm's items and m its sample mean."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxbandit.model.noise import Noise
from jaxbandit.model.param import param
from jaxbandit.model.policy import Choice, Policy
from jaxbandit.model.seen import Problem, Seen
from jaxbandit.numerics.samplers import scaled_tail
from jaxbandit.policies.near_optimal import exploit_or_explore
from jaxbandit.policies.recovery import until_exposed


class GCLStar(Policy):
    """The smallest n max(best_mean - m, 0)^2.

    Recalled: Salomon and Audibert (2011) was not at hand.
    """

    best_mean: float = param(tune=False)

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        return Choice(-seen.n * jnp.minimum(seen.excess(self.best_mean), 0) ** 2)

    def recovery_time(self, problem: Problem, means: Float[np.ndarray, "points arms"]) -> ArrayLike:
        return until_exposed(self.best_mean, problem, means)


class APT(Policy):
    """The smallest sqrt(n) (|m - threshold| + margin), from Locatelli et al. (2016)."""

    threshold: float = param(tune=False)
    margin: float = param(0.0, low=0)

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        return Choice(-jnp.sqrt(seen.n) * (jnp.abs(seen.excess(self.threshold)) + self.margin))

    def recovery_time(self, problem: Problem, means: Float[np.ndarray, "points arms"]) -> ArrayLike:
        return until_exposed(self.threshold, problem, means)


class BPR(Policy):
    """Policy 2 of Bubeck, Perchet and Rigollet (2013).

    The largest m if it reaches best_mean - gap / 2; otherwise a draw in proportion to
    1 / (best_mean - m)^2.
    """

    best_mean: float = param(tune=False)
    gap: float = param(low=0, tune=False)

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        weights = 1 / (self.best_mean - seen.means) ** 2
        return exploit_or_explore(seen, self.best_mean - self.gap / 2, weights)

    def recovery_time(self, problem: Problem, means: Float[np.ndarray, "points arms"]) -> ArrayLike:
        return until_exposed(self.best_mean - self.gap / 2, problem, means)


class BL(Policy):
    """Draw by the logit -n d^2 / 3 + ln(n) / 2 - ln Phi(sqrt(2 n / 3) (d - gap / sd)).

    Here d = (best_mean - m) / sd. Recalled: Bubeck and Liu (2013) was not at hand.
    """

    best_mean: float = param(tune=False)
    gap: float = param(low=0, tune=False)

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        n, shortfall = seen.n, (self.best_mean - seen.means) / seen.sd
        gap = self.gap / seen.sd
        x = jnp.sqrt(2 * n / 3) * (shortfall - gap)
        # Below zero, Phi's factor exp(-x^2 / 2) joins the exponent, so that nothing underflows.
        exponent = -n / 3 * jnp.where(x < 0, gap * (2 * shortfall - gap), shortfall**2)
        phi = jnp.where(x < 0, 0, 1) + jnp.where(x < 0, 1, -jnp.exp(-x * x / 2)) * scaled_tail(x)
        weights = jnp.exp(exponent - exponent.max()) * jnp.sqrt(n) / phi
        return Choice(jnp.zeros(seen.arms), weights=weights)

    def recovery_time(self, problem: Problem, means: Float[np.ndarray, "points arms"]) -> ArrayLike:
        return until_exposed(self.best_mean - self.gap / 2, problem, means)

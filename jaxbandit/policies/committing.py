"""Policies that alternate the arms and then give all that remains to the leader."""

import jax.numpy as jnp
from jax import Array
from jax.scipy.special import ndtri

from jaxbandit.model.noise import Noise
from jaxbandit.model.param import param
from jaxbandit.model.policy import Choice, Policy
from jaxbandit.model.seen import Seen


class Threshold(Policy):
    """Vogel's strategy, as in Kolnogorov (2016), for two arms.

    Alternate. Commit when the counts are equal and |s1 - s2| > alpha sqrt(D N), where D is 1/4
    for Bernoulli arms and the mean variance for Gaussian ones.
    """

    alpha: float = param(0.584, above=0, smooth=True)

    shift_invariant = alternates = two_arms_only = True

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        limit = self.alpha * jnp.sqrt(jnp.mean(seen.sd**2) * seen.horizon)
        return _alternate(seen, commit=_lead(seen) - limit)


class ExploreThenCommit(Policy):
    """The two-stage trial: alternate until share x N items are used and the counts are equal."""

    share: float = param(above=0, high=1)

    shift_invariant = alternates = True

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        # The factor undoes rounding: in float32, 0.1 x 1000 need not be 100.
        return _alternate(seen, commit=seen.items - self.share * seen.horizon * (1 - 2e-7))


class Anscombe(Policy):
    """The sequential trial studied by Lai, Levin, Robbins and Siegmund (1980), for two arms.

    Alternate. With n items on each arm and z = |s1 - s2| / sqrt(2 n D), commit once
    1 - Phi(z) <= n / N. Recalled: the paper was not at hand.
    """

    shift_invariant = alternates = two_arms_only = True

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        items = jnp.asarray(seen.outcomes, jnp.float32)
        limit = -ndtri(items / 2 / seen.horizon) * jnp.sqrt(items * jnp.mean(seen.sd**2))
        return _alternate(seen, commit=_lead(seen) - limit)


def _lead(seen: Seen) -> Array:
    return jnp.abs(seen.totals[0] - seen.totals[1])


def _alternate(seen: Seen, commit: Array) -> Choice:
    are_equal = seen.counts.max() == seen.counts.min()
    return Choice(seen.lag, jnp.where(are_equal, commit, -jnp.inf))

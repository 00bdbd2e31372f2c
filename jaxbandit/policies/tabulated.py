"""A strategy for two Bernoulli arms given as a table, which `bayes` and `minimax` return."""

from typing import TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxbandit.model.noise import Noise
from jaxbandit.model.policy import Choice, Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.seen import Problem, Seen
from jaxbandit.numerics.precision import AnyArray

Counts = TypeVar("Counts", np.ndarray, Array)


class CountTable(Policy):
    """Play the first arm with the chance that `table` gives for the counts and totals so far.

    The table lists the states after 0, 1, ..., horizon - 1 items, each in the order of `rank`.
    """

    horizon: int
    table: Float[AnyArray, " states"]

    two_arms_only = True
    needs = ("binary",)

    def opens(self, problem: Problem) -> bool:
        return False

    def schedule(self, horizon: int, whole: bool) -> Schedule:
        if horizon != self.horizon:
            raise ValueError(f"this strategy is for horizon {self.horizon}, got {horizon}")
        return Schedule.of(horizon)

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        t = seen.outcomes
        earlier = t * (t + 1) * (t + 2) * (t + 3) // 24
        index = earlier + rank(seen.counts[0], seen.totals[0], seen.totals[1])
        first = jnp.asarray(self.table).at[index].get(mode="clip")
        return Choice(jnp.zeros(2), weights=jnp.where(jnp.arange(2) == 0, first, 1 - first))


def rank(n1: Counts, s1: Counts, s2: Counts) -> Counts:
    """A state's place among those with the same number of items, from the counts and totals.

    It does not depend on that number, so each layer of states is a prefix of the next.
    """
    x = n1 + s2
    return x * (x + 1) * (x + 2) // 6 + n1 * (n1 + 1) // 2 + s1

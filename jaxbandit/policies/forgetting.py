"""UCB for means that change.

Both rules are recalled: Garivier and Moulines (2011) was not at hand.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxbandit.model.noise import Noise
from jaxbandit.model.param import param
from jaxbandit.model.policy import Choice, Outcome, Policy
from jaxbandit.model.seen import Problem, Seen
from jaxbandit.policies.index import upper_confidence_bounds


class SlidingWindowUCB(Policy):
    """`UCB` on the last `window` outcomes alone. An arm with none of them comes first.

    A batch counts whole, until that many outcomes have shown after it.
    """

    window: int = param(low=1, static=True)
    c: float = param(2.0, low=0)

    shift_invariant = True

    def recent_items(self) -> int:
        return self.window

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        recent, time = seen.recent, seen.t
        if seen.problem.schedule.single:
            time = jnp.minimum(time, self.window + 1)
        else:  # The window may hold a part of a batch more.
            time = jnp.minimum(time, jnp.maximum(recent.n.sum(), self.window) + 1)
        return _unless_forgotten(seen, recent.n, recent.totals, time, self.c)


class _Discounted(NamedTuple):
    n: Float[Array, " arms"]
    totals: Float[Array, " arms"]


class DiscountedUCB(Policy):
    """`UCB` on counts and totals that every later outcome multiplies by `discount`.

    The time t is the sum of those counts, plus one.
    """

    discount: float = param(above=0, high=1)
    c: float = param(2.0, low=0)

    shift_invariant = True

    def init(self, problem: Problem) -> _Discounted:
        return _Discounted(jnp.zeros(problem.arms), jnp.zeros(problem.arms))

    def update(self, seen: Seen, prepared: None, outcome: Outcome) -> _Discounted:
        kept, played = self.discount**outcome.items, jnp.arange(seen.arms) == outcome.arm
        return _Discounted(
            kept * seen.state.n + jnp.where(played, outcome.items, 0),
            kept * seen.state.totals + jnp.where(played, outcome.total, 0),
        )

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        n, totals = seen.state
        return _unless_forgotten(seen, n, totals, n.sum() + 1, self.c)


def _unless_forgotten(seen: Seen, n: Array, totals: Array, time: Array, c: float) -> Choice:
    return Choice(jnp.where(n > 0, upper_confidence_bounds(seen, n, totals, time, c), jnp.inf))

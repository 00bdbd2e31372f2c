"""The step at which an alternating policy commits on two Bernoulli arms, whatever they paid.

A recursion can stop there. So a two-stage trial costs only its first stage, at any horizon.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.seen import observe
from jaxbandit.model.transition import can_commit, choose

# The items on each arm that the recursion's limit on states allows.
_MOST_ITEMS = 4000


def until_certain_commitment(bound: BoundPolicy) -> Schedule | None:
    """The steps up to that one, and then a single item in which to make the commitment."""
    schedule = bound.problem.schedule
    if not (bound.policy.alternates and can_commit(bound)):
        return None
    steps = np.arange(min(int(schedule.steps), 2 * _MOST_ITEMS + 1))
    starts = np.asarray(schedule.items_before(steps))
    counts, equal = [0, 0], []
    for step, size in enumerate(np.diff(starts).tolist(), start=1):
        counts[counts[1] < counts[0]] += size
        if counts[0] == counts[1] <= _MOST_ITEMS:
            equal.append((step, counts[0]))
    if not equal:
        return None
    # Equal totals are the hardest case for any sensible rule, and quick to try at every step.
    at, each = np.array(equal, np.int32).T
    for step, count in np.array(equal)[np.asarray(_commits(bound, at, each, each // 2, each // 2))]:
        first, second = np.ogrid[: count + 1, : count + 1]
        if _commits(bound, step, count, first, second).all():
            return Schedule.of(2 * count + 1, np.diff(np.r_[starts[: step + 1], 2 * count + 1]))
        break
    return None


@jax.jit
def _commits(bound: BoundPolicy, *states: Array) -> Array:
    def one(step: Array, count: Array, *totals: Array) -> Array:
        seen = observe(bound.problem, jnp.stack([count, count]), jnp.stack(totals), step)
        commit = choose(bound, seen).commit
        assert commit is not None
        return commit > 0

    return jnp.vectorize(one)(*(each.astype(jnp.int32) for each in states))

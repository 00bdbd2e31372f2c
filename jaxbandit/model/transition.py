"""One step of a policy: observe, choose, allocate, update.

Simulation, `step` and a plan's `next` all take their steps through these functions, and the
recursions through the first two. They are for one replication, except that `allocate` takes any
trailing axes.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int, PyTree, Shaped

from jaxbandit.bandits.allocation import Allocation
from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.noise import NO_NOISE, Noise
from jaxbandit.model.picking import pick
from jaxbandit.model.policy import Choice, Outcome
from jaxbandit.model.seen import Seen, observe
from jaxbandit.numerics.division import correctly_rounded
from jaxbandit.numerics.precision import narrow

#: Whether a step is in the opening round. A plain `False` leaves that round out of the program.
Opening = Bool[Array, ""] | bool


class Stance(NamedTuple):
    """The arm played last, and whether the policy has committed to it."""

    arm: Int[Array, "*lanes"]
    committed: Bool[Array, "*lanes"]


@correctly_rounded
def choose(
    bound: BoundPolicy,
    seen: Seen,
    noise: Noise = NO_NOISE,
    opening: Opening | None = None,
) -> Choice:
    """The policy's choice, overruled in the opening round and turned to the leader on commit.

    A NaN anywhere in the choice ends up in its scores or weights, where evaluators notice it.

    Args:
        opening: By default it is read from the counts.
    """
    if opening is None:
        opening = bound.opens and (seen.counts == 0).any()
    choice = bound.own_choice(seen, noise)
    scores, commit, weights, overruled = *choice, opening
    if commit is not None:
        commit = jnp.where(opening, -jnp.inf, commit)
        scores = jnp.where(commit <= 0, scores, jnp.where(commit > 0, seen.means, jnp.nan))
        overruled = opening | (commit > 0)
    if weights is not None:
        weights = jnp.where(overruled, 1, jnp.where(weights < 0, jnp.nan, weights))
    first_tries = untried(seen.counts, seen.more.pending).scores
    return Choice(jnp.where(opening, first_tries, scores), commit, weights)


def allocate(
    choice: Choice, tie: Float[Array, "*lanes"], items: Int[Array, ""], before: Stance
) -> tuple[Allocation, Stance]:
    """Give out a step's items. `tie` is a uniform draw; a commitment outlasts later choices."""
    arm, committed = pick(choice, tie), before.committed
    if choice.commit is not None:
        arm = jnp.where(committed, before.arm, arm)
        committed |= (choice.commit > 0) & (items > 0)
    return Allocation(arm, items), Stance(arm, committed)


@correctly_rounded
def update(
    bound: BoundPolicy,
    seen: Seen,
    allocation: Allocation,
    totals: Shaped[Array, " arms"],
    chance: Array,
) -> PyTree:
    """The policy's own state after a step in which the arms paid `totals`.

    A step with no items leaves it as it was.
    """
    outcome = Outcome(allocation.arm, allocation.items, totals.sum(dtype=totals.dtype), chance)
    return jax.tree.map(
        lambda old, new: jnp.where(allocation.items > 0, new, old).astype(old.dtype),
        seen.state,
        bound.policy.update(seen, bound.prepared, outcome),
    )


def can_commit(bound: BoundPolicy) -> bool:
    """Whether a policy with no noise or state ever returns a `commit`."""
    return _any_choice.eval_shape(narrow(bound)).commit is not None


def opening_steps(bound: BoundPolicy) -> Int[Array, ""] | int:
    """A policy that opens plays the arms in turn, until each has an outcome to show."""
    schedule, arms, delay = bound.problem.schedule, bound.problem.arms, bound.problem.delay
    if delay is None:
        return arms
    if schedule.starts is not None:
        ends = jnp.asarray(schedule.starts)
        return (ends[:-1] - delay < ends[min(arms, schedule.steps)]).sum(dtype=jnp.int32)
    return arms + jnp.minimum(-(-delay // schedule.size(jnp.int32(0))), schedule.steps - arms)


def untried(counts: Int[Array, " arms *lanes"], pending: Array | None) -> Choice:
    """The choice in the opening round."""
    if pending is None:
        return Choice((counts == 0).astype(jnp.float32))
    return Choice(-(counts + pending).astype(jnp.float32))


@jax.jit
def _any_choice(bound: BoundPolicy) -> Choice:
    """Only its shape is used. Under `jit` it is traced once for each kind of policy."""
    counts = jnp.ones(bound.problem.arms, jnp.int32)
    return choose(bound, observe(bound.problem, counts, counts, counts[0]))

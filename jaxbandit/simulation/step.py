"""`step`: a policy's next move on observed counts and totals."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int, PyTree, Shaped
from numpy.typing import ArrayLike

from jaxbandit.bandits import Bernoulli, family_named
from jaxbandit.bandits.allocation import Allocation
from jaxbandit.model import transition
from jaxbandit.model.binding import BoundPolicy, bind, unusable_choice
from jaxbandit.model.centring import offset
from jaxbandit.model.picking import chances
from jaxbandit.model.policy import Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.seen import observe
from jaxbandit.model.sweep import check_single, following
from jaxbandit.numerics import generator
from jaxbandit.numerics.precision import narrow
from jaxbandit.simulation.block import draw_noise
from jaxbandit.utils import checks
from jaxbandit.utils.placement import from_the_cpu

# Means under this many sd are not centred, so that a move's scores stay recognisable.
_LARGE_MEAN = 10

#: The counts, the totals and the step.
Observed = tuple[Int[Array, " arms"], Shaped[Array, " arms"], Int[Array, ""]]


@dataclasses.dataclass(frozen=True, eq=False)
class Move:
    """Give `items` items to `arm`, then call `after` with their total reward.

    Attributes:
        allocation: The same, as items for each arm.
        commit: The policy has committed, so `items` is all that remains.
        scores: Those that decided, with the policy's own noise in them.
        chances: The probability with which each arm was drawn, given those scores.
        counts, totals: What the move is based on.
    """

    arm: int
    items: int
    allocation: Int[np.ndarray, " arms"]
    commit: bool
    scores: Float[np.ndarray, " arms"]
    chances: Float[np.ndarray, " arms"]
    counts: Int[np.ndarray, " arms"]
    totals: Shaped[np.ndarray, " arms"]
    _bound: BoundPolicy = dataclasses.field(repr=False)
    _state: PyTree = dataclasses.field(repr=False)
    _key: np.ndarray = dataclasses.field(repr=False)

    @from_the_cpu
    def after(self, total: float) -> "Move | None":
        """The next move, with the policy's own state carried on; None at the horizon."""
        bound, state = self._bound, self._state
        if bound.problem.distribution.binary:
            total = checks.whole("total", total, 0, self.items)
        else:
            total = checks.real("total", total)
        paid = (self.allocation > 0) * total
        counts, totals = self.counts + self.allocation, self.totals + paid
        if counts.sum() == bound.problem.horizon:
            return None
        if bound.has_state:
            before = observations(bound, self.counts, self.totals)
            state = _update(bound, before, state, *narrow((self.arm, self.items, paid)))
        return move_at(bound, counts, totals, state, self._key)


@from_the_cpu
def step(
    policy: Policy,
    counts: ArrayLike,
    totals: ArrayLike,
    *,
    horizon: int,
    batch_size: ArrayLike = 1,
    family: str = Bernoulli.family,
    sd: ArrayLike = 1.0,
    seed: int | None = None,
) -> Move:
    """What a policy does next, given each arm's items and total reward.

    A policy with state of its own must start from counts of zero and go on with `Move.after`.

    Args:
        sd: For a family that takes one.
        seed: Fixes the tie-breaks and the policy's noise; by default they are new each time.
    """
    check_single(policy, "step")
    distribution = family_named(family)
    for name in following(policy):
        raise ValueError(f"step has no true means for {name} to follow; give it a number")
    counts, binary = checks.wholes("counts", counts, low=0), distribution.binary
    totals = checks.wholes("totals", totals, low=0) if binary else checks.vector("totals", totals)
    if len(totals) != len(counts) or len(counts) < 2:
        raise ValueError(
            f"counts and totals need one value for each of two or more arms, "
            f"got {counts} and {totals}"
        )
    if (totals[counts == 0] != 0).any() or (binary and (totals > counts).any()):
        raise ValueError(f"totals {totals} are impossible with counts {counts}")
    schedule = Schedule.of(horizon, batch_size)
    if counts.sum() >= schedule.horizon:
        raise ValueError(f"counts {counts} leave no items of the horizon {schedule.horizon}")
    bound = narrow(bind(policy, distribution.example(len(counts), sd), schedule))
    if bound.has_state and counts.any():
        raise ValueError(
            f"{type(policy).__name__} keeps state that counts and totals do not show; "
            "start from counts of zero and go on with Move.after"
        )
    key = generator.key_of(None if seed is None else checks.seed(seed))
    return move_at(bound, counts, totals, narrow(bound.policy.init(bound.problem)), key)


def move_at(
    bound: BoundPolicy,
    counts: np.ndarray,
    totals: np.ndarray,
    state: PyTree,
    key: np.ndarray,
    step: int | None = None,
) -> Move:
    """The transition on real data, in the step that the items have reached unless `step` says."""
    _, overshoot = bound.problem.schedule.reaching(counts.sum() + 1)
    seen = observations(bound, counts, totals, step)
    arm, allocation, commit, scores, odds = jax.device_get(
        _decide(bound, seen, state, key, np.int32(overshoot + 1))
    )
    if arm >= len(counts):
        raise unusable_choice(bound.policy)
    allocation = allocation.astype(np.int64)
    decision = int(arm), int(allocation.sum()), allocation, bool(commit), scores, odds
    return Move(*decision, counts, totals, bound, state, key)


def observations(
    bound: BoundPolicy, counts: np.ndarray, totals: np.ndarray, step: int | None = None
) -> Observed:
    """The counts, totals and step, as `observe` takes them."""
    problem = bound.problem
    # A policy's own state is built from uncentred rewards, and must match what it sees.
    if problem.distribution.shiftable and counts.any() and not bound.has_state:
        means = totals[counts > 0] / counts[counts > 0]
        totals = totals - counts * offset(bound, means, _LARGE_MEAN * float(problem.sd.min()))
    reached = problem.schedule.reaching(counts.sum() + 1)[0] - 1
    return narrow((counts, totals, reached if step is None else step))


@jax.jit
def _decide(bound: BoundPolicy, observed: Observed, state: PyTree, key: Array, items: Array) -> Any:
    seen = observe(bound.problem, *observed, state)
    lane = jnp.zeros(1, jnp.int32)
    noise = jax.tree.map(lambda drawn: drawn[:, 0], draw_noise(bound, key, lane, seen.items))
    tie = generator.uniform(generator.words(key, 0, lane[0], seen.items)[1])
    choice, free = transition.choose(bound, seen, noise), transition.Stance(lane[0], lane[0] > 0)
    allocation, (arm, commit) = transition.allocate(choice, tie, items, free)
    # There is nothing to decide after a commitment, so its later steps are joined to this one.
    rest = allocation._replace(items=jnp.where(commit, bound.problem.horizon - seen.items, items))
    return arm, rest.per_arm(seen.arms), commit, choice.scores, chances(choice)


@jax.jit
def _update(
    bound: BoundPolicy, observed: Observed, state: PyTree, arm: Array, items: Array, paid: Array
) -> PyTree:
    seen = observe(bound.problem, *observed, state)
    return transition.update(bound, seen, Allocation(arm, items), paid)

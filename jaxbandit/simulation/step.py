"""`step`: a policy's next move on observed counts and totals."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int, PyTree, Shaped
from numpy.typing import ArrayLike

from jaxbandit.bandits import Bandit, Bernoulli, family_named
from jaxbandit.bandits.allocation import Allocation
from jaxbandit.model import transition
from jaxbandit.model.binding import BoundPolicy, bind, unusable_choice
from jaxbandit.model.centring import offset
from jaxbandit.model.noise import draw_noise
from jaxbandit.model.picking import chances
from jaxbandit.model.policy import Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.seen import More, observe
from jaxbandit.model.sweep import check_single, following
from jaxbandit.numerics import generator
from jaxbandit.numerics.precision import AnyArray, narrow
from jaxbandit.utils import checks
from jaxbandit.utils.placement import from_the_cpu

# Means under this many sd are not centred, so that a move's scores stay recognisable.
_LARGE_MEAN = 10

#: The counts, the totals and the step.
Observed = tuple[Int[Array, " arms"], Shaped[Array, " arms"], Int[Array, ""]]


class History(NamedTuple):
    """What a policy may need of the past beyond the counts and totals.

    Attributes:
        recent: The items and the totals, by arm, of each step that `seen.recent` holds.
    """

    state: PyTree = None
    squares: Float[AnyArray, " arms"] | None = None
    recent: Float[np.ndarray, "steps 2 arms"] | None = None

    @classmethod
    def empty(cls, bound: BoundPolicy) -> "History":
        arms = bound.problem.arms
        return cls(
            narrow(bound.policy.init(bound.problem)),
            np.zeros(arms) if bound.keeps_squares else None,
            None if bound.lookback.recent_items is None else np.zeros((0, 2, arms)),
        )

    def more(self, totals: Array) -> More:
        if self.recent is None:
            return narrow(More(self.squares))
        items, paid = self.recent.sum(axis=0)
        return narrow(More(self.squares, recent=(items.astype(int), paid.astype(totals.dtype))))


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
    _history: History = dataclasses.field(repr=False)
    _key: np.ndarray = dataclasses.field(repr=False)

    @from_the_cpu
    def after(self, total: float, squares: float | None = None) -> "Move | None":
        """The next move, with the policy's own state carried on; None at the horizon.

        Args:
            squares: The sum of the squared rewards, if the policy needs that of a batch.
        """
        bound = self._bound
        if bound.problem.distribution.binary:
            total = checks.whole("total", total, 0, self.items)
        else:
            total = checks.real("total", total, _valid_totals(bound.problem.distribution))
        paid = (self.allocation > 0) * total
        counts, totals = self.counts + self.allocation, self.totals + paid
        if counts.sum() == bound.problem.horizon:
            return None
        return move_at(bound, counts, totals, self._extended(paid, squares), self._key)

    def _extended(self, paid: np.ndarray, squared: float | None) -> History:
        bound, (state, squares, recent) = self._bound, self._history
        if bound.has_state:
            before = observations(bound, self.counts, self.totals)
            outcome = narrow((self.arm, self.items, paid, self.chances[self.arm]))
            state = _update(bound, before, self._history.more(before[1]), state, *outcome)
        if squares is not None:
            if squared is None and self.items > 1:
                raise ValueError(f"{bound.policy} needs a batch's sum of squares; give squares=")
            squared = paid.sum() ** 2 if squared is None else squared
            squared = checks.real("squares", squared, checks.NOT_NEGATIVE)
            squares = squares + (self.allocation > 0) * squared
        if recent is not None:
            recent = np.append(recent, [[self.allocation, paid]], axis=0)
            items = recent[:, 0].sum(axis=1)
            recent = recent[items.sum() - items.cumsum() < bound.lookback.recent_items]
        return History(state, squares, recent)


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
    totals = checks.vector("totals", totals, _valid_totals(distribution))
    totals = checks.wholes("totals", totals, low=0) if binary else totals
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
    if bound.has_history and counts.any():
        raise ValueError(
            f"{type(policy).__name__} keeps state that counts and totals do not show; "
            "start from counts of zero and go on with Move.after"
        )
    key = generator.key_of(None if seed is None else checks.seed(seed))
    return move_at(bound, counts, totals, History.empty(bound), key)


def _valid_totals(distribution: type[Bandit]) -> checks.Range:
    # A user's family may have positive means and yet negative rewards.
    is_positive = distribution.valid_means.low >= 0 and distribution.is_built_in()
    return checks.NOT_NEGATIVE if is_positive else checks.FINITE


def move_at(
    bound: BoundPolicy,
    counts: np.ndarray,
    totals: np.ndarray,
    history: History,
    key: np.ndarray,
    step: int | None = None,
) -> Move:
    """The transition on real data, in the step that the items have reached unless `step` says."""
    _, overshoot = bound.problem.schedule.reaching(counts.sum() + 1)
    seen = observations(bound, counts, totals, step)
    arm, allocation, commit, scores, odds = jax.device_get(
        _decide(bound, seen, history.more(seen[1]), history.state, key, np.int32(overshoot + 1))
    )
    if arm >= len(counts):
        raise unusable_choice(bound.policy)
    allocation = allocation.astype(np.int64)
    decision = int(arm), int(allocation.sum()), allocation, bool(commit), scores, odds
    return Move(*decision, counts, totals, bound, history, key)


def observations(
    bound: BoundPolicy, counts: np.ndarray, totals: np.ndarray, step: int | None = None
) -> Observed:
    """The counts, totals and step, as `observe` takes them."""
    problem = bound.problem
    # A policy's own state is built from uncentred rewards, and must match what it sees.
    if problem.distribution.shiftable and counts.any() and not bound.has_history:
        means = totals[counts > 0] / counts[counts > 0]
        totals = totals - counts * offset(bound, means, _LARGE_MEAN * float(problem.sd.min()))
    reached = problem.schedule.reaching(counts.sum() + 1)[0] - 1
    return narrow((counts, totals, reached if step is None else step))


@jax.jit
def _decide(
    bound: BoundPolicy, observed: Observed, more: More, state: PyTree, key: Array, items: Array
) -> Any:
    seen = observe(bound.problem, *observed, state, more=more)
    lane = jnp.zeros(1, jnp.int32)
    noise = jax.tree.map(
        lambda drawn: drawn[:, 0], draw_noise(bound.wanted_noise, key, lane, seen.items)
    )
    tie = generator.uniform(generator.words(key, 0, lane[0], seen.items)[1])
    choice, free = transition.choose(bound, seen, noise), transition.Stance(lane[0], lane[0] > 0)
    allocation, (arm, commit) = transition.allocate(choice, tie, items, free)
    # There is nothing to decide after a commitment, so its later steps are joined to this one.
    rest = allocation._replace(items=jnp.where(commit, bound.problem.horizon - seen.items, items))
    return arm, rest.per_arm(seen.arms), commit, choice.scores, chances(choice)


@jax.jit
def _update(
    bound: BoundPolicy,
    observed: Observed,
    more: More,
    state: PyTree,
    arm: Array,
    items: Array,
    paid: Array,
    chance: Array,
) -> PyTree:
    seen = observe(bound.problem, *observed, state, more=more)
    return transition.update(bound, seen, Allocation(arm, items), paid, chance)

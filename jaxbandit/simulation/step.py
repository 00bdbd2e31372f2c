"""`step`: a policy's next move on observed counts and totals."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.model.bandit import sd_of
from jaxbandit.model.binding import BoundPolicy, bind, unusable_choice
from jaxbandit.model.picking import chances, pick
from jaxbandit.model.policy import Outcome, Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.seen import FAMILIES, Seen
from jaxbandit.model.sweep import check_single, following
from jaxbandit.numerics import generator
from jaxbandit.numerics.precision import narrow
from jaxbandit.simulation.block import draw_noise
from jaxbandit.utils import checks


@dataclasses.dataclass(frozen=True, eq=False)
class Move:
    """Give `items` items to `arm`, then call `after` with their total reward.

    Attributes:
        commit: The policy has committed, so `items` is all that remains.
        scores: Those that decided, with the policy's own noise in them.
        chances: The probability with which each arm was drawn, given those scores.
        counts, totals: What the move is based on.
    """

    arm: int
    items: int
    commit: bool
    scores: np.ndarray
    chances: np.ndarray
    counts: np.ndarray
    totals: np.ndarray
    _bound: BoundPolicy = dataclasses.field(repr=False)
    _state: Any = dataclasses.field(repr=False)
    _key: np.ndarray = dataclasses.field(repr=False)

    def after(self, total: float) -> "Move | None":
        """The next move, with the policy's own state carried on; None at the horizon."""
        bound, played = self._bound, np.arange(len(self.counts)) == self.arm
        if bound.problem.family == "bernoulli":
            total = checks.whole("total", total, 0, self.items)
        else:
            total = checks.real("total", total)
        counts, totals = self.counts + played * self.items, self.totals + played * total
        if counts.sum() == bound.problem.horizon:
            return None
        state, outcome = self._state, Outcome(*narrow((self.arm, self.items, total)))
        if bound.has_state:
            state = _update(bound, *_observed(bound, self.counts, self.totals), state, outcome)
        return _move(bound, counts, totals, state, self._key)


def step(
    policy: Policy,
    counts: Any,
    totals: Any,
    *,
    horizon: int,
    batch_size: Any = 1,
    family: str = "bernoulli",
    sd: Any = 1.0,
    seed: int | None = None,
) -> Move:
    """What a policy does next, given each arm's items and total reward.

    A policy with state of its own must start from counts of zero and go on with `Move.after`.

    Args:
        sd: For Gaussian arms; 1 by default.
        seed: Fixes the tie-breaks and the policy's noise; by default they are new each time.
    """
    check_single(policy, "step")
    checks.one_of("family", family, FAMILIES)
    for name in following(policy):
        raise ValueError(f"step has no true means for {name} to follow; give it a number")
    counts = checks.wholes("counts", counts, low=0)
    totals = (
        checks.wholes("totals", totals, low=0)
        if family == "bernoulli"
        else checks.vector("totals", totals)
    )
    if len(totals) != len(counts) or len(counts) < 2:
        raise ValueError(
            f"counts and totals need one value for each of two or more arms, "
            f"got {counts} and {totals}"
        )
    if (totals[counts == 0] != 0).any() or (family == "bernoulli" and (totals > counts).any()):
        raise ValueError(f"totals {totals} are impossible with counts {counts}")
    schedule = Schedule.of(horizon, batch_size)
    if counts.sum() >= schedule.horizon:
        raise ValueError(f"counts {counts} leave no items of the horizon {schedule.horizon}")
    bound = narrow(bind(policy, family, sd_of(family, sd, len(counts)), schedule))
    if bound.has_state and counts.any():
        raise ValueError(
            f"{type(policy).__name__} keeps state that counts and totals do not show; "
            "start from counts of zero and go on with Move.after"
        )
    key = generator.key_of(None if seed is None else checks.seed(seed))
    return _move(bound, counts, totals, narrow(bound.policy.init(bound.problem)), key)


def _observed(bound: BoundPolicy, counts: np.ndarray, totals: np.ndarray) -> tuple[Any, Any, Any]:
    """Counts, totals and the number of whole steps so far, as the policy gets them."""
    if bound.problem.family == "gaussian" and bound.policy.shift_invariant:
        level = totals.sum() / max(counts.sum(), 1)
        # Only where float32 would swallow the differences, so that scores stay recognisable.
        totals = totals - counts * level * (abs(level) > 10 * bound.problem.sd.min())
    steps, _ = bound.problem.schedule.reaching(counts.sum() + 1)
    return narrow((counts, totals, steps - 1))


def _move(
    bound: BoundPolicy, counts: np.ndarray, totals: np.ndarray, state: Any, key: np.ndarray
) -> Move:
    arm, commit, scores, odds = jax.device_get(
        _decide(bound, *_observed(bound, counts, totals), state, key)
    )
    if arm >= len(counts):
        raise unusable_choice(bound.policy)
    _, rest_of_step = bound.problem.schedule.reaching(counts.sum() + 1)
    items = bound.problem.horizon - counts.sum() if commit else rest_of_step + 1
    return Move(int(arm), int(items), bool(commit), scores, odds, counts, totals, bound, state, key)


@jax.jit
def _decide(
    bound: BoundPolicy, counts: Array, totals: Array, step: Array, state: Any, key: Array
) -> Any:
    lane, items = jnp.zeros(1, jnp.int32), counts.sum(dtype=jnp.int32)
    noise = jax.tree.map(lambda drawn: drawn[:, 0], draw_noise(bound, key, lane, items))
    choice = bound.consult(
        Seen(bound.problem, counts, totals, step, items, state), noise, (counts == 0).any()
    )
    arm = pick(choice, generator.uniform(generator.words(key, 0, lane[0], items)[1]))
    return arm, choice.commit is not None and choice.commit > 0, choice.scores, chances(choice)


@jax.jit
def _update(
    bound: BoundPolicy, counts: Array, totals: Array, step: Array, state: Any, outcome: Outcome
) -> Any:
    seen = Seen(bound.problem, counts, totals, step, counts.sum(dtype=jnp.int32), state)
    return bound.policy.update(seen, bound.prepared, outcome)

"""What a compiled call notes of its replications, at the recorded times and at the end."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int, Shaped, UInt32

from jaxbandit.bandits.allocation import Allocation
from jaxbandit.model.picking import chance_among, leading, pick
from jaxbandit.model.policy import Choice
from jaxbandit.numerics import generator
from jaxbandit.numerics.moments import mean_and_squares
from jaxbandit.numerics.over_arms import of_arm, total
from jaxbandit.numerics.precision import AnyArray, as_words, from_words
from jaxbandit.simulation.block import LaneState
from jaxbandit.simulation.course import Course
from jaxbandit.simulation.inputs import Tile

#: Where each curve lies among the rows of `Records.curves`.
CURVE_ROWS = {"regret_over_time": 0, "playing_best": 1, "counts_over_time": slice(2, None)}


class Recording(NamedTuple):
    """The optional records. A job that needs none compiles to a loop without them.

    Attributes:
        curves: At each time, the moments of the curves over a tile's lanes.
        paths: At each time, what they are made from, for every lane.
        ends, totals: The leader and the time of stopping; and the totals.
    """

    curves: bool = False
    paths: bool = False
    ends: bool = False
    totals: bool = False


class Records(NamedTuple):
    """Arrays with leading axes for the tiles.

    Attributes:
        on_best: The chance that the leader is a best arm.
        curves: Each one's mean and summed squared deviations, as the words of a float64.
        playing_best: Whether the item at each time went to a best arm.
        totals, leader, stopped_at: As in `End`, but the totals are centred.
        regret, regret_over_time, true_means: Only if the means are not fixed; they are centred too.
    """

    counts: Int[AnyArray, "*tiles arms lanes"]
    on_best: Float[AnyArray, "*tiles lanes"]
    curves: UInt32[AnyArray, "*tiles times rows 2 2"] | None = None
    counts_over_time: Int[AnyArray, "*tiles times arms lanes"] | None = None
    playing_best: Bool[AnyArray, "*tiles times lanes"] | None = None
    totals: Shaped[AnyArray, "*tiles arms lanes"] | None = None
    leader: Int[AnyArray, "*tiles lanes"] | None = None
    stopped_at: Int[AnyArray, "*tiles lanes"] | None = None
    regret: Float[AnyArray, "*tiles lanes"] | None = None
    regret_over_time: Float[AnyArray, "*tiles times lanes"] | None = None
    true_means: Float[AnyArray, "*tiles arms lanes"] | None = None

    def after(self, earlier: "Records", passed: int) -> "Records":
        """These records, with an earlier slice's for the times that had passed by then."""
        timed = {
            name: np.concatenate([getattr(earlier, name)[:, :passed], new[:, passed:]], axis=1)
            for name in ("curves", "counts_over_time", "playing_best", "regret_over_time")
            if (new := getattr(self, name)) is not None
        }
        return self._replace(**timed)


def at_time(
    tile: Tile, state: LaneState, step: Array, overshoot: Array, recording: Recording
) -> dict[str, Any]:
    """The records of `overshoot` items before `step`, which is within the last step."""
    counts, schedule = tile.block.read(state.ledger)[0], tile.block.bound.problem.schedule
    items, regret = schedule.items_before(step) - overshoot, None
    if not schedule.single:
        counts -= Allocation(state.arm, overshoot).per_arm(len(counts))
    if course := tile.block.course:
        regret = regret_so_far(course, state, counts)
        if course.drifts and not schedule.single:
            regret = jnp.maximum(regret - course.loss(state.arm, items, overshoot), 0)
    playing = of_arm(_best_arms(tile, items - 1), state.arm)
    if recording.paths:
        return {"counts_over_time": counts, "playing_best": playing, "regret_over_time": regret}
    return {"curves": _curves(tile, counts, playing, regret)} if recording.curves else {}


def at_end(tile: Tile, state: LaneState, recording: Recording) -> dict[str, Any]:
    block, problem = tile.block, tile.block.bound.problem
    counts, totals = block.read(state.ledger)
    named = Allocation(state.arm, jnp.int32(1)).per_arm(problem.arms)
    leader = Choice(jnp.where(state.committed, named, leading(counts, totals).scores))
    last = jnp.asarray(problem.horizon - 1)
    on_best = chance_among(leader, _best_arms(tile, last).reshape(problem.arms, -1))
    records: dict[str, Any] = {"counts": counts, "on_best": on_best}
    if course := block.course:
        records["regret"] = regret_so_far(course, state, counts)
        if recording.ends:
            means = course.at(last)[0].reshape(problem.arms, -1) + course.shift
            records["true_means"] = jnp.broadcast_to(means, counts.shape)
    if recording.ends:
        # The step after the last is never played, so its tie-break is free to name the leader.
        tie = generator.uniform(block.tie(jnp.int32(problem.schedule.steps)))
        records |= {"leader": pick(leader, tie), "stopped_at": state.stopped_at}
    return records | ({"totals": totals} if recording.totals else {})


def regret_so_far(course: Course, state: LaneState, counts: Array) -> Float[Array, " lanes"]:
    """Where the means are not fixed. It is NaN in a lane whose means are not valid."""
    if state.regret:
        return state.regret[0] + state.regret[1]
    return total((course.best[0] - course.means[0]).reshape(len(counts), -1) * counts)


def _best_arms(tile: Tile, item: Array) -> Bool[Array, " arms *lanes"]:
    if not tile.block.course:
        return jnp.asarray(tile.point.best)
    means, best = tile.block.course.at(item)
    return means == best


def _curves(tile: Tile, counts: Array, playing: Array, regret: Array | None) -> Array:
    with jax.enable_x64(True):
        counts = counts.astype(jnp.float64)
        if regret is None:
            regret = total(from_words(tile.point.gaps)[:, None] * counts)
        rows = jnp.concatenate([regret[None], playing[None], counts], dtype=jnp.float64)
        return as_words(jnp.stack(mean_and_squares(rows, tile.filled), axis=-1))

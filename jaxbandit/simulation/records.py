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
    """

    counts: Int[AnyArray, "*tiles arms lanes"]
    on_best: Float[AnyArray, "*tiles lanes"]
    curves: UInt32[AnyArray, "*tiles times rows 2 2"] | None = None
    counts_over_time: Int[AnyArray, "*tiles times arms lanes"] | None = None
    playing_best: Bool[AnyArray, "*tiles times lanes"] | None = None
    totals: Shaped[AnyArray, "*tiles arms lanes"] | None = None
    leader: Int[AnyArray, "*tiles lanes"] | None = None
    stopped_at: Int[AnyArray, "*tiles lanes"] | None = None

    def after(self, earlier: "Records", passed: int) -> "Records":
        """These records, with an earlier slice's for the times that had passed by then."""
        timed = {
            name: np.concatenate([getattr(earlier, name)[:, :passed], new[:, passed:]], axis=1)
            for name in ("curves", "counts_over_time", "playing_best")
            if (new := getattr(self, name)) is not None
        }
        return self._replace(**timed)


def at_time(tile: Tile, state: LaneState, overshoot: Array, recording: Recording) -> dict[str, Any]:
    """The records of `overshoot` items ago, which is within the last step."""
    counts = tile.block.read(state.ledger)[0]
    if not tile.block.bound.problem.schedule.single:
        counts -= Allocation(state.arm, overshoot).per_arm(len(counts))
    playing = of_arm(jnp.asarray(tile.point.best), state.arm)
    if recording.paths:
        return {"counts_over_time": counts, "playing_best": playing}
    return {"curves": _curves(tile, counts, playing)} if recording.curves else {}


def at_end(tile: Tile, state: LaneState, recording: Recording) -> dict[str, Any]:
    block, problem = tile.block, tile.block.bound.problem
    counts, totals = block.read(state.ledger)
    named = Allocation(state.arm, jnp.int32(1)).per_arm(problem.arms)
    leader = Choice(jnp.where(state.committed, named, leading(counts, totals).scores))
    on_best = chance_among(leader, tile.point.best[:, None])
    records: dict[str, Any] = {"counts": counts, "on_best": on_best}
    if recording.ends:
        # The step after the last is never played, so its tie-break is free to name the leader.
        tie = generator.uniform(block.tie(jnp.int32(problem.schedule.steps)))
        records |= {"leader": pick(leader, tie), "stopped_at": state.stopped_at}
    return records | ({"totals": totals} if recording.totals else {})


def _curves(tile: Tile, counts: Array, playing: Array) -> Array:
    with jax.enable_x64(True):
        counts = counts.astype(jnp.float64)
        regret = total(from_words(tile.point.gaps)[:, None] * counts)
        rows = jnp.concatenate([regret[None], playing[None], counts], dtype=jnp.float64)
        return as_words(jnp.stack(mean_and_squares(rows, tile.filled), axis=-1))

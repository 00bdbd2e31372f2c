"""Mean regret by simulation as one pure function, for use inside a user's own program."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.bandits import Bandit
from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.centring import check_resolution
from jaxbandit.model.regret import gaps_of, regret_of
from jaxbandit.numerics.precision import narrow
from jaxbandit.simulation import layout
from jaxbandit.simulation.gpu_kernel import advance_tile
from jaxbandit.simulation.inputs import BlockInputs, PointInputs, Scenario, Tile, held_by_lanes
from jaxbandit.simulation.records import regret_so_far
from jaxbandit.utils import placement


def simulated_regret(
    bound: BoundPolicy,
    bandit: Bandit,
    scenario: Scenario,
    values: dict[str, np.ndarray],
    key: Array,
    replications: int,
) -> Array:
    """At each of the bandit's points, with parameter `values` by point. NaN for a bad choice."""
    check_resolution(bound, bandit)
    count, arms = bandit.points.shape
    hardware = layout.hardware_of(placement.current())
    size = layout.Size(count, replications, arms, steps=1, held=held_by_lanes(bound, bandit))
    chosen = layout.Layout.of(hardware, size)
    tiling = chosen.tiling(count, replications)
    tiles, first, filled = (each[: tiling.blocks] for each in tiling[:3])
    values, means = {name: value[tiles] for name, value in values.items()}, bandit.points[tiles]
    points = PointInputs.of(bound, bandit, tiles, values)
    words = jax.random.bits(key, (2,), jnp.uint32)
    inputs = BlockInputs(bound, scenario, words, points, first, filled), gaps_of(means)
    fused_steps = int(bound.problem.schedule.steps) if chosen.at_once else None
    totals = _total_regret(*narrow(inputs), chosen.lanes, fused_steps)
    return totals.ravel()[tiling.rows].sum(axis=1) / replications


@jax.jit(static_argnums=(2, 3))
def _total_regret(inputs: BlockInputs, gaps: Array, lanes: int, fused_steps: int | None) -> Array:
    """By block and tile."""
    problem = inputs.bound.problem
    start, stop = jnp.int32(0), jnp.int32(problem.schedule.steps)

    def of_tile(tile: Tile, gaps: Array) -> Array:
        block = tile.block
        if fused_steps is None:
            state = block.advance(block.begin(), start, stop)
        else:
            state = advance_tile(block, block.begin(), start, stop, fused_steps)
        counts, _ = block.read(state.ledger)
        if block.course:
            regret = regret_so_far(block.course, state, counts)
        else:
            regret = regret_of(gaps, counts.astype(jnp.float32))
        regret = jnp.where(counts.sum(0) == problem.horizon, regret, jnp.nan)
        return jnp.where(jnp.arange(lanes) < tile.filled, regret, 0).sum()

    return lax.map(lambda i: inputs.at(i).map(lanes, of_tile, gaps[i]), jnp.arange(len(gaps)))

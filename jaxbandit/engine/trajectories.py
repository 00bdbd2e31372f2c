"""Single replications replayed step by step. They are the first ones of the main run."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array, lax

from jaxbandit.core import draws
from jaxbandit.core.compiling import outermost_jit
from jaxbandit.core.results import labelled
from jaxbandit.core.setup import Setup
from jaxbandit.engine.job import Job
from jaxbandit.engine.kernel import Points
from jaxbandit.engine.rewards import offset
from jaxbandit.engine.stepping import Run

LARGEST = 20_000_000
_SLICE = 256


def check_size(job: Job, count: int) -> None:
    size = len(job.policies) * job.grid.size * count * job.steps
    if size > LARGEST:
        raise ValueError(
            f"trajectories={count} would record {size:,} steps, and the limit is {LARGEST:,}; "
            "ask for fewer, or use times= for regret curves"
        )


def trajectories(job: Job, count: int) -> dict[str, xr.Variable]:
    """The arm, items and reward of each step, and the regret so far.

    A policy with fewer steps than another is padded with empty steps on arm -1.
    """
    grid = job.grid
    played = [
        [_replay(job, policy, point, count) for point in range(grid.size)]
        for policy in job.policies
    ]
    steps = max(arm.shape[-1] for row in played for arm, _, _ in row)
    shape = len(job.policies), grid.size, count, steps
    arm, items, reward = np.full(shape, -1, np.int32), np.zeros(shape, np.int32), np.zeros(shape)
    for policy, point in np.ndindex(shape[:2]):
        for whole, part in zip((arm, items, reward), played[policy][point], strict=True):
            whole[policy, point, :, : part.shape[-1]] = part
    points = np.arange(grid.size)
    regret = (grid.gaps(points)[points[:, None, None], arm] * items).cumsum(axis=-1)
    named = {"arm": arm, "items": items, "reward": reward, "regret": regret}
    return {
        f"trajectory_{name}": labelled(grid, values, "replication", "step")
        for name, values in named.items()
    }


def _replay(job: Job, policy: int, point: int, count: int) -> tuple[np.ndarray, ...]:
    setup, points = job.setup(policy, point), job.points(policy, np.array(point))
    sizes = setup.problem.schedule.sizes()
    key = draws.key_of(job.seed)
    replications = np.arange(16 * math.ceil(count / 16), dtype=np.int32)
    run, slices = _begin(setup, points, key, replications), []
    for start in range(0, len(sizes), _SLICE):
        run, recorded = _compiled_slice(setup, points, key, replications, run, np.int32(start))
        slices.append(jax.device_get(recorded))
    arm, reward = (
        np.concatenate(parts)[: len(sizes), :count].T for parts in zip(*slices, strict=True)
    )
    return arm, sizes, reward + sizes * offset(setup, job.grid.means(point))


@jax.jit
def _begin(setup: Setup, points: Points, key: Array, replications: Array) -> Run:
    return points.lanes(setup, key, replications).begin()


def _slice(
    setup: Setup, points: Points, key: Array, replications: Array, run: Run, start: Array
) -> tuple[Run, tuple[Array, Array]]:
    lanes = points.lanes(setup, key, replications)

    def step(run: Run, step: Array) -> tuple[Run, tuple[Array, Array]]:
        after = lanes.advance(run, step, jnp.minimum(step + 1, setup.problem.schedule.steps))
        _, totals = points.rewards.read(jax.tree.map(jnp.subtract, after.ledger, run.ledger))
        return after, (after.arm, totals.sum(axis=0))

    return lax.scan(step, run, start + jnp.arange(_SLICE, dtype=jnp.int32))


_compiled_slice = outermost_jit(_slice)

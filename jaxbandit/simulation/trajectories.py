"""Single replications replayed step by step. They are the first ones of the main run."""

import itertools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array, lax

from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.results import labelled
from jaxbandit.numerics import generator
from jaxbandit.numerics.compiling import outermost_jit
from jaxbandit.simulation.block import LaneState
from jaxbandit.simulation.job import Job
from jaxbandit.simulation.kernel import PointInputs
from jaxbandit.simulation.rewards import offset

LARGEST = 20_000_000


class _Paths(NamedTuple):
    arm: np.ndarray
    items: np.ndarray
    reward: np.ndarray
    regret: np.ndarray


def check_size(job: Job, count: int) -> None:
    size = len(job.policies) * job.sweep.size * count * job.steps
    if size > LARGEST:
        raise ValueError(
            f"trajectories={count} would record {size:,} steps, and the limit is {LARGEST:,}; "
            "ask for fewer, or use times= for regret curves"
        )


def trajectories(job: Job, count: int) -> dict[str, xr.Variable]:
    """The arm, items and reward of each step, and the regret so far.

    A policy with fewer steps than another is padded with empty steps on arm -1.
    """
    sweep = job.sweep
    # A swept parameter can change the number of steps.
    firsts = itertools.product(job.policies, range(0, sweep.size, sweep.group))
    steps = max(int(job.bound(*first).problem.schedule.steps) for first in firsts)
    shape = len(job.policies), sweep.size, count, steps
    paths = _Paths(
        np.full(shape, -1, np.int32), np.zeros(shape, np.int32), np.zeros(shape), np.zeros(shape)
    )
    for policy, point in np.ndindex(shape[:2]):
        _replay(job, policy, point, _Paths(*(array[policy, point] for array in paths)))
    return {
        f"trajectory_{name}": labelled(sweep, values, "replication", "step")
        for name, values in paths._asdict().items()
    }


def _replay(job: Job, policy: int, point: int, paths: _Paths) -> None:
    """Fill in one point's paths, a slice at a time, so that nothing is held twice."""
    bound, points = job.bound(policy, point), job.points(policy, np.array(point))
    sizes, count = bound.problem.schedule.sizes(), len(paths.arm)
    gaps, level = job.sweep.gaps(point), offset(bound, job.sweep.means(point))
    key = generator.key_of(job.seed)
    replications = np.arange(16 * math.ceil(count / 16), dtype=np.int32)
    run = _begin(bound, points, key, replications)
    length = _slice_length(replications)
    for start in range(0, len(sizes), length):
        run, recorded = _compiled_slice(bound, points, key, replications, run, np.int32(start))
        items = sizes[start : start + length]
        arm, reward = (np.asarray(array)[: len(items), :count].T for array in recorded)
        values = arm, items, reward + items * level, gaps[arm] * items
        for whole, part in zip(paths, values, strict=True):
            whole[:, start : start + len(items)] = part
    np.cumsum(paths.regret, axis=-1, out=paths.regret)


def _slice_length(replications: Array | np.ndarray) -> int:
    return int(np.clip(2**20 // len(replications), 1, 256))


@jax.jit
def _begin(bound: BoundPolicy, points: PointInputs, key: Array, replications: Array) -> LaneState:
    return points.lanes(bound, key, replications).begin()


def _slice(
    bound: BoundPolicy,
    points: PointInputs,
    key: Array,
    replications: Array,
    run: LaneState,
    start: Array,
) -> tuple[LaneState, tuple[Array, Array]]:
    lanes = points.lanes(bound, key, replications)

    def step(run: LaneState, step: Array) -> tuple[LaneState, tuple[Array, Array]]:
        after = lanes.advance(run, step, jnp.minimum(step + 1, bound.problem.schedule.steps))
        _, totals = points.rewards.read(jax.tree.map(jnp.subtract, after.ledger, run.ledger))
        return after, (after.arm, totals.sum(axis=0))

    return lax.scan(step, run, start + jnp.arange(_slice_length(replications), dtype=jnp.int32))


_compiled_slice = outermost_jit(_slice)

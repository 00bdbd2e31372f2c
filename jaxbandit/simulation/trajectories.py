"""Single replications replayed step by step. They are the first ones of the main run."""

import itertools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array, lax
from jaxtyping import Float, Int

from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.centring import offset
from jaxbandit.model.results import labelled
from jaxbandit.numerics import generator
from jaxbandit.numerics.compiling import outermost_jit
from jaxbandit.numerics.precision import narrow
from jaxbandit.simulation.block import LaneState
from jaxbandit.simulation.inputs import PointInputs, Scenario
from jaxbandit.simulation.job import Job
from jaxbandit.simulation.records import regret_so_far

#: At 24 bytes a step, about half a gigabyte.
LARGEST = 20_000_000

#: A point, and the arguments of its `block`.
_Given = tuple[PointInputs, BoundPolicy, Scenario, Any, Any]


class _Paths(NamedTuple):
    arm: Int[np.ndarray, "... replications steps"]
    items: Int[np.ndarray, "... replications steps"]
    reward: Float[np.ndarray, "... replications steps"]
    regret: Float[np.ndarray, "... replications steps"]


def check_size(job: Job) -> None:
    count = job.request.trajectories
    size = count and len(job.policies) * job.sweep.size * count * _most_steps(job)
    if size > LARGEST:
        raise ValueError(
            f"trajectories={count} would record {size:,} steps, and the limit is {LARGEST:,}; "
            "ask for fewer, or use times= for regret curves"
        )


def trajectories(job: Job) -> dict[str, xr.Variable]:
    """The arm, items and reward of each step, and the regret so far.

    A policy with fewer steps than another is padded with empty steps on arm -1.
    """
    sweep = job.sweep
    shape = sweep.size, len(job.policies), job.request.trajectories, _most_steps(job)
    paths = _Paths(
        np.full(shape, -1, np.int32), np.zeros(shape, np.int32), np.zeros(shape), np.zeros(shape)
    )
    for policy, point in np.ndindex(shape[1::-1]):
        if (own := sweep.own(policy, point)) == point:
            _replay(job, policy, point, _Paths(*(array[point, policy] for array in paths)))
        for array in paths:
            array[point, policy] = array[own, policy]
    # Kept values are of all the replications, and a dimension has one length.
    along = "trajectory" if job.request.keep else "replication"
    return {
        f"trajectory_{name}": labelled(sweep, values, along, "step")
        for name, values in paths._asdict().items()
    }


def _most_steps(job: Job) -> int:
    """A swept parameter can change the number of steps."""
    firsts = itertools.product(job.policies, range(0, job.sweep.size, job.sweep.group))
    return max(int(job.bound(*first).problem.schedule.steps) for first in firsts)


def _replay(job: Job, policy: int, point: int, paths: _Paths) -> None:
    """Fill in one point's paths, a slice at a time, so that nothing is held twice."""
    bound = job.bound(policy, point)
    bound, points = narrow(bound), job.point_inputs(bound, policy, np.array(point))
    sizes, count = bound.problem.schedule.sizes(), len(paths.arm)
    gaps, centre = job.sweep.gaps(point), offset(bound, job.sweep.means(point))
    key = generator.key_of(job.request.seed)
    replications = np.arange(16 * math.ceil(count / 16), dtype=np.int32)
    given = points, bound, job.scenarios[policy], key, replications
    state = _begin(given)
    length = _slice_length(replications)
    for start in range(0, len(sizes), length):
        state, recorded = _compiled_slice(given, state, np.int32(start))
        items = sizes[start : start + length]
        arm, reward, *regret = (np.asarray(array)[: len(items), :count].T for array in recorded)
        values = arm, items, reward + items * centre, regret[0] if regret else gaps[arm] * items
        for whole, part in zip(paths, values, strict=True):
            whole[:, start : start + len(items)] = part
    if not job.sweep.bandit.variation:
        np.cumsum(paths.regret, axis=-1, out=paths.regret)


def _slice_length(replications: Array | np.ndarray) -> int:
    return int(np.clip(2**20 // len(replications), 1, 256))


@jax.jit
def _begin(given: _Given) -> LaneState:
    return PointInputs.block(*given).begin()


def _slice(given: _Given, state: LaneState, start: Array) -> tuple[LaneState, list[Array]]:
    """Each step's arm and reward; and the regret so far, if the means are not fixed."""
    block = PointInputs.block(*given)

    def step(state: LaneState, step: Array) -> tuple[LaneState, list[Array]]:
        steps = block.bound.problem.schedule.steps
        after = block.advance(state, step, jnp.minimum(step + 1, steps))
        _, totals = block.read(jax.tree.map(jnp.subtract, after.ledger, state.ledger))
        recorded = [after.arm, totals.sum(axis=0)]
        if block.course:
            recorded.append(regret_so_far(block.course, after, block.read(after.ledger)[0]))
        return after, recorded

    steps = start + jnp.arange(_slice_length(block.replications), dtype=jnp.int32)
    return lax.scan(step, state, steps)


_compiled_slice = outermost_jit(_slice)

"""From a schedule to the lattice of two arms' counts that it can reach."""

import dataclasses

import jax.numpy as jnp
import numpy as np

from jaxbandit.model.schedule import Schedule
from jaxbandit.numerics.lattice import Lattice, check_states, lattice_from


def lattice_of(schedule: Schedule, *, alternates: bool = False, opens: bool = True) -> Lattice:
    """The lattice of a schedule. Real sizes, from `Schedule.staged`, may be traced."""
    if schedule.starts is not None and schedule.starts.dtype.kind == "f":
        return _real_lattice(schedule)
    if schedule.starts is None:
        check_states(schedule.steps // 2 if alternates else schedule.steps**2)
    sizes = schedule.sizes()
    steps = np.flatnonzero(sizes)
    screening = int((steps < 2 * schedule.looks).sum())
    alternating = len(steps) if alternates else min(max(2 * opens, screening), len(steps))
    joined, ahead, behind = [], 0, 0
    for index, (step, size) in enumerate(zip(steps, sizes[steps].tolist(), strict=True)):
        if ahead == behind:
            start = step
        ahead, behind = max(ahead, behind + size), min(ahead, behind + size)
        if ahead == behind or index + 1 >= alternating:
            joined.append((start, ahead, behind))
            ahead = behind = 0
    return lattice_from(*np.array(joined).T)


def _real_lattice(schedule: Schedule) -> Lattice:
    """The lattice of unit steps, stretched to the real sizes."""
    looks, starts = schedule.looks, jnp.asarray(schedule.starts)
    unit = lattice_of(Schedule(schedule.steps, starts=np.arange(schedule.steps + 1), looks=looks))
    size = jnp.diff(starts)[unit.step]
    return dataclasses.replace(
        unit,
        more=size,
        less=size * unit.less,
        items=starts[unit.items],
        first=jnp.cumulative_sum(size, include_initial=True)[unit.first],
    )

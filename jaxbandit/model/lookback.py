"""How far back a simulation must keep its steps, for a delay or for a policy's recent items."""

import dataclasses

import jax
import numpy as np

from jaxbandit.model.schedule import Schedule

#: Each takes some bytes in every lane.
MOST_STEPS = 2**18


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Lookback:
    """What the steps are kept for.

    Attributes:
        steps: How many are kept. It has three significant bits, so that few delays compile anew.
        recent_items: What the policy has asked to see apart, if anything.
    """

    steps: int = 0
    recent_items: int | None = None

    @classmethod
    def of(cls, schedule: Schedule, delay: int, recent_items: int | None) -> "Lookback":
        if not (lags := [min(each, schedule.horizon) for each in (delay, recent_items) if each]):
            return cls()
        if schedule.starts is None:
            steps = 1 + sum(-(-each // (schedule.batch or 1)) for each in lags)
        elif isinstance(schedule.starts, jax.core.Tracer):
            steps = schedule.steps
        else:
            starts = np.asarray(schedule.starts, np.int64)
            oldest = now = np.arange(schedule.steps)
            for each in lags:
                oldest = np.searchsorted(starts[1:], starts[oldest] - each, "right")
            steps = 1 + int((now - oldest).max())
        if (steps := min(steps, schedule.steps)) > MOST_STEPS:
            raise ValueError(
                f"the delay and the policy's window span {steps:,} steps, and the limit is "
                f"{MOST_STEPS:,}; use a larger batch_size"
            )
        unit = max(8, 1 << steps.bit_length() >> 3)
        return cls(steps + -steps % unit, recent_items)

"""`Job`: everything that one simulation is to compute, checked against the limits."""

import functools
import math

import jax
import numpy as np

from jaxbandit.bandits.sampler_checks import check_sampler
from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.centring import check_resolution
from jaxbandit.model.sweep import Sweep
from jaxbandit.simulation.ends import OwnStatistics
from jaxbandit.simulation.inputs import PointInputs, Scenario, held_by_lanes, step_effort
from jaxbandit.simulation.layout import Hardware, Layout, Size
from jaxbandit.simulation.outputs import statistics_of
from jaxbandit.simulation.records import CURVE_ROWS, Recording
from jaxbandit.simulation.request import Request
from jaxbandit.utils import checks, placement

# The most cells of a chunk that spans the parameters. Its records are all held at once.
_SPANNING_CELLS = 2**24
# A run to a precision is laid out for this many times its first round, unless its cap is less.
_GROWTH = 100


class Job:
    """A sweep and a request.

    Attributes:
        times: The item counts at which the counts are recorded; the last is the horizon.
        statistics: What is gathered from the replications, by name.
        recording: What the compiled loop must record for those.
        most: The replications, or their cap, which leaves room for the values that are kept.
    """

    def __init__(self, sweep: Sweep, request: Request) -> None:
        self.sweep, self.request, self.policies = sweep, request, range(len(sweep.policies))
        self.times = np.array([sweep.schedule.horizon], np.int64)
        if request.times is not None:
            self.times = np.union1d(request.times, self.times)
        self.own = OwnStatistics(request.statistics, sweep.bandit) if request.statistics else None
        self.statistics = statistics_of(sweep, request, self.own)
        kept = {each.source for each in self.statistics.values() if each.is_kept}
        self.recording = Recording(
            curves=request.times is not None,
            paths=bool(kept & CURVE_ROWS.keys()),
            ends=bool(self.own or kept & {"leader", "stopped_at", "true_means"}),
            totals=bool(self.own or kept & {"totals", "means"}),
        )
        self.most = self._most()
        self.scenarios = [Scenario.of(sweep.bandit, sweep.schedule, p) for p in sweep.policies]
        if not sweep.bandit.is_built_in():
            check_sampler(sweep.bandit)
        for policy in self.policies:
            check_resolution(self.bound(policy, 0), sweep.bandit)

    def bound(self, policy: int, point: int) -> BoundPolicy:
        """The bound policy of a point's group."""
        return self.sweep.bound(policy, point - point % self.sweep.group_of(policy))

    @property
    def steps(self) -> int:
        """The most that any policy takes, at the first point."""
        return max(int(self.bound(policy, 0).problem.schedule.steps) for policy in self.policies)

    def point_inputs(self, bound: BoundPolicy, policy: int, points: np.ndarray) -> PointInputs:
        values = self.sweep.values(policy, points)
        return PointInputs.of(bound, self.sweep.bandit, self.sweep.places(points), values)

    def devices(self) -> list[jax.Device]:
        sweep, cells = self.sweep, self._expected * self.sweep.bandit.arms
        points = sum(map(sweep.own_size, self.policies))
        return placement.devices_for(
            points * cells * self.steps * self._effort, sweep.group * cells
        )

    def layout(self, hardware: Hardware) -> Layout:
        sweep, times = self.sweep, len(self.times) * self.recording.curves
        replications = self._expected if hardware.is_accelerator else self.request.first_round
        size = Size(sweep.group, replications, sweep.bandit.arms, self.steps)
        held = max(held_by_lanes(self.bound(p, 0), sweep.bandit) for p in self.policies)
        size = size._replace(held=held, effort=self._effort)
        size = size._replace(**{"paths" if self.recording.paths else "curves": times})
        is_mixed = any(sweep.own_size(policy) < sweep.size for policy in self.policies)
        return (is_mixed and self._spanning_layout(hardware, size)) or Layout.of(hardware, size)

    def _spanning_layout(self, hardware: Hardware, size: Size) -> Layout | None:
        """One whose chunks hold every value of the parameters, if memory allows.

        Then no policy need be run again for the others' sweeps.
        """
        sweep, means = self.sweep, len(self.sweep.bandit.points)
        points = max(map(sweep.own_group, self.policies))
        layout = Layout.of(hardware, size._replace(points=points))
        tile_cells = sweep.size // means * layout.lanes * size.arms * (1 + size.paths)
        blocks = layout.blocks
        if means * math.ceil(size.replications / layout.lanes) * tile_cells > _SPANNING_CELLS:
            blocks = min(blocks, _SPANNING_CELLS // (min(means, layout.points) * tile_cells))
        if blocks < (layout.blocks if layout.at_once else 1):
            return None
        return layout._replace(blocks=blocks, spans_parameters=True)

    @functools.cached_property
    def _effort(self) -> int:
        return max(step_effort(self.bound(each, 0), self.sweep.bandit) for each in self.policies)

    @property
    def _expected(self) -> int:
        return min(self.most, _GROWTH * self.request.first_round)

    def _most(self) -> int:
        sweep, request = self.sweep, self.request
        kept = sum(each.size for each in self.statistics.values() if each.is_kept)
        subject = "keep" if request.keep else "quantiles"
        sweep.check_room(subject, kept * request.first_round, "use fewer points or replications")
        each = kept * sweep.size * len(sweep.policies)
        return min(request.most, checks.MOST_VALUES // each) if kept else request.most

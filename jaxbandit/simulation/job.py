"""`Job`: everything that one simulation is to compute, checked against the limits."""

import numpy as np

from jaxbandit.bandits.sampler_checks import check_sampler
from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.centring import check_resolution
from jaxbandit.model.sweep import Sweep
from jaxbandit.numerics.precision import narrow
from jaxbandit.simulation.ends import OwnStatistics
from jaxbandit.simulation.kernel import PointInputs, Recording
from jaxbandit.simulation.outputs import statistics_of
from jaxbandit.simulation.request import Request
from jaxbandit.utils import checks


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
        in_detail = {*request.keep} & {"totals", "means", "leader", "stopped_at"}
        self.recording = Recording(
            playing=request.times is not None, ends=bool(self.own or in_detail)
        )
        self.most = self._most()
        if not sweep.bandit.is_built_in():
            check_sampler(sweep.bandit)
        for policy in self.policies:
            check_resolution(self.bound(policy, 0), sweep.bandit.points)

    def bound(self, policy: int, point: int) -> BoundPolicy:
        """The bound policy of a point's group."""
        return self.sweep.bound(policy, point - point % self.sweep.group)

    @property
    def steps(self) -> int:
        """The most that any policy takes, at the first point."""
        return max(int(self.bound(policy, 0).problem.schedule.steps) for policy in self.policies)

    def point_inputs(self, policy: int, points: np.ndarray) -> PointInputs:
        bound, values = self.bound(policy, int(points.flat[0])), self.sweep.values(policy, points)
        return PointInputs.of(bound, self.sweep.bandit, self.sweep.means(points), narrow(values))

    def _most(self) -> int:
        sweep, request = self.sweep, self.request
        kept = sum(each.size for each in self.statistics.values() if each.is_kept)
        subject = "keep" if request.keep else "quantiles"
        sweep.check_room(subject, kept * request.first_round, "use fewer points or replications")
        each = kept * sweep.size * len(sweep.policies)
        return min(request.most, checks.MOST_VALUES // each) if kept else request.most

"""Which recursion evaluates a policy, what it costs, and its regret at any means."""

import functools
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxbandit.bandits import Bandit
from jaxbandit.model.binding import BoundPolicy, unusable_choice
from jaxbandit.model.lattices import lattice_of
from jaxbandit.model.regret import gaps_of, regret_of
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.transition import can_commit
from jaxbandit.numerics.compiling import outermost_jit
from jaxbandit.numerics.lattice import TooManyStatesError
from jaxbandit.numerics.precision import AnyArray, narrow
from jaxbandit.recursion import on_counts, on_difference
from jaxbandit.recursion.commitment import until_certain_commitment
from jaxbandit.utils import placement

#: A pass holds about six float32 arrays of this size, which is a gigabyte.
MOST_CELLS = 40_000_000
#: Work is counted in cell updates, of which a core does about a billion a second.
MOST_WORK = 3e11
# What a pass costs on the host, however small it is.
_PASS_WORK = 1e6
#: Past this, the Gaussian recursion's rounding adds up to more than 3e-4 in scaled regret.
MOST_STRIDES = 50_000
# A mesh that loses or gains more probability than this, even with the most panels, is refused.
_WORST_LEAK, _FINEST = 1e-3, 32
# With the gap of zero that checks for leaks, these fill whole vector registers.
_GAPS_PER_PASS = 127


class NotExactError(ValueError):
    """No recursion evaluates this job."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason}; use simulate instead")


class _TooLargeError(NotExactError):
    """A recursion fits the policy, but not the job's size."""


def traced_stages() -> NotExactError:
    return NotExactError("on Bernoulli arms, stage sizes cannot be differentiated exactly")


class Expectations(NamedTuple):
    """By point: the regret, each arm's pulls, and the chance of ending with a best arm ahead."""

    regret: Float[AnyArray, " points"]
    pulls: Float[AnyArray, "points 2"]
    p_best: Float[AnyArray, " points"]


class Recursion:
    """A policy on two arms. With `pure`, its methods work under JAX's transformations."""

    #: The work of one pass, and the most of it that can be done at once.
    work: float
    width: int
    #: A pass is kept, and serves any other means.
    is_kept: ClassVar[bool] = False

    def __init__(self, bound: BoundPolicy, pure: bool, schedule: Schedule | None = None) -> None:
        self.name, self._pure = type(bound.policy).__name__, pure
        self._numpy: Any = jnp if pure else np
        if bound.problem.arms != 2:
            raise NotExactError(f"exact evaluation needs two arms, got {bound.problem.arms}")
        if bound.has_noise or bound.has_history:
            raise NotExactError(
                f"{self.name} has noise or state of its own, which exact cannot follow"
            )
        policy, problem = bound.policy, bound.problem
        self._horizon = int(problem.horizon)
        try:
            self.lattice = lattice_of(
                schedule or problem.schedule,
                alternates=policy.alternates,
                opens=policy.opens(problem),
            )
        except TooManyStatesError as error:
            raise _TooLargeError(error.cause) from None
        self.bound = narrow(bound)

    @property
    def device(self) -> jax.Device:
        return placement.devices_for(self.work, self.width)[0]

    @property
    def seconds(self) -> float:
        """Roughly, for one pass on a CPU."""
        return self.work / 1e9

    def expectations(self, means: np.ndarray) -> Expectations:
        """At [points, 2] means. An unsuitable policy raises an error, or with `pure` gives NaN."""
        numpy, gaps = self._numpy, gaps_of(means)
        if self._pure:
            share, lead = self._worse_arm(means)
        else:
            with placement.on(self.device):
                share, lead = np.array(self._worse_arm(means), np.float64).clip(0, 1)
            if np.isnan(share + lead).any():
                raise self._failure()
        first_worse = means[:, :1] < means[:, 1:]
        shares = numpy.where(first_worse == (np.arange(2) == 0), share[:, None], 1 - share[:, None])
        pulls = shares * float(self._horizon)
        regret = regret_of(gaps.astype(pulls.dtype), pulls[..., None])[:, 0]
        return Expectations(regret, pulls, numpy.where(gaps.any(axis=1), 1 - lead, 1))

    def check_work(self, passes: int) -> None:
        if (work := (self.work + _PASS_WORK) * passes) > MOST_WORK:
            raise _TooLargeError(
                f"exact evaluation would take {work:.2g} operations, "
                f"and the limit is {MOST_WORK:.0e}"
            )

    def _worse_arm(self, means: np.ndarray) -> tuple[Array, Array]:
        """At [points, 2] means: the worse arm's share of the items, and its chance of leading.

        At equal means the second arm counts as worse. NaN means that the policy is unsuitable.
        """
        raise NotImplementedError

    def _failure(self) -> ValueError:
        """The cause of a NaN."""
        raise NotImplementedError

    def _compiled(self, function: Any, *static: str) -> Any:
        return _jitted(function, static, self._pure)


class OnDifference(Recursion):
    """A shift-invariant rule on two Gaussian arms."""

    def __init__(self, bound: BoundPolicy, pure: bool) -> None:
        super().__init__(bound, pure)
        if not (bound.policy.shift_invariant and bound.policy.opens(bound.problem)):
            raise NotExactError(
                "on Gaussian arms exact needs a shift-invariant policy with an opening round, "
                f"which {self.name} is not"
            )
        if len(self.lattice.step) > MOST_STRIDES:
            raise NotExactError(
                f"the recursion would take {len(self.lattice.step):,} strides, "
                f"and the limit is {MOST_STRIDES:,}"
            )
        # Three breaks need fewer panels each than one does. Over many strides, errors add up.
        # The costs are nanoseconds a state and squared panel, as timed on one x86 core.
        panels, many, cost = (4, 1000, 4000.0) if can_commit(bound) else (8, 64, 160.0)
        self._panels = panels if len(self.lattice.step) <= many else 2 * panels
        self.work = self.lattice.first.size * self._panels**2 * cost
        self.width = int(self.work / len(self.lattice.step))

    def _worse_arm(self, means: np.ndarray) -> tuple[Array, Array]:
        problem = self.bound.problem
        if len(self.lattice.step) == 1 and not self.lattice.less[0] > 0:
            half = jnp.full(len(means), 0.5)  # A single batch goes to either arm, which then leads.
            return half, half
        scale = np.sqrt(float(problem.horizon) / np.mean(np.float64(problem.sd) ** 2))
        # Ten digits are more than float32 keeps, and merge gaps that differ only by rounding.
        gaps, index = np.unique(
            ((means[:, 0] - means[:, 1]) * scale).round(10), return_inverse=True
        )
        # A fixed length means one compilation.
        length = len(gaps) if self._pure else _GAPS_PER_PASS
        padded = np.resize(gaps, -(-len(gaps) // length) * length).astype(np.float32)
        parts = [self._totals(some) for some in padded.reshape(-1, length)]
        numpy = self._numpy
        worse = (means[:, 1] <= means[:, 0]).astype(int)
        shares, leads = (
            numpy.concatenate([part[i] for part in parts])[index, worse] for i in range(2)
        )
        # A product, so that the derivative is NaN too.
        return shares * numpy.where(parts[0].leak < _WORST_LEAK, 1, np.nan), leads

    def _totals(self, gaps: np.ndarray) -> on_difference.Totals:
        run = self._compiled(on_difference.totals, "panels")
        # Rounding leaks a little at every stride, which a finer mesh would not mend.
        tolerance = 5e-5 + 2e-8 * len(self.lattice.step)
        while True:
            totals = run(self.bound, self.lattice, gaps, panels=self._panels)
            if self._pure or self._panels == _FINEST or not totals.leak > tolerance:
                return totals
            self._panels *= 2

    def _failure(self) -> ValueError:
        return NotExactError(
            f"{self.name} returned NaN, or is not a deterministic rule with one switch "
            "and one commitment limit on each side, which exact needs on Gaussian arms"
        )


class OnCounts(Recursion):
    """Any rule on two Bernoulli arms."""

    is_kept = True

    def __init__(self, bound: BoundPolicy, pure: bool, schedule: Schedule | None = None) -> None:
        if isinstance(bound.problem.schedule.starts, jax.core.Tracer):
            raise traced_stages()
        super().__init__(bound, pure, schedule)
        self._given: dict[int, on_counts.Given] = {}
        lattice = self.lattice
        self._phases = on_counts.phases(lattice, growing=False)
        self._side = self._phases[-1].side
        if (cells := self._phases[-1].width * self._side**2) > MOST_CELLS:
            raise _TooLargeError(
                f"the exact lattice would hold {cells:.2g} states at once, "
                f"and the limit is {MOST_CELLS:.0e}"
            )
        # A pure function is there to be called many times, so it repays compilation sooner.
        # The extra phases take about a second to compile.
        if sum(phase.work(lattice) for phase in self._phases) > (1e8 if pure else 3e9):
            self._phases = on_counts.phases(lattice, growing=True)
        self.work, self.width = sum(phase.work(lattice) for phase in self._phases), cells

    def _worse_arm(self, means: np.ndarray) -> tuple[Array, Array]:
        numpy, first_worse = self._numpy, means[:, 0] < means[:, 1]
        share, lead = self._of_arm(0, means)
        return numpy.where(first_worse, share, 1 - share), numpy.where(first_worse, lead, 1 - lead)

    def _of_arm(self, arm: int, means: np.ndarray) -> Float[Array, "2 points"]:
        """An arm's share of the strides' items, and its chance of leading."""
        if arm not in self._given:
            run = self._compiled(on_counts.given_totals, "phases", "arm")
            self._given[arm] = run(self.bound, self.lattice, phases=self._phases, arm=arm)
        numpy = self._numpy
        counts = self.lattice.first[-1], self.lattice.items[-1] - self.lattice.first[-1]
        weigh, parts, order = self._compiled(on_counts.weigh), [], []
        for points, rates, index in on_counts.rate_products(means):
            order.append(points)
            tables = [
                on_counts.binomial_table(np.asarray(n), self._padded(p), self._side)
                for n, p in zip(counts, rates, strict=True)
            ]
            parts.append(numpy.asarray(weigh(self._given[arm], *tables))[:, *index])
        return numpy.concatenate(parts, axis=1)[:, np.argsort(np.concatenate(order))]

    def _padded(self, rates: np.ndarray) -> np.ndarray:
        return rates if self._pure else np.resize(rates, -(-len(rates) // 128) * 128)

    def _failure(self) -> ValueError:
        return unusable_choice(self.bound.policy)


class UntilCommitment(OnCounts):
    """The same, over the strides up to one at which the policy is certain to commit."""

    def _worse_arm(self, means: np.ndarray) -> tuple[Array, Array]:
        # Each arm has a pass, because a rare wrong commitment is lost in one minus the right ones.
        numpy, first_worse = self._numpy, means[:, 0] < means[:, 1]
        share, lead = numpy.where(first_worse, self._of_arm(0, means), self._of_arm(1, means))
        followed = int(self.lattice.items[-1]) / self._horizon
        return followed * share + (1 - followed) * lead, lead


def recursion_for(bound: BoundPolicy, *, pure: bool = False) -> Recursion:
    """Raises NotExactError unless a recursion can evaluate the policy."""
    if bound.problem.family not in _RECURSIONS:
        family = bound.problem.family.title()
        raise NotExactError(f"exact evaluation needs Bernoulli or Gaussian arms, got {family} arms")
    kind = _RECURSIONS[bound.problem.family]
    try:
        recursion = kind(bound, pure)
        recursion.check_work(1)
    except _TooLargeError:
        if pure or kind is not OnCounts or not (short := until_certain_commitment(narrow(bound))):
            raise
        recursion = UntilCommitment(bound, pure, short)
        recursion.check_work(1)
    return recursion


def is_smooth_on(bandit: Bandit) -> bool:
    """Whether the recursion for these arms takes real sizes, and has derivatives of its own."""
    return _RECURSIONS.get(bandit.family) is OnDifference


_RECURSIONS: dict[str, type[Recursion]] = {"bernoulli": OnCounts, "gaussian": OnDifference}


@functools.cache
def _jitted(function: Any, static: tuple[str, ...], pure: bool) -> Any:
    return (
        jax.jit(function, static_argnames=static)
        if pure
        else outermost_jit(function, *static, recursion=True)
    )

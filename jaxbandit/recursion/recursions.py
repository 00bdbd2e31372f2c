"""Which recursion evaluates a policy, what it costs, and its regret at any means."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.model.binding import BoundPolicy, unusable_choice
from jaxbandit.model.lattices import lattice_of
from jaxbandit.model.schedule import Schedule
from jaxbandit.numerics.compiling import outermost_jit
from jaxbandit.numerics.precision import narrow
from jaxbandit.recursion import on_counts, on_difference
from jaxbandit.recursion.commitment import until_certain_commitment

MOST_CELLS = 40_000_000
#: Work is counted in cell updates, of which a core does about a billion a second.
MOST_WORK = 3e11
# What a pass costs on the host, however small it is.
_PASS_WORK = 1e6
#: Past this, the Gaussian recursion's rounding adds up to more than 3e-4 in scaled regret.
MOST_STRIDES = 50_000
_WORST_LEAK = 1e-3
_FINEST = 32
_GAPS_PER_PASS = 127


class NotExactError(ValueError):
    """No recursion evaluates this job."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason}; use simulate instead")


class _TooLargeError(NotExactError):
    """A recursion fits the policy, but not the job's size."""


def traced_stages() -> NotExactError:
    return NotExactError("on Bernoulli arms, stage sizes cannot be differentiated exactly")


class Recursion:
    """A policy on two arms. With `pure`, its methods work under JAX's transformations."""

    work: float

    def __init__(self, bound: BoundPolicy, pure: bool, schedule: Schedule | None = None) -> None:
        self.name, self._pure = type(bound.policy).__name__, pure
        if bound.problem.arms != 2:
            raise NotExactError(f"exact evaluation needs two arms, got {bound.problem.arms}")
        if bound.has_noise or bound.has_state:
            raise NotExactError(
                f"{self.name} has noise or state of its own, which exact cannot follow"
            )
        policy, problem = bound.policy, bound.problem
        try:
            self.lattice = lattice_of(
                schedule or problem.schedule,
                alternates=policy.alternates,
                opens=policy.opens(problem),
            )
        except ValueError as error:
            raise _TooLargeError(str(error).partition(";")[0]) from None
        self.bound = narrow(bound)

    def worse_arm(self, means: np.ndarray) -> tuple[Array, Array]:
        """At [points, 2] means: the worse arm's share of the items, and its chance of leading.

        At equal means the second arm counts as worse. NaN means that the policy is unsuitable.
        """
        raise NotImplementedError

    def failure(self) -> ValueError:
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
        panels, many, cost = (4, 1000, 4000.0) if bound.commits else (8, 64, 160.0)
        self._panels = panels if len(self.lattice.step) <= many else 2 * panels
        self.work = self.lattice.first.size * self._panels**2 * cost

    def worse_arm(self, means: np.ndarray) -> tuple[Array, Array]:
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
        numpy = jnp if self._pure else np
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

    def failure(self) -> ValueError:
        return NotExactError(
            f"{self.name} returned NaN, or is not a deterministic rule with one switch "
            "and one commitment limit on each side, which exact needs on Gaussian arms"
        )


class OnCounts(Recursion):
    """Any rule on two Bernoulli arms."""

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
        if sum(phase.work(lattice) for phase in self._phases) > (1e8 if pure else 3e9):
            self._phases = on_counts.phases(lattice, growing=True)
        self.work = sum(phase.work(lattice) for phase in self._phases)

    def worse_arm(self, means: np.ndarray) -> tuple[Array, Array]:
        numpy, first_worse = jnp if self._pure else np, means[:, 0] < means[:, 1]
        share, lead = self._of_arm(0, means)
        return numpy.where(first_worse, share, 1 - share), numpy.where(first_worse, lead, 1 - lead)

    def _of_arm(self, arm: int, means: np.ndarray) -> Any:
        """[2, points]: an arm's share of the strides' items, and its chance of leading."""
        if arm not in self._given:
            run = self._compiled(on_counts.given_totals, "phases", "arm")
            self._given[arm] = run(self.bound, self.lattice, phases=self._phases, arm=arm)
        numpy = jnp if self._pure else np
        counts = self.lattice.first[-1], self.lattice.items[-1] - self.lattice.first[-1]
        weigh, parts, order = self._compiled(on_counts.weigh), [], []
        for points, rates, index in on_counts.rate_products(means):
            order.append(points)
            tables = [
                on_counts.binomial_table(n, self._padded(p), self._side)
                for n, p in zip(counts, rates, strict=True)
            ]
            parts.append(numpy.asarray(weigh(self._given[arm], *tables))[:, *index])
        return numpy.concatenate(parts, axis=1)[:, np.argsort(np.concatenate(order))]

    def _padded(self, rates: np.ndarray) -> np.ndarray:
        return rates if self._pure else np.resize(rates, -(-len(rates) // 128) * 128)

    def failure(self) -> ValueError:
        return unusable_choice(self.bound.policy)


class UntilCommitment(OnCounts):
    """The same, over the strides up to one at which the policy is certain to commit."""

    def worse_arm(self, means: np.ndarray) -> tuple[Array, Array]:
        # Each arm has a pass, because a rare wrong commitment is lost in one minus the right ones.
        numpy, first_worse = jnp if self._pure else np, means[:, 0] < means[:, 1]
        share, lead = numpy.where(first_worse, self._of_arm(0, means), self._of_arm(1, means))
        followed = int(self.lattice.items[-1]) / int(self.bound.problem.horizon)
        return followed * share + (1 - followed) * lead, lead


def recursion_for(bound: BoundPolicy, *, pure: bool = False, runs: int = 1) -> Recursion:
    """Raises NotExactError unless `runs` passes of a recursion can evaluate the policy."""
    if bound.problem.family == "gaussian":
        return _affordable(OnDifference(bound, pure), runs)
    try:
        return _affordable(OnCounts(bound, pure), runs)
    except _TooLargeError:
        if pure or not (shortened := until_certain_commitment(narrow(bound))):
            raise
    return _affordable(UntilCommitment(bound, pure, shortened), runs)


def _affordable(recursion: Recursion, runs: int) -> Recursion:
    if (work := (recursion.work + _PASS_WORK) * runs) > MOST_WORK:
        raise _TooLargeError(
            f"exact evaluation would take {work:.2g} operations, and the limit is {MOST_WORK:.0e}"
        )
    return recursion


@functools.cache
def _jitted(function: Any, static: tuple[str, ...], pure: bool) -> Any:
    return (
        jax.jit(function, static_argnames=static)
        if pure
        else outermost_jit(function, *static, recursion=True)
    )

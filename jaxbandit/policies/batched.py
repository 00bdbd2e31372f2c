"""Kolnogorov's strategies for two arms in batches: the Bayes rule, and screening before it."""

import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxbandit.model.lattices import lattice_of
from jaxbandit.model.noise import Noise
from jaxbandit.model.param import param
from jaxbandit.model.policy import Choice, Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.seen import Problem, Seen
from jaxbandit.numerics.gaussian_bayes import HARDEST_GAP, Boundary, bayes_boundary
from jaxbandit.numerics.precision import AnyArray


class BatchBayes(Policy):
    """The recursive equation of Kolnogorov (2016), section 3.

    After one batch on each arm, follow the Bayes strategy for a prior that is flat in the common
    mean, with the scaled gap (m1 - m2) sqrt(N / D) equally likely to be +-prior_gap. For
    Bernoulli arms D is estimated from the pooled rate.
    """

    prior_gap: float = param(HARDEST_GAP, above=0, smooth=True)

    shift_invariant = two_arms_only = True

    def prepare(self, problem: Problem) -> Boundary:
        return two_point_boundary(problem.schedule, problem.sd, self.prior_gap)

    def choose(self, seen: Seen, prepared: Boundary, noise: Noise) -> Choice:
        return Choice(_bayes_scores(seen, prepared, seen.step - 2))


class GapBayes(Policy):
    """As `BatchBayes`, for any `weights` on scaled `gaps`, in batches of its own `sizes`.

    `bayes` and `minimax` return one for Gaussian arms.
    """

    gaps: Float[AnyArray, " gaps"]
    weights: Float[AnyArray, " gaps"]
    sizes: tuple[int, ...]

    shift_invariant = two_arms_only = True

    def schedule(self, horizon: int, whole: bool) -> Schedule:
        if horizon != sum(self.sizes):
            raise ValueError(f"this strategy is for horizon {sum(self.sizes)}, got {horizon}")
        return Schedule.of(horizon, self.sizes)

    def prepare(self, problem: Problem) -> Boundary:
        prior = (jnp.asarray(part, jnp.float32) for part in (self.gaps, self.weights))
        return bayes_boundary(lattice_of(problem.schedule), problem.sd, *prior)

    def choose(self, seen: Seen, prepared: Boundary, noise: Noise) -> Choice:
        return Choice(_bayes_scores(seen, prepared, seen.step - 2))


class Adaptive(Policy, kw_only=True):
    """The adaptive strategy of Kolnogorov (2016), section 4, in at most looks + batches stages.

    Screen the first split x N items, half on each arm, with looks at item counts T spaced
    geometrically from `first`. Commit at a look if |z| > alpha sqrt(2 ln(N / T)), where
    z = (s1 - s2) / sqrt(T D). Otherwise play the rest in equal batches by the `BatchBayes` rule.
    By default `first` is 2 and there is a look for every tripling of T.

    Reconstructed: the part of the paper at hand says only that closeness is tested first.
    """

    # At these defaults the scaled worst case is 0.68 from N = 1e3 to 1e7; no neighbour that
    # tools/check_defaults.py tries is 1% better. Screening is then about one batch long.
    alpha: float = param(0.9, above=0, smooth=True)
    split: float = param(0.05, above=0, below=1, smooth=True)
    first: float | None = param(None, above=0, smooth=True)
    looks: int | None = param(None, low=1, high=100, static=True)
    batches: int = param(20, low=1, high=1000, static=True)
    prior_gap: float = param(HARDEST_GAP, above=0, smooth=True, tune=False)

    shift_invariant = two_arms_only = True

    def for_horizon(self, horizon: int) -> Self:
        if horizon < 2:
            raise ValueError(f"Adaptive needs a horizon of at least 2, got {horizon}")
        traced = any(isinstance(x, jax.core.Tracer) for x in (self.first, self.split))
        if self.first is not None and not traced and self.first > self.split * horizon * (1 + 1e-6):
            raise ValueError(
                f"Adaptive's first must be at most split x horizon = {self.split * horizon:g}, "
                f"got {self.first:g}"
            )
        first: Any = self.first
        if first is None:
            first = (jnp.minimum if traced else min)(2.0, self.split * horizon)
        # From the default split rather than this one, which may be traced or being tuned.
        looks = self.looks or 1 + math.ceil(math.log(max(Adaptive.split * horizon / 2, 1), 3))
        return self.replace(first=first, looks=looks)

    def schedule(self, horizon: int, whole: bool) -> Schedule:
        assert self.first is not None
        assert self.looks is not None
        last, earlier = self.split * horizon, np.linspace(0, 1, self.looks)[::-1]
        # `for_horizon` cannot refuse a traced `first` that lies past the last look.
        ratio = jnp.minimum(self.first / last, 1)
        return Schedule.staged(horizon, last * ratio**earlier, self.batches, whole)

    def prepare(self, problem: Problem) -> Boundary:
        assert problem.schedule.starts is not None
        screened = problem.schedule.starts[2 * problem.schedule.looks][None]
        rest = Schedule.staged(problem.horizon, screened, self.batches, whole=False)
        return two_point_boundary(rest, problem.sd, self.prior_gap)

    def choose(self, seen: Seen, prepared: Boundary, noise: Noise) -> Choice:
        decision = seen.step - 2 * seen.problem.schedule.looks
        scores = jnp.where(decision < 0, seen.lag, _bayes_scores(seen, prepared, decision))
        looking = (decision <= 0) & (seen.step % 2 == 0)
        margin = jnp.abs(z_score(seen)) - self.bar(seen.outcomes, seen.horizon)
        return Choice(scores, commit=jnp.where(looking, margin, -jnp.inf))

    def bar(self, items: float | Array, horizon: float | Array) -> Array:
        """The |z| above which a look commits."""
        return self.alpha * jnp.sqrt(2 * jnp.log(horizon / items))


def two_point_boundary(schedule: Schedule, sd: Float[AnyArray, " 2"], gap: float) -> Boundary:
    signs = np.array([-1, 1], np.float32)
    return bayes_boundary(lattice_of(schedule), sd, signs * gap, np.full(2, 0.5, np.float32))


def z_score(seen: Seen) -> Array:
    """The difference of the sample means over its standard error."""
    return _difference(seen) / jnp.sqrt((_variances(seen) / seen.n).sum())


def _bayes_scores(seen: Seen, boundary: Boundary, decision: Array) -> Array:
    scaled = _difference(seen) * jnp.sqrt(seen.horizon / _variances(seen).mean())
    limit = boundary.at(decision, seen.started[0], seen.items)
    # At equal counts a symmetric prior's limit is zero but for rounding, and a tie must stay one.
    advantage = jnp.where((scaled == 0) & (jnp.abs(limit) < 1e-3), 0, scaled - limit)
    return advantage * jnp.array([1, -1], jnp.float32)


def _difference(seen: Seen) -> Array:
    # Equal means must give exactly zero, which a fused multiply and subtract would not.
    return seen.excess(seen.means[1])[0]


def _variances(seen: Seen) -> Array:
    return seen.distribution.pooled_variances(seen.counts, seen.totals, seen.sd)

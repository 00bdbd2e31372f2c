"""Policies that act on each arm's posterior. Below, n is an arm's items and s its total."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import ndtri
from jaxtyping import Float

from jaxbandit.model.noise import Noise
from jaxbandit.model.param import param
from jaxbandit.model.policy import Choice, Policy
from jaxbandit.model.seen import Problem, Seen
from jaxbandit.numerics.gittins_indices import LARGEST_DISCOUNT, gittins_table
from jaxbandit.numerics.samplers import scaled_tail
from jaxbandit.policies.recovery import recovers_at_once
from jaxbandit.utils import checks


def _has_improper_prior(policy: Policy, problem: Problem) -> bool:
    return not problem.distribution.prior_sample[0]


class Thompson(Policy, kw_only=True):
    """The largest draw from each arm's posterior.

    By default that is Beta(1 + s, 1 + n - s) for Bernoulli arms, with no opening round;
    N(s / n, sd^2 / n) for Gaussian ones; Gamma(1 + s) / n for Poisson ones; and s / Gamma(n) for
    exponential ones.

    Attributes:
        prior: The two parameters of a conjugate prior, each a number or one for each arm. They are
            Beta's a and b; the mean and sd of a normal; or the shape and rate of a Gamma, for a
            Poisson mean or an exponential rate. With a prior there is no opening round.
    """

    prior: tuple[Any, Any] | None = None

    needs = ("posterior_scores",)

    @property
    def shift_invariant(self) -> bool:  # type: ignore[override]
        return self.prior is None

    def opens(self, problem: Problem) -> bool:
        return self.prior is None and _has_improper_prior(self, problem)

    def noise(self, problem: Problem) -> Noise:
        draws = problem.arms * problem.distribution.posterior_normals
        return Noise(normal=draws) if self.prior is None else Noise(gamma=draws)

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        family, observed = seen.distribution, (seen.counts, seen.totals, seen.sd)
        if self.prior is None:
            return Choice(family.posterior_scores(*observed, noise.normal))
        return Choice(family.conjugate_scores(self.prior, *observed, noise.gamma))

    def recovery_time(self, problem: Problem, means: Float[np.ndarray, "points arms"]) -> float:
        # A prior that is sure of itself can hide the best arm for good.
        return 0 if self.prior is None else np.inf

    def check_problem(self, problem: Problem) -> None:
        if self.prior is None:
            return
        family = problem.family.title()
        if not problem.distribution.conjugate_scores:
            raise ValueError(
                f"Thompson's prior needs a family with `conjugate_scores`, got {family} arms"
            )
        for each, valid in zip(self.prior, problem.distribution.valid_prior, strict=True):
            if np.shape(each) not in ((), (problem.arms,)):
                raise ValueError(
                    f"Thompson's prior has {np.size(each)} values for {problem.arms} arms"
                )
            if not isinstance(each, jax.core.Tracer):
                checks.reals(f"Thompson's prior for {family} arms", each, valid)

    def __post_init__(self) -> None:
        if self.prior is None:
            return
        if isinstance(self.prior, str) or not np.iterable(self.prior) or len(self.prior) != 2:
            raise ValueError(f"Thompson's prior must be a pair such as (1, 1), got {self.prior!r}")
        # As arrays they are traced, so that another prior compiles nothing.
        pair = (
            each if isinstance(each, jax.core.Tracer) else checks.reals("Thompson's prior", each)
            for each in self.prior
        )
        object.__setattr__(self, "prior", tuple(pair))


class TopTwoThompson(Policy):
    """Thompson's arm with probability beta; otherwise the best arm of a new draw that differs.

    Such draws soon become too rare to wait for. So after `redraws` that do not differ, the other
    arm is drawn in proportion to its chance of beating Thompson's alone, which is the limit as
    they do. Recalled: Russo (2016) was not at hand.
    """

    beta: float = param(0.5, low=0, high=1, tune=False)
    redraws: int = param(6, low=0, high=100, static=True)

    shift_invariant = True
    needs = ("posterior_scores", "divergence", "variance")

    opens, recovery_time = _has_improper_prior, recovers_at_once

    def noise(self, problem: Problem) -> Noise:
        each = problem.arms * problem.distribution.posterior_normals
        return Noise(normal=each * self._draws(problem))

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        def winner(normals: Array) -> Array:
            scores = seen.distribution.posterior_scores(seen.counts, seen.totals, seen.sd, normals)
            is_top = (scores == scores.max()).astype(jnp.float32)
            return is_top / is_top.sum()

        first, *later = map(winner, jnp.split(noise.normal, self._draws(seen.problem)))
        other = 1 - first if seen.arms == 2 else _chances_against(seen, first)
        for each in reversed(later):
            other = jnp.where((each * first).sum() > 0, other, each)
        return Choice(jnp.zeros(seen.arms), weights=self.beta * first + (1 - self.beta) * other)

    def _draws(self, problem: Problem) -> int:
        return 1 if problem.arms == 2 else 1 + self.redraws


class BayesUCB(Policy):
    """The largest posterior quantile of order 1 - 1 / t, for `Thompson`'s default posteriors.

    Recalled: Kaufmann, Cappe and Garivier (2012) was not at hand.
    """

    shift_invariant = True
    needs = ("posterior_quantile",)

    opens, recovery_time = _has_improper_prior, recovers_at_once

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        z = -ndtri(1 / jnp.maximum(seen.t, 2))  # At t = 1 all arms tie, at any order.
        return Choice(seen.distribution.posterior_quantile(seen.counts, seen.totals, seen.sd, z))


class Gittins(Policy):
    """The largest Gittins index of Beta(1 + s, 1 + n - s), for rewards of 0 and 1.

    Indices come from a table, to within 1e-4 for discounts up to 0.99. Past its last row, at over
    4 / (1 - discount) items or at 1024, the index's lead over the posterior mean falls as 1 / n.
    """

    discount: float = param(above=0, high=LARGEST_DISCOUNT, tune=False)

    needs = ("binary",)

    def opens(self, problem: Problem) -> bool:
        return False

    def prepare(self, problem: Problem) -> Float[Array, "items successes"]:
        """The lead, as a multiple of the posterior's variance over a reward's sd."""
        indices = gittins_table(self.discount)
        items, successes = np.indices(indices.shape, np.float32)
        mean, unit = _mean_and_unit(items, np.minimum(successes, items))
        return (indices - mean) / unit

    def choose(self, seen: Seen, prepared: Array, noise: Noise) -> Choice:
        rows, columns = prepared.shape
        row, successes = jnp.minimum(seen.counts, rows - 1), seen.totals.astype(jnp.float32)
        column = jnp.round(successes * row / jnp.maximum(seen.n, 1)).astype(jnp.int32)
        mean, unit = _mean_and_unit(seen.n, successes)
        return Choice(mean + unit * prepared.ravel().at[row * columns + column].get(mode="clip"))


def _mean_and_unit(items: Any, successes: Any) -> tuple[Array, Array]:
    mean = (successes + 1) / (items + 2)
    return mean, jnp.sqrt(mean * (1 - mean)) / (items + 2)


def _chances_against(seen: Seen, leader: Array) -> Array:
    """Shares in proportion to each other arm's posterior chance of beating the `leader`, a mask.

    That chance is a normal tail at the signed root of the deviance, with the saddlepoint's
    correction. It is exact for Gaussian arms, and keeps its relative precision far out.
    """
    family, sd = seen.distribution, seen.sd
    n = seen.n + family.prior_sample[0]
    # A rate that has rounded to 1 would have no variance.
    mean = jnp.minimum((seen.totals + family.prior_sample[1]) / n, family.valid_means.high - 3e-7)
    its_n, its_mean, its_sd = ((leader * each).sum() for each in (n, mean, sd))
    its_weight = its_n / n * (sd / its_sd) ** 2
    pooled = (mean + its_weight * its_mean) / (1 + its_weight)
    deviance = n * family.divergence(mean, pooled, sd)
    deviance += its_n * family.divergence(its_mean, pooled, its_sd)
    root = jnp.sqrt(2 * jnp.clip(deviance, 0, 1e30))
    variance, its_variance = family.variance(pooled, sd), family.variance(pooled, its_sd)
    wald = jnp.abs(its_mean - mean) / jnp.sqrt(variance / n + its_variance / its_n)
    shrinkage = (
        family.variance(mean, sd) / variance * (family.variance(its_mean, its_sd) / its_variance)
    )
    correction = jnp.where(wald > 0.01, root / wald, 1) * jnp.sqrt(shrinkage)
    # Tails are taken relative to the nearest rival's, so that they cannot all underflow.
    trails, is_rival = mean < its_mean, leader == 0
    nearest = jnp.where(is_rival, root * trails, jnp.inf).min()
    tail = scaled_tail(root) * jnp.exp(jnp.minimum(nearest**2 - root**2, 0) / 2)
    weights = jnp.where(is_rival, jnp.where(trails, tail, 1 - tail) * correction, 0)
    return weights / weights.sum()

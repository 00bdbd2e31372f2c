"""`check_policy`: the contract that every built-in policy meets, for users' own."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.model.binding import BoundPolicy, usual_families
from jaxbandit.model.noise import Noise, draw_noise
from jaxbandit.model.picking import chances
from jaxbandit.model.policy import Choice, Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.seen import observe
from jaxbandit.model.sweep import Sweep, check_single
from jaxbandit.model.transition import choose
from jaxbandit.simulation import simulate
from jaxbandit.simulation.request import Request
from jaxbandit.utils import checks
from jaxbandit.utils.placement import from_the_cpu

# Enough to show a bias of 4% of the horizon, and a fault in one state in fifty.
_REPLICATIONS, _STATES = 4096, 256


@from_the_cpu
def check_policy(policy: Policy, *, horizon: int = 60, arms: int | None = None) -> None:
    """Raise a ValueError that names the first promise a policy breaks, on each of its families.

    It must compile and give usable choices, also on arms that always or never pay; treat the arms
    alike; be pure; and honour `shift_invariant` and `alternates` if it declares them.
    """
    check_single(policy, "check_policy")
    arms = checks.whole("arms", arms or (2 if policy.two_arms_only else 3), low=2)
    for distribution in usual_families(policy):
        means = np.linspace(0.7, 0.3, arms)
        points, valid = (
            np.array([means, means[::-1], np.ones(arms), np.eye(arms)[0]]),
            distribution.valid_means,
        )
        bandit = distribution.example(arms, sd=0.5).with_means(
            np.where(valid.holds(points), points, 0.01)
        )
        sweep = Sweep(policy, bandit, Schedule.of(horizon))
        result = simulate.dataset(sweep, Request(_REPLICATIONS, seed=0))
        regret, error, pulls = (result[name].values for name in ("regret", "regret_se", "pulls"))
        # Pulls lie from 0 to the horizon, which bounds their standard error.
        alike = np.abs(pulls[2] - horizon / arms).max() <= 5 * horizon / 2 / _REPLICATIONS**0.5
        alike &= abs(regret[0] - regret[1]) <= 5 * (error[0] + error[1]) + 1e-9
        broken = None if alike else "favours some arms for their order alone"
        if broken := broken or _broken_promise(sweep.bound(0, 0)):
            raise ValueError(f"{type(policy).__name__} {broken} ({bandit.family.title()} arms)")


def _broken_promise(bound: BoundPolicy) -> str | None:
    policy, problem = bound.policy, bound.problem
    generator = np.random.default_rng(0)
    counts = generator.integers(1, max(2, problem.horizon // problem.arms), (_STATES, problem.arms))
    counts[::2] = counts[::2, :1]
    totals = (
        generator.binomial(counts, 0.5)
        if problem.distribution.binary
        else generator.normal(counts / 2, counts**0.5 / 2).clip(
            problem.distribution.valid_means.low
        )
    )
    steps, _ = problem.schedule.reaching(counts.sum(axis=1))

    def choices(totals: np.ndarray) -> Choice:
        def one(counts: Array, totals: Array, step: Array, noise: Noise) -> Choice:
            more, state = bound.imagined(counts, totals), policy.init(problem)
            return choose(bound, observe(problem, counts, totals, step, state, more=more), noise)

        def everywhere(counts: Array, totals: Array, steps: Array) -> Choice:
            noise = draw_noise(
                bound.wanted_noise, jnp.zeros(2, jnp.uint32), jnp.arange(_STATES), jnp.int32(0)
            )
            return jax.vmap(one, (0, 0, 0, 1), -1)(counts, totals, steps, noise)

        return jax.device_get(jax.jit(everywhere)(counts, totals, steps))

    choice = choices(totals)
    if not jax.tree.all(
        jax.tree.map(lambda a, b: np.array_equal(a, b, equal_nan=True), choice, choices(totals))
    ):
        return "is not pure: the same observations gave different choices"
    commits = np.zeros(_STATES, bool) if choice.commit is None else choice.commit > 0
    odds = _chances(choice)
    if policy.shift_invariant and problem.distribution.shiftable:
        changed = np.abs(_chances(choices(totals - 3 * counts)) - odds).max(axis=0) > 1e-3
        if changed.mean() > 0.02:  # Rounding may turn a near-tie.
            return "declares shift_invariant, but shifting every reward changes its choices"
    if policy.alternates:
        lagging = _chances(Choice(-jnp.asarray(counts.T, jnp.float32)))
        if (
            not np.allclose(odds[:, ~commits], lagging[:, ~commits])
            or np.ptp(counts[commits], axis=1).any()
        ):
            return "declares alternates, but does not alternate or commits at unequal counts"
    return None


_chances = jax.jit(chances)

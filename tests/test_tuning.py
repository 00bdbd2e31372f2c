"""Gradients against reference values, and tuning against grids."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from reference import adaptive, stored, threshold
from scipy import stats
from support import scaled_gaps

import jaxbandit as jb
from jaxbandit.numerics.compiling import outermost_jit

FIVE = jb.Bernoulli(stored.FIVE_MEANS)
ALPHAS = [0.3, 0.45, 0.9]


class Optimist(jb.Policy):
    bonus: float = jb.param(3.0, above=0)

    def choose(self, seen, prepared, noise):
        return jb.Choice(seen.means + self.bonus / seen.n)


def threshold_regret(alpha, **options):
    bandit = scaled_gaps([3.78], 1000)
    return jb.expected_regret(jb.Threshold(alpha), bandit, horizon=1000, **options)[0] / 1000**0.5


def test_exact_threshold_gradients_under_jit_and_vmap():
    slopes = jax.jit(jax.vmap(jax.grad(threshold_regret)))(jnp.array(ALPHAS))
    expected = [threshold.gaussian_slope(alpha, 3.78, 1000) for alpha in ALPHAS]
    assert np.allclose(slopes, expected, 1e-3, 0)


def test_exact_adaptive_gradients():
    design, gaps = adaptive.Design(alpha=0.8, split=0.05, first=2, looks=4, batches=6), [3, 8, 40]

    def regret(alpha, split):
        policy = jb.Adaptive(**design._replace(alpha=alpha, split=split)._asdict())
        return jb.expected_regret(policy, scaled_gaps(gaps, 30000), horizon=30000) / 30000**0.5

    slopes = jax.jit(jax.jacrev(regret, (0, 1)))(design.alpha, design.split)
    expected = [
        [adaptive.slope(design, name, gap, 30000) for gap in gaps] for name in ("alpha", "split")
    ]
    assert np.allclose(slopes, expected, 0.003, 0)


def test_simulated_gradients_are_not_zero_but_right():
    slope = outermost_jit(
        jax.grad(lambda alpha, key: threshold_regret(alpha, key=key, replications=10_000))
    )
    for alpha in ALPHAS:
        expected = threshold.gaussian_slope(alpha, 3.78, 1000)
        slopes = [slope(alpha, jax.random.key(seed)) for seed in range(16)]
        assert abs(np.mean(slopes) - expected) < 4 * stats.sem(slopes) + 0.01 * abs(expected)


def test_a_step_function_has_the_slope_of_its_relaxation():
    """At N = 16 the steps in alpha are 0.5 wide, far wider than the first difference tried.

    That reaches a tenth of alpha each way, and doubles until it spans a step: from 0.75 it takes
    two doublings, from 0.85 one, and from 0.95 none.
    """
    bandit = jb.Bernoulli([1, 0])
    slope = jax.jit(jax.grad(lambda policy: jb.expected_regret(policy, bandit, horizon=16)))
    for alpha, width in (0.75, 0.3), (0.85, 0.17), (0.95, 0.095):
        below, above = (threshold.bernoulli(alpha + end, [1, 0], 16) for end in (-width, width))
        assert above > below
        assert slope(jb.Threshold(alpha)).alpha == pytest.approx((above - below) / 2 / width, 1e-5)


@pytest.mark.slow
def test_pure_functions_in_x64_mode():
    bandit, policy = jb.Gaussian([0.3, 0]), jb.Threshold(0.5)

    def results():
        def both(policy):
            exact = jb.expected_regret(policy, bandit, horizon=40)
            return exact + jb.expected_regret(
                policy, jb.Bernoulli([0.6, 0.4]), horizon=40, key=jax.random.key(0)
            )

        value, slope = jax.jit(jax.value_and_grad(both))(policy)
        simulated = jb.simulate(jb.Thompson(), bandit, horizon=20).regret
        return (
            value,
            slope.alpha,
            simulated,
            jb.exact(policy, jb.Bernoulli([0.6, 0.4]), horizon=41).regret,
        )

    expected = results()
    jax.config.update("jax_enable_x64", True)
    try:
        assert np.allclose(results(), expected, 1e-3)
    finally:
        jax.config.update("jax_enable_x64", False)


@pytest.mark.parametrize("alpha", [0.2, pytest.param(1.5, marks=pytest.mark.slow)])
def test_threshold_on_gaussian_arms(alpha):
    tuned = jb.tune(jb.Threshold(alpha), jb.Gaussian.within(16 / 1000**0.5), horizon=1000)
    assert tuned.method == "exact"
    assert tuned.scaled_regret == pytest.approx(stored.BEST_THRESHOLD, abs=2e-4)
    assert tuned.policy.alpha == pytest.approx(stored.BEST_ALPHA, abs=0.005)
    assert tuned.history.regret[0] > tuned.regret


@pytest.mark.parametrize("horizon", [100, pytest.param(1000, marks=pytest.mark.slow)])
def test_threshold_on_bernoulli_arms_reaches_its_best_step(horizon):
    square = jb.Bernoulli.within()
    steps = [jb.Threshold((k + 0.5) * 2 / horizon**0.5) for k in range(12)]
    best = min(jb.worst_case(step, square, horizon=horizon).regret for step in steps)
    assert jb.tune(jb.Threshold(1.5), square, horizon=horizon).regret == pytest.approx(best, 1e-5)


def test_explore_then_commit_reaches_its_best_whole_size():
    each, gaps = np.arange(1, 150)[:, None], np.linspace(0, 0.5, 2000)
    worst = (gaps * (each + (300 - 2 * each) * stats.norm.sf(gaps * np.sqrt(each / 2)))).max(axis=1)
    tuned = jb.tune(jb.ExploreThenCommit(0.8), jb.Gaussian.within(0.5), horizon=300)
    assert np.ceil(tuned.policy.share * 150) == each[worst.argmin()]


@pytest.mark.slow
@pytest.mark.parametrize(
    "start", [(0.8, 0.05, 2), (2, 0.5, 5000), (0.3, 0.02, 100), (1.5, 0.01, 10), (0.4, 0.4, 20)]
)
def test_adaptive_from_spread_out_starts(start):
    policy = jb.Adaptive(alpha=start[0], split=start[1], first=start[2], looks=4, batches=6)
    rival, _ = adaptive.worst_case(adaptive.Design(0.82, 0.14, 264, 4, 6), 30000**0.5, 30000)
    assert jb.tune(policy, jb.Gaussian.within(1), horizon=30000).scaled_regret <= rival


@pytest.mark.parametrize(
    ("policy", "name", "grid"),
    [
        (Optimist(), "bonus", np.geomspace(0.3, 10, 32)),
        pytest.param(jb.UCB(), "c", np.geomspace(0.03, 2, 32), marks=pytest.mark.slow),
        pytest.param(jb.NoMR(0.6789), "c", np.geomspace(1e-8, 1, 32), marks=pytest.mark.slow),
    ],
)
def test_by_simulation_within_two_percent_of_a_grid(policy, name, grid):
    tuned = jb.tune(policy, FIVE, horizon=500)
    swept = policy.replace(**{name: [*grid[1:], getattr(tuned.policy, name)]})
    regret = jb.simulate(swept, FIVE, horizon=500, replications=40_000, seed=7).regret
    assert tuned.method == "simulate"
    assert regret[-1] <= 1.02 * regret.min()


def test_a_policy_that_cannot_be_beaten_comes_back():
    greedy = jb.EpsilonGreedy(0)
    assert jb.tune(greedy, jb.Bernoulli([1, 0]), horizon=10).policy is greedy

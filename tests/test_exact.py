"""The recursions against reference values, brute force and simulation."""

import functools

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special
from support import TWO_ARMED, agrees, policies_for, scaled_gaps

import jaxbandit as jb

# Real-valued sizes, sd 1, N = 30000: alpha, split, first, looks, batches; then g: scaled regret.
ADAPTIVE = {
    (0.82, 0.14, 264, 4, 6): {1: 0.4035, 4.2: 0.7611, 10: 0.7030, 20: 0.7562,
                              50: 0.4686, 173.2: 0.7621},
    (1.0, 0.05, 2, 8, 22): {1: 0.3936, 3.3: 0.6736, 8: 0.5920, 20: 0.5820, 40: 0.6736, 80: 0.4551},
    (0.8, 0.05, 2, 4, 6): {1: 0.4088, 3: 0.7817, 8: 0.9111, 20: 0.6231, 40: 0.8880, 80: 0.8417},
}  # fmt: skip


def adaptive(*values):
    return jb.Adaptive(
        **dict(zip(["alpha", "split", "first", "looks", "batches"], values, strict=True))
    )


def test_threshold():
    result = jb.exact(jb.Threshold(), scaled_gaps([1, 2, 3, 3.78, 5, 8, 16], 1000), horizon=1000)
    expected = [0.40376, 0.63261, 0.73062, 0.74964, 0.73103, 0.65412, 0.61507]
    assert np.allclose(result.scaled_regret, expected, 0, 3e-5)
    rates = jb.Bernoulli([(0.53, 0.47), (0.5, 0.44), (0.1, 0.07), (0.9, 0.5)])
    result = jb.exact(jb.Threshold(), rates, horizon=1000)
    assert np.allclose(result.regret, [11.87821, 11.86013, 8.84778, 10], 0, 3e-4)


def test_explore_then_commit_up_to_g_in_the_thousands():
    gaps = np.array([0, 0.001, 0.2, 1, 150])
    result = jb.exact(jb.ExploreThenCommit(0.2), jb.Gaussian.gaps(gaps), horizon=1000)
    wrong = special.ndtr(-gaps * np.sqrt(50))
    assert np.allclose(result.regret, gaps * (100 + 800 * wrong), 2e-5, 0)
    assert np.allclose(result.p_best[1:], 1 - wrong[1:], 0, 2e-5)


def test_a_tiny_first_look_at_a_huge_horizon():
    """With one look and one batch, the look's leader gets the rest."""
    gaps = np.array([0.01, 0.5, 3, 6])
    result = jb.exact(adaptive(0.3, 2e-6, 2, 1, 1), jb.Gaussian.gaps(gaps), horizon=10**6)
    assert np.allclose(
        result.regret, gaps * (1 + (10**6 - 2) * special.ndtr(-gaps / 2**0.5)), 1e-4, 0
    )


def test_batch_bayes():
    result = jb.exact(
        jb.BatchBayes(3.27), scaled_gaps([3.27, 1, 2, 4, 6, 8, 12, 20, 40], 50), horizon=50
    )
    expected = [0.65172, 0.3909, 0.5878, 0.6403, 0.5736, 0.5338, 0.5235, 0.5517, 0.8010]
    assert np.allclose(result.scaled_regret, expected, 0, 3e-4)


@pytest.mark.parametrize("values", ADAPTIVE)
def test_adaptive_at_real_sizes(values):
    gaps, expected = zip(*ADAPTIVE[values].items(), strict=True)
    regret = jb.expected_regret(adaptive(*values), scaled_gaps(gaps, 30000), horizon=30000)
    assert np.allclose(regret / 30000**0.5, expected, 0, 3e-4)


@pytest.mark.slow
def test_adaptive_grows_as_log_n():
    for horizon, expected in (1e4, 52.9), (1e5, 74.1), (1e6, 98.6), (1e7, 123.6):
        policy = adaptive(1, 0.05, 2, int(np.ceil(np.log2(0.05 * horizon))), 10)
        regret = jb.expected_regret(policy, jb.Gaussian([0.5, 0]), horizon=horizon)
        assert regret == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize("rate", [0.5, 0.1, 0.015])
def test_adaptive_needs_no_baseline_rate(rate):
    values, sd = (0.82, 0.14, 264, 4, 6), np.sqrt(rate * (1 - rate))
    gaps, expected = np.array([each for each in ADAPTIVE[values].items() if each[0] <= 25]).T
    bandit = jb.Bernoulli(rate + np.outer(gaps * sd / 30000**0.5, [0.5, -0.5]))
    result = jb.simulate(adaptive(*values), bandit, horizon=30000, replications=1e6)
    assert np.allclose(result.regret / sd / 30000**0.5, expected, 0.03, 0)


def agrees_with_simulation(policy, bandit, **settings):
    exact = jb.exact(policy, bandit, **settings)
    simulated = jb.simulate(policy, bandit, replications=200_000, **settings)
    assert set(exact.variables) == set(simulated.variables)
    assert agrees(exact.regret, simulated.regret, simulated.regret_se)
    assert agrees(exact.p_best, simulated.p_best, 0.5 / 200_000**0.5)


TAKEN = {
    name: policy
    for name, policy in (policies_for(eta=0.5, best=0.6, gap=0.2) | TWO_ARMED).items()
    if name not in ("Thompson", "MirrorDescent")
}


@pytest.mark.parametrize("name", TAKEN)
def test_bernoulli_agrees_with_simulation(name):
    agrees_with_simulation(TAKEN[name], jb.Bernoulli([[0.6, 0.4], [0.05, 0.3]]), horizon=25)


@pytest.mark.parametrize(
    "name", [name for name in TAKEN if TAKEN[name].shift_invariant and name != "EpsilonGreedy"]
)
def test_gaussian_agrees_with_simulation(name):
    agrees_with_simulation(TAKEN[name], jb.Gaussian.gaps([-0.4, 1], sd=[1, 2]), horizon=25)


@pytest.mark.parametrize(
    ("policy", "bandit", "sizes"),
    [
        (jb.UCB(), jb.Gaussian([0.3, 0]), [3, 9, 1, 20, 7]),
        (jb.Threshold(), jb.Bernoulli([0.3, 0.5]), [5, 10, 5, 3, 3, 14]),
        (jb.UCB(), jb.Bernoulli([0.3, 0.5]), [40]),
    ],
)
def test_listed_sizes_agree_with_simulation(policy, bandit, sizes):
    agrees_with_simulation(policy, bandit, horizon=40, batch_size=sizes)


def test_a_users_policy_against_every_path():
    class Laplace(jb.Policy):
        def choose(self, seen, prepared, noise):
            return jb.Choice((seen.totals + 1) / (seen.n + 2))

    rates = np.random.default_rng(0).random((600, 2))

    @functools.cache
    def first_pulls(n1, s1, n2, s2):
        if n1 + n2 == 9:
            return n1
        lead = (s1 + 1) * (n2 + 2) - (s2 + 1) * (n1 + 2) if n1 and n2 else n2 - n1
        p, q = rates.T
        first = p * first_pulls(n1 + 1, s1 + 1, n2, s2) + (1 - p) * first_pulls(n1 + 1, s1, n2, s2)
        second = q * first_pulls(n1, s1, n2 + 1, s2 + 1) + (1 - q) * first_pulls(n1, s1, n2 + 1, s2)
        return second + (np.sign(lead) + 1) / 2 * (first - second)

    result = jb.exact(Laplace(), jb.Bernoulli(rates), horizon=9)
    assert np.allclose(result.pulls.sel(arm=0), first_pulls(0, 0, 0, 0), 0, 1e-5)


def test_a_grid_too_large_for_one_table_of_rates():
    p, q = np.linspace(0, 1, 700)[:, None], np.linspace(0, 1, 600) ** 2
    result = jb.exact(jb.UCB(c=0), jb.Bernoulli.grid(p.ravel(), q), horizon=3)
    # The third item follows the first two, and a coin if they tie.
    assert np.allclose(result.pulls.sel(arm=0), 1.5 + (p - q) / 2, 0, 1e-5)


def test_a_rule_with_many_switches_goes_to_simulation():
    class Wavy(jb.Policy):
        shift_invariant = True

        def choose(self, seen, prepared, noise):
            return jb.Choice(jnp.sin(5 * (seen.means - seen.means.mean())))

    with pytest.raises(ValueError, match="one switch.*use simulate"):
        jb.exact(Wavy(), jb.Gaussian([0, 1]), horizon=6)
    assert jb.evaluate(Wavy(), jb.Gaussian([0, 1]), horizon=6).attrs["method"] == "simulate"

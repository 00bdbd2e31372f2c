"""The recursions against reference values, brute force and simulation."""

import collections
import functools

import jax.numpy as jnp
import numpy as np
import pytest
from reference import adaptive, batch_bayes, threshold
from reference.adaptive import Design
from scipy import special
from support import TWO_ARMED, agrees, policies_for, scaled_gaps

import jaxbandit as jb

TUNED = Design(alpha=0.82, split=0.14, first=264, looks=4, batches=6)
# Scaled gaps at the peaks and troughs of each design's regret, for N = 30000.
DESIGNS = {
    TUNED: [1, 4.2, 10, 20, 50, 173.2],
    Design(1.0, 0.05, 2, 8, 22): [1, 3.3, 8, 20, 40, 80],
    Design(0.8, 0.05, 2, 4, 6): [1, 3, 8, 20, 40, 80],
}


def policy_of(design):
    return jb.Adaptive(**design._asdict())


@pytest.mark.parametrize(("alpha", "right"), [(0.584, True), (0.585, False)])
def test_threshold_on_gaussian_arms(alpha, right):
    gaps = [1, 2, 3, 3.78, 5, 8, 16]
    result = jb.exact(jb.Threshold(alpha), scaled_gaps(gaps, 1000), horizon=1000)
    expected = [threshold.gaussian(0.584, gap, 1000) for gap in gaps]
    assert np.allclose(result.scaled_regret, expected, 0, 3e-5) == right


@pytest.mark.parametrize(("alpha", "right"), [(0.584, True), (0.56, False)])
def test_threshold_on_bernoulli_arms(alpha, right):
    """The wrong alpha commits one success sooner."""
    rates = [(0.53, 0.47), (0.5, 0.44), (0.1, 0.07), (0.9, 0.5)]
    result = jb.exact(jb.Threshold(alpha), jb.Bernoulli(rates), horizon=1000)
    expected = [threshold.bernoulli(0.584, pair, 1000) for pair in rates]
    assert np.allclose(result.regret, expected, 0, 3e-4) == right


def test_explore_then_commit_up_to_g_in_the_thousands():
    gaps = np.array([0, 0.001, 0.2, 1, 150])
    result = jb.exact(jb.ExploreThenCommit(0.2), jb.Gaussian.gaps(gaps), horizon=1000)
    wrong = special.ndtr(-gaps * np.sqrt(50))
    assert np.allclose(result.regret, gaps * (100 + 800 * wrong), 2e-5, 0)
    assert np.allclose(result.p_best[1:], 1 - wrong[1:], 0, 2e-5)


def test_a_tiny_first_look_at_a_huge_horizon():
    """With one look and one batch, the look's leader gets the rest."""
    gaps = np.array([0.01, 0.5, 3, 6])
    result = jb.exact(policy_of(Design(0.3, 2e-6, 2, 1, 1)), jb.Gaussian.gaps(gaps), horizon=10**6)
    assert np.allclose(
        result.regret, gaps * (1 + (10**6 - 2) * special.ndtr(-gaps / 2**0.5)), 1e-4, 0
    )


def test_batch_bayes():
    gaps = [3.27, 1, 2, 4, 6, 8, 12, 20, 40]
    _, limits = batch_bayes.bayes([-3.27, 3.27], [0.5, 0.5], 50)
    expected = [batch_bayes.regret(limits, gap) for gap in gaps]
    for prior_gap, right in (3.27, True), (3.2, False):
        result = jb.exact(jb.BatchBayes(prior_gap), scaled_gaps(gaps, 50), horizon=50)
        assert np.allclose(result.scaled_regret, expected, 0, 3e-4) == right


@pytest.mark.parametrize("design", DESIGNS)
def test_adaptive_at_real_sizes(design):
    gaps = DESIGNS[design]
    expected = [adaptive.regret(design, gap, 30000) for gap in gaps]
    for alpha, right in (design.alpha, True), (1.01 * design.alpha, False):
        policy = policy_of(design._replace(alpha=alpha))
        regret = jb.expected_regret(policy, scaled_gaps(gaps, 30000), horizon=30000)
        assert np.allclose(regret / 30000**0.5, expected, 0, 3e-4) == right


@pytest.mark.slow
def test_adaptive_grows_as_log_n():
    regrets = []
    for horizon in 1e4, 1e5, 1e6, 1e7:
        design = Design(1, 0.05, 2, int(np.ceil(np.log2(0.05 * horizon))), 10)
        regret = jb.expected_regret(policy_of(design), jb.Gaussian([0.5, 0]), horizon=horizon)
        expected = adaptive.regret(design, 0.5 * horizon**0.5, horizon) * horizon**0.5
        assert regret == pytest.approx(expected, abs=0.06)
        regrets.append(regret)
    assert np.allclose(np.diff(regrets), np.diff(regrets).mean(), 0.15, 0)


@pytest.mark.parametrize("rate", [0.5, 0.1, 0.015])
def test_adaptive_needs_no_baseline_rate(rate):
    gaps, sd = np.array([1, 4.2, 10, 20]), np.sqrt(rate * (1 - rate))
    expected = [adaptive.regret(TUNED, gap, 30000) for gap in gaps]
    bandit = jb.Bernoulli(rate + np.outer(gaps * sd / 30000**0.5, [0.5, -0.5]))
    result = jb.simulate(policy_of(TUNED), bandit, horizon=30000, replications=1e6)
    assert np.allclose(result.regret / sd / 30000**0.5, expected, 0.03, 0)


def agrees_with_simulation(policy, bandit, **settings):
    exact = jb.exact(policy, bandit, **settings)
    simulated = jb.simulate(policy, bandit, replications=200_000, **settings)
    assert set(exact.variables) == set(simulated.variables)
    assert agrees(exact.regret, simulated.regret, simulated.regret_se)
    assert agrees(exact.p_best, simulated.p_best, 0.5 / 200_000**0.5)


WITH_NOISE_OR_STATE = {"Thompson", "TopTwoThompson", "MirrorDescent", "EXP3"}
WITH_NOISE_OR_STATE |= {"SlidingWindowUCB", "DiscountedUCB"}
TAKEN = {
    name: policy
    for name, policy in (policies_for(eta=0.5, best=0.6, gap=0.2) | TWO_ARMED).items()
    if name not in WITH_NOISE_OR_STATE
}


@pytest.mark.parametrize("name", TAKEN)
def test_bernoulli_agrees_with_simulation(name):
    agrees_with_simulation(TAKEN[name], jb.Bernoulli([[0.6, 0.4], [0.05, 0.3]]), horizon=25)


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in TAKEN
        if TAKEN[name].shift_invariant and name not in ("EpsilonGreedy", "UCBV")
    ],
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


def test_equal_sample_means_tie_whatever_their_counts():
    """Greedy play, with the means compared in whole numbers."""
    rates, horizon, layer = (0.9, 0.8), 32, {(0, 0, 0, 0): 1.0}
    for _ in range(horizon):
        earlier, layer = layer, collections.defaultdict(float)
        for (n1, s1, n2, s2), chance in earlier.items():
            first = (1 + np.sign(s1 * n2 - s2 * n1 if n1 and n2 else n2 - n1)) / 2
            for won in 0, 1:
                one, other = (rate if won else 1 - rate for rate in rates)
                layer[n1 + 1, s1 + won, n2, s2] += chance * first * one
                layer[n1, s1, n2 + 1, s2 + won] += chance * (1 - first) * other
    expected = 0.1 * sum(state[2] * chance for state, chance in layer.items())
    found = jb.exact(jb.UCB(c=0), jb.Bernoulli(rates), horizon=horizon)
    assert found.regret == pytest.approx(expected, 3e-6)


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


@pytest.mark.parametrize(
    ("policy", "batch_size"), [(jb.BatchBayes(), 2), (jb.Adaptive(looks=1, batches=8), 1)]
)
def test_the_bayes_rules_treat_the_arms_alike(policy, batch_size):
    """Equal means must tie, and batches of 2 and 1 must find their place among those of 1.5."""
    bandit = jb.Bernoulli([[0.6, 0.4], [0.4, 0.6]])
    one, other = jb.exact(policy, bandit, horizon=14, batch_size=batch_size).regret.values
    assert one == pytest.approx(other, 1e-5)

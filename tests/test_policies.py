"""Each policy against reference values and against its plain NumPy twin."""

import jax.numpy as jnp
import numpy as np
import plain_numpy
import pytest
from scipy import optimize, special
from support import TWO_ARMED, agrees, policies_for

import jaxbandit as jb
from jaxbandit.policies.divergence import bernoulli_upper_bound

FIVE = [0.2, 0.35, 0.5, 0.6, 0.7531]
# Regret and its standard error at N = 500, from separate float64 programs: Bernoulli, sd 0.5.
FIVE_ARM_REGRET = {
    "UCB": [(55.59, 0.03), (25.71, 0.03)],
    "MOSS": [(25.34, 0.03), (26.28, 0.03)],
    "KLUCB": [(21.99, 0.06), (25.71, 0.03)],
    "IMED": [(20.74, 0.03), (23.50, 0.04)],
    "Thompson": [(19.79, 0.04), (22.49, 0.05)],
    "EpsilonGreedy": [(29.29, 0.10), (31.27, 0.10)],
    "NoMR": [(24.65, 0.13), (29.55, 0.15)],
    "NoMR with c": [(13.67, 0.06), (14.44, 0.08)],
    "VZ": [(24.77, 0.13), (29.73, 0.15)],
    "RS": [(8.41, 0.04), (10.01, 0.04)],
    "GCLStar": [(8.68, 0.03), (10.56, 0.04)],
    "APT": [(11.12, 0.04), (15.12, 0.05)],
    "BPR": [(10.96, 0.06), (12.54, 0.07)],
    "BL": [(11.27, 0.04), (12.51, 0.05)],
    "MirrorDescent": [(42.24, 0.05)],
}


@pytest.mark.parametrize("name", FIVE_ARM_REGRET)
def test_five_arm_reference_values(name):
    policy = policies_for(eta=0.6789, best=0.7531, gap=0.1531)[name]
    bandits = jb.Bernoulli(FIVE), jb.Gaussian(FIVE, sd=0.5)
    for bandit, (expected, error) in zip(bandits, FIVE_ARM_REGRET[name], strict=False):
        result = jb.simulate(policy, bandit, horizon=500, replications=40_000)
        assert agrees(result.regret, expected, result.regret_se, error)


def test_the_reference_values_would_catch_a_wrong_constant():
    result = jb.simulate(jb.UCB(c=1.95), jb.Bernoulli(FIVE), horizon=500, replications=40_000)
    assert not agrees(result.regret, 55.59, result.regret_se, 0.03)


@pytest.mark.parametrize("name", [*policies_for(1, 1, 1), "Threshold", "Anscombe"])
def test_other_means_and_batches_against_plain_numpy(name):
    policy = (policies_for(eta=0.8, best=0.9, gap=0.25) | TWO_ARMED)[name]
    means = [0.65, 0.9] if policy.two_arms_only else [0.65, 0.0, 0.9, 0.4, 0.65]
    for sd, horizon, batch in (None, 60, 1), (None, 100, 3), (0.8, 60, 1):
        if sd and name == "MirrorDescent":
            continue
        bandit = jb.Gaussian(means, sd) if sd else jb.Bernoulli(means)
        result = jb.simulate(policy, bandit, horizon=horizon, batch_size=batch, replications=40_000)
        expected, error = plain_numpy.regret(policy, means, sd, horizon, batch)
        assert agrees(result.regret, expected, result.regret_se, error), (sd, batch)


def test_many_arms_against_plain_numpy():
    means = np.random.default_rng(0).random(37)
    for policy in jb.UCB(), jb.NoMR(eta=0.97, c=0.01):
        result = jb.simulate(policy, jb.Bernoulli(means), horizon=90)
        expected, error = plain_numpy.regret(policy, means, None, 90, 1)
        assert agrees(result.regret, expected, result.regret_se, error)


def test_closed_forms():
    result = jb.simulate(jb.RS(eta=0.15), jb.Gaussian([0.3, 0]), horizon=300, replications=1e5)
    expected = 0.3 * (1 + special.ndtr(-0.3 * np.sqrt(np.arange(2, 300)) / 2).sum())
    assert agrees(result.regret, expected, result.regret_se)
    result = jb.simulate(
        jb.ExploreThenCommit(0.2), jb.Gaussian([0.2, 0]), horizon=1000, replications=1e5
    )
    assert agrees(result.regret, 32.58394, result.regret_se)


def test_threshold_reference_values():
    gaps = jb.Gaussian.gaps(np.array([1, 2, 3, 3.78, 5, 8, 16]) / 1000**0.5)
    result = jb.simulate(jb.Threshold(), gaps, horizon=1000, replications=30_000)
    expected = [0.40376, 0.63261, 0.73062, 0.74964, 0.73103, 0.65412, 0.61507]
    assert agrees(result.scaled_regret, expected, result.scaled_regret_se)
    rates = jb.Bernoulli([(0.53, 0.47), (0.5, 0.44), (0.1, 0.07), (0.9, 0.5)])
    result = jb.simulate(jb.Threshold(), rates, horizon=1000, replications=50_000)
    assert agrees(result.regret, [11.87821, 11.86013, 8.84778, 10], result.regret_se)


def test_nomr_levels_off_inside_the_gap_and_keeps_its_bound():
    bandit = jb.Bernoulli([[0.9, 0.5], [0.8, 0.1], [0.75, 0.55]])
    for c in None, 0.01:
        result = jb.simulate(jb.NoMR(0.65, c), bandit, horizon=4000, times=[2000, 4000])
        assert (result.regret <= 1.01 * result.regret_curve.sel(time=2000)).all()
        assert (result.regret < jb.bounds.nomr_corrected_upper(bandit, 0.65, c)).all()


def test_kl_bound():
    bound = bernoulli_upper_bound(jnp.array([0, 0.5, 1]), 0.1)
    assert np.allclose(bound, [0.095163, 0.712879, 1], atol=1e-6)
    rng = np.random.default_rng(0)
    means, levels = rng.beta(0.3, 0.3, 200).clip(1e-6, 0.99), 10 ** rng.uniform(-7, -1, 200)

    def excess(q, p, level):
        return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q) - level

    exact = [
        optimize.brentq(excess, p, 1 - 1e-15, (p, x)) for p, x in zip(means, levels, strict=True)
    ]
    assert np.allclose(bernoulli_upper_bound(jnp.array(means), jnp.array(levels)), exact, 0, 3e-6)

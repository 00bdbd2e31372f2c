"""Each policy against reference values and against its plain NumPy twin."""

import jax.numpy as jnp
import numpy as np
import plain_numpy
import pytest
from reference import threshold
from reference.stored import FIVE_ARM_REGRET, FIVE_KNOWLEDGE, FIVE_MEANS
from scipy import optimize, special, stats
from support import TWO_ARMED, agrees, policies_for, scaled_gaps

import jaxbandit as jb


def simulated(policy, bandit, **settings):
    """Recording a curve gives short and long horizons one layout, and so one compiled program."""
    return jb.simulate(policy, bandit, replications=40_000, times=60, **settings)


@pytest.mark.parametrize("name", FIVE_ARM_REGRET)
def test_five_arm_reference_values(name):
    policy = policies_for(**FIVE_KNOWLEDGE)[name]
    bandits = jb.Bernoulli(FIVE_MEANS), jb.Gaussian(FIVE_MEANS, sd=0.5)
    for bandit, (expected, error) in zip(bandits, FIVE_ARM_REGRET[name], strict=False):
        result = simulated(policy, bandit, horizon=500)
        assert agrees(result.regret, expected, result.regret_se, error)


def test_the_reference_values_would_catch_a_wrong_constant():
    result = simulated(jb.UCB(c=1.95), jb.Bernoulli(FIVE_MEANS), horizon=500)
    expected, error = FIVE_ARM_REGRET["UCB"][0]
    assert not agrees(result.regret, expected, result.regret_se, error)


# Batches are the engine's work, except for the policies that keep state or go by the items.
QUICK_IN_BATCHES = "UCB", "Thompson", "MirrorDescent", "EXP3", "SlidingWindowUCB", "DiscountedUCB"
QUICK_IN_BATCHES += "ExploreThenCommit", "Threshold"


@pytest.mark.parametrize(
    ("name", "batch"),
    [
        pytest.param(
            name, batch, marks=() if batch == 1 or name in QUICK_IN_BATCHES else pytest.mark.slow
        )
        for name in (*policies_for(1, 1, 1), "Threshold", "Anscombe")
        for batch in (1, 3)
    ],
)
def test_other_means_and_batches_against_plain_numpy(name, batch):
    policy = (policies_for(eta=0.8, best=0.9, gap=0.25) | TWO_ARMED)[name]
    means = [0.65, 0.9] if policy.two_arms_only else [0.65, 0.0, 0.9, 0.4, 0.65]
    horizon = 60 if batch == 1 else 100
    if name == "TopTwoThompson":  # Its twin redraws for as long as it takes.
        horizon, means = 8 * batch + 7, [0.65, 0.3, 0.8, 0.4, 0.65]
    for sd in [None, 0.8] if batch == 1 and "gaussian" in policy.families else [None]:
        bandit = jb.Gaussian(means, sd) if sd else jb.Bernoulli(means)
        result = simulated(policy, bandit, horizon=horizon, batch_size=batch)
        expected, error = plain_numpy.regret(policy, means, sd, horizon, batch)
        assert agrees(result.regret, expected, result.regret_se, error), sd


def test_many_arms_against_plain_numpy():
    means = np.random.default_rng(0).random(37)
    for policy in jb.UCB(), jb.NoMR(eta=0.97, c=0.01):
        result = jb.simulate(policy, jb.Bernoulli(means), horizon=90)
        expected, error = plain_numpy.regret(policy, means, None, 90, 1)
        assert agrees(result.regret, expected, result.regret_se, error)


def test_gittins_indices_against_published_ones_and_calibration():
    def indices(discount, counts, totals):
        return jb.step(jb.Gittins(discount), counts, totals, horizon=10**6).scores

    assert np.allclose(indices(0.9, [0, 2], [0, 1]), [0.7029, 0.6346], 0, 5e-5)
    assert np.allclose(indices(0.99, [0, 0], [0, 0]), 0.8699, 0, 5e-5)
    # The table ends at 63 items.
    counts = np.random.default_rng(0).integers(0, 160, 300)
    totals = np.random.default_rng(1).integers(0, counts + 1)
    error = np.abs(indices(0.9, counts, totals) - plain_numpy.gittins_indices(0.9)[counts, totals])
    assert error[counts < 64].max() < 1e-4
    assert error.max() < 4e-4


@pytest.mark.parametrize("sd", [None, [1, 2, 0.5, 1]])
def test_top_two_without_redraws_follows_each_rivals_chance_against_the_leader(sd):
    counts, totals = np.array([4000, 30, 400, 1500]), np.array([3600, 15, 310, 1290])
    totals = totals * (1 if sd is None else 4)
    options = {"family": "gaussian", "sd": sd} if sd else {}
    move = jb.step(jb.TopTwoThompson(0.25, 0), counts, totals, horizon=10**4, seed=0, **options)
    x = np.linspace(1e-3, 1 - 1e-3, 20_000)[:, None] * (1 if sd is None else 5)
    posterior = stats.beta(1 + totals, 1 + counts - totals)
    posterior = stats.norm(totals / counts, sd / np.sqrt(counts)) if sd else posterior
    beats = posterior.pdf(x)[:, 0] @ posterior.sf(x)[:, 1:]
    assert move.chances[0] == pytest.approx(0.25)
    assert np.allclose(move.chances[1:], 0.75 * beats / beats.sum(), 0.03, 1e-30)


def test_top_two_on_certain_arms_at_huge_counts():
    rng = np.random.default_rng(0)
    for counts in (10 ** rng.uniform(0, 8.6, (100, 4))).astype(int):
        totals = counts * rng.integers(0, 2, 4)
        move = jb.step(jb.TopTwoThompson(0.25, 0), counts, totals, horizon=2e9)
        assert move.chances.sum() == pytest.approx(1)


def test_forgetting_nothing_is_ucb():
    policies = {"UCB": jb.UCB(), "window": jb.SlidingWindowUCB(99), "discount": jb.DiscountedUCB(1)}
    result = simulated(policies, jb.Bernoulli(FIVE_MEANS), horizon=60)
    assert np.ptp(result.regret.values) < 0.2 * result.regret_se.min()


def test_closed_forms():
    result = jb.simulate(jb.RS(eta=0.15), jb.Gaussian([0.3, 0]), horizon=300, replications=1e5)
    expected = 0.3 * (1 + special.ndtr(-0.3 * np.sqrt(np.arange(2, 300)) / 2).sum())
    assert agrees(result.regret, expected, result.regret_se)
    result = jb.simulate(
        jb.ExploreThenCommit(0.2), jb.Gaussian([0.2, 0]), horizon=1000, replications=1e5
    )
    assert agrees(result.regret, 0.2 * (100 + 800 * special.ndtr(-0.2 * 50**0.5)), result.regret_se)


def test_threshold_reference_values():
    gaps = [1, 2, 3, 3.78, 5, 8, 16]
    result = jb.simulate(jb.Threshold(), scaled_gaps(gaps, 1000), horizon=1000, replications=30_000)
    expected = [threshold.gaussian(0.584, gap, 1000) for gap in gaps]
    assert agrees(result.scaled_regret, expected, result.scaled_regret_se)
    rates = [(0.53, 0.47), (0.5, 0.44), (0.1, 0.07), (0.9, 0.5)]
    result = jb.simulate(jb.Threshold(), jb.Bernoulli(rates), horizon=1000, replications=50_000)
    expected = [threshold.bernoulli(0.584, pair, 1000) for pair in rates]
    assert agrees(result.regret, expected, result.regret_se)


def test_nomr_levels_off_inside_the_gap_and_keeps_its_bound():
    bandit = jb.Bernoulli([[0.9, 0.5], [0.8, 0.1], [0.75, 0.55]])
    for c in None, 0.01:
        result = jb.simulate(jb.NoMR(0.65, c), bandit, horizon=4000, times=[2000, 4000])
        assert (result.regret <= 1.01 * result.regret_curve.sel(time=2000)).all()
        assert (result.regret < jb.bounds.nomr_corrected_upper(bandit, 0.65, c)).all()


def test_kl_bound():
    bound = jb.Bernoulli.upper_bound(jnp.array([0, 0.5, 1]), 0.1, sd=0.5)
    expected = [-np.expm1(-0.1), (1 + np.sqrt(-np.expm1(-0.2))) / 2, 1]
    assert np.allclose(bound, expected, atol=1e-6)
    rng = np.random.default_rng(0)
    means, levels = rng.beta(0.3, 0.3, 200).clip(1e-6, 0.99), 10 ** rng.uniform(-7, -1, 200)

    def excess(q, p, level):
        return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q) - level

    exact = [
        optimize.brentq(excess, p, 1 - 1e-15, (p, x)) for p, x in zip(means, levels, strict=True)
    ]
    assert np.allclose(
        jb.Bernoulli.upper_bound(jnp.array(means), jnp.array(levels), sd=0.5), exact, 0, 3e-6
    )

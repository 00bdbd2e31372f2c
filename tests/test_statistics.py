"""Statistics of a replication: a user's own, the ready ones, and the values kept."""

import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from scipy import special, stats
from support import agrees, compilations

import jaxbandit as jb

TWO = jb.Bernoulli([0.6, 0.4])
TRIAL = jb.Bernoulli([[0.3, 0.5], [0.3, 0.3]])
ANALYSIS = {"bias": jb.statistics.bias, "rejects": jb.statistics.wald_test(0.05)}


def rejections(n, s):
    means = s / n
    with np.errstate(divide="ignore", invalid="ignore"):
        z = (means[..., 1] - means[..., 0]) / np.sqrt((means * (1 - means) / n).sum(axis=-1))
    return z > special.ndtri(0.95)


def ucb_twin(means, horizon, replications=40_000):
    rng, (n, s) = np.random.default_rng(0), np.zeros((2, replications, 2))
    for t in range(1, horizon + 1):
        index = -n if t <= 2 else s / n + np.sqrt(2 * np.log(t) / n)
        arm = (index + 1e-11 * rng.random(n.shape)).argmax(axis=1)
        n[np.arange(replications), arm] += 1
        s[np.arange(replications), arm] += rng.random(replications) < means[arm]
    return n, s


def test_bias_power_and_size_under_ucb():
    result = jb.simulate(jb.UCB(), TRIAL, horizon=148, replications=200_000, statistics=ANALYSIS)
    for point, means in enumerate(TRIAL.means):
        n, s = ucb_twin(means, 148)
        for name, values in ("bias", s / n - means), ("rejects", rejections(n, s)):
            errors = result[f"{name}_se"][point], stats.sem(values)
            assert agrees(result[name][point], values.mean(axis=0), *errors)
    # Adaptive sampling biases the worse arm's mean, and makes the test too ready to reject.
    assert result.bias[0, 0] < -0.015
    assert result.rejects[1] > 0.06


def test_power_and_size_of_an_even_split():
    totals = np.stack(np.indices((75, 75)), axis=-1)
    chances = stats.binom.pmf(totals, 74, TRIAL.means[:, None, None]).prod(axis=-1)
    expected = (chances * rejections(74, totals)).sum(axis=(1, 2))
    result = jb.simulate(
        jb.ExploreThenCommit(1), TRIAL, horizon=148, replications=200_000, statistics=ANALYSIS
    )
    assert expected == pytest.approx([0.81851, 0.05023], abs=1e-5)
    assert agrees(result.rejects, expected, result.rejects_se)
    assert agrees(result.bias, 0, result.bias_se)


def test_a_statistic_gets_what_regret_gets(tmp_path):
    def lead(end):
        return end.totals[0] - end.totals[1]

    policies = {"a": jb.UCB(), "b": jb.Threshold()}
    options = {"statistics": {"lead": lead}, "keep": ["totals", "lead"], "horizon": 45}
    options |= {"target_se": {"lead": 0.04}, "checkpoint": tmp_path / "run"}
    result = jb.simulate(policies, TWO, **options)
    leads = -result.kept_totals.diff("arm").squeeze().values
    assert leads.shape[1] == result.attrs["replications"] > 10_000
    assert np.array_equal(result.kept_lead, leads)
    assert np.allclose([result.lead, result.lead_se], [leads.mean(axis=1), stats.sem(leads.T)])
    assert 0.035 < result.lead_se.max() <= 0.04
    paired = result.sel(policy="a", versus="b")
    assert np.isclose(paired.lead_difference, (leads[0] - leads[1]).mean())
    assert np.isclose(paired.lead_difference_se, stats.sem(leads[0] - leads[1]))
    xr.testing.assert_identical(jb.simulate(policies, TWO, **options), result)
    result.to_netcdf(tmp_path / "result.nc")
    with pytest.raises(ValueError, match="another job"):
        jb.simulate(policies, TWO, **options | {"statistics": {"lead": lambda end: -lead(end)}})


def test_the_end_agrees_with_the_trajectories():
    names = ["counts", "totals", "means", "regret", "leader", "stopped_at"]
    ready = {name: getattr(jb.statistics, name) for name in ("simple_regret", "share", "chosen")}
    ready |= {"large": jb.statistics.regret_above(3), "mse": jb.statistics.squared_error}
    ready |= {"table": lambda end: jnp.outer(end.counts, jnp.arange(3))}
    bandit = jb.Gaussian([1e6 + 0.3, 1e6])
    result = jb.simulate(
        jb.Threshold(), bandit, horizon=30, replications=200, trajectories=200, keep=names,
        statistics=ready,
    )  # fmt: skip
    played = result.trajectory_arm.values == np.arange(2)[:, None, None]
    rewards = played * result.trajectory_reward.values
    counts, totals = played.sum(axis=-1), rewards.sum(axis=-1)
    assert np.array_equal(result.kept_counts, counts)
    assert np.allclose(result.kept_totals, totals, 0, 1e-4)
    assert np.allclose(result.kept_regret, 0.3 * counts[1])
    leads = ((rewards[0] - rewards[1]).cumsum(axis=-1))[:, 1:-1:2]
    passed = np.abs(leads) > 0.584 * 30**0.5
    first = passed.argmax(axis=1)
    assert np.array_equal(result.kept_stopped_at, np.where(passed.any(axis=1), 2 * first + 2, 30))
    ahead = np.where(passed.any(axis=1), leads[np.arange(200), first], totals[0] - totals[1])
    assert np.array_equal(result.kept_leader, ahead < 0)
    assert np.allclose([result.chosen[1], result.simple_regret / 0.3], 1 - result.p_best)
    assert np.allclose(result.share, counts.mean(axis=1) / 30)
    assert np.isclose(result.large, (result.kept_regret > 3).mean())
    assert np.allclose(result.mse, ((totals.T / counts.T - bandit.means) ** 2).mean(axis=0), 1e-4)
    assert np.allclose(result.table, np.outer(result.pulls, np.arange(3)))


def test_a_tie_for_the_lead_is_drawn_and_a_rare_event_has_an_error():
    own = {"chosen": jb.statistics.chosen, "never": jb.statistics.regret_above(1)}
    result = jb.simulate(jb.UCB(), jb.Bernoulli([1, 1]), horizon=45, statistics=own)
    assert agrees(result.chosen, 0.5, result.chosen_se)
    assert result.never == 0 < result.never_se


def test_a_large_mean_does_not_swallow_a_statistics_variance():
    own = {"far": lambda end: 1e9 + end.regret, "near": lambda end: end.regret}
    result = jb.simulate(jb.UCB(), TWO, horizon=45, statistics=own)
    assert result.far_se == pytest.approx(result.near_se.item(), 1e-6)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"statistics": [jb.statistics.bias]}, TypeError, "dict of names and functions"),
        ({"statistics": {"pulls": jb.statistics.share}}, ValueError, "has its own pulls"),
        ({"statistics": {"a b": jb.statistics.share}}, ValueError, "must be a word"),
        ({"statistics": {"x": lambda end: np.sqrt(end.means)}}, TypeError, "x is compiled by JAX"),
        ({"statistics": {"x": jb.statistics.wald_test(arm=2)}}, ValueError, "arms 2 and 0 of 2"),
        ({"statistics": {"x": jb.statistics.wald_test}}, TypeError, "so call it"),
        ({"keep": ["total"]}, ValueError, "keep must be one of counts, totals"),
        ({"keep": "counts", "replications": 1e8}, ValueError, "keep would need"),
        ({"target_se": {"bias": 0.1}}, ValueError, "target_se must be one of regret"),
    ],
)
def test_refused(options, error, message):
    with pytest.raises(error, match=message), compilations() as compiled:
        jb.simulate(jb.UCB(), TWO, horizon=10, **options)
    assert "jit(run_blocks)" not in compiled

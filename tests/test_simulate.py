"""The engine's results, grids and numerics."""

import types

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats
from support import agrees, compilations

import jaxbandit as jb
from jaxbandit.numerics import compiling
from jaxbandit.utils import checks, progress

TWO = jb.Bernoulli([0.6, 0.4])


def test_dimensions_follow_policy_parameters_bandit(tmp_path):
    policies = {"=ucb": jb.UCB(c=[0.5, 2]), "bpr ü": jb.BPR(best_mean=0.5, gap=[0.1, 0.2, 0.3])}
    bandit = jb.Gaussian.gaps([0.2, 0.5])
    result = jb.simulate(policies, bandit, horizon=30, replications=500, seed=2**40, times=3)
    assert result.regret.dims == ("policy", "c", "policy_gap", "gap")
    alone = jb.simulate(
        jb.UCB(c=0.5), jb.Gaussian([0.5, 0]), horizon=30, replications=500, seed=2**40
    )
    # Another block shape may round a near-tie the other way.
    assert result.regret.sel(policy="=ucb", c=0.5, gap=0.5).values == pytest.approx(
        alone.regret.item(), 2e-3
    )
    result.to_netcdf(tmp_path / "result.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "result.nc"), result)
    assert len(result.to_dataframe()) == np.prod(list(result.sizes.values()))


def test_static_fields_and_schedules_sweep():
    options = {"split": 0.25, "batches": 4}
    swept = jb.simulate(jb.Adaptive(alpha=[0.5, 1], looks=[1, 2], **options), TWO, horizon=64)
    alone = jb.simulate(jb.Adaptive(alpha=1, looks=2, **options), TWO, horizon=64)
    assert swept.regret.sel(alpha=1, looks=2) == alone.regret
    assert len(np.unique(swept.regret)) == 4


def test_knowledge_follows_the_grid():
    bandit = jb.Bernoulli.grid([0, 0.25, 0.75], [0, 0.5])
    result = jb.simulate(jb.NoMR(eta=jb.known.within_gap(0.5)), bandit, horizon=50)
    alone = jb.simulate(jb.NoMR(eta=0.625), jb.Bernoulli([0.75, 0.5]), horizon=50)
    assert result.regret.sel(mean_1=0.75, mean_2=0.5) == pytest.approx(alone.regret.item(), 1e-9)
    with pytest.raises(ValueError, match="eta, at every point"):
        jb.simulate(jb.NoMR(eta=lambda means: means.min()), bandit, horizon=50)


def test_curves_quantiles_pairs_and_trajectories_describe_the_same_replications():
    result = jb.simulate(
        {"a": jb.UCB(), "b": jb.Threshold()}, TWO, horizon=45, batch_size=4, replications=300,
        times=[2, 8, 10, 45], quantiles=[0.1, 0.5, 1], trajectories=300,
    )  # fmt: skip
    paths = result.trajectory_regret.values
    final = paths[..., -1]
    assert np.allclose(result.regret, final.mean(axis=1))
    # Two imagined replications: UCB loses one more batch, and Threshold all that it can.
    imagined = 2 * np.array([0.2 * 4, 0.2 * 45 - final[1].mean()]) ** 2 / (300 * 299)
    assert np.allclose(result.regret_se**2, stats.sem(final, axis=1) ** 2 + imagined)
    assert np.allclose(result.regret_quantile, np.quantile(final, [0.1, 0.5, 1], axis=1).T)
    assert np.isclose(result.difference.sel(policy="a", versus="b"), (final[0] - final[1]).mean())
    assert np.isclose(
        result.difference_se.sel(policy="a", versus="b") ** 2,
        stats.sem(final[0] - final[1]) ** 2 + imagined.sum(),
    )
    ends = np.r_[0:45:4, 45]
    for policy in range(2):
        curve = np.interp([2, 8, 10, 45], ends, np.r_[0, paths[policy].mean(axis=0)])
        assert np.allclose(result.regret_curve[policy], curve)


def test_the_other_curves_describe_those_replications_too():
    times, levels = [2, 8, 10, 45], [0.1, 0.5, 1]
    result = jb.simulate(
        {"a": jb.UCB(), "b": jb.Threshold()}, TWO, horizon=45, batch_size=4, replications=300,
        times=times, quantiles=levels, trajectories=300,
    )  # fmt: skip
    arms = result.trajectory_arm.values.repeat(4, axis=-1)
    worse = arms.cumsum(axis=-1)[..., np.subtract(times, 1)]
    assert np.allclose(result.pulls_curve.sel(arm=1), worse.mean(axis=1))
    assert np.allclose(result.pulls_curve.sum("arm"), times)
    assert np.allclose(0.2 * result.pulls_curve_se.sel(arm=1), result.regret_curve_se)
    assert np.allclose(result.p_playing_best, 1 - arms[..., np.subtract(times, 1)].mean(axis=1))
    expected = np.quantile(0.2 * worse, levels, axis=1).swapaxes(0, 1)
    assert np.allclose(result.regret_quantile_curve, expected)
    assert np.allclose(0.2 * result.pulls_difference_se.sel(arm=1), result.difference_se)


def test_a_curve_too_large_is_left_out_and_said(monkeypatch):
    monkeypatch.setattr(checks, "MOST_VALUES", 1000)
    with pytest.warns(UserWarning, match="regret_quantile_curve is left out"):
        result = jb.simulate(jb.UCB(), TWO, horizon=50, replications=500, times=5, quantiles=0.5)
    assert {"regret_quantile", "pulls_curve"} <= set(result)


def test_long_trajectories_and_those_of_unequal_length():
    policies = {"a": jb.UCB(), "b": jb.Adaptive(looks=1, batches=[1, 2])}
    result = jb.simulate(policies, jb.Bernoulli([1, 0]), horizon=600, trajectories=3)
    assert (result.trajectory_items.sum("step") == 600).all()
    assert (result.trajectory_reward.sum("step") == 600 - result.regret).all()
    assert (result.trajectory_regret.isel(step=-1) == result.regret).all()
    assert (result.trajectory_arm >= 0).sum("step")[..., 0].values.tolist() == [[600, 600], [3, 4]]


@pytest.mark.parametrize("arms", [2, 5, 21, 150])
def test_arms_that_always_pay_are_played_alike(arms):
    result = jb.simulate(
        jb.UCB(), jb.Bernoulli(np.ones(arms)), horizon=arms + 1, replications=20_000
    )
    assert (result.regret, result.regret_se) == (0, 0)
    assert result.p_best == pytest.approx(1)
    assert stats.chisquare(((result.pulls - 1) * 20_000).round()).pvalue > 1e-3


def test_a_horizon_below_the_number_of_arms():
    result = jb.simulate(jb.IMED(), jb.Gaussian([0, 1, 2, 3]), horizon=2)
    assert agrees(result.pulls, 0.5, 0.005)
    assert 0 < result.p_best < 0.5


def test_random_problems_keep_the_accounts():
    rng = np.random.default_rng(0)
    for _ in range(20):
        means, horizon = rng.integers(0, 5, (8, 2)) / 4, int(rng.integers(1, 60))
        result = jb.simulate(
            jb.UCB(),
            jb.Bernoulli(means),
            horizon=horizon,
            batch_size=int(rng.integers(2, 9)),
            replications=100,
        )
        assert np.allclose(result.pulls.sum("arm"), horizon)
        assert np.allclose(
            result.regret, (result.pulls * (means.max(1)[:, None] - means)).sum("arm")
        )
        assert (result.regret >= 0).all()


def test_gaussian_rewards_are_not_clipped():
    result = jb.simulate(jb.UCB(), jb.Gaussian([0.9, 0.1], sd=0.5), horizon=2, trajectories=10_000)
    for arm, mean in enumerate([0.9, 0.1]):
        rewards = result.trajectory_reward.values[result.trajectory_arm == arm]
        assert len(np.unique(rewards)) > 9990, "replications share a stream"
        assert stats.kstest(rewards, stats.norm(mean, 0.5).cdf).pvalue > 1e-3


def test_large_means_do_not_swallow_the_gap():
    bandit = jb.Gaussian([[1e6, 1e6 + 0.1], [0, 0.1]])
    far, near = jb.simulate(jb.UCB(), bandit, horizon=500).regret.values
    assert far == pytest.approx(near, 1e-3)
    with pytest.raises(ValueError, match="too large"):
        jb.simulate(jb.RS(eta=1e6), bandit, horizon=500)


@pytest.mark.parametrize(("family", "sd"), [(jb.Bernoulli, 0.5), (jb.Gaussian, 1)])
def test_a_billion_items_in_a_hundred_batches(family, sd):
    gap = 1e-4
    result = jb.simulate(
        jb.ExploreThenCommit(0.2),
        family([0.5, 0.5 - gap]),
        horizon=1e9,
        batch_size=1e7,
        replications=1e5,
    )
    expected = gap * (1e8 + 8e8 * special.ndtr(-gap / sd * np.sqrt(1e8 / 2)))
    assert agrees(result.regret, expected, result.regret_se)
    assert result.pulls.sum() == pytest.approx(1e9, 1e-12)


def test_counts_past_2_to_the_24_still_alternate():
    sizes = [2**25, 2**25, *[1] * 10]
    result = jb.simulate(
        jb.Threshold(alpha=1e3), TWO.grid(0.5, 0.5), horizon=sum(sizes), batch_size=sizes
    )
    assert (result.pulls == 2**25 + 5).all()


@pytest.mark.parametrize("horizon", [2**15 - 1, 2**15])
def test_counts_at_the_limit_of_the_packed_ledger(horizon):
    class AnyFailure(jb.Policy):
        def choose(self, seen, prepared, noise):
            return jb.Choice(seen.totals - seen.counts)

    result = jb.simulate(AnyFailure(), jb.Bernoulli([1, 0]), horizon=horizon, replications=3)
    assert result.pulls.values.tolist() == [horizon - 1, 1]


def test_a_rate_of_1e_7_singly():
    class Hold(jb.Policy):
        """Play the first arm until it pays, and then the second."""

        def choose(self, seen, prepared, noise):
            return jb.Choice(np.array([1, -1]) * (0.5 - seen.totals[0]))

    result = jb.simulate(Hold(), jb.Bernoulli([1e-7, 0]), horizon=10_000, replications=2e5)
    assert agrees(result.pulls[1], 1 + 1e-7 * 10_000**2 / 2, result.regret_se / 1e-7)
    assert result.pulls[1] > 3


def test_new_values_compile_nothing():
    jb.simulate(jb.UCB(), jb.Bernoulli([0.5, 0.4, 0.1]), horizon=300, replications=2000)
    with compilations() as compiled:
        jb.simulate(jb.UCB(c=1), jb.Bernoulli([1, 0, 0]), horizon=777, replications=9999, seed=5)
    assert compiled == []
    with compilations() as compiled:
        jb.simulate(jb.UCB(), jb.Bernoulli(np.zeros(6)), horizon=7)
    assert compiled


def test_run_to_a_precision():
    result = jb.simulate(jb.UCB(), TWO, horizon=50, target_se=0.002)
    assert 0.0017 < result.regret_se <= 0.002
    plain = jb.simulate(jb.UCB(), TWO, horizon=50, replications=result.attrs["replications"])
    assert result.regret == pytest.approx(plain.regret.item(), 1e-9)
    assert result.attrs["target_se_reached"] == 1
    with pytest.warns(UserWarning, match="target_se=1e-06 was not reached.*30,000"):
        capped = jb.simulate(jb.UCB(), TWO, horizon=50, target_se=1e-6, replications=30_000)
    assert (capped.attrs["replications"], capped.attrs["target_se_reached"]) == (30_000, 0)


def test_quantiles_with_a_precision():
    options = {"horizon": 50, "quantiles": [0.1, 0.5, 0.99, 1]}
    result = jb.simulate(jb.UCB(), TWO, target_se=0.003, **options)
    plain = jb.simulate(jb.UCB(), TWO, replications=result.attrs["replications"], **options)
    assert result.attrs["replications"] > 10_000
    xr.testing.assert_equal(result.regret_quantile, plain.regret_quantile)


def test_evaluate_drops_no_option():
    assert jb.evaluate(jb.UCB(), TWO, horizon=10, times=5).regret_curve.sizes == {"time": 5}
    assert "regret_quantile" in jb.evaluate(jb.UCB(), TWO, horizon=10, quantiles=0)
    assert jb.evaluate(jb.UCB(), TWO, horizon=10, trajectories=0).attrs["method"] == "exact"


def test_attributes_give_the_batches_that_ran():
    staged = jb.Adaptive(split=0.25, looks=2, batches=4)
    result = jb.simulate(staged, TWO, horizon=64, batch_size=7)
    assert result.attrs["batch_size"].tolist() == [1, 1, 7, 7, 12, 12, 12, 12]
    both = jb.simulate({"a": jb.UCB(), "b": staged}, TWO, horizon=64, batch_size=7)
    assert both.attrs["batch_size"] == "a: 7; b: [1, 1, 7, 7, 12, 12, 12, 12]"


def test_an_xla_that_refuses_an_option(monkeypatch):
    expected, options = jb.simulate(jb.UCB(), TWO, horizon=10), compiling._CPU_OPTIONS
    monkeypatch.setattr(compiling, "_CPU_OPTIONS", options | {"xla_cpu_of_the_future": ""})
    xr.testing.assert_identical(jb.simulate(jb.UCB(), TWO, horizon=10), expected)


def test_long_work_gives_an_estimate(monkeypatch):
    clock = iter([0, 5, 20, 30])
    monkeypatch.setattr(progress, "time", types.SimpleNamespace(monotonic=lambda: next(clock)))
    with pytest.warns(UserWarning) as warned, progress.progress_bar("simulating", 1083) as meter:  # noqa: PT030, PT031
        for _ in range(4):
            meter.advance()
    assert [str(each.message) for each in warned] == ["simulating will take about 3.0 hours more"]


@pytest.mark.parametrize("means", [[1, 0], (1, 0), pd.Series([1, 0], index=["a", "b"])])
def test_everyday_types_are_accepted(means):
    result = jb.simulate(jb.Threshold(alpha=1), jb.Bernoulli(means), horizon=1e2, replications=1e3)
    assert result.regret == 6

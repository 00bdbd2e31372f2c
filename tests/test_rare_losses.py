"""Standard errors cover losses that few replications, or none, have shown."""

import numpy as np
import pytest
from scipy import special, stats
from support import agrees

import jaxbandit as jb


def two_stage_regret(gap, each, horizon):
    return gap * (each + (horizon - 2 * each) * special.ndtr(-gap * np.sqrt(each / 2)))


HUGE = {"horizon": 10**9, "batch_size": [1000, 1000, 10**9 - 2000]}
RARE = {
    "a huge roll-out": (jb.ExploreThenCommit(2e-6), jb.Gaussian([0.19, 0]), HUGE, 2234.19),
    "a huge batch": (jb.UCB(), jb.Gaussian([0.19, 0]), HUGE, two_stage_regret(0.19, 1000, 1e9)),
    "a short test": (jb.ExploreThenCommit(0.02), jb.Gaussian([1.7, 0]), {"horizon": 1000}, 17.12),
    "greedy play": (jb.UCB(c=0), jb.Bernoulli([0.999, 0.1]), {"horizon": 300}, 1.048),
}


def test_the_right_values():
    assert two_stage_regret(0.19, 1000, 1e9) == pytest.approx(2234.19, abs=0.005)
    assert two_stage_regret(1.7, 10, 1000) == pytest.approx(17.12, abs=0.005)


@pytest.mark.parametrize("name", RARE)
def test_errors_cover_the_truth_over_a_hundred_seeds(name):
    policy, bandit, settings, truth = RARE[name]
    results = [jb.simulate(policy, bandit, seed=seed, **settings) for seed in range(100)]
    assert sum(not agrees(each.regret, truth, each.regret_se) for each in results) <= 2


def test_the_samples_own_error_would_not():
    policy, bandit, settings, truth = RARE["a huge roll-out"]
    extremes = jb.simulate(policy, bandit, quantiles=[0, 1], **settings).regret_quantile
    assert extremes[0] == extremes[1] < truth / 10


def test_curves_and_differences_are_covered():
    policy, bandit, settings, truth = RARE["a huge roll-out"]
    policies = {"trial": policy, "never commits": jb.ExploreThenCommit(1)}
    result = jb.simulate(policies, bandit, times=[2000, 10**8], **settings)
    trial, curve = result.sel(policy="trial"), [190, two_stage_regret(0.19, 1000, 1e8)]
    assert agrees(trial.regret_curve, curve, trial.regret_curve_se)
    assert trial.regret_curve_se[0] < 0.1
    assert trial.difference_se.values[0] == 0
    assert trial.difference_se.values[1] > trial.regret_se > truth / 4


def test_target_se_does_not_stop_on_a_sample_with_no_loss():
    policy, bandit, settings, truth = RARE["a huge roll-out"]
    result = jb.simulate(policy, bandit, target_se=300, **settings)
    assert result.regret_se <= 300
    assert agrees(result.regret, truth, result.regret_se)


@pytest.mark.parametrize("policy", [jb.UCB(), jb.Thompson(), jb.NoMR(0.6789)], ids=repr)
def test_policies_that_recover_keep_their_errors(policy):
    bandit = jb.Bernoulli([0.2, 0.35, 0.5, 0.6, 0.7531])
    result = jb.simulate(policy, bandit, horizon=500, quantiles=np.linspace(0, 1, 10_000))
    assert 1 <= result.regret_se / stats.sem(result.regret_quantile) < 1.2


def test_a_long_horizon_does_not_swamp_a_policy_that_recovers():
    result = jb.simulate(jb.UCB(), jb.Bernoulli([0.6, 0.4]), horizon=30_000, replications=200)
    assert result.regret_se < 0.02 * result.regret

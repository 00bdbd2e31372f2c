"""A family of rewards from a user's code alone."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from plain_numpy import Arms, regret_in
from scipy import stats
from support import ROOT, agrees

import jaxbandit as jb


class Exponential(jb.Bandit):
    valid_means = jb.Range(low=0)

    def sample(self, key, mean, sd):
        return mean * jax.random.exponential(key)

    @staticmethod
    def divergence(mean, larger, sd):
        return mean / larger - 1 - jnp.log(mean / larger)


def test_a_new_family_against_plain_numpy():
    result = jb.simulate(jb.EpsilonGreedy(0.1), Exponential([1, 0.7, 0.5]), horizon=100)
    world = Arms("exponential", [[1, 0.7, 0.5]])
    expected, error = regret_in(world, jb.EpsilonGreedy(0.1), 100, replications=20_000)
    assert result.attrs["family"] == "own_exponential"
    assert agrees(result.regret, expected, result.regret_se, error)
    assert not agrees(result.regret, 1.1 * expected, result.regret_se, error)


def test_batches_add_up_the_familys_own_draws():
    result = jb.simulate(
        jb.ExploreThenCommit(1), Exponential([2, 1]), horizon=14, batch_size=7, keep="totals"
    )
    for totals, mean in zip(result.kept_totals.values, [2, 1], strict=True):
        assert stats.kstest(totals, stats.gamma(7, scale=mean).cdf).pvalue > 1e-3


def test_it_works_wherever_its_methods_allow():
    arms = Exponential([1, 0.5])
    assert jb.bounds.lai_robbins(arms, np.e) == pytest.approx(0.5 / (np.log(2) - 0.5))
    # The second arm's index is 2 x 0.193 + ln 2, below the first's ln 5.
    assert jb.step(jb.IMED(), [5, 2], [5, 1], horizon=20, family="own_exponential").arm == 1
    # With one item on each arm, the worst case is the widest gap.
    worst = jb.worst_case(jb.IMED(), Exponential.within(1, 3), horizon=2, replications=256)
    assert (worst.regret, worst.method) == (2, "simulate")
    with pytest.raises(
        ValueError, match="Thompson needs.*got Own_Exponential.*no `posterior_scores`"
    ):
        jb.simulate(jb.Thompson(), arms, horizon=10)
    for solver in jb.exact, lambda _, *arms, **options: jb.bayes(*arms, **options):
        with pytest.raises(
            ValueError, match="needs Bernoulli or Gaussian arms, got Own_Exponential"
        ):
            solver(jb.UCB(), arms, horizon=10)
    with pytest.raises(ValueError, match="a set needs low and high"):
        Exponential.within(max_gap=1)
    with pytest.raises(ValueError, match="means must be finite and at least 0"):
        Exponential([1, -1])


def test_a_subclass_with_its_own_rewards_is_not_taken_for_its_parent(tmp_path):
    class Constant(jb.Gaussian):
        shift = 0.0

        def sample(self, key, mean, sd):
            return mean + self.shift

    arms, settings = Constant([5, 4]), {"horizon": 10, "keep": "means"}
    result = jb.evaluate(jb.UCB(), arms, checkpoint=tmp_path / "run", **settings)
    assert (result.kept_means == arms.means[:, None]).all()
    assert jb.evaluate(jb.UCB(), arms, horizon=10).attrs["method"] == "simulate"
    arms.shift = 2.0**-6
    assert jb.simulate(jb.UCB(), arms, **settings).kept_means.max() == 5 + 2.0**-6
    with pytest.raises(ValueError, match="another job"):
        jb.simulate(jb.UCB(), arms, checkpoint=tmp_path / "run", **settings)
    with pytest.raises(TypeError, match="cannot be 'gaussian'"):
        type("Posing", (Constant,), {"family": "gaussian", "sample": Constant.sample})


def exponential(_, key, mean, sd):
    return mean * jax.random.exponential(key)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"sample": lambda _, key, mean, sd: mean + random.random()}, "Mine is not pure"),
        ({"sample": exponential, "shiftable": True}, "noise depends on the mean"),
        ({"sample": exponential, "binary": True}, "other rewards than 0 and 1"),
        ({"sample": lambda _, key, mean, sd: jnp.log(mean - 1.5)}, "drew NaN"),
        ({"sample": lambda _, key, mean, sd: jnp.ones(2)}, "must draw one number"),
        ({"sample": exponential, "reward_range": (0, 3)}, "outside its reward_range"),
        ({}, "must define sample"),
    ],
)
def test_a_sampler_that_belies_its_family_is_refused(body, message):
    with pytest.raises(ValueError, match=message):
        jb.simulate(jb.UCB(), type("Mine", (jb.Bandit,), body)([2, 1]), horizon=10)


def test_rewards_that_miss_their_mean_are_said():
    class ByRate(jb.Bandit):
        def sample(self, key, mean, sd):
            return jax.random.exponential(key) / mean

    with pytest.warns(UserWarning, match=r"rewards average 0.[45]\d* at a mean of 2"):
        jb.simulate(jb.UCB(), ByRate([2, 1]), horizon=10)


def test_totals_keep_growing_past_2_to_the_24():
    class Steady(jb.Bandit):
        def sample_total(self, key, mean, sd, items):
            return mean * items

    sizes = [2**25, 2**25, *[1] * 16]
    options = {"horizon": sum(sizes), "batch_size": sizes, "keep": "totals", "replications": 1}
    result = jb.simulate(jb.Threshold(alpha=1e3), Steady([1, 1]), **options)
    assert (result.kept_totals == 2**25 + 8).all()


def test_only_the_families_and_the_exact_solvers_name_a_family():
    sources = (ROOT / "jaxbandit").rglob("*.py")
    naming = [
        p for p in sources if any(f'"{x}"' in p.read_text() for x in ("bernoulli", "gaussian"))
    ]
    assert {path.parent.name for path in naming} == {"bandits", "recursion", "games"}

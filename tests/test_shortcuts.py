"""The engine's savings change no result, and do save the work that they claim to."""

from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from support import interrupted

import jaxbandit as jb
from jaxbandit.numerics import over_arms
from jaxbandit.numerics.arm_terms import ArmTerms
from jaxbandit.simulation import inputs, layout
from jaxbandit.simulation.chunks import Chunks


@pytest.mark.parametrize(
    ("rule", "bandit"),
    [
        (jb.MOSS, jb.Bernoulli(np.linspace(0.2, 0.6, 23))),
        (jb.UCB, jb.Gaussian(np.linspace(0.2, 0.6, 60), np.linspace(1, 2, 60))),
    ],
)
def test_writing_one_arm_gives_what_writing_all_does(rule, bandit, monkeypatch):
    def counts():
        class Fresh(rule):  # So that it is compiled anew.
            pass

        return jb.simulate(
            Fresh(), bandit, horizon=200, replications=500, keep="counts"
        ).kept_counts

    monkeypatch.setattr(layout, "CPU", layout.CPU._replace(call_work=2**19))
    sparse = counts()
    with mock.patch.object(inputs, "sparse_if_quicker", side_effect=lambda block: block) as dense:
        assert (counts() == sparse).all("arm").mean() > 0.99
    assert dense.called


def test_terms_are_what_depends_on_one_arm_alone():
    scale = np.arange(1, 6, dtype=np.float32)

    def rule(per_arm, t):
        n, s = per_arm
        return scale * s / n + jnp.log(t) * jnp.log(n) - s / n.sum()

    n, s = np.random.default_rng(0).uniform(1, 9, (2, 5)).astype(np.float32)
    split = ArmTerms(rule, (n, s), np.float32(0))
    terms = jax.vmap(split.of_arm)(np.arange(5), n, s)
    assert np.allclose(terms, [scale * s / n, np.log(n)])
    assert np.allclose(split.result(terms, (n, s), np.float32(7)), rule((n, s), 7.0))
    assert split.is_light
    assert not ArmTerms(lambda per_arm, t: jnp.log(t / per_arm[0]), (n, s), np.float32(0)).is_light


@pytest.mark.parametrize("arms", [3, 16, 23, 200])
def test_ties_among_any_number_of_arms_are_drawn_by_their_weights(arms):
    rng, draws = np.random.default_rng(arms), 2**14
    scores, weights = rng.integers(0, 2, arms).astype(np.float32), rng.uniform(0, 1, arms)
    scores[-1], grid = 1, (np.arange(draws, dtype=np.float32) + 0.5) / draws
    columns = (np.repeat(np.float32(each)[:, None], draws, 1) for each in (scores, weights))
    drawn = jax.jit(over_arms.draw_largest)(*columns, grid)
    expected = draws * scores * weights / (scores @ weights)
    assert np.abs(np.bincount(drawn, minlength=arms) - expected).max() < 1.1


@pytest.mark.parametrize("batch_size", [1, 7])
def test_ending_early_changes_no_figure(batch_size):
    def run(*keep):
        return jb.simulate(
            jb.Threshold(),
            jb.Bernoulli([[0.8, 0.3], [0.5, 0.48]]),
            horizon=1000,
            batch_size=batch_size,
            replications=300,
            times=9,
            keep=["counts", "leader", "stopped_at", *keep],
        )

    # Totals need every reward, so that run goes on to the horizon.
    xr.testing.assert_identical(run(), run("totals").drop_vars("kept_totals"))


def test_a_committed_block_takes_no_more_steps():
    # Step by step this would take hours.
    policy, horizon = jb.ExploreThenCommit(1e-7), 2 * 10**9
    result = jb.simulate(policy, jb.Bernoulli([1, 0]), horizon=horizon, replications=5000)
    assert result.pulls.values.tolist() == [horizon - 100, 100]


MIXED = {
    "UCB": jb.UCB(c=[0.31, 0.53, 0.9]),
    "MOSS": jb.MOSS(),
    "commit": jb.ExploreThenCommit(share=[0.2, 0.5]),
}
GRID = jb.Bernoulli([[0.6, 0.5], [0.2, 0.45]])
SETTINGS = {"horizon": 50, "replications": 3000, "keep": "regret"}


def test_a_policy_is_not_run_again_for_the_sweeps_of_others():
    runs, run = np.zeros(len(MIXED), int), Chunks.run

    def counted(chunks, call, *rest):
        runs[call.policy] += call.setting.filled[call.rows].sum()
        return run(chunks, call, *rest)

    with mock.patch.object(Chunks, "run", counted):
        together = jb.simulate(MIXED, GRID, **SETTINGS)
    assert runs.tolist() == [values * 2 * 3000 for values in (3, 1, 2)]
    kept = together.kept_regret
    for name, policy in MIXED.items():
        alone = jb.simulate(policy, GRID, **SETTINGS).kept_regret
        assert (kept.sel(policy=name) == alone).all()
    differences = kept - kept.rename(policy="versus")
    paired = differences.std("replication", ddof=1) / np.sqrt(3000)
    # The allowance for rare losses adds a little.
    assert (together.difference_se >= paired * (1 - 1e-9)).all()
    assert (together.difference_se <= paired * 1.15 + 1e-12).all()


def test_mixed_sweeps_resume(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "CPU", layout.CPU._replace(call_work=2**16))
    with interrupted():
        jb.simulate(MIXED, GRID, checkpoint=tmp_path / "run", **SETTINGS)
    resumed = jb.simulate(MIXED, GRID, checkpoint=tmp_path / "run", **SETTINGS)
    xr.testing.assert_identical(resumed, jb.simulate(MIXED, GRID, **SETTINGS))


def test_a_search_leaves_out_mirror_images_only_where_the_arms_are_alike():
    class FavoursTheFirst(jb.UCB):
        def choose(self, seen, prepared, noise):
            return jb.Choice(seen.means + jnp.array([0.3, 0]))

    worst = jb.worst_case(FavoursTheFirst(), jb.Bernoulli.within(), horizon=12)
    assert worst.means[0] < worst.means[1]
    prior = jb.bayes(jb.Bernoulli([[0.7, 0.3], [0.3, 0.7]]), [0.9, 0.1], horizon=12).policy
    worst = jb.worst_case(prior, jb.Bernoulli.within(), horizon=12)
    assert worst.means[0] < worst.means[1]

"""Saved policies and checkpoints: whole, for the right job, and from the first format on."""

import os
import shutil
import subprocess
import sys
from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support import ROOT, Holder, Network, agrees

import jaxbandit as jb
from jaxbandit.simulation import checkpoints

VERSION_1 = ROOT / "tests/data/version_1"
PAIR, APART = jb.Bernoulli([0.5, 0.45]), jb.Gaussian([1, 0], sd=0.5)


class Bag(jb.Policy):
    contents: Any


@pytest.mark.parametrize(
    "policy",
    [
        jb.NoMR(jb.known.within_gap(0.25), c=0.1),
        jb.Adaptive(alpha=0.123456789012, looks=3),
        jb.GapBayes([-1.0, 2.0], [0.3, 0.7], (5, 5, 10)),
        jb.CountTable(1, np.float32([0.5])),
        Holder(Holder(jb.UCB(c=[1, 2]))),
        Bag({"class": [np.ones((2, 3)), (1, "two", None)], "array": {3: jb.RS(jb.known.gap)}}),
    ],
)
def test_saved_policies_come_back_whole(tmp_path, policy):
    jb.save_policy(policy, tmp_path / "policy")
    assert jb.load_policy(tmp_path / "policy", [Holder, Bag]) == policy


def test_a_module_is_loaded_into_one_like_it(tmp_path):
    trained, fresh = (Bag(Network(np.full(3, each), jnp.tanh)) for each in (0.5, 0))
    jb.save_policy(trained, tmp_path / "policy")
    assert jb.load_policy(tmp_path / "policy", fresh) == trained
    with pytest.raises(ValueError, match="holds a Network.*like the one that was saved"):
        jb.load_policy(tmp_path / "policy", Bag)
    with pytest.raises(ValueError, match="Holder.inner.eta=.*cannot be saved"):
        jb.save_policy(Holder(jb.RS(lambda means: 1)), tmp_path / "policy")


def test_any_damaged_byte_gives_the_policy_or_names_the_file(tmp_path):
    path, policy = tmp_path / "policy.npz", jb.UCB(c=[1, 2])
    jb.save_policy(policy, path)
    whole, messages = path.read_bytes(), []
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x61]) + whole[place + 1 :])
        try:
            assert jb.load_policy(path) == policy
        except ValueError as error:
            messages.append(str(error))
    assert set(messages) == {f"{path} is damaged, or is not a jaxbandit policy"}


def rule(bonus=0.0, late=0.0, table=(1, 2), level=lambda means: 0.5):
    """Each call makes the class anew, as running a notebook's cell again does."""

    class Mine(jb.Policy):
        eta: float = jb.param(level)

        def prepare(self, problem):
            return jnp.exp(jnp.array(table, float))

        def choose(self, seen, prepared, noise):
            edit = late * (seen.t > 990) + 0 * prepared[0] * self.eta
            return jb.Choice(seen.means + (bonus + edit) / seen.n)

    return Mine()


def test_foreign_and_damaged_checkpoints_are_left_alone(tmp_path):
    def simulate(policy=None, bandit=APART, **options):
        settings = {"horizon": 1000, "checkpoint": path} | options
        return jb.simulate(policy or rule(), bandit, **settings)

    path = tmp_path / "run"
    first = simulate()
    xr.testing.assert_identical(simulate(), first)
    whole = path.read_bytes()
    edits = {"bonus": 0.3}, {"late": 1e-6}, {"table": (1, 3)}, {"level": lambda means: 0.6}
    others = [{"seed": 1}, {"horizon": 51}, {"replications": 9999}, {"times": 2}]
    others += [{"bandit": jb.Gaussian([1, 1e-9], 0.5)}, {"seed": 1, "trust_checkpoint": True}]
    for other in others + [{"policy": rule(**edit)} for edit in edits]:
        with pytest.raises(ValueError, match="another job"):
            simulate(**other)
        assert path.read_bytes() == whole
    for damaged in b"", b"notes", whole[:-40], whole[:900] + b"\xff" * 8 + whole[908:]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            simulate()
        assert path.read_bytes() == damaged
    edited = simulate(rule(0.3), checkpoint=None)
    assert agrees(edited.regret, 3.03, edited.regret_se, edited.regret_se)


def test_another_jax_cannot_tell_an_edit_and_says_how_to_go_on(tmp_path, monkeypatch):
    settings = {"horizon": 1000, "checkpoint": tmp_path / "run"}
    first = jb.simulate(rule(), APART, **settings)
    monkeypatch.setattr(checkpoints, "_tracer", lambda: "a later version")
    with pytest.raises(ValueError, match="cannot be verified.*trust_checkpoint=True"):
        jb.simulate(rule(late=1), APART, **settings)
    assert (
        jb.simulate(rule(late=1), APART, trust_checkpoint=True, **settings).regret == first.regret
    )
    assert jb.simulate(rule(late=1), APART, **settings).regret == first.regret


RESTARTED = """
import sys, jax, jax.numpy as jnp, jaxbandit as jb

class Mine(jb.Policy):
    names: frozenset
    shape: object

    def choose(self, seen, prepared, noise):
        bonus = jax.lax.fori_loop(0, 2, lambda _, x: x / 2, jax.nn.relu(self.shape(seen.n)))
        return jb.Choice(seen.means + len(self.names) * bonus)

policy = Mine(frozenset("abcdef"), lambda n: 1 / jnp.sqrt(n))

class Own(jb.Bandit):
    def sample(self, key, mean, sd):
        return mean * jax.random.exponential(jax.random.fold_in(key, 1))

own = {"power": lambda end: end.totals[0] > 2}
jb.simulate(policy, Own([0.5, 0.4]), horizon=9, statistics=own, checkpoint=sys.argv[1])
"""


def test_a_checkpoint_survives_a_restart_and_new_names(tmp_path):
    renamed = "\n# Moved down.\n" + RESTARTED.replace("bonus", "extra")
    for seed, program in enumerate([RESTARTED, renamed]):
        environment = os.environ | {"PYTHONHASHSEED": str(seed)}
        command = [sys.executable, "-c", program, tmp_path / "run"]
        assert subprocess.run(command, env=environment).returncode == 0


@pytest.mark.parametrize(
    ("name", "bandit", "horizon", "regret"),
    [
        ("adaptive", jb.Gaussian([0.1, 0]), 1000, 24.6418),
        ("count_table", jb.Bernoulli([0.7, 0.2]), 6, 0.721426),
        ("gap_bayes", jb.Gaussian([0.3, 0]), 100, 7.20225),
    ],
)
def test_version_1_policies(name, bandit, horizon, regret):
    policy = jb.load_policy(VERSION_1 / f"{name}.npz")
    assert jb.exact(policy, bandit, horizon=horizon).regret == pytest.approx(regret, 2e-5)


def test_a_version_1_policy_with_the_stray_array_of_numpy_2_1():
    assert "allow_pickle" in np.load(VERSION_1 / "numpy_2_1.npz")
    assert jb.load_policy(VERSION_1 / "numpy_2_1.npz") == jb.NoMR(jb.known.within_gap(0.25), c=0.1)


def test_a_version_1_plan():
    rows = [(1, "A", 4136, 130), (1, "B", 4136, 122), (2, "A", 5998, 185), (2, "B", 5998, 180)]
    results = pd.DataFrame(rows, columns=["stage", "arm", "items", "total"])
    advice = jb.Plan.load(VERSION_1 / "plan.json").next(results)
    assert (advice.decision, advice.next) == ("continue", {"A": 26_578, "B": 0})


def test_a_version_1_result_is_drawn():
    result = xr.load_dataset(VERSION_1 / "result.nc")
    assert jb.plot.curves(result).lines[0].get_ydata()[-1] == result.regret.item()


@pytest.fixture
def copied(tmp_path):
    return lambda name: shutil.copyfile(VERSION_1 / f"{name}.checkpoint", tmp_path / name)


def test_a_finished_version_1_checkpoint(copied):
    settings = {"horizon": 1000, "replications": 20_000, "checkpoint": copied("finished")}
    with pytest.raises(ValueError, match="its policies differ"):
        jb.simulate(jb.UCB(c=1), PAIR, trust_checkpoint=True, **settings)
    for _ in range(2):  # The second time, the file is in the current format.
        assert jb.simulate(jb.UCB(), PAIR, **settings).regret == pytest.approx(17.93281, abs=5e-6)


def test_an_unfinished_version_1_checkpoint_keeps_its_replications(copied, monkeypatch):
    tallies = []

    def note_and_stop(_, progress):
        tallies.append(
            (progress.stats.replications.item(), progress.stats.moments["regret"].mean.item())
        )
        if tallies[-1][0] > 65_536:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints.Checkpoint, "save_if_due", note_and_stop)
    path = copied("unfinished")
    with pytest.raises(KeyboardInterrupt):
        jb.simulate(jb.Thompson(), PAIR, horizon=1000, replications=2e6, checkpoint=path)
    # The first count is already more than a fresh start would have reached.
    assert tallies[0][0] >= 65_536
    assert tallies[0][1] == pytest.approx(12.542, abs=0.001 if tallies[0][0] == 65_536 else 0.1)


def test_a_version_1_checkpoint_with_curves_quantiles_and_chunks_under_way(copied):
    """It was stopped with some replications in its statistics, and others part of the way."""
    policies = {"UCB": jb.UCB(c=0.53), "Threshold": jb.Threshold()}
    settings = {"horizon": 200, "replications": 5000, "times": 4, "quantiles": [0.5, 0.9]}
    resumed = jb.simulate(policies, PAIR, checkpoint=copied("under_way"), **settings)
    unbroken = jb.simulate(policies, PAIR, **settings)
    recorded = ["regret", "regret_se", "regret_curve", "regret_curve_se", "regret_quantile"]
    recorded += ["pulls", "p_best", "difference_se"]
    xr.testing.assert_allclose(resumed[recorded], unbroken[recorded], rtol=2e-3)
    assert resumed[["pulls_se", "p_playing_best"]].isnull().all().to_dataarray().all()


def test_a_version_1_checkpoint_of_a_users_class(copied):
    class Optimist(jb.Policy):
        def choose(self, seen, prepared, noise):
            return jb.Choice(seen.means + 0.3 / seen.n)

    settings = {"horizon": 1000, "checkpoint": copied("own_class")}
    with pytest.raises(ValueError, match="cannot be verified.*version 1.*trust_checkpoint=True"):
        jb.simulate(Optimist(), APART, **settings)
    saved = np.load(VERSION_1 / "own_class.checkpoint")["regret"].item()
    assert jb.simulate(Optimist(), APART, trust_checkpoint=True, **settings).regret == saved
    assert jb.simulate(Optimist(), APART, **settings).regret == saved

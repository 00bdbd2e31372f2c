"""A policy is what was passed: its containers, the policies that it holds, and its subclasses."""

import dataclasses
import math
import types
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from support import Holder, Network, agrees, compilations

import jaxbandit as jb

TWO = jb.Bernoulli([0.6, 0.4])


class Weighted(jb.Policy):
    w: Any

    def choose(self, seen, prepared, noise):
        return jb.Choice(seen.means + self.w["bonus"] / jnp.sqrt(seen.n))


class Plain(jb.Policy):
    bonus: float

    def choose(self, seen, prepared, noise):
        return jb.Choice(seen.means + self.bonus / jnp.sqrt(seen.n))


def test_a_changed_dict_is_seen_and_compiles_nothing():
    weights = {"bonus": 1.0, "note": "mine"}
    policy = Weighted(weights)
    before = jb.simulate(policy, TWO, horizon=200)
    weights["bonus"] = 20.0
    with compilations() as compiled:
        after = jb.simulate(policy, TWO, horizon=200)
    assert compiled == []
    assert agrees([before.regret, after.regret], [4.03, 18.02], [before.regret_se, 0.005])


def test_a_changed_object_or_closure_is_seen():
    class Options:
        sign = 1

    class Mine(jb.Policy):
        options: Any

        def choose(self, seen, prepared, noise):
            return jb.Choice(self.options.sign * factor * seen.means)

    policy, factor, arms = Mine(Options()), 1, []
    for policy.options.sign, factor in (1, 1), (-1, 1), (-1, -1):  # noqa: B007
        arms.append(jb.step(policy, [5, 5], [4, 1], horizon=20).arm)
    assert arms == [0, 1, 0]


def test_gradients_reach_every_kind_of_container():
    class Mixed(jb.Policy):
        w: dict
        pair: tuple
        inner: jb.Policy

        def choose(self, seen, prepared, noise):
            own = Plain(self.w["bonus"] + self.pair[0] + self.inner.bonus)
            return own.choose(seen, prepared, noise)

    slope = jax.jit(jax.grad(lambda policy: jb.expected_regret(policy, TWO, horizon=12)))
    found = slope(Mixed({"bonus": 1.0, "note": "mine"}, (1.0, "text"), Plain(1.0)))
    low, high = (jb.exact(Plain(bonus), TWO, horizon=12).regret for bonus in (2.9, 3.1))
    expected = float(high - low) / 0.2
    assert expected > 0.01
    assert np.allclose([found.w["bonus"], found.pair[0], found.inner.bonus], expected, 1e-3)
    with pytest.raises(TypeError, match="int"):
        slope(Weighted({"bonus": 1}))


def test_python_can_use_tuples_and_whole_numbers():
    class Mine(jb.Policy):
        levels: tuple
        options: dict

        def choose(self, seen, prepared, noise):
            return jb.Choice(seen.means * math.prod(self.levels[: self.options["used"]]))

    assert jb.step(Mine((2.0, -1.5, -1.0), {"used": 2}), [5, 5], [4, 1], horizon=20).arm == 1


def test_a_held_policy_is_swept_under_its_own_names():
    bandit = jb.Bernoulli([0.5, 0.45, 0.3])
    result = jb.simulate(Holder(jb.UCB(c=[0.1, 1, 4])), bandit, horizon=500)
    assert result.regret.dims == ("c",)
    assert agrees(result.regret, [11.11, 18.61, 26.91], result.regret_se, result.regret_se)


def test_names_that_clash_go_by_their_paths():
    class Panel(jb.Policy):
        experts: list

        def choose(self, seen, prepared, noise):
            return self.experts[1].choose(seen, prepared, noise)

    panel = Panel([jb.UCB(c=[1, 2]), jb.UCB(c=[0, 1, 3]), jb.RS(jb.known.best_mean)])
    result = jb.exact(panel, TWO, horizon=12)
    assert result.regret.dims == ("experts.0.c", "experts.1.c")
    assert np.allclose(result.regret, jb.exact(jb.UCB(c=[0, 1, 3]), TWO, horizon=12).regret)
    assert Holder(jb.UCB()).replace(c=1) == Holder(jb.UCB(c=1))
    with pytest.raises(ValueError, match="UCB's c must"):
        panel.replace(**{"experts.0.c": -1})


def test_held_policies_and_containers_are_tuned():
    class Both(Holder):
        w: dict

        def choose(self, seen, prepared, noise):
            scores = self.inner.choose(seen, prepared, noise).scores
            return jb.Choice(scores + jnp.abs(self.w["bonus"]).sum() / seen.n)

    start = Both(jb.UCB(c=9), {"bonus": np.full((1, 1), 9.0)})
    tuned = jb.tune(start, TWO, horizon=12, params=["c", "w"])
    best = jb.exact(jb.UCB(c=np.linspace(0, 2, 41)), TWO, horizon=12).regret.min()
    assert set(tuned.history) == {"regret", "c", "w.bonus"}
    assert tuned.policy.w["bonus"].shape == (1, 1)
    assert tuned.regret <= 1.01 * best < jb.exact(start, TWO, horizon=12).regret


@pytest.mark.parametrize("value", [{1, 2}, types.SimpleNamespace(bonus=1), {"bonus": bytearray()}])
def test_what_is_neither_data_nor_hashable_is_refused(value):
    with pytest.raises(TypeError, match="Weighted's w holds a .*neither data nor hashable"):
        Weighted(value)


def test_policies_hash_and_compare_by_value():
    def everything():
        held = [jb.UCB(), jb.UCB(c=[1, 2]), jb.Adaptive(looks=[1, 2]), jb.RS(jb.known.gap)]
        fields = [{"bonus": np.arange(n)} for n in (2, 3)] + [Network(np.ones(2), jnp.tanh), None]
        return [*held, *map(Holder, held), *map(Weighted, fields)]

    assert len({*everything(), *everything()}) == len(everything())
    assert Weighted(pd.Series([1, 2])) == Weighted([1.0, 2.0]) != Weighted([1, 3])


def test_any_object_survives_as_a_leaf():
    policy = Holder(Weighted({"bonus": 1.0, "net": Network(np.ones(2), jnp.tanh), "note": "a"}))
    labelled = jax.tree.map(lambda _: "label", policy)
    assert jax.tree.leaves(labelled) == ["label"] * 2
    assert jax.tree.structure(labelled) == jax.tree.structure(policy)
    assert labelled.inner.w["net"].activation is jnp.tanh


def test_a_new_rule_inherits_no_claims():
    class Satisficing(jb.UCB):
        def choose(self, seen, prepared, noise):
            return jb.Choice(seen.n * (seen.means - 0.5))

    result = jb.simulate(Satisficing(), jb.Gaussian([1, 0]), horizon=200)
    assert agrees(result.regret, 2.36, result.regret_se)

    class Rule:
        def choose(self, seen, prepared, noise):
            return jb.Choice(seen.means)

    class Mixed(Rule, jb.Threshold):
        pass

    class Renamed(jb.Threshold):
        pass

    class Comparing(jb.Policy):
        shift_invariant = True

    class Greedy(Rule, Comparing):
        pass

    def claims(cls):
        smooth = [field.metadata["param"].smooth for field in dataclasses.fields(cls)]
        return cls.shift_invariant, cls.alternates, any(smooth)

    assert claims(Mixed) == claims(Satisficing) == (False, False, False)
    assert claims(Renamed) == claims(jb.Threshold) == (True, True, True)
    assert claims(Greedy) == (True, False, False)
    assert Satisficing.recovery_time is jb.Policy.recovery_time


def test_subclasses_keep_their_checks_and_defaults():
    class Checked(jb.UCB):
        def __post_init__(self):
            if np.any(np.greater(self.c, 10)):
                raise ValueError("too bold")

    class Bare(jb.UCB):
        c = 0.5

    class Annotated(jb.UCB):
        c: float = 0.5

    assert Bare().c == Annotated().c == 0.5
    for cls in Checked, Bare, Annotated:
        with pytest.raises(ValueError, match="c must be finite and at least 0"):
            cls(c=-1)
    with pytest.raises(ValueError, match="too bold"):
        Checked(c=11)


def test_a_derived_field_is_not_swept_by_mistake():
    class Squared(Plain):
        root: float = jb.param()
        bonus: float = dataclasses.field(init=False)

        def __post_init__(self):
            object.__setattr__(self, "bonus", np.square(self.root))

    with pytest.raises(ValueError, match="works out bonus once"):
        jb.simulate(Squared(root=[1, 2]), TWO, horizon=10)


def test_a_policy_with_its_own_stages_gives_the_same_under_jit():
    def regret(policy):
        return jb.expected_regret(policy, TWO, horizon=24)

    policy = jb.Adaptive(split=0.25, looks=2, batches=4)
    expected = jb.exact(policy, TWO, horizon=24).regret
    assert np.allclose([jax.jit(regret)(policy), jax.jit(lambda: regret(policy))()], expected)
    with pytest.raises(ValueError, match="stage sizes cannot be differentiated"):
        jax.grad(regret)(policy)

"""The contract, users' own policies, and stepping by hand."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import TWO_ARMED, agrees, policies_for

import jaxbandit as jb
from jaxbandit.numerics.lanes import map_lanes

EVERY_POLICY = policies_for(eta=0.6, best=0.7, gap=0.2) | TWO_ARMED


class Greedy(jb.Policy):
    def choose(self, seen, prepared, noise):
        return jb.Choice(seen.means)


@pytest.mark.parametrize("name", EVERY_POLICY)
def test_built_in_policies_keep_the_contract(name):
    jb.check_policy(EVERY_POLICY[name], horizon=24)


@pytest.mark.parametrize(
    ("rule", "declared", "complaint"),
    [
        (lambda s: jb.Choice(s.means - 1e-3 * jnp.arange(s.arms)), {}, "favours some arms"),
        (lambda s: jb.Choice(s.n * (s.means - 0.5)), {"shift_invariant": True}, "shift_invariant"),
        (lambda s: jb.Choice(s.means), {"alternates": True}, "alternates"),
        (lambda s: jb.Choice(jnp.log(s.means - 0.5)), {}, "NaN"),
        (lambda s: jb.Choice(s.means, commit=jnp.nan), {}, "NaN"),
        (lambda s: jb.Choice(0 * s.n, weights=0 * s.n), {}, "weights"),
        (lambda s: jb.Choice(0 * s.n, weights=jnp.array([2, -1, 1])), {}, "negative weights"),
        (lambda s: jb.Choice(s.means + random.random() / s.n), {}, "is not pure"),
        (lambda s: jb.Choice(s.means.argmax()), {}, r"scores of shape \(3,\)"),
    ],
)
def test_broken_policies_are_named(rule, declared, complaint):
    broken = type("Broken", (jb.Policy,), {"choose": lambda _, s, *rest: rule(s), **declared})
    with pytest.raises(ValueError, match=f"Broken.*{complaint}"):
        jb.check_policy(broken())


@pytest.mark.parametrize("arms", [2, 40])
def test_a_single_nan_score_is_an_error(arms):
    class Holed(jb.Policy):
        def choose(self, seen, prepared, noise):
            return jb.Choice(jnp.where(jnp.arange(seen.arms) == 0, jnp.nan, seen.means))

    with pytest.raises(ValueError, match="NaN"):
        jb.simulate(Holed(), jb.Bernoulli(np.full(arms, 0.5)), horizon=50, replications=10)


def test_negative_weights_are_an_error_in_every_evaluator():
    class Signed(jb.Policy):
        def choose(self, seen, prepared, noise):
            return jb.Choice(jnp.zeros(2), weights=jnp.array([2, -1]))

    with pytest.raises(ValueError, match="negative weights"):
        jb.exact(Signed(), jb.Bernoulli([0.6, 0.4]), horizon=5)
    with pytest.raises(ValueError, match="negative weights"):
        jb.step(Signed(), [1, 1], [1, 0], horizon=5)


def test_a_users_noise_and_state():
    class Restless(jb.Policy):
        """Stay after a win, and after a loss move to a random other arm."""

        def opens(self, problem):
            return False

        def noise(self, problem):
            return jb.Noise(uniform=problem.arms)

        def init(self, problem):
            return {"bias": jnp.zeros(problem.arms)}

        def update(self, seen, prepared, outcome):
            return {"bias": (jnp.arange(seen.arms) == outcome.arm) * (2 * outcome.total - 1)}

        def choose(self, seen, prepared, noise):
            return jb.Choice(seen.state["bias"] + noise.uniform)

    result = jb.simulate(Restless(), jb.Bernoulli([0.8, 0.4]), horizon=20, replications=50_000)
    chain = np.array([[0.8, 0.2], [0.6, 0.4]])
    worse = sum(np.linalg.matrix_power(chain, t)[:, 1].mean() for t in range(20))
    assert agrees(result.regret, 0.4 * worse, result.regret_se)


def test_map_lanes_is_vmap():
    def awkward(x, k):
        looped = jax.lax.fori_loop(0, k, lambda _, y: y * 0.5, x)
        branch = jax.lax.cond(x[0] > 0, jnp.sort, jnp.cumsum, x)
        return (
            jax.nn.softmax(x - x.max()) + jax.nn.relu(x)[k] + looped @ branch,
            1.0,
            jnp.outer(x, x),
        )

    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(3, 5)).astype(np.float32), rng.integers(0, 3, 5).astype(np.int32)
    ours = jax.jit(lambda *each: map_lanes(awkward, *each))(*inputs)
    for one, other in zip(ours, jax.jit(jax.vmap(awkward, -1, -1))(*inputs), strict=True):
        assert np.allclose(one, other, atol=1e-6)


def test_indices_and_choices_by_hand():
    move = jb.step(jb.UCB(), [10, 1], [5, 0], horizon=100)
    assert np.allclose(
        move.scores, np.array([0.5, 0]) + np.sqrt(2 * np.log(12) / np.array([10, 1]))
    )
    problem = jb.Problem("bernoulli", np.full(2, 0.5), jb.Schedule.of(100))
    at_11 = jb.Seen(problem, jnp.array([10, 1]), jnp.array([5, 0]), step=10, items=10)
    assert np.allclose(jb.UCB().choose(at_11, None, None).scores, [1.1925, 2.1899], atol=1e-4)
    assert (move.arm, move.items, move.commit) == (1, 1, False)
    assert jb.step(Greedy(), [100, 2], [60, 1], horizon=200).arm == 0
    assert jb.step(Greedy(), [3, 0, 0], [3, 0, 0], horizon=9).chances.tolist() == [0, 0.5, 0.5]
    move = jb.step(jb.Threshold(), [20, 20], [2, 19], horizon=100)
    assert (move.arm, move.items, move.commit) == (1, 60, True)
    assert move.after(30) is None


@pytest.mark.parametrize("name", ["UCB", "KLUCB", "IMED", "MOSS", "RS", "BL"])
def test_equal_arms_tie_exactly(name):
    chances = jb.step(EVERY_POLICY[name], [7, 7, 7], [3, 3, 3], horizon=100).chances
    assert chances[0] == chances[1] == chances[2] > 0.33


def test_a_mean_equal_to_eta_reaches_it():
    assert jb.step(jb.NoMR(eta=0.8), [5, 5], [4, 3], horizon=20).chances.tolist() == [1, 0]
    bandit, settings = jb.Bernoulli([0.8, 0.3]), {"horizon": 15, "batch_size": 5}
    below, at, above = jb.exact(jb.VZ(eta=[0.799, 0.8, 0.801]), bandit, **settings).regret
    assert below == at < above
    result = jb.simulate(jb.VZ(eta=0.8), bandit, **settings)
    assert agrees(result.regret, at, result.regret_se)


def test_extreme_logits_do_not_overflow():
    move = jb.step(jb.BL(best_mean=0.9, gap=0.5), [10**6] * 3, [9 * 10**5, 10, 10], horizon=10**7)
    assert move.chances.tolist() == [1, 0, 0]


def test_gaussian_thompson_uses_each_arms_sd():
    options = {"horizon": 300, "family": "gaussian", "sd": (1, 10)}
    arms = [
        jb.step(jb.Thompson(), [100, 100], [0, 100], seed=s, **options).arm for s in range(1500)
    ]
    assert agrees(np.mean(arms), 0.840, np.sqrt(0.84 * 0.16 / 1500))


def test_state_is_carried_by_hand():
    move = jb.step(jb.MirrorDescent(), [0, 0], [0, 0], horizon=10, seed=0)
    weight = np.exp(-2 / (2.2 * 0.5 * 2**0.5))
    assert move.after(0).chances[move.arm] == pytest.approx(weight / (1 + weight), abs=1e-6)
    with pytest.raises(ValueError, match="keeps state"):
        jb.step(jb.MirrorDescent(), [1, 0], [0, 0], horizon=10)

"""Wrappers: what they forward, and a user's own."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from scipy import stats
from support import TWO_ARMED, agrees

import jaxbandit as jb

TWO = jb.Bernoulli([0.6, 0.4])


class Sticky(jb.Wrapper):
    bonus: float = jb.param(0.0, low=0, tune=False)

    def choose(self, seen, prepared, noise):
        choice = self.policy.choose(seen, prepared, noise)
        return choice._replace(scores=choice.scores + self.bonus * (seen.lag == 0))


def test_a_users_wrapper_sweeps_tunes_and_saves_the_inner_parameters(tmp_path):
    values = np.linspace(0, 2, 21)
    swept = jb.exact(Sticky(jb.UCB(c=values), bonus=[0, 0.2]), TWO, horizon=12).regret
    assert swept.dims == ("c", "bonus")
    assert np.allclose(swept[:, 0], jb.exact(jb.UCB(c=values), TWO, horizon=12).regret)
    assert not np.allclose(swept[:, 0], swept[:, 1])
    tuned = jb.tune(Sticky(jb.UCB(c=9), bonus=0.2), TWO, horizon=12)
    assert tuned.regret <= 1.01 * swept[:, 1].min()
    assert (tuned.policy.c, tuned.policy.bonus) == (tuned.policy.policy.c, 0.2)
    jb.save_policy(tuned.policy, tmp_path / "tuned")
    assert jb.load_policy(tmp_path / "tuned", Sticky) == tuned.policy


@pytest.mark.parametrize(
    "policy", [jb.Thompson(), jb.MirrorDescent(), TWO_ARMED["Adaptive"]], ids=repr
)
def test_noise_state_stages_and_tables_are_forwarded(policy):
    wrapped, plain = (jb.simulate(each, TWO, horizon=64) for each in (jb.BurnIn(policy, 0), policy))
    xr.testing.assert_allclose(wrapped, plain, rtol=2e-3)


def test_restrictions_are_forwarded_and_claims_only_if_made_again():
    assert jb.BurnIn(jb.Threshold(), 4).alternates
    assert jb.BurnIn(jb.UCB(), 4).shift_invariant
    assert not jb.BurnIn(jb.RS(0.5), 4).shift_invariant
    assert not Sticky(jb.UCB()).shift_invariant
    with pytest.raises(ValueError, match="Sticky needs Bernoulli arms"):
        jb.simulate(Sticky(jb.BurnIn(jb.MirrorDescent(), 4)), jb.Gaussian([0, 1]), horizon=9)
    with pytest.raises(TypeError, match="wraps a Policy instance"):
        jb.BurnIn(jb.UCB, 4)
    with pytest.raises(ValueError, match="BurnIn's items must"):
        jb.BurnIn(jb.UCB(), -1)


def test_a_wrappers_state_cannot_take_the_place_of_the_inner_policys():
    class Counting(jb.Wrapper):
        def init(self, problem):
            return jnp.zeros(())

        def update(self, seen, prepared, outcome):
            return seen.state + 1

    assert jb.step(Counting(jb.UCB()), [0, 0], [0, 0], horizon=9).after(1).items == 1
    with pytest.raises(TypeError, match="Counting has state of its own, and so has Mirror"):
        Counting(jb.MirrorDescent())


def test_burn_in_before_a_commitment_is_a_two_stage_trial():
    policy = jb.BurnIn(jb.ExploreThenCommit(0.01), items=[10, 20])
    each, bandit = np.array([5, 10]), jb.Gaussian([0.5, 0])
    expected = 0.5 * (each + (50 - 2 * each) * stats.norm.sf(0.5 * np.sqrt(each / 2)))
    assert np.allclose(jb.exact(policy, bandit, horizon=50).regret, expected, 1e-4)
    result = jb.simulate(policy, bandit, horizon=50)
    assert agrees(result.regret, expected, result.regret_se)


def test_burn_in_overrules_weights():
    policy = jb.BurnIn(jb.EpsilonGreedy(0), 9)
    assert jb.step(policy, [3, 2, 2], [3, 1, 0], horizon=20).chances.tolist() == [0, 0.5, 0.5]
    move = jb.step(policy, [3, 3, 3], [3, 1, 0], horizon=20, batch_size=3)
    assert move.allocation.tolist() == [3, 0, 0]


def test_the_gradient_has_the_inner_names():
    slope = jax.grad(lambda policy: jb.expected_regret(policy, TWO, horizon=12))
    wrapped, plain = jax.jit(slope)(Sticky(jb.UCB(c=3))), jax.jit(slope)(jb.UCB(c=3))
    assert jnp.isclose(wrapped.c, plain.c)
    assert plain.c > 0


def test_on_the_command_line(cli):
    printed = cli("compare", "--policy", "BurnIn(UCB(c=1), 12)", "--horizon", 12, "--json")
    assert printed["results"][0]["regret"] == pytest.approx(6)

"""Priors, drift, delay and the built-in families, against reference values and plain NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from plain_numpy import Arms, regret_in
from scipy import optimize, special, stats
from support import agrees, compilations, interrupted

import jaxbandit as jb
from jaxbandit.simulation import layout

SWAP = [[0.6, 0.4], [0.4, 0.6]]
THREE_PERIODS = np.array([[0.9, 0.2, 0.5], [0.1, 0.3, 0.8], [0.4, 1.0, 0.3]])
INSTANCES = np.random.default_rng(0).uniform(0.1, 1, (7, 4, 3))
REVENUES = [[0, 0, 0, 9.5, 2], [0, 1.25, 1.25], [0, 0, 0, 0, 0, 0, 30]]


class Student(jb.Bandit):
    def sample(self, key, mean, sd):
        normals = jax.random.normal(key, (4,))
        return mean + sd * normals[0] / jnp.sqrt((normals[1:] ** 2).sum())


def uniform_means(arms):
    return jb.Bernoulli.prior(lambda key: jax.random.uniform(key, (arms,)))


@pytest.mark.parametrize(
    ("policy", "bandit", "horizon", "expected", "error"),
    [
        (jb.Thompson(), lambda: uniform_means(2), 200, 3.560, 0.007),
        (jb.Thompson(), lambda: uniform_means(10), 500, 23.58, 0.08),
        (jb.UCB(), lambda: uniform_means(10), 500, 86.85, 0),  # The banditbench README's.
        (jb.Thompson(), lambda: jb.Delayed(jb.Bernoulli([0.3, 0.5]), 50), 500, 10.62, 0.03),
        (jb.UCB(), lambda: jb.Bernoulli.over_time(SWAP), 1000, 38.58, 0.05),
        (jb.Thompson(), lambda: jb.Bernoulli.over_time(SWAP), 1000, 83.54, 0.14),
        (jb.EpsilonGreedy(0.1), lambda: jb.Poisson([2, 2.5, 3]), 300, 47.93, 0.15),
        (jb.EpsilonGreedy(0.1), lambda: jb.Exponential([1, 0.7, 0.5]), 300, 26.43, 0.09),
    ],
)
def test_reference_values(policy, bandit, horizon, expected, error):
    result = jb.simulate(policy, bandit(), horizon=horizon, replications=40_000)
    assert agrees(result.regret, expected, result.regret_se, error)
    assert not agrees(result.regret, 1.05 * expected, result.regret_se, error)


def test_feit_and_bermans_table():
    prior = jb.Gaussian.prior(lambda key: 0.68 + 0.03 * jax.random.normal(key, (2,)), sd=0.466)
    for each, expected in (2284, 157), (18_468, 633):
        sizes, policy = [each, each, 100_000 - 2 * each], jb.ExploreThenCommit(each / 50_000)
        result = jb.simulate(policy, prior, horizon=100_000, batch_size=sizes, replications=2e5)
        assert agrees(result.regret, expected, result.regret_se, 0.3)


def test_a_priors_standard_error_is_the_spread_over_seeds():
    prior, seeds = uniform_means(2), range(40)
    results = [jb.simulate(jb.Thompson(), prior, horizon=200, seed=seed) for seed in seeds]
    scores = [(each.regret - 3.56) / each.regret_se for each in results]
    assert 0.65 < np.std(scores) < 1.35


def rows_of(instances):
    return lambda rng, count: instances[rng.integers(len(instances), size=count)]


def twin(family, means, delay=0, sd=None):
    """The package's bandit, and the same for plain NumPy."""
    means, samples = np.array(means), REVENUES if family is jb.Empirical else None
    like = jb.Empirical(samples, normal=True) if samples else family
    make = like.prior if means.ndim == 3 else like.over_time if means.ndim == 2 else family
    bandit = jb.Delayed(make(means, **({"sd": sd} if sd else {})), delay)
    means = rows_of(means) if means.ndim == 3 else np.atleast_2d(means)
    return bandit, Arms(family.family, means, sd, delay, samples)


CASES = {
    "KL-UCB, Poisson": (jb.KLUCB(), twin(jb.Poisson, [0, 1.5, 2.5]), 1),
    "IMED, exponential": (jb.IMED(), twin(jb.Exponential, [100, 70, 20]), 3),
    "Thompson, everything": (jb.Thompson(), twin(jb.Poisson, 3 * INSTANCES, delay=5), 4),
    "Thompson, exponential": (jb.Thompson(), twin(jb.Exponential, INSTANCES[:, :1]), 1),
    "Thompson, revenues": (jb.Thompson(), twin(jb.Empirical, 5 * THREE_PERIODS, delay=2), 3),
    "Beta prior": (jb.Thompson(prior=([0.2, 5, 1], 0.3)), twin(jb.Bernoulli, [0.7, 0.4, 0.5]), 1),
    "normal prior": (jb.Thompson(prior=(2, [1, 3])), twin(jb.Gaussian, [2.6, 2], sd=2), 1),
    "UCB, Poisson": (jb.UCB(), twin(jb.Poisson, [30, 27, 20], delay=7), 1),
    "squares in batches": (jb.UCBV(0.1), twin(jb.Gaussian, THREE_PERIODS, delay=3, sd=0.7), 3),
    "EXP3, late": (jb.EXP3(0.6), twin(jb.Bernoulli, [0.9, 0.1, 0.3], delay=9), 1),
    "window, listed": (
        jb.SlidingWindowUCB(12, c=0.2),
        twin(jb.Bernoulli, THREE_PERIODS, delay=4),
        [1, 2, 1, 9, 1, 1, 1, 6, 2, 2, 2, 13, 1, 1, 7, 3, 3, 4],
    ),
    "commitment": (jb.Threshold(), twin(jb.Gaussian, 4 * np.array(SWAP), delay=5, sd=1), 1),
    "heavy tails": (jb.DiscountedUCB(0.9, c=1), twin(Student, INSTANCES, delay=2, sd=0.3), 2),
    "many arms": (jb.MOSS(), twin(jb.Bernoulli, np.random.default_rng(0).random((9, 2, 24)), 6), 1),
}
SLOW_CASES = {
    f"{policy}, {family.family}": (policy, twin(family, [1, 1.6, 2.4]), batch_size)
    for family in (jb.Poisson, jb.Exponential)
    for policy, batch_size in [
        *[(each, 1) for each in (jb.KLUCB(), jb.IMED(), jb.BayesUCB(), jb.MOSS())],
        *[(each, 3) for each in (jb.Thompson(), jb.Thompson(prior=(0.5, 0.7)), jb.UCBV(2))],
    ]
} | {
    f"{policy}, late, batches of {batch_size}": (
        policy,
        twin(jb.Bernoulli, [0.6, 0.3], delay=7),
        batch_size,
    )
    for policy in (jb.Anscombe(), jb.ExploreThenCommit(0.3), jb.MirrorDescent(), jb.Gittins(0.9))
    for batch_size in (1, 3)
}


@pytest.mark.parametrize(
    "name", [*CASES, *(pytest.param(n, marks=pytest.mark.slow) for n in SLOW_CASES)]
)
def test_against_plain_numpy(name):
    policy, (bandit, world), batch_size = (CASES | SLOW_CASES)[name]
    result = jb.simulate(policy, bandit, horizon=60, batch_size=batch_size, replications=20_000)
    expected, error = regret_in(world, policy, 60, batch_size, replications=6000)
    assert agrees(result.regret, expected, result.regret_se, error)


class Witness(jb.Policy):
    """It plays the first arm while it sees just what it should, and the second otherwise."""

    late: int
    window: int

    def opens(self, problem):
        return False

    def recent_items(self):
        return self.window

    def init(self, problem):
        return jnp.int32(0)

    def update(self, seen, prepared, outcome):
        return seen.state + outcome.items

    def choose(self, seen, prepared, noise):
        shown = jnp.maximum(seen.items - self.late, 0)
        seen_now = seen.counts[0], seen.totals[0], seen.state, seen.items - seen.pending[0]
        is_right = (jnp.array(seen_now) == shown).all() & (seen.t == seen.items + 1)
        is_right &= seen.recent.totals[0] == jnp.minimum(shown, self.window)
        return jb.Choice(jnp.array([is_right, ~is_right]))


def test_what_a_policy_sees_item_by_item_over_several_slices(monkeypatch):
    monkeypatch.setattr(layout, "CPU", layout.CPU._replace(call_work=256 * 7))
    settings = {"horizon": 60, "replications": 16, "times": 9}
    arms = jb.Delayed(jb.Bernoulli([1, 0]), 5)
    assert jb.simulate(Witness(5, 11), arms, **settings).regret == 0
    assert jb.simulate(Witness(5, 11), jb.Delayed(arms, 1), **settings).regret > 0


def test_every_output_when_batches_straddle_periods():
    """Each replication's arm and reward are certain once its instance and first arm are drawn."""
    instances = np.random.default_rng(1).integers(0, 2, (6, 5, 2)).astype(float)
    result = jb.simulate(
        jb.ExploreThenCommit(0.25),
        jb.Bernoulli.prior(instances),
        horizon=23,
        batch_size=3,
        replications=64,
        times=[1, 5, 10, 22],
        trajectories=64,
        keep=["regret", "true_means", "regret_curve"],
        statistics={"simple": jb.statistics.simple_regret},
    )
    by_item = instances[:, np.arange(23) * 5 // 23]
    for at in range(64):
        path, kept = result.isel(trajectory=at), result.isel(replication=at)
        paid = by_item[:, np.arange(23), np.repeat(path.trajectory_arm, path.trajectory_items)]
        lost = (by_item.max(axis=2) - paid).cumsum(axis=1)
        fits = (np.add.reduceat(paid, np.r_[0:23:3], axis=1) == path.trajectory_reward.values).all(
            1
        )
        fits &= (lost[:, result.time - 1] == kept.kept_regret_curve.values).all(axis=1)
        fits &= (lost[:, [*range(2, 23, 3), 22]] == path.trajectory_regret.values).all(axis=1)
        fits &= (instances[:, -1] == kept.kept_true_means.values).all(axis=1)
        assert (fits & (lost[:, -1] == kept.kept_regret.item())).any()
    assert (result.attrs["prior"], result.attrs["periods"]) == ("6 instances", 5)


def test_drift_on_a_grid_at_a_large_level_and_over_a_long_horizon():
    means = 1e6 + np.array([[[0.1, 0], [0, 0.3], [0, 0]], [[0, 0.2], [0, 0.2], [0.5, 0]]])
    arms = jb.Gaussian([0, 0], sd=0.05).over_time(means)
    settings = {"horizon": 3 * 10**8, "batch_size": 1000, "times": 3, "replications": 16}
    result = jb.simulate(jb.ExploreThenCommit(1e-6), arms, **settings)
    assert np.allclose(result.regret_curve, np.array([[100, 3e7, 3e7], [200, 200, 5e7]]), 1e-5)
    assert result.p_playing_best.values.tolist() == [[1, 0, 1], [1, 1, 0]]


def test_batch_totals_have_their_exact_distributions():
    def totals(bandit, items):
        settings = {"horizon": 2 * items, "batch_size": items, "keep": "totals"}
        return jb.simulate(jb.UCB(), bandit, **settings).kept_totals.values

    for items in 3, 10**9:
        waits = totals(jb.Exponential([2, 1]), items)[0]
        assert stats.kstest(waits, stats.gamma(items, scale=2).cdf).pvalue > 1e-3
        counts = totals(jb.Poisson([1 / items, 40 / items]), items)
        for each, mean in zip(counts, [1, 40], strict=True):
            spread = stats.poisson.cdf(each, mean)
            spread -= np.random.default_rng(0).random(len(each)) * stats.poisson.pmf(each, mean)
            assert stats.kstest(spread, "uniform").pvalue > 1e-3
    first, second = totals(jb.Empirical({"a": [0, 1, 100], "b": [7]}), 2)
    values, times = np.unique(first, return_counts=True)
    assert (values.tolist(), {*second}) == ([0, 1, 2, 100, 101, 200], {14})
    assert stats.chisquare(times, np.array([1, 2, 1, 2, 2, 1]) / 9 * times.sum()).pvalue > 1e-3


@pytest.mark.parametrize(
    ("family", "kl"),
    [(jb.Poisson, special.kl_div), (jb.Exponential, lambda p, q: p / q - 1 - np.log(p / q))],
)
def test_divergences_and_their_bounds(family, kl):
    assert jb.bounds.lai_robbins(family([3, 1]), np.e) == pytest.approx(2 / kl(1, 3))
    means, radii = 10 ** np.random.default_rng(0).uniform([-3, -4], [2, 1.3], (200, 2)).T
    exact = [
        optimize.brentq(lambda q, p=p, x=x: kl(p, q) - x, p, 1e13, maxiter=300)
        for p, x in zip(means, radii, strict=True)
    ]
    bounds = jax.jit(family.upper_bound)(means, radii, 1.0)
    assert np.allclose(np.float64(bounds) - means, exact - means, 3e-4, 0)


def test_sets_of_other_families_and_with_delay():
    """No outcome shows in time, so the arms take turns, and the widest gap is the worst."""
    over = jb.Delayed(jb.Poisson.within(0, 5, max_gap=3), 10)
    worst = jb.worst_case(jb.UCB(), over, horizon=10, replications=256)
    assert (worst.regret, worst.method) == (pytest.approx(15), "simulate")


def test_tune_minimises_bayesian_regret():
    prior = jb.Gaussian.prior(lambda key: 0.5 * jax.random.normal(key, (2,)))
    each = np.arange(1, 50)
    # Feit and Berman's closed form, for two means from N(0, 1/4) and an sd of 1.
    regret = (100 - (100 - 2 * each) / np.sqrt(1 + 4 / each)) * 0.5 / np.sqrt(np.pi)
    tuned = jb.tune(jb.ExploreThenCommit(0.7), prior, horizon=100, replications=40_000)
    reached = regret[int(np.ceil(tuned.policy.share * 50)) - 1]
    assert reached < 1.02 * regret.min()
    assert agrees(tuned.regret, reached, tuned.regret_se)


def test_new_means_samples_and_nearby_delays_compile_nothing():
    def run(seed, delay):
        rng = np.random.default_rng(seed)
        arms = jb.Empirical(rng.random((2, 9)), normal=True).prior(rng.random((4, 3, 2)))
        return jb.simulate(jb.Thompson(prior=(seed, 2.0)), jb.Delayed(arms, delay), horizon=30)

    first = run(0, delay=9)
    with compilations() as names:
        assert run(1, delay=12).regret != first.regret
    assert names == []


def test_a_checkpoint_resumes_and_knows_its_prior_and_delay(tmp_path, monkeypatch):
    def run(high=1.0, delay=5, **options):
        prior = jb.Bernoulli.prior(lambda key: high * jax.random.uniform(key, (2, 2)))
        return jb.simulate(jb.UCB(), jb.Delayed(prior, delay), horizon=60, times=4, **options)

    monkeypatch.setattr(layout, "CPU", layout.CPU._replace(call_work=2**15))
    with interrupted():
        run(checkpoint=tmp_path / "run")
    for other in {"high": 0.9}, {"delay": 6}:
        with pytest.raises(ValueError, match="another job"):
            run(checkpoint=tmp_path / "run", **other)
    xr.testing.assert_identical(run(checkpoint=tmp_path / "run"), run())


def test_a_rare_invalid_draw_of_a_prior_is_an_error():
    prior = jb.Bernoulli.prior(lambda key: 1.00001 * jax.random.uniform(key, (2,)))
    with pytest.raises(ValueError, match="prior's means must be at least 0 and at most 1"):
        jb.simulate(jb.UCB(), prior, horizon=3, replications=10**6)


def test_stepping_by_hand_with_squares_and_a_window():
    move = jb.step(jb.UCBV(range=2), [0, 0], [0, 0], horizon=9, batch_size=2, family="gaussian")
    with pytest.raises(ValueError, match="give squares="):
        move.after(4)
    move = move.after(4, squares=10).after(4, squares=10)
    assert np.allclose(move.scores, 2 + np.sqrt(np.log(5)) + 3 * np.log(5))
    move = jb.step(jb.SlidingWindowUCB(3, c=0), [0, 0], [0, 0], horizon=9, seed=0)
    first, arms = move.arm, []
    for total in 1, 0, 1, 1, 1:
        arms.append((move := move.after(total)).arm == first)
    # The other arm is tried again once its one outcome has left the window.
    assert arms == [False, True, True, True, False]

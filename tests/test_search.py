"""Worst cases, Bayes strategies, the minimax game and the bounds."""

import jax.numpy as jnp
import numpy as np
import pytest
from reference import adaptive, batch_bayes, bernoulli_minimax, gaussian_minimax, stored, threshold
from scipy import special
from support import agrees, scaled_gaps

import jaxbandit as jb

SQUARE = jb.Bernoulli.within()


def test_vogels_worst_case_by_both_methods():
    regret, rates = threshold.bernoulli_worst_case(0.584, 1000)
    exact = jb.worst_case(jb.Threshold(), SQUARE, horizon=1000)
    assert (exact.method, exact.regret_se) == ("exact", 0)
    assert exact.scaled_regret == pytest.approx(regret / 250**0.5, abs=3e-5)
    assert np.allclose(exact.means, rates, atol=1e-3)
    simulated = jb.worst_case(jb.Threshold(), SQUARE, horizon=1000, method="simulate")
    assert simulated.scaled_regret == pytest.approx(regret / 250**0.5, 0.01)


def test_a_simulated_search_ends_near_the_true_peak():
    policy, options = jb.Anscombe(), {"method": "simulate", "replications": 400_000}
    found = [jb.worst_case(policy, SQUARE, horizon=50, seed=seed, **options) for seed in range(8)]
    truth = jb.exact(policy, jb.Bernoulli([each.means for each in found]), horizon=50).regret
    assert truth.mean() > 0.996 * jb.worst_case(policy, SQUARE, horizon=50, method="exact").regret


def test_a_simulated_worst_case_is_unbiased():
    """With so few replications, the search's own maximum would be far too high."""
    options = {"horizon": 30, "method": "simulate", "replications": 256}
    found = [jb.worst_case(jb.Threshold(), SQUARE, seed=seed, **options) for seed in range(30)]
    truth = jb.exact(
        jb.Threshold(), jb.Bernoulli([each.means for each in found]), horizon=30
    ).regret
    error = np.sqrt(sum(each.regret_se**2 for each in found))
    assert agrees(sum(each.regret for each in found), truth.sum(), error)


def test_the_highest_of_several_peaks():
    design = adaptive.Design(alpha=0.8, split=0.05, first=2, looks=4, batches=6)
    regret, gap = adaptive.worst_case(design, 30000**0.5, 30000)
    policy = jb.Adaptive(**design._asdict())
    for method in "exact", "simulate":
        found = jb.worst_case(policy, jb.Gaussian.within(1), horizon=30000, method=method)
        assert found.scaled_regret == pytest.approx(regret, 0.009), method
        assert np.ptp(found.means) * 30000**0.5 == pytest.approx(gap, 0.1), method


def test_more_arms_against_random_search():
    found = jb.worst_case(jb.UCB(), jb.Bernoulli.within(arms=4), horizon=60, replications=50_000)
    anywhere = jb.Bernoulli(np.random.default_rng(0).beta(0.5, 0.5, (512, 4)))
    assert (
        found.regret
        > 0.99 * jb.simulate(jb.UCB(), anywhere, horizon=60, replications=1000).regret.max()
    )


@pytest.mark.parametrize("method", ["exact", "simulate"])
def test_risk_curves_follow_the_worst_level_at_each_gap(method):
    """Greedy play is worst at high rates, far from the line through 1/2."""
    policies = {"greedy": jb.UCB(c=0), "UCB": jb.UCB()}
    risk = jb.risk_curve(policies, SQUARE, horizon=30, method=method, replications=200_000)
    gaps = risk.gap.values[:, None]
    worse = (1 - gaps) * np.linspace(0, 1, 101)
    everywhere = jb.Bernoulli(np.stack([worse + gaps, worse], axis=-1).clip(0, 1))
    highest = jb.exact(policies, everywhere, horizon=30).regret.max("point_2").values
    for index, policy in enumerate(policies.values()):
        curve = risk.isel(policy=index)
        truth = jb.exact(policy, jb.Bernoulli(curve.means), horizon=30).regret.values
        # At a gap of 1 there is no noise, which leaves the recursion's float32 rounding.
        assert agrees(curve.regret, truth, curve.regret_se, 1e-6 * truth)
        assert np.allclose(truth, highest[index], 0.04 if method == "simulate" else 0.003, 0)
        assert curve.worst_regret == pytest.approx(highest[index].max(), 0.015)
    assert np.allclose(np.ptp(risk.means.values, axis=-1), risk.gap)


def test_very_many_arms():
    """The horizon ends within the opening round, so each item is as likely to go to any arm."""
    found = jb.worst_case(jb.UCB(), jb.Gaussian.within(2, arms=400), horizon=300)
    assert agrees(found.regret, 2 * 300 * 399 / 400, found.regret_se)


def test_both_orders_and_the_limits_of_the_set_are_searched():
    class Stubborn(jb.Policy):
        def choose(self, seen, prepared, noise):
            return jb.Choice(-jnp.arange(2))

    found = jb.worst_case(Stubborn(), jb.Bernoulli.within(0.1, 0.5, max_gap=0.3), horizon=11)
    assert found.regret == pytest.approx(3, 1e-5)
    assert 0.1 <= found.means[0] < found.means[1] <= 0.5


def test_worst_case_with_knowledge_that_follows():
    """RS's closed form, with eta midway."""
    over = jb.Gaussian.within(2, low=0, high=3)
    found = jb.worst_case(jb.RS(jb.known.within_gap(0.5)), over, horizon=3, replications=20_000)
    assert agrees(found.regret, 2 * (1 + special.ndtr(-(2**0.5))), found.regret_se)


@pytest.mark.parametrize(("batches", "limit"), [(50, 20), (15, 9), (15, 11), (10, 8)])
def test_gaussian_minimax(batches, limit):
    if (batches, limit) in stored.GAUSSIAN_MINIMAX:
        expected = stored.GAUSSIAN_MINIMAX[batches, limit]
    else:
        expected, upper, on_the_limit = gaussian_minimax.solve(batches, limit)
        assert upper == pytest.approx(expected, abs=1e-4)
    horizon = 20 * batches
    solution = jb.minimax(jb.Gaussian.within(limit / horizon**0.5), horizon=horizon, batch_size=20)
    assert solution.lower <= solution.upper <= 1.001 * solution.lower
    assert np.allclose([solution.scaled_lower, solution.scaled_upper], expected, 0, 3e-4)
    played = jb.simulate(
        solution.policy, jb.Gaussian.gaps(solution.prior.gap), horizon=horizon, replications=1e5
    )
    assert agrees(
        played.regret.values @ solution.prior.values, solution.lower, played.regret_se.max()
    )
    if limit == 9:
        assert solution.prior[abs(solution.prior.gap) > 0.4].sum() == pytest.approx(
            on_the_limit, abs=0.02
        )


def test_the_boundary_stays_in_order_over_many_batches():
    """The fewer items an arm has had, the more it may trail and still be played."""
    policy = jb.BatchBayes()
    limit = policy.prepare(jb.Problem("gaussian", np.ones(2), jb.Schedule.of(80))).limit
    assert (np.diff(limit[:-1], axis=1) > -0.05).all()


def test_gaussian_bayes():
    solution = jb.bayes(scaled_gaps([-3.71, 3.71], 15), horizon=15)
    expected, _ = batch_bayes.bayes([-3.71, 3.71], [0.5, 0.5], 15)
    assert solution.scaled_regret == pytest.approx(expected, abs=1e-4)
    certain = jb.bayes(scaled_gaps([-3, 3], 15), [0, 2], horizon=15)
    assert certain.scaled_regret == pytest.approx(3 / 15, abs=1e-4)


@pytest.mark.parametrize(
    "horizon", [1, 3, 5, *(pytest.param(each, marks=pytest.mark.slow) for each in (2, 4, 10, 20))]
)
def test_bernoulli_minimax(horizon):
    expected = stored.BERNOULLI_MINIMAX.get(horizon) or bernoulli_minimax.solve(horizon)[0]
    solution = jb.minimax(SQUARE, horizon=horizon)
    assert np.allclose([solution.lower, solution.upper], expected, 0, 1e-3)
    # The strategy comes up to its upper bound somewhere in the square, and passes it nowhere.
    rates = np.linspace(0, 1, 101)
    surface = jb.exact(solution.policy, jb.Bernoulli.grid(rates, rates), horizon=horizon).regret
    assert solution.upper - 1e-3 < surface.max() < solution.upper + 1e-5
    worst = surface.isel(surface.argmax(...))
    hardest = jb.Bernoulli([worst[name].item() for name in surface.dims])
    played = jb.simulate(solution.policy, hardest, horizon=horizon)
    assert agrees(played.regret, worst, played.regret_se)


@pytest.mark.slow
def test_bernoulli_minimax_at_100():
    solution = jb.minimax(SQUARE, horizon=100)
    assert solution.lower <= solution.upper <= 1.01 * solution.lower


def test_published_values_for_uniform_priors():
    """From P. Jacko's BinaryBandit. Gauss-Legendre nodes integrate the likelihood exactly."""
    nodes, weights = np.polynomial.legendre.leggauss(32)
    bandit, weights = (
        jb.Bernoulli.grid((nodes + 1) / 2, (nodes + 1) / 2),
        np.outer(weights, weights) / 4,
    )
    solution = jb.bayes(bandit, weights, horizon=60)
    oracle = 60 * (bandit.means.max(axis=-1) * weights).sum()
    assert oracle - solution.regret == pytest.approx(38.562343246635564, abs=1e-9)
    regret = jb.exact(solution.policy, jb.Bernoulli([0.3, 0.5]), horizon=60).regret
    assert 30 - regret == pytest.approx(27.667781619675154, abs=1e-4)


def test_bounds():
    close, bounds = jb.Gaussian([0.525, 0.475]), jb.bounds
    assert bounds.vogel_bracket(400) == pytest.approx((6.12, 7.52))
    assert bounds.lai_robbins(jb.Gaussian([1, 0.5, 0]), np.e) == pytest.approx(6)
    assert bounds.lai_robbins(jb.Bernoulli([0.5, 0]), np.e) == pytest.approx(0.5 / np.log(2))
    assert bounds.nomr_lower(close, [0.5, 0.525], 139 * np.e) == pytest.approx([5, 10])
    assert bounds.nomr_finite_lower(close, 800) == pytest.approx(10 * (1 - np.exp(-1)))
    assert bounds.nomr_printed_upper(close, 0.5, 3000) == pytest.approx(0.60, abs=0.005)
    assert bounds.nomr_printed_upper(jb.Bernoulli([1, 0]), 1, np.e) == pytest.approx(2)
    corrected = bounds.nomr_corrected_upper(jb.Bernoulli([1, 0]), [0.5, 1])
    assert corrected == pytest.approx([1 + (1 + 32 / 31.75) / np.expm1(0.5), np.inf])
    with pytest.raises(ValueError, match="eta must be above the second-best"):
        bounds.nomr_lower(close, 0.4, 100)


@pytest.mark.parametrize("method", ["exact", "simulate"])
def test_a_search_prepares_its_policy_once(method):
    prepared = []

    class Counted(jb.UCB):
        def prepare(self, problem):
            prepared.append(problem.horizon)

    jb.risk_curve(Counted(), SQUARE, horizon=4, method=method, replications=256)
    assert prepared == [4]

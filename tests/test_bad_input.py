"""Bad input is refused with its cause, before anything compiles."""

import numpy as np
import pytest
from support import compilations

import jaxbandit as jb

TWO, THREE = jb.Bernoulli([0.6, 0.4]), jb.Bernoulli([0.6, 0.4, 0.2])
UCB, SQUARE = jb.UCB(), jb.Bernoulli.within()
DRIFTING, SAMPLES = jb.Bernoulli.over_time([[0.6, 0.4], [0.4, 0.6]]), jb.Empirical([[0, 1], [2]])
RATES = np.linspace(0, 1, 2001)


class Cauchy(jb.Bandit):
    family = "cauchy"


def run(policy=UCB, bandit=TWO, **options):
    return jb.simulate(policy, bandit, **{"horizon": 1000} | options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jb.Bernoulli([0.5, 1.2]), "means.*1.2"),
        (lambda: jb.Gaussian([0, np.nan]), "means.*nan"),
        (lambda: jb.Gaussian([0, 1], sd=0), "sd.*0"),
        (lambda: jb.Gaussian([0, 1], sd=[1, 2, 3]), "sd.*2 arms"),
        (lambda: jb.Bernoulli([0.5]), r"two arms.*\[0.5\]"),
        (lambda: jb.Bernoulli(["a", "b"]), "means must be numbers"),
        (lambda: jb.Bernoulli.within(0.7, 0.2), "low=0.7"),
        (lambda: jb.Gaussian.within(-1), "max_gap.*-1"),
        (lambda: jb.NoMR(eta=0), "eta.*0"),
        (lambda: jb.NoMR(eta=0.5, c=-1), "c must.*-1"),
        (lambda: jb.Adaptive(looks=2.5), "looks.*2.5"),
        (lambda: run(horizon=0), "horizon.*0"),
        (lambda: run(horizon=2.5), "horizon.*2.5"),
        (lambda: run(horizon=2**31), "horizon.*2147483648"),
        (lambda: run(replications=0), "replications.*0"),
        (lambda: run(seed=-1), "seed.*-1"),
        (lambda: run(times=[5, 2000]), "times.*2000"),
        (lambda: run(batch_size=[400, 500]), "batch_size.*900"),
        (lambda: run(jb.Threshold(), batch_size=[100, 200, 700]), "100, 200, 700.*never"),
        (lambda: run(jb.MirrorDescent(), jb.Gaussian([0, 1])), "MirrorDescent.*Gaussian"),
        (lambda: run(jb.Threshold(), THREE), "Threshold.*3 arms"),
        (lambda: run(jb.Adaptive(first=100)), "first.*50.*100"),
        (lambda: run({"a": jb.UCB([1, 2]), "b": jb.UCB([1, 3])}), "sweep c"),
        (lambda: run(horizon=1e8, trajectories=1e4), "limit is 20,000,000.*times="),
        (lambda: run(replications=1e9, quantiles=0.5), "quantiles.*limit"),
        (lambda: run(jb.BatchBayes(), horizon=1e6), "limit.*fewer batches"),
        (lambda: jb.exact(UCB, TWO, horizon=2000), "limit.*use simulate"),
        (lambda: run(jb.BatchBayes()), "limit.*300 equal batches.*got 1,000.*batch size"),
        (lambda: jb.minimax(jb.Gaussian.within(1), horizon=1000), "limit.*200 equal batches"),
        (
            lambda: jb.exact(jb.UCB(RATES[:50]), jb.Bernoulli.grid(RATES, RATES), horizon=10),
            "result.*limit is 50,000,000",
        ),
        (
            lambda: jb.exact(
                jb.RS(jb.known.best_mean), jb.Bernoulli.grid(RATES, RATES[:200]), horizon=4
            ),
            "limit",
        ),
        (lambda: jb.Bernoulli.grid(np.zeros(10**5), np.zeros(10**5)), "grid.*limit"),
        (lambda: jb.evaluate(UCB, TWO, horizon=10, method="exact", times=5), "no times"),
        (lambda: jb.evaluate(UCB, TWO, horizon=10, target_se=-1), "target_se.*-1"),
        (lambda: jb.evaluate(UCB, TWO, horizon=10, method="exact", replications=0), "replications"),
        (lambda: jb.step(UCB, [1, 1], [1, 0], horizon=10, sd=2), "sd=2 needs family"),
        (lambda: jb.plot.boundary(UCB, horizon=10, family="cauchy"), "family.*cauchy"),
        (lambda: Cauchy([1, 2], sd=1), "Cauchy's family.*cauchy"),
        (lambda: jb.Poisson([1, -2]), "means must be at least 0.*-2"),
        (lambda: jb.Exponential([1, 0]), "means must be above 0"),
        (lambda: jb.Poisson.within(), "a set needs low and high"),
        (lambda: jb.Empirical([[1, 2], []]), "sample of arm 1 must not be empty"),
        (lambda: jb.Empirical([[1, np.nan], [2]]), "sample of arm 0.*nan"),
        (lambda: jb.Empirical([1, 2, 3]), "1-D sample for each"),
        (lambda: jb.Empirical.prior([[1, 2]]), "needs its samples first"),
        (lambda: SAMPLES.over_time([[1, 2, 3]]), "has 2 arms, and the new means have 3"),
        (lambda: jb.Bernoulli.prior([0.3, 0.5]), r"a prior must have rows.*shape \(2,\)"),
        (lambda: jb.Bernoulli.prior([[0.3, 1.5]]), "prior's means.*1.5"),
        (lambda: jb.Bernoulli.prior(lambda key: np.random.default_rng().random(2)), "not pure"),
        (lambda: jb.Bernoulli.over_time([0.3, 0.5]), r"shape \[periods, arms\]"),
        (lambda: DRIFTING.prior([[0.3, 0.5]]), "change with time already.*periods, arms"),
        (lambda: jb.Delayed(TWO, -1), "Delayed's items.*-1"),
        (lambda: run(bandit=DRIFTING, horizon=1), "2 periods, but the horizon is only 1"),
        (lambda: run(bandit=jb.Delayed(TWO, 10**6), horizon=10**7), "limit is 262,144"),
        (lambda: run(jb.NoMR(jb.known.within_gap(0.5)), DRIFTING), "eta cannot follow.*with time"),
        (lambda: jb.exact(UCB, DRIFTING, horizon=10), "fixed means.*use simulate"),
        (lambda: jb.exact(UCB, jb.Delayed(TWO, 3), horizon=10), "delay of 3.*use simulate"),
        (lambda: jb.exact(jb.SlidingWindowUCB(5), TWO, horizon=10), "use simulate"),
        (lambda: jb.expected_regret(UCB, DRIFTING, horizon=10), "no key.*fixed means"),
        (lambda: jb.bayes(jb.Bernoulli.prior([[0.3, 0.5]]), horizon=5), "drawn from a prior"),
        (lambda: jb.minimax(jb.Delayed(SQUARE, 2), horizon=5), "no delay"),
        (lambda: jb.bounds.lai_robbins(DRIFTING, 10), "bound needs fixed means"),
        (lambda: run(jb.Gittins(0.9), jb.Poisson([1, 2])), "Gittins needs Bernoulli.*got Poisson"),
        (lambda: run(jb.EXP3(0.1), jb.Gaussian([1, 2])), "EXP3 needs Bernoulli or Empirical.*Gaus"),
        (lambda: run(jb.UCBV(), jb.Exponential([1, 2])), "UCBV needs.*got Exponential.*range=4"),
        (lambda: run(jb.KLUCB(), SAMPLES), "KLUCB needs.*got Empirical.*normal=True"),
        (lambda: run(jb.Thompson(prior=(0, 1))), "prior for Bernoulli arms.*above 0"),
        (lambda: run(jb.Thompson(prior=([1, 2, 3], 1))), "3 values for 2 arms"),
        (lambda: jb.Thompson(prior=1), "must be a pair"),
        (lambda: jb.Gittins(1), "discount.*at most 0.999"),
        (lambda: jb.exact(UCB, THREE, horizon=10), "two arms.*use simulate"),
        (lambda: jb.exact(jb.Thompson(), TWO, horizon=10), "Thompson.*use simulate"),
        (lambda: jb.exact(jb.RS(0.5), jb.Gaussian([0, 1]), horizon=10), "RS.*use simulate"),
        (lambda: jb.worst_case(jb.RS(0.5), jb.Gaussian.within(1), horizon=10), "low and high"),
        (lambda: jb.worst_case(UCB, SQUARE, horizon=10, method="best"), "method.*best"),
        (lambda: jb.worst_case(jb.UCB([1, 2]), SQUARE, horizon=10), "one value for c"),
        (lambda: jb.minimax(SQUARE, horizon=1000), "at most 150"),
        (lambda: jb.minimax(SQUARE, horizon=10, batch_size=2), "one item at a time"),
        (lambda: jb.bayes(jb.Gaussian.gaps([1, -1]), [1, 2, 3], horizon=10), "weights.*shape"),
        (lambda: jb.tune(jb.MOSS(), TWO, horizon=10), "no parameter to tune"),
        (lambda: jb.tune(UCB, TWO, horizon=10, params=["alpha"]), "params.*alpha"),
        (lambda: jb.step(UCB, [1, 1], [2, 0], horizon=10), "impossible"),
        (lambda: jb.plan(items=100, stages=1, max_gap=0.1), "stages.*1"),
        (lambda: jb.plan(items=100, stages=3, max_gap=1, outcome="normal"), "needs sd"),
        (lambda: jb.plan(items=100, stages=3, max_gap=0.1, arms=["a", "A "]), "two different"),
    ],
)
def test_refused(call, message):
    with compilations() as compiled, pytest.raises(ValueError, match=message):
        call()
    assert compiled == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: run(jb.UCB), "instance such as UCB"),
        (lambda: run([UCB, UCB]), "as a dict"),
        (lambda: jb.evaluate(UCB, TWO, horizon=10, batchsize=5), "no option batchsize"),
        (lambda: jb.risk_surface(UCB, SQUARE, horizon=10, batchsize=5), "no option batchsize"),
        (lambda: UCB.replace(alpha=1), "UCB has no alpha"),
        (lambda: run(bandit=SQUARE), "for a set, use worst_case"),
        (lambda: jb.worst_case({"a": UCB}, SQUARE, horizon=10), "risk_curve compares"),
    ],
)
def test_the_wrong_kind_of_argument(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_numpy_in_a_policy():
    class Mine(jb.Policy):
        def choose(self, seen, prepared, noise):
            return jb.Choice(np.sqrt(seen.n))

    with pytest.raises(TypeError, match="Mine.choose is compiled by JAX: write jax.numpy"):
        run(Mine())

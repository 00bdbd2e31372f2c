"""The other public functions on small and large inputs, each in a new process."""

import jax
import numpy as np
import timing

import jaxbandit as jb


def _random(arms, *points):
    return jb.Bernoulli(np.random.default_rng(1).random((*points, arms)))


def _square(points):
    return jb.Bernoulli.grid(*[np.linspace(0, 1, points)] * 2)


def _gaps(points):
    return jb.Gaussian.gaps(np.geomspace(0.003, 1, points))


def _worst(policy, arms, horizon):
    return jb.worst_case(policy, jb.Bernoulli.within(arms=arms), horizon=horizon)


JOBS = {
    "`simulate`, 1e4 `times`, 1e4 replications": lambda: jb.simulate(
        jb.UCB(), _random(3), horizon=10**4, times=10**4
    ),
    "`simulate`, `quantiles` of 4e7 replications": lambda: jb.simulate(
        jb.UCB(), _random(3), horizon=10, replications=4e7, quantiles=[0.5, 0.99]
    ),
    "`simulate`, 10 `trajectories` of 1e6 steps": lambda: jb.simulate(
        jb.UCB(), _random(3), horizon=10**6, replications=10, trajectories=10
    ),
    "`exact`, `Threshold`, 201 x 201 rates, N = 1000": lambda: jb.exact(
        jb.Threshold(), _square(201), horizon=1000
    ),
    "`exact`, `Threshold`, 1001 x 1001 rates, N = 1000": lambda: jb.exact(
        jb.Threshold(), _square(1001), horizon=1000
    ),
    "`exact`, `UCB`, Bernoulli, N = 300": lambda: jb.exact(jb.UCB(), _random(2), horizon=300),
    "`exact`, `UCB`, 1e5 scattered rates, N = 60": lambda: jb.exact(
        jb.UCB(), _random(2, 10**5), horizon=60
    ),
    "`exact`, `UCB`, 100 gaps, N = 200": lambda: jb.exact(jb.UCB(), _gaps(100), horizon=200),
    "`exact`, `Adaptive`, 10 stages, 200 gaps": lambda: jb.exact(
        jb.Adaptive(looks=4, batches=6), _gaps(200), horizon=30_000
    ),
    "`worst_case`, `UCB`, 3 arms, N = 700": lambda: _worst(jb.UCB(), 3, 700),
    "`worst_case`, `Thompson`, 7 arms, N = 700": lambda: _worst(jb.Thompson(), 7, 700),
    "`worst_case`, `UCB`, 50 arms, N = 2000": lambda: _worst(jb.UCB(), 50, 2000),
    "`worst_case`, `UCB`, 1000 arms, N = 3000": lambda: _worst(jb.UCB(), 1000, 3000),
    "`risk_curve`, `UCB`, N = 1000": lambda: jb.risk_curve(
        jb.UCB(), jb.Bernoulli.within(), horizon=1000
    ),
    "`bayes`, 301 x 301 rates, N = 90": lambda: jb.bayes(_square(301), horizon=90),
    "`minimax`, Gaussian, 50 batches, g up to 20": lambda: jb.minimax(
        jb.Gaussian.within(20 / 50**0.5), horizon=50
    ),
    "`minimax`, Bernoulli, N = 33": lambda: jb.minimax(jb.Bernoulli.within(), horizon=33),
    "`minimax`, Bernoulli, N = 100": lambda: jb.minimax(jb.Bernoulli.within(), horizon=100),
    "`expected_regret`, 1e5 points of 100 replications, N = 100": lambda: jb.expected_regret(
        jb.UCB(), _random(2, 10**5), horizon=100, key=jax.random.key(0), replications=100
    ).block_until_ready(),
    "`tune`, `UCB`, worst case on 7 arms, N = 300": lambda: jb.tune(
        jb.UCB(), jb.Bernoulli.within(arms=7), horizon=300
    ),
    "`step`, 1000 calls": lambda: [
        jb.step(jb.UCB(), [10, 3, 4], [5, 1, 2], horizon=100) for _ in range(1000)
    ],
    "`check_policy`, `Thompson`, 50 arms": lambda: jb.check_policy(jb.Thompson(), arms=50),
}


def _measure(label):
    return timing.cold_and_warm(JOBS[label])


def run():
    timing.print_header("Functions", "Job", *timing.COLD_AND_WARM)
    for label in JOBS:
        timing.print_row(label, *timing.in_new_process(_measure, label))

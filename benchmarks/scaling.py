"""`simulate` on very different shapes, each in a new process; and two cores against one."""

import functools
import os

import numpy as np
import timing

import jaxbandit as jb

# Label: arms, grid points, steps, replications, batch size.
SHAPES = {
    "A small run": (2, 1, 1000, 1000, 1),
    "3 arms": (3, 1, 1000, 300_000, 1),
    "7 arms": (7, 1, 1000, 100_000, 1),
    "50 arms": (50, 1, 1000, 20_000, 1),
    "1000 arms": (1000, 1, 2000, 512, 1),
    "10 replications of 1e6 steps": (2, 1, 10**6, 10, 1),
    "10 replications of 1e7 steps": (2, 1, 10**7, 10, 1),
    "1e7 replications of 10 steps": (2, 1, 10, 10**7, 1),
    "1e8 replications of 10 steps": (2, 1, 10, 10**8, 1),
    "1e4 points of 100 replications": (2, 10**4, 200, 100, 1),
    "1e5 points of 100 replications": (2, 10**5, 200, 100, 1),
    "100 batches of 1e6 items": (2, 1, 100, 10**6, 10**6),
}


def _simulate(arms, points, steps, replications, batch):
    bandit = jb.Bernoulli(np.random.default_rng(0).random((points, arms)))
    jb.simulate(
        jb.UCB(), bandit, horizon=steps * batch, batch_size=batch, replications=replications
    )


def _rate_on(cores):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    return timing.best_rates([(lambda count: _simulate(2, 1, 1000, count, 1), 1024)], duration=1)[0]


def run():
    timing.print_header("Shapes: UCB on Bernoulli arms", "Job", *timing.COLD_AND_WARM, "M steps/s")
    for label, shape in SHAPES.items():
        cold, warm, peak = timing.in_new_process(
            timing.cold_and_warm, functools.partial(_simulate, *shape)
        )
        timing.print_row(label, cold, warm, peak, np.prod(shape[1:4]) / (warm or cold) / 1e6)
    rates = np.max(
        [[timing.in_new_process(_rate_on, cores) for cores in (1, 2)] for _ in range(2)], axis=0
    )
    print(f"\nTwo cores give {rates[1] / rates[0]:.2f} times the speed of one.")

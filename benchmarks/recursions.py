"""The noise-free evaluators and the game, each in a new process."""

import numpy as np
import timing

import jaxbandit as jb


def _threshold_surface():
    rates = np.linspace(0, 1, 201)
    jb.exact(jb.Threshold(), jb.Bernoulli.grid(rates, rates), horizon=1000)


def _adaptive_curve():
    policy = jb.Adaptive(alpha=0.82, split=0.14, first=264, looks=4, batches=6)
    jb.exact(policy, jb.Gaussian.gaps(np.geomspace(0.001, 1, 200)), horizon=30_000)


def _ucb_curve():
    jb.exact(jb.UCB(), jb.Gaussian.gaps(np.geomspace(0.01, 1, 100)), horizon=200)


def _gaussian_minimax():
    jb.minimax(jb.Gaussian.within(20 / 50**0.5), horizon=50)


JOBS = {
    "`Threshold`, 201 x 201 Bernoulli surface, N = 1000": _threshold_surface,
    "`Adaptive`, 10 stages, 200 gaps": _adaptive_curve,
    "`UCB`, 100 gaps, N = 200": _ucb_curve,
    "Gaussian `minimax`, 50 batches, g up to 20": _gaussian_minimax,
}


def run():
    timing.print_header("Recursions", "Job", *timing.COLD_AND_WARM)
    for label, job in JOBS.items():
        timing.print_row(label, *timing.in_new_process(timing.cold_and_warm, job))

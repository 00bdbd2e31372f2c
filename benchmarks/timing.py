"""Timers and tables that the benchmarks share."""

import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import jax
import numpy as np

import jaxbandit as jb

HORIZON = 1000
COLD_AND_WARM = "First call, s", "Second call, s", "Peak, MB"


def seconds(function):
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def best_rates(runs, duration=0.4, rounds=3):
    """Replications a second of each `run(replications)`, at its best.

    Each gets work for about `duration` seconds. They take turns, so that a busy spell on the
    machine does not fall on one alone.
    """
    sizes = []
    for run, size in runs:
        run(size)
        while (taken := seconds(lambda run=run, size=size: run(size))) < duration / 2:
            size *= 2 if taken > duration / 16 else 8
            run(size)
        sizes.append(size)
    jobs = [(run, size) for (run, _), size in zip(runs, sizes, strict=True)]
    times = [[seconds(lambda r=run, n=size: r(n)) for run, size in jobs] for _ in range(rounds)]
    return np.array(sizes) / np.min(times, axis=0)


def in_new_process(function, *arguments):
    """A process of its own has nothing compiled, and its own peak memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_megabytes():
    """Linux only. `getrusage` would count the parent's memory too."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def cold_and_warm(job):
    """The first call's seconds include compilation, and the imports that it sets off."""
    first = seconds(job)
    # Beside a job this long, compilation is too little to be worth a second wait.
    return first, seconds(job) if first < 10 else "", peak_megabytes()


def spread_means(arms):
    return np.linspace(0.5, 0.4, arms)


def every_policy(means):
    """Each built-in policy, with true knowledge of these means where it needs some."""
    second, best = np.sort(means)[-2:]
    gap, eta = best - second, (best + second) / 2
    return [
        *(jb.UCB(), jb.MOSS(), jb.KLUCB(), jb.IMED()),
        *(jb.Thompson(), jb.EpsilonGreedy(0.1), jb.MirrorDescent()),
        *(jb.Thompson(prior=(0.5, 0.5)), jb.TopTwoThompson(), jb.BayesUCB(), jb.Gittins(0.9)),
        *(jb.UCBV(range=1), jb.EXP3(0.1), jb.SlidingWindowUCB(100), jb.DiscountedUCB(0.99)),
        *(jb.NoMR(eta), jb.VZ(eta), jb.RS(eta)),
        *(jb.GCLStar(best), jb.APT(best), jb.BPR(best, gap), jb.BL(best, gap)),
        *(jb.ExploreThenCommit(0.2), jb.Threshold(), jb.Anscombe()),
        *(jb.BatchBayes(), jb.Adaptive()),
    ]


def name_of(policy):
    return type(policy).__name__ + " with a prior" * (getattr(policy, "prior", None) is not None)


def every_bandit(arms):
    """Two groups by name, each led by the plain arms that the others are measured against."""
    means, rng = spread_means(arms), np.random.default_rng(0)
    periods, samples = [means, means[::-1]] * 5, rng.exponential(size=(arms, 10_000))
    bernoulli = {
        "Bernoulli": jb.Bernoulli(means),
        "a uniform prior": jb.Bernoulli.prior(lambda key: jax.random.uniform(key, (arms,))),
        "a prior of 1000 rows": jb.Bernoulli.prior(rng.random((1000, arms))),
        "ten periods": jb.Bernoulli.over_time(periods),
        "a delay of 100": jb.Delayed(jb.Bernoulli(means), 100),
    }
    gaussian = {
        "Gaussian": jb.Gaussian(means),
        "a normal prior": jb.Gaussian.prior(lambda key: jax.random.normal(key, (arms,))),
        "ten periods, Gaussian": jb.Gaussian.over_time(periods),
        "a delay of 100, Gaussian": jb.Delayed(jb.Gaussian(means), 100),
        "Poisson, means near 0.5": jb.Poisson(means),
        "Poisson, either side of 2": jb.Poisson(4.4 * means),
        "Poisson, near 20": jb.Poisson(40 * means),
        "Exponential": jb.Exponential(means),
        "Empirical, 10,000 values an arm": jb.Empirical(samples, normal=True),
    }
    return bernoulli, gaussian


def print_header(title, *columns):
    print(f"\n## {title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells):
    """A row of a Markdown table, with numbers to three figures."""
    shown = [f"{float(f'{c:.3g}'):,g}" if isinstance(c, float) else str(c) for c in cells]
    print("| " + " | ".join(shown) + " |", flush=True)

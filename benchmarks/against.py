"""The engine's speed beside an earlier commit's, in one run: python benchmarks/against.py COMMIT"""

import argparse
import multiprocessing
import subprocess
import sys
import tarfile
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent

# Label: policies, family, arms, grid points, and the options of `simulate`.
CASES = {
    **{
        f"{label}, {arms} arms": (policies, family, arms, points, {"replications": runs // arms})
        for label, policies, family, points, runs in [
            ("UCB", "UCB", "Bernoulli", 1, 600_000),
            ("UCB, 64 points", "UCB", "Bernoulli", 64, 12_000),
            ("Gaussian Thompson", "Thompson", "Gaussian", 1, 200_000),
            ("Beta Thompson", "Thompson", "Bernoulli", 1, 80_000),
            ("KL-UCB", "KLUCB", "Bernoulli", 1, 80_000),
            ("NoMR", "NoMR", "Bernoulli", 1, 400_000),
        ]
        for arms in (2, 10)
    },
    "UCB, 100 arms": ("UCB", "Bernoulli", 100, 1, {"replications": 6000}),
    "MOSS, 100 arms": ("MOSS", "Bernoulli", 100, 1, {"replications": 2000, "horizon": 5000}),
    "MOSS, 1000 arms, 64 replications": (
        *("MOSS", "Bernoulli", 1000, 1),
        {"replications": 64, "horizon": 20_000},
    ),
    "MOSS, 10 arms, 128 replications of 1e6 steps": (
        *("MOSS", "Bernoulli", 10, 1),
        {"replications": 128, "horizon": 10**6},
    ),
    "ExploreThenCommit": ("ExploreThenCommit", "Bernoulli", 5, 1, {"replications": 200_000}),
    "Threshold": ("Threshold", "Gaussian", 2, 1, {"replications": 200_000}),
    "MirrorDescent": ("MirrorDescent", "Bernoulli", 2, 1, {"replications": 200_000}),
    "UCB, batches of 10": ("UCB", "Bernoulli", 2, 1, {"replications": 500_000, "batch_size": 10}),
    "UCB, N = 20": ("UCB", "Bernoulli", 2, 1, {"replications": 6_000_000, "horizon": 20}),
    "UCB, times=100": ("UCB", "Bernoulli", 2, 1, {"replications": 200_000, "times": 100}),
    "UCB, 1e4 points": ("UCB", "Bernoulli", 2, 10_000, {"replications": 100, "horizon": 200}),
    "UCB, every time": (
        "UCB",
        "Bernoulli",
        2,
        1,
        {"replications": 250_000, "horizon": 100, "times": 100},
    ),
    "UCB and MOSS": ("UCB MOSS", "Bernoulli", 5, 1, {"replications": 50_000}),
}


def _seconds(label):
    import jaxbandit as jb

    names, family, arms, points, options = CASES[label]
    means = np.linspace(0.5, 0.4, arms) + np.linspace(0, 0.2, points)[:, None]
    knowledge = {"NoMR": [means[0, :2].mean()], "ExploreThenCommit": [0.2]}
    policies = {name: getattr(jb, name)(*knowledge.get(name, [])) for name in names.split()}
    began = time.perf_counter()
    jb.simulate(policies, getattr(jb, family)(means), **{"horizon": 1000} | options)
    return time.perf_counter() - began


def _import_from(folder):
    sys.path.insert(0, str(folder))


def _compare(earlier, rounds, labels):
    """Each tree has a process of its own. They take turns, and each one's best round counts."""
    context = multiprocessing.get_context("spawn")
    pools = [ProcessPoolExecutor(1, context, _import_from, (tree,)) for tree in (earlier, ROOT)]
    print("| Case | Earlier, s | Now, s | Times as fast |\n| --- | --- | --- | --- |")
    for label in labels:
        turns = [[pool.submit(_seconds, label).result() for pool in pools] for _ in range(rounds)]
        before, now = np.min(turns, axis=0)
        print(f"| {label} | {before:.3f} | {now:.3f} | {before / now:.2f} |", flush=True)
    for pool in pools:
        pool.shutdown()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--only", default="", help="run the cases whose label holds this text")
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "package.tar")
        subprocess.run(["git", "archive", "-o", archive, chosen.commit], cwd=ROOT, check=True)
        with tarfile.open(archive) as package:
            package.extractall(folder, filter="data")
        _compare(folder, chosen.rounds, [label for label in CASES if chosen.only in label])

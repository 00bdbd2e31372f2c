"""`simulate` beside Numba loops, a plain `vmap(scan)` and River, in millions of pulls a second."""

import baselines
import numpy as np
import timing
from timing import HORIZON

import jaxbandit as jb
from jaxbandit.benchmark.plain_scan import QUICKEST_FROM, plain_scan

# Label, the baselines' name for the rule, family, grid points.
CASES = [
    ("UCB", "ucb", jb.Bernoulli, 1),
    ("UCB, 64 points", "ucb", jb.Bernoulli, 64),
    ("Gaussian Thompson", "gaussian_thompson", jb.Gaussian, 1),
    ("Beta Thompson", "beta_thompson", jb.Bernoulli, 1),
    ("KL-UCB", "klucb", jb.Bernoulli, 1),
    ("NoMR", "nomr", jb.Bernoulli, 1),
]


def _grid(arms, points):
    return timing.spread_means(arms) + np.linspace(0, 0.2, points)[:, None]


def _ours(name, family, means):
    eta = np.sort(means[0])[-2:].mean()
    policy = {"ucb": jb.UCB(), "klucb": jb.KLUCB(), "nomr": jb.NoMR(eta)}.get(name, jb.Thompson())
    return lambda n: jb.simulate(policy, family(means), horizon=HORIZON, replications=n)


def _compile_and_memory(name, family, means):
    run = _ours(name, family, means)
    jb.simulate  # noqa: B018 (imports are not compile time)
    first = timing.seconds(lambda: run(1024))
    compiling = first - timing.seconds(lambda: run(1024))
    run(2**16 // len(means))
    return compiling, timing.peak_megabytes()


def _check_same_rule(ours, loop, means):
    result, regret = ours(4096).isel(point=0), loop(means, HORIZON, 4096)
    error = np.hypot(float(result.regret_se), regret.std() / 64)
    assert abs(float(result.regret) - regret.mean()) < 4.5 * error, "the baseline disagrees"


def _row(label, name, family, points, arms):
    means, loop = _grid(arms, points), getattr(baselines, f"numba_{name}")
    ours = _ours(name, family, means)
    _check_same_rule(ours, loop, means[0])
    runs = {"numba": (lambda n: [loop(row, HORIZON, n) for row in means], 64)}
    if points == 1 and name not in ("klucb", "nomr"):
        size = QUICKEST_FROM[name]
        runs["scan"] = lambda n: plain_scan(name, means[0], HORIZON, n).block_until_ready(), size
        if family is jb.Bernoulli:
            runs["river"] = lambda n: baselines.river_loop(name, means[0], HORIZON, n), 4
    speed, *others = timing.best_rates([(ours, 1024), *runs.values()]) * points * HORIZON / 1e6
    rates = dict(zip(runs, others, strict=True))
    cells = [
        f"{rates[key]:.3g} ({speed / rates[key]:,.{0 if speed > 100 * rates[key] else 1}f}x)"
        if key in rates
        else ""
        for key in ("numba", "scan", "river")
    ]
    return label, arms, speed, *cells


def run():
    timing.print_header(
        "Engine: millions of pulls a second (jaxbandit's lead in brackets)",
        *("Policy", "Arms", "jaxbandit", "Numba", "vmap(scan)", "River", "Compile, s", "Peak, MB"),
    )
    for label, name, family, points in CASES:
        for arms in 2, 10:
            cost = timing.in_new_process(_compile_and_memory, name, family, _grid(arms, points))
            timing.print_row(*_row(label, name, family, points, arms), *cost)

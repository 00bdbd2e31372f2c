"""What priors, drift, delay and the other families cost, beside the plain run."""

import timing

import jaxbandit as jb

# Arms, horizon and batch size.
SHAPES = (2, 100, 1), (2, 1000, 1), (10, 1000, 1), (100, 1000, 1), (10, 100_000, 1), (10, 10**4, 10)


def _job(policy, bandit, horizon, batch_size):
    return lambda n: jb.simulate(
        policy, bandit, horizon=horizon, batch_size=batch_size, replications=n
    )


def _column(policy, arms, horizon, batch_size):
    """A plain run's millions of steps a second, and each other's time as a multiple of its time."""
    column = {}
    for group in timing.every_bandit(arms):
        runs = [(_job(policy, each, horizon, batch_size), 256) for each in group.values()]
        plain, *others = timing.best_rates(runs, duration=0.15)
        cells = plain * horizon / batch_size / 1e6, *(f"{plain / each:.2f}x" for each in others)
        column |= zip(group, cells, strict=True)
    return column


def _peak(horizon):
    arms = jb.Delayed(jb.Bernoulli.prior([[[0.5, 0.4], [0.3, 0.6]], [[0.1, 0.4], [0.3, 0.2]]]), 100)
    jb.simulate(jb.SlidingWindowUCB(100), arms, horizon=horizon, replications=256)
    return timing.peak_megabytes()


def run():
    titles = [f"{k} arms, N = {n:,}" + f", batches of {size}" * (size > 1) for k, n, size in SHAPES]
    for policy, shapes in (jb.UCB(), SHAPES), (jb.Thompson(), SHAPES[1:3]):
        timing.print_header(
            f"Bandits under {policy}: millions of steps a second, and times as long as that",
            "Bandit",
            *(titles[SHAPES.index(shape)] for shape in shapes),
        )
        columns = [_column(policy, *shape) for shape in shapes]
        for name in columns[0]:
            timing.print_row(name, *(column[name] for column in columns))
    timing.print_header("A prior, drift, a delay and a window together", "Horizon", "Peak, MB")
    for horizon in 10**4, 10**7:
        timing.print_row(f"{horizon:,}", timing.in_new_process(_peak, horizon))

"""What a user's statistics, wrappers and families cost, beside the plain run."""

import jax
import timing

import jaxbandit as jb


class Waits(jb.Bandit):
    def sample(self, key, mean, sd):
        return mean * jax.random.exponential(key)


class Student(jb.Bandit):
    def sample(self, key, mean, sd):
        normals = jax.random.normal(key, (4,))
        return mean + sd * normals[0] / jax.numpy.linalg.norm(normals[1:])


class Counts(jb.Bandit):
    def sample(self, key, mean, sd):
        return jax.random.poisson(key, mean)


class OwnThompson(jb.Policy):
    def noise(self, problem):
        return jb.Noise(beta=problem.arms)

    def choose(self, seen, prepared, noise):
        return jb.Choice(noise.beta(1 + seen.totals, 1 + seen.n - seen.totals))


MEANS = [0.5, 0.4]
ANALYSIS = {"bias": jb.statistics.bias, "power": jb.statistics.wald_test()}
CASES = {
    "`UCB` on two Bernoulli arms": (jb.UCB(), jb.Bernoulli(MEANS), {}),
    "With bias and a Wald test": (jb.UCB(), jb.Bernoulli(MEANS), {"statistics": ANALYSIS}),
    "With `times=100`": (jb.UCB(), jb.Bernoulli(MEANS), {"times": 100}),
    "In `BurnIn`": (jb.BurnIn(jb.UCB(), 20), jb.Bernoulli(MEANS), {}),
    "On a user's exponential arms": (jb.UCB(), Waits(MEANS), {}),
    "On the docs' heavy-tailed arms": (jb.UCB(), Student(MEANS), {}),
    "On a user's Poisson arms": (jb.UCB(), Counts(MEANS), {}),
    "`Thompson`": (jb.Thompson(), jb.Bernoulli(MEANS), {}),
    "A user's own, with `noise.beta`": (OwnThompson(), jb.Bernoulli(MEANS), {}),
}


def run():
    horizons = 100, timing.HORIZON
    timing.print_header(
        "Extensions: millions of pulls a second", "Job", *(f"N = {each}" for each in horizons)
    )

    def job(horizon, policy, bandit, options):
        return lambda n: jb.simulate(policy, bandit, horizon=horizon, replications=n, **options)

    rates = [
        timing.best_rates([(job(horizon, *case), 4096) for case in CASES.values()]) * horizon / 1e6
        for horizon in horizons
    ]
    for row in zip(CASES, *rates, strict=True):
        timing.print_row(*row)

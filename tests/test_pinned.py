"""Seeded results that a refactoring must leave alone.

They show that the draws and the rules have not changed, not that they are right. After a change
that is meant to move them, `python tests/test_pinned.py` prints the new table.
"""

import numpy as np
import pytest
from support import TWO_ARMED

import jaxbandit as jb

REPLICATIONS = 10_000
MEANS = [0.62, 0.31, 0.77, 0.48, 0.7]
RATES, NORMALS = jb.Bernoulli(MEANS), jb.Gaussian(MEANS, sd=[0.8, 1, 0.6, 1.3, 0.9])
TWO_POINTS = jb.Bernoulli([[0.6, 0.4], [0.05, 0.3]])

# The parameters are not round, so that different states do not tie and leave it to rounding.
CASES = {
    "UCB": (jb.UCB(c=0.53), RATES, {"horizon": 60}),
    "UCB, a large seed": (jb.UCB(c=0.53), RATES, {"horizon": 60, "seed": 2**31 + 5}),
    "UCB, batches": (jb.UCB(c=0.53), RATES, {"horizon": 100, "batch_size": 3}),
    "UCB, large batches": (jb.UCB(c=0.53), RATES, {"horizon": 20_000, "batch_size": 900}),
    "UCB, Gaussian": (jb.UCB(c=0.53), NORMALS, {"horizon": 60}),
    "UCB, a grid": (jb.UCB(c=0.53), TWO_POINTS, {"horizon": 25}),
    "greedy, many ties": (jb.UCB(c=0), RATES, {"horizon": 60}),
    "NoMR": (jb.NoMR(eta=0.7319), RATES, {"horizon": 60}),
    "EpsilonGreedy, Gaussian": (jb.EpsilonGreedy(0.13), NORMALS, {"horizon": 60}),
    "MirrorDescent": (jb.MirrorDescent(), RATES, {"horizon": 60}),
    "Thompson": (jb.Thompson(), RATES, {"horizon": 60}),
    "Thompson, Gaussian": (jb.Thompson(), NORMALS, {"horizon": 60}),
    "Threshold": (jb.Threshold(), jb.Bernoulli([0.45, 0.56]), {"horizon": 200}),
    "Adaptive": (TWO_ARMED["Adaptive"], TWO_POINTS, {"horizon": 400}),
}

# The mean regret, and the mean pulls of each arm.
PINNED = {
    "UCB": (6.5948, [10.8469, 4.2223, 22.7159, 6.6837, 15.5312]),
    "UCB, a large seed": (6.5812, [10.7932, 4.2495, 22.7533, 6.6052, 15.5988]),
    "UCB, batches": (10.3714, [17.3476, 6.4617, 40.0923, 10.3183, 25.7801]),
    "UCB, large batches": (886.5352, [900.0, 900.0, 16206.64, 900.0, 1093.36]),
    "UCB, Gaussian": (8.9301, [10.613, 5.9024, 15.1904, 12.0113, 16.2829]),
    "UCB, a grid": ([1.5839, 1.7677], [[17.0803, 7.9197], [7.0708, 17.9292]]),
    "greedy, many ties": (4.9724, [9.989, 2.146, 26.5577, 4.5243, 16.783]),
    "NoMR": (6.6153, [9.0347, 5.3039, 25.0057, 6.2473, 14.4084]),
    "EpsilonGreedy, Gaussian": (7.121, [11.2611, 4.874, 22.0586, 7.5607, 14.2456]),
    "MirrorDescent": (8.1355, [11.9919, 6.1437, 18.5077, 8.5256, 14.8311]),
    "Thompson": (6.3849, [10.6753, 4.0168, 23.3542, 6.3595, 15.5942]),
    "Thompson, Gaussian": (9.2031, [11.2947, 7.07, 16.0415, 11.2051, 14.3887]),
    "Threshold": (5.3531, [48.6643, 151.3357]),
    "Adaptive": ([10.6015, 12.5019], [[346.9925, 53.0075], [50.0075, 349.9925]]),
}


def simulated(name, seed_offset=0):
    policy, bandit, settings = CASES[name]
    settings = settings | {"seed": settings.get("seed", 0) + seed_offset}
    # With this curve, five arms have the shapes that test_policies compiles.
    times = 60 if bandit in (RATES, NORMALS) else None
    result = jb.simulate(policy, bandit, replications=REPLICATIONS, times=times, **settings)
    return result.regret.values, result.pulls.transpose(..., "arm").values


def is_as_pinned(name, regret, pulls):
    """Other hardware may round a near tie the other way, which sends one replication elsewhere.

    This allows for two that move every pull, and so for many more that move a typical number.
    """
    _, bandit, settings = CASES[name]
    slack = 2 * settings["horizon"] / REPLICATIONS
    pinned_regret, pinned_pulls = PINNED[name]
    regret_holds = np.allclose(regret, pinned_regret, 0, slack * np.ptp(bandit.means))
    return regret_holds and np.allclose(pulls, pinned_pulls, 0, slack)


@pytest.mark.parametrize("name", CASES)
def test_the_seed_gives_these_results_and_the_next_seed_does_not(name):
    regret, pulls = simulated(name)
    assert is_as_pinned(name, regret, pulls), (regret, pulls)
    assert not is_as_pinned(name, *simulated(name, seed_offset=1))


if __name__ == "__main__":
    table = {name: tuple(part.round(4).tolist() for part in simulated(name)) for name in CASES}
    print(f"PINNED = {table}")

"""Pulls a second through `simulate`, beside a plain `vmap(scan)` on the same device."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from jaxbandit.bandits import Bernoulli
from jaxbandit.benchmark.plain_scan import QUICKEST_FROM, plain_scan
from jaxbandit.policies import UCB, Thompson
from jaxbandit.simulation.simulate import simulate

HORIZON = 1000
#: Each is the baseline's name for a rule, and the arms.
CASES = [(rule, arms) for arms in (2, 10) for rule in ("ucb", "beta_thompson")]

_POLICIES = {"ucb": UCB(), "beta_thompson": Thompson()}
# A timed run takes about this long.
_SECONDS = 1.0


class Speed(NamedTuple):
    policy: str
    arms: int
    pulls_per_second: float
    plain_pulls_per_second: float


def speed(rule: str, arms: int, device: jax.Device) -> Speed:
    policy, means = _POLICIES[rule], np.linspace(0.5, 0.4, arms)

    def ours(replications: int) -> None:
        simulate(policy, Bernoulli(means), horizon=HORIZON, replications=replications)

    def plain(replications: int) -> None:
        plain_scan(rule, means, HORIZON, replications).block_until_ready()

    # Enough to fill the device. The baseline's memory grows with them, so it has a cap.
    first, first_plain = (
        (2**14, QUICKEST_FROM[rule]) if device.platform == "cpu" else (2**21, 2**14)
    )
    with jax.default_device(device):
        rates = _rate(ours, first, 2**28), _rate(plain, first_plain, 2**22)
    return Speed(type(policy).__name__, arms, *rates)


def _rate(run: Callable[[int], None], first: int, most: int) -> float:
    """At the better of two sizes; the second is chosen to take `_SECONDS`."""
    taken = _seconds(run, first)
    larger = min(most, first << max(0, round(math.log2(_SECONDS / taken))))
    return HORIZON * max(first / taken, larger / _seconds(run, larger) if larger > first else 0)


def _seconds(run: Callable[[int], None], replications: int) -> float:
    run(replications)  # This one may compile.
    began = time.perf_counter()
    run(replications)
    return time.perf_counter() - began

"""Whether this device gives the known values, and the same replications as the CPU."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np
from scipy import special

from jaxbandit.bandits import Bandit, Bernoulli, Gaussian
from jaxbandit.model.policy import Policy
from jaxbandit.policies import IMED, UCB, ExploreThenCommit, Thompson, Threshold
from jaxbandit.recursion.exact import exact
from jaxbandit.simulation.simulate import simulate

_REPLICATIONS = 2**16
_FIVE = Bernoulli([0.2, 0.35, 0.5, 0.6, 0.7531])
# Rounding may send a near-tie the other way, and a replication with it. On this many, a rule with
# skewed ties would differ.
_MOST_DIFFERING = 0.01


class Known(NamedTuple):
    """A regret from a formula, or from a float64 NumPy program that shares no code with this."""

    policy: Policy
    bandit: Bandit
    horizon: int
    regret: float
    regret_se: float = 0


_THRESHOLD = Known(Threshold(), Bernoulli([0.53, 0.47]), 1000, 11.87821)
_KNOWN = (
    _THRESHOLD,
    Known(
        ExploreThenCommit(share=0.2),
        Gaussian([0.2, 0]),
        1000,
        0.2 * (100 + 800 * special.ndtr(-0.2 * math.sqrt(50))),
    ),
    Known(UCB(), _FIVE, 500, 55.59, 0.03),
    Known(IMED(), _FIVE, 500, 20.74, 0.03),
    Known(Thompson(), _FIVE, 500, 19.79, 0.04),
)


class Check(NamedTuple):
    """A regret found on the device, and the value that it should have.

    Attributes:
        same_as_cpu: The share of replications whose pulls are all the CPU's; None on the CPU.
    """

    job: str
    regret: float
    regret_se: float
    known: float
    same_as_cpu: float | None
    passed: bool


#: How many checks there are.
COUNT = len(_KNOWN) + 1


def checks(device: jax.Device, cpu: jax.Device) -> Iterator[Check]:
    for known in _KNOWN:
        yield _simulated(known, device, cpu)
    with jax.default_device(device):
        policy, bandit, horizon, expected, _ = _THRESHOLD
        regret = exact(policy, bandit, horizon=horizon).regret.item()
    passed = math.isclose(regret, expected, rel_tol=1e-4)
    yield Check(f"{_name(_THRESHOLD)}, exact", regret, 0, expected, None, passed)


def _simulated(known: Known, device: jax.Device, cpu: jax.Device) -> Check:
    results = {}
    for each in {device, cpu}:
        with jax.default_device(each):
            results[each] = simulate(
                known.policy,
                known.bandit,
                horizon=known.horizon,
                replications=_REPLICATIONS,
                keep="counts",
            )
    found = results[device]
    regret, error = found.regret.item(), found.regret_se.item()
    same = (found.kept_counts == results[cpu].kept_counts).all("arm").mean().item()
    is_near = abs(regret - known.regret) <= 4 * np.hypot(error, known.regret_se)
    passed = bool(is_near and same >= 1 - _MOST_DIFFERING)
    return Check(_name(known), regret, error, known.regret, None if device == cpu else same, passed)


def _name(known: Known) -> str:
    bandit = known.bandit
    return f"{type(known.policy).__name__}, {bandit.arms} {bandit.family.title()} arms"

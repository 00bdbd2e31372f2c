"""Policies crossed with their swept parameters and a bandit's grid, as one flat list of points."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxbandit.core import checks
from jaxbandit.core.bandits import Bandit, check_bandit
from jaxbandit.core.policy import Policy, defines, params, unchecked_replace
from jaxbandit.core.schedule import Schedule
from jaxbandit.core.setup import Setup, bind, check_suits

Policies = Policy | Mapping[str, Policy]

# The names of a result's own dimensions and variables, which a swept parameter must not take.
_RESERVED = {"policy", "versus", "arm", "time", "quantile", "replication", "step", "means"}
_RESERVED |= {"regret", "pulls", "p_best", "difference"}


class Grid:
    """Every point of a job, in the order parameters, bandit. Each policy runs at all of them.

    Attributes:
        labels: The keys of a dict of policies, or None for a single policy.
        axes: The name and labels of each dimension.
        group: This many consecutive points share what the host prepares for a policy.
    """

    def __init__(self, policies: Policies, bandit: Bandit, schedule: Schedule) -> None:
        check_bandit(bandit)
        self.labels, self.policies = labelled_policies(policies)
        for policy in self.policies:
            check_suits(policy, bandit.family, bandit.arms)
        self.bandit, self.schedule = bandit, schedule
        self.axes = self._sweeps() | bandit.axes
        self.shape = tuple(len(labels) for labels in self.axes.values())
        self.size = self.group = math.prod(self.shape)
        self._varying = [self._vary(policy) for policy in self.policies]

    def means(self, points: Any) -> np.ndarray:
        return self.bandit.points[points % len(self.bandit.points)]

    def gaps(self, points: Any) -> np.ndarray:
        means = self.means(points)
        return means.max(axis=-1, keepdims=True) - means

    def setup(self, index: int, point: int) -> Setup:
        """Policy `index` at one point."""
        values = {name: at.flat[point].item() for name, at in self._varying[index].items()}
        policy = unchecked_replace(self.policies[index], values)
        return bind(policy, self.bandit.family, self.bandit.sd, self.schedule)

    def values(self, index: int, points: np.ndarray) -> dict[str, np.ndarray]:
        """The parameters of policy `index` that differ within a group, at these points."""
        policy, varying = self.policies[index], self._varying[index]
        return {name: at.flat[points] for name, at in varying.items() if not _on_host(policy, name)}

    def _dimension(self, name: str) -> str:
        return f"policy_{name}" if name in _RESERVED or name in self.bandit.axes else name

    def _sweeps(self) -> dict[str, np.ndarray]:
        sweeps: dict[str, np.ndarray] = {}
        for policy in self.policies:
            for name, values in swept(policy).items():
                if not np.array_equal(sweeps.setdefault(self._dimension(name), values), values):
                    raise ValueError(
                        f"two policies sweep {name} over different values; "
                        "give them the same values, or run them separately"
                    )
        return sweeps

    def _vary(self, policy: Policy) -> dict[str, np.ndarray]:
        """Each parameter that is not one number, over the whole grid."""
        varying = {}
        for name, declared in params(policy).items():
            value = getattr(policy, name)
            if callable(value):
                values, group = follow(policy, name, self.bandit.means), 1
            elif name in swept(policy):
                later = len(self.axes) - 1 - list(self.axes).index(self._dimension(name))
                values, group = np.reshape(value, (-1,) + (1,) * later), len(self.bandit.points)
            else:
                continue
            varying[name] = np.broadcast_to(
                values.astype(int) if declared.static else values, self.shape
            )
            if _on_host(policy, name):
                self.group = min(self.group, group)
        return varying


def labelled_policies(policies: Policies) -> tuple[list[str] | None, list[Policy]]:
    if isinstance(policies, list | tuple):
        raise TypeError(f"give several policies as a dict of names and policies, got {policies!r}")
    if not isinstance(policies, Mapping):
        return None, [policies]
    if not policies:
        raise ValueError("policy must not be an empty dict")
    return [str(key) for key in policies], list(policies.values())


def swept(policy: Policy) -> dict[str, np.ndarray]:
    values = {
        name: getattr(policy, name) for name, each in params(policy).items() if not each.vector
    }
    return {name: value for name, value in values.items() if np.ndim(value)}


def following(policy: Policy) -> list[str]:
    """The parameters that are functions of the true means."""
    return [name for name in params(policy) if callable(getattr(policy, name))]


def check_single(policy: Any, caller: str) -> None:
    if not isinstance(policy, Policy):
        raise TypeError(f"{caller} takes one Policy instance such as UCB(), got {policy!r}")
    for name, values in swept(policy).items():
        raise ValueError(f"{caller} takes one value for {name}, got {len(values)} values")


def follow(policy: Policy, name: str, means: np.ndarray) -> np.ndarray:
    """A parameter that is a function of the true means, at each vector of `means`."""
    label = f"{type(policy).__name__}'s {name}"
    values = np.apply_along_axis(
        lambda row: np.float64(getattr(policy, name)(row.copy())), -1, means
    )
    if values.shape != means.shape[:-1]:
        raise ValueError(f"{label} must give one number for a vector of means")
    valid = params(policy)[name].valid
    # Equal means have no regret whatever the policy believes, and knowledge such as "halfway up
    # the gap" often has no valid value there.
    harmless = ~valid.holds(values) & (np.ptp(means, axis=-1) == 0)
    stand_in = np.clip(0.5, valid.low + 1e-6, valid.high - 1e-6)
    return checks.reals(f"{label}, at every point,", np.where(harmless, stand_in, values), valid)


def _on_host(policy: Policy, name: str) -> bool:
    return params(policy)[name].static or defines(policy, "for_horizon", "schedule", "prepare")

"""Policies crossed with their swept parameters and a bandit's grid, as one flat list of points."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxbandit.bandits import Bandit, check_bandit
from jaxbandit.model.binding import Binder, BoundPolicy
from jaxbandit.model.parameters import parameters, unchecked_replace
from jaxbandit.model.policy import Policy, defines
from jaxbandit.model.regret import gaps_of
from jaxbandit.model.schedule import Schedule
from jaxbandit.utils import checks

Policies = Policy | Mapping[str, Policy]
#: Places in a sweep's flat list.
Points = int | Int[np.ndarray, "*points"]

# The names of a result's own dimensions and variables, which no parameter or statistic may take.
RESERVED = {"policy", "versus", "arm", "time", "quantile", "replication", "step", "means"}
RESERVED |= {"regret", "pulls", "p_best", "difference", "scaled_regret", "trajectory"}
RESERVED |= {"regret_curve", "pulls_curve", "p_playing_best", "regret_quantile"}
RESERVED |= {"regret_quantile_curve", *(f"{name}_se" for name in RESERVED)}
RESERVED |= {"pulls_difference", "p_best_difference"}


class Sweep:
    """Every point of a job, in the order parameters, bandit. Each policy runs at all of them.

    Attributes:
        labels: The keys of a dict of policies, or None for a single policy.
        axes: The name and labels of each dimension.
        group: This many consecutive points share what the host prepares, for every policy.
    """

    def __init__(
        self,
        policies: Policies,
        bandit: Bandit,
        schedule: Schedule,
        binders: list[Binder] | None = None,
    ) -> None:
        check_bandit(bandit)
        self.labels, self.policies = labelled_policies(policies)
        self._binders = binders or [Binder(each, bandit, schedule) for each in self.policies]
        self._given, self.bandit, self.schedule = policies, bandit, schedule
        self.axes = self._sweeps() | bandit.axes
        self.shape = tuple(len(labels) for labels in self.axes.values())
        self.size = math.prod(self.shape)
        self.check_room("the result", 1 + len(self.policies) + bandit.arms, "use fewer points")
        self._varying = [self._vary(policy) for policy in self.policies]
        self.group = min(map(self.group_of, range(len(self.policies))))

    def group_of(self, index: int) -> int:
        """This many consecutive points share what the host prepares for policy `index`."""
        policy = self.policies[index]
        on_host = {name for name in self._varying[index] if _on_host(policy, name)}
        if on_host.intersection(following(policy)):
            return 1
        return len(self.bandit.points) if on_host else self.size

    def own(self, index: int, points: Any) -> Any:
        """The first points at which policy `index` is as at these: others' sweeps do not count."""
        own = points
        for axis in self._foreign_axes(index):
            stride = math.prod(self.shape[axis + 1 :])
            own = own - points // stride % self.shape[axis] * stride
        return own

    def own_size(self, index: int) -> int:
        """The number of such points."""
        return self.size // math.prod(self.shape[axis] for axis in self._foreign_axes(index))

    def own_group(self, index: int) -> int:
        """The number of them in one of the policy's groups."""
        return min(self.group_of(index), self.own_size(index))

    def _foreign_axes(self, index: int) -> list[int]:
        own = {*map(self._dimension, swept(self.policies[index])), *self.bandit.axes}
        return [axis for axis, name in enumerate(self.axes) if name not in own]

    def on(self, bandit: Bandit) -> "Sweep":
        """The same policies, bound as they are, at other means of the same family and sd."""
        return Sweep(self._given, bandit, self.schedule, self._binders)

    def only(self, index: int) -> "Sweep":
        """One of the policies, over its own parameters' values."""
        return Sweep(self.policies[index], self.bandit, self.schedule, [self._binders[index]])

    def has_room(self, values: int) -> bool:
        """Whether a result can hold this many numbers for each point and policy."""
        return self.size * len(self.policies) * values <= checks.MOST_VALUES

    def has_room_for_pairs(self, shape: tuple[int, ...]) -> bool:
        """Whether a statistic of this shape gets its differences between policies."""
        return bool(self.labels) and self.has_room(len(self.policies) * math.prod(shape))

    def check_room(self, subject: str, values: int, remedy: str) -> None:
        checks.values_fit(subject, self.size * len(self.policies) * values, remedy)

    def places(self, points: Points) -> Any:
        """Where the points lie in the bandit's own grid."""
        return points % len(self.bandit.points)

    def means(self, points: Points) -> Float[np.ndarray, "*points arms"]:
        return self.bandit.points[self.places(points)]

    def gaps(self, points: Points) -> Float[np.ndarray, "*points arms"]:
        return gaps_of(self.means(points))

    def bound(self, index: int, point: int) -> BoundPolicy:
        """Policy `index` at one point."""
        return self._binders[index].at(self._values_at(index, point))

    def policy_at(self, index: int, points: Points) -> Policy:
        """Policy `index` at one point, or with a value of each swept parameter for each point."""
        return unchecked_replace(self.policies[index], self._values_at(index, points))

    def _values_at(self, index: int, points: Points) -> dict[str, Any]:
        values = {name: at.flat[points] for name, at in self._varying[index].items()}
        return values if np.ndim(points) else {name: x.item() for name, x in values.items()}

    def batch_size_run(self) -> int | np.ndarray | str:
        """The batch size, or the stages, that the policies follow; in words if these differ."""
        each = [self._batch_size_of(index) for index in range(len(self.policies))]
        shown = [np.asarray(sizes).tolist() for sizes in each]
        if self.labels is None or all(sizes == shown[0] for sizes in shown):
            return each[0]
        return "; ".join(f"{a}: {b}" for a, b in zip(self.labels, shown, strict=True))

    def _batch_size_of(self, index: int) -> int | np.ndarray | str:
        if not defines(self.policies[index], "schedule"):
            return self.schedule.batch_size
        horizon, sizes = self.schedule.horizon, []
        for point in range(0, self.size, self.group):
            own = self.policy_at(index, point).for_horizon(horizon).schedule(horizon, True)
            sizes.append((own or self.schedule).batch_size)
            if not np.array_equal(sizes[-1], sizes[0]):
                return "the policy's own stages, which differ from point to point"
        return sizes[0]

    def values(self, index: int, points: np.ndarray) -> dict[str, np.ndarray]:
        """The parameters of policy `index` that differ within a group, at these points."""
        policy, varying = self.policies[index], self._varying[index]
        return {name: at.flat[points] for name, at in varying.items() if not _on_host(policy, name)}

    def _dimension(self, name: str) -> str:
        return f"policy_{name}" if name in RESERVED or name in self.bandit.axes else name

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
        for name, (_, value, declared) in parameters(policy).items():
            if callable(value):
                values = follow(policy, name, self.bandit)
            elif name in swept(policy):
                later = len(self.axes) - 1 - list(self.axes).index(self._dimension(name))
                values = np.reshape(value, (-1,) + (1,) * later)
            else:
                continue
            varying[name] = np.broadcast_to(
                values.astype(int) if declared.static else values, self.shape
            )
        if varying and (derived := [f.name for f in dataclasses.fields(policy) if not f.init]):
            raise ValueError(
                f"{type(policy).__name__} works out {derived[0]} once, so it would not follow "
                f"{next(iter(varying))} from point to point; work it out in choose or prepare"
            )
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
    return {
        name: each.value
        for name, each in parameters(policy).items()
        if not each.declared.vector and np.ndim(each.value)
    }


def following(policy: Policy) -> list[str]:
    """The parameters that are functions of the true means."""
    return [name for name, each in parameters(policy).items() if callable(each.value)]


def check_single(policy: object, caller: str) -> None:
    if not isinstance(policy, Policy):
        raise TypeError(f"{caller} takes one Policy instance such as UCB(), got {policy!r}")
    for name, values in swept(policy).items():
        raise ValueError(f"{caller} takes one value for {name}, got {len(values)} values")


def follow(policy: Policy, name: str, bandit: Bandit) -> np.ndarray:
    """A parameter that is a function of the true means, on a bandit's grid."""
    label, means = f"{type(policy).__name__}'s {name}", bandit.means
    if bandit.variation:
        raise ValueError(
            f"{label} cannot follow means that {bandit.variation.description}; give it a number"
        )
    _, function, declared = parameters(policy)[name]
    values = np.apply_along_axis(lambda row: np.float64(function(row.copy())), -1, means)
    if values.shape != means.shape[:-1]:
        raise ValueError(f"{label} must give one number for a vector of means")
    valid = declared.valid
    # Equal means have no regret whatever the policy believes, and knowledge such as "halfway up
    # the gap" often has no valid value there.
    harmless = ~valid.holds(values) & (np.ptp(means, axis=-1) == 0)
    stand_in = valid.nearest(0.5)
    return checks.reals(f"{label}, at every point,", np.where(harmless, stand_in, values), valid)


def _on_host(policy: Policy, name: str) -> bool:
    static = parameters(policy)[name].declared.static
    return static or defines(policy, "for_horizon", "schedule", "prepare")

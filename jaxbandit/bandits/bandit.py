"""`Bandit`: arms of one family of rewards, at one vector of means or a labelled grid of them."""

import copy
import inspect
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int, PRNGKeyArray
from numpy.typing import ArrayLike

from jaxbandit.bandits.parameter_set import ParameterSet
from jaxbandit.bandits.rewards import Rewards, Sampled
from jaxbandit.utils import checks

#: The name and labels of each axis of a grid.
Axes = dict[str, np.ndarray]

# Variances and their products with the horizon must stay within float32.
_VALID_SD = checks.Range(1e-12, 1e12)

_FAMILIES: dict[str, type["Bandit"]] = {}


class Bandit:
    """Arms whose `means` have shape [..., arms]; the leading axes are a grid.

    A subclass is a family of rewards. It needs only `sample`; the other methods say what else it
    can do. Policies reach them as `seen.distribution`.

    Attributes:
        sd: One for each arm. It is what policies are told of the rewards' scale.
        axes: The name and labels of each leading axis.
    """

    #: By default the name of the class that defines `sample`, in lower case.
    family: ClassVar[str]
    valid_means: ClassVar[checks.Range] = checks.FINITE
    #: Every reward is 0 or 1.
    binary: ClassVar[bool] = False
    #: Adding a constant to a mean adds it to every reward, and changes nothing else.
    shiftable: ClassVar[bool] = False
    #: The sd that policies are told, in a family that takes none from the user.
    fixed_sd: ClassVar[float | None] = None

    # What a family may define as static methods. Their arguments have one value for each arm.
    #: `variance(mean, sd)`: the variance of one reward.
    variance: ClassVar[Any] = None
    #: `divergence(mean, larger, sd)`: the Kullback-Leibler divergence to a larger mean.
    divergence: ClassVar[Any] = None
    #: `upper_bound(mean, radius, sd)`: the largest mean within this divergence.
    upper_bound: ClassVar[Any] = None
    #: `posterior_scores(counts, totals, sd, normals)`: scores that rank as draws from each arm's
    #: posterior do, from `posterior_normals` standard normal draws for each arm.
    posterior_scores: ClassVar[Any] = None
    posterior_normals: ClassVar[int] = 1
    #: The posterior is proper before an arm has been tried.
    has_prior: ClassVar[bool] = False

    # The family under whose name these rewards were defined.
    _drawn_as: ClassVar[str | None] = None

    def __init_subclass__(cls) -> None:
        if not isinstance(cls.valid_means, checks.Range):
            raise TypeError(f"{cls.__name__}'s valid_means must be a jaxbandit.Range(low, high)")
        for name in "variance", "divergence", "upper_bound", "posterior_scores":
            method = vars(cls).get(name)
            if inspect.isfunction(method) and "self" in inspect.signature(method).parameters:
                raise TypeError(f"{cls.__name__}.{name} must be a static method, with no self")
        if not {"sample", "sample_total", "rewards"} & vars(cls).keys():
            return
        # New rewards keep a parent's model of them, but none of its claims or shortcuts.
        inherited = "rewards", "binary", "shiftable", "sample_total"
        defaults = {"family": cls.__name__.lower()} | {n: getattr(Bandit, n) for n in inherited}
        for name in defaults.keys() - vars(cls).keys():
            setattr(cls, name, defaults[name])
        if cls.family in (each.family for each in families(built_in=True)):
            raise TypeError(f"{cls.__name__} draws its own rewards, so it cannot be {cls.family!r}")
        cls._drawn_as, _FAMILIES[cls.family] = cls.family, cls

    def __init__(self, means: ArrayLike, sd: ArrayLike = 1.0) -> None:
        check_bandit(self)
        self._set_means(means)
        values = checks.vector("sd", self.fixed_sd or sd, checks.POSITIVE)
        if len(values) not in (1, self.arms):
            raise ValueError(
                f"sd must be one number or one for each of {self.arms} arms, got {sd!r}"
            )
        self.sd = checks.reals("sd", np.broadcast_to(values, self.arms), _VALID_SD)

    def sample(self, key: PRNGKeyArray, mean: Float[Array, ""], sd: Float[Array, ""]) -> Array:
        """Draw one reward of an arm, with `jax.random`. Its expectation must be `mean`."""
        raise NotImplementedError(f"{type(self).__name__} must define sample")

    def sample_total(
        self, key: PRNGKeyArray, mean: Float[Array, ""], sd: Float[Array, ""], items: Int[Array, ""]
    ) -> Array:
        """Draw the total of a batch. Override it if that can be done without a loop."""

        def add(item: Array, total: Array) -> Array:
            reward = self.sample(jax.random.fold_in(key, item), mean, sd)
            return total + jnp.asarray(reward, jnp.float32)

        return lax.fori_loop(0 * items, items, add, jnp.float32(0))

    def rewards(self, means: Float[np.ndarray, "... arms"], horizon: int, single: bool) -> Rewards:
        """How the compiled loop draws and adds up rewards; with `single`, one item at a time."""
        return Sampled.of(self, means, single)

    @staticmethod
    def pooled_variances(counts: Array, totals: Array, sd: Array) -> Array:
        """Each arm's variance, as a rule that supposes equal means would estimate it."""
        return sd**2

    def largest_sd(self, low: float | None, high: float | None) -> Float[np.ndarray, " arms"]:
        """The most that each arm's true sd can be, for means from `low` to `high`."""
        return self.sd

    @property
    def distribution(self) -> type[Self]:
        return type(self)

    @property
    def arms(self) -> int:
        return self.means.shape[-1]

    @property
    def points(self) -> Float[np.ndarray, "points arms"]:
        """The means, with the grid flattened."""
        return self.means.reshape(-1, self.arms)

    def with_means(self, means: ArrayLike, axes: Axes | None = None) -> Self:
        """These arms at other means, on a grid with these `axes` or with numbered ones."""
        other = copy.copy(self)
        other._set_means(means)
        other.axes = axes or other.axes
        return other

    @classmethod
    def is_built_in(cls) -> bool:
        return cls.__module__.startswith("jaxbandit.")

    @classmethod
    def example(cls, arms: int, sd: ArrayLike = 1.0) -> Self:
        """Arms of this family with no particular means, for a policy that is run on real data."""
        means = np.full(arms, cls.valid_means.nearest(0.5))
        if cls.fixed_sd is None:
            return cls(means, sd=sd)
        if not np.isin(sd, [cls.fixed_sd, 1]).all():
            others = " or ".join(f'"{each.family}"' for each in families() if not each.fixed_sd)
            raise ValueError(f"sd={sd!r} needs family={others}")
        return cls(means)

    @classmethod
    def grid(cls, mean_1: ArrayLike, mean_2: ArrayLike, **options: Any) -> Self:
        """Two arms at every pair of these means. `options`, such as `sd`, go to the constructor."""
        first = checks.vector("mean_1", mean_1, cls.valid_means)
        second = checks.vector("mean_2", mean_2, cls.valid_means)
        checks.values_fit("the grid", 2 * len(first) * len(second), "use fewer means")
        means = np.stack(np.meshgrid(first, second, indexing="ij"), axis=-1)
        return cls(means[0, 0], **options).with_means(means, {"mean_1": first, "mean_2": second})

    @classmethod
    def within(
        cls,
        low: float | None = None,
        high: float | None = None,
        arms: int = 2,
        max_gap: float | None = None,
        **options: Any,
    ) -> ParameterSet:
        """All bandits with means from `low` to `high` that differ by at most `max_gap`.

        The limits are by default those of the family's valid means.
        """
        if np.isinf([cls.valid_means.low, cls.valid_means.high])[[low is None, high is None]].any():
            raise ValueError(f"{cls.__name__}'s means have no limit, so a set needs low and high")
        low = checks.real("low", cls.valid_means.low if low is None else low, cls.valid_means)
        high = checks.real("high", cls.valid_means.high if high is None else high, cls.valid_means)
        example = cls(np.full(checks.whole("arms", arms, low=2), low), **options)
        return ParameterSet.checked(example, max_gap, low, high)

    def _set_means(self, means: ArrayLike) -> None:
        self.means = checks.reals("means", means, self.valid_means)
        if self.means.ndim == 0 or self.means.shape[-1] < 2:
            raise ValueError(f"means must have at least two arms on its last axis, got {means!r}")
        sizes = self.means.shape[:-1]
        names = ["point"] if len(sizes) == 1 else [f"point_{i + 1}" for i in range(len(sizes))]
        self.axes: Axes = {name: np.arange(n) for name, n in zip(names, sizes, strict=True)}

    def __repr__(self) -> str:
        shown = f"<{len(self.points)} points>" if self.axes else self.means.tolist()
        sd = "" if self.fixed_sd else f", sd={self.sd.tolist()}"
        return f"{type(self).__name__}({shown}{sd})"


def families(built_in: bool = False) -> list[type[Bandit]]:
    """Every family that has been defined, or only the package's own."""
    return [each for each in _FAMILIES.values() if each.is_built_in() or not built_in]


def families_with(needs: tuple[str, ...]) -> tuple[str, ...]:
    """The names of the families that have all these attributes of `Bandit`."""
    return tuple(name for name, cls in _FAMILIES.items() if all(getattr(cls, n) for n in needs))


def family_named(name: str) -> type[Bandit]:
    checks.one_of("family", name, list(_FAMILIES))
    return _FAMILIES[name]


def check_bandit(bandit: object) -> None:
    if isinstance(bandit, ParameterSet):
        raise TypeError("bandit must be given means; for a set, use worst_case or risk_curve")
    if not isinstance(bandit, Bandit):
        raise TypeError(f"bandit must be a Bandit such as Bernoulli(means), got {bandit!r}")
    if (family := getattr(bandit, "family", "")) != bandit._drawn_as:
        name = type(bandit).__name__
        raise ValueError(f"{name}'s family, {family or name!r}, is new, so it must define sample")

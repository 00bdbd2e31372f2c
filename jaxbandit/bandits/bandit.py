"""`Bandit`: arms of one family of rewards, at one vector of means or a labelled grid of them."""

import copy
import functools
import inspect
import types
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from jax import Array
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxbandit.bandits.parameter_set import ParameterSet
from jaxbandit.bandits.rewards import Demand, Rewards
from jaxbandit.bandits.sampled import Sampled
from jaxbandit.bandits.variation import Prior, Variation
from jaxbandit.utils import checks

#: The name and labels of each axis of a grid.
Axes = dict[str, np.ndarray]

#: The largest scale of rewards. Variances times the horizon must stay within float32.
LARGEST = 1e12
_VALID_SD = checks.Range(1 / LARGEST, LARGEST)

_FAMILIES: dict[str, type["Bandit"]] = {}
_STATIC_METHODS = "variance", "divergence", "upper_bound", "posterior_scores", "posterior_quantile"


class _OfFamilyOrArms:
    """A method of the class, or of some arms, whose sd and other parameters it then keeps."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method

    def __get__(self, bandit: "Bandit | None", cls: "type[Bandit]") -> Callable[..., Any]:
        return types.MethodType(self._method, bandit or cls)


class Bandit:
    """Arms whose `means` have shape [..., arms]; the leading axes are a grid.

    A subclass is a family of rewards. It needs only `sample`; the other methods say what else it
    can do. Policies reach them as `seen.distribution`.

    Attributes:
        means: With a prior or over time, their average.
        sd: One for each arm. It is what policies are told of the rewards' scale.
        axes: The name and labels of each leading axis.
        variation: The prior or the means over time, if the means are not fixed.
        delay: The items that must start after a batch before its outcome shows.
        pool: The values that rewards are resampled from, if any.
    """

    #: By default the name of the class that defines `sample`, in lower case.
    family: ClassVar[str]
    valid_means: ClassVar[checks.Range] = checks.FINITE
    #: Every reward is 0 or 1.
    binary: ClassVar[bool] = False
    #: Adding a constant to a mean adds it to every reward, and changes nothing else.
    shiftable: ClassVar[bool] = False
    #: The constructor takes an `sd`.
    takes_sd: ClassVar[bool] = True
    #: The least and the greatest reward, if there are such.
    reward_range: tuple[float, float] | None = None

    #: `sample(self, key, mean, sd)` draws one reward with `jax.random`. Its expectation must be
    #: `mean`.
    sample: Any = None
    #: `sample_total(self, key, mean, sd, items)` draws the total of a batch, with no loop.
    sample_total: Any = None

    # What a family may define as static methods. Their arguments have one value for each arm.
    #: `variance(mean, sd)`: the variance of one reward.
    variance: ClassVar[Any] = None
    #: `divergence(mean, other, sd)`: the Kullback-Leibler divergence to another mean.
    divergence: ClassVar[Any] = None
    #: `upper_bound(mean, radius, sd)`: the largest mean within this divergence.
    upper_bound: ClassVar[Any] = None
    #: `posterior_scores(counts, totals, sd, normals)`: scores that rank as draws from each arm's
    #: posterior do, from `posterior_normals` standard normal draws for each arm.
    posterior_scores: ClassVar[Any] = None
    posterior_normals: ClassVar[int] = 1
    #: `posterior_quantile(counts, totals, sd, z)`: scores that rank as the posteriors' quantiles of
    #: order Phi(z) do, for one z >= 0.
    posterior_quantile: ClassVar[Any] = None
    #: The items and the total that those posteriors' prior is worth. With no items it is improper,
    #: and every arm must be tried first.
    prior_sample: ClassVar[tuple[float, float]] = 0, 0
    #: `conjugate_scores(prior, counts, totals, sd, gammas)`: as `posterior_scores`, under the
    #: conjugate prior with two parameters, whose ranges are `valid_prior`.
    conjugate_scores: ClassVar[Any] = None
    valid_prior: ClassVar[tuple[checks.Range, checks.Range]] = checks.FINITE, checks.FINITE

    variation: Variation | None = None
    delay: int = 0
    pool: Float[np.ndarray, " values"] | None = None

    # The family under whose name these rewards were defined.
    _drawn_as: ClassVar[str | None] = None

    def __init_subclass__(cls) -> None:
        if not isinstance(cls.valid_means, checks.Range):
            raise TypeError(f"{cls.__name__}'s valid_means must be a jaxbandit.Range(low, high)")
        for name in _STATIC_METHODS:
            method = vars(cls).get(name)
            if inspect.isfunction(method) and "self" in inspect.signature(method).parameters:
                raise TypeError(f"{cls.__name__}.{name} must be a static method, with no self")
        if not {"sample", "sample_total", "rewards"} & vars(cls).keys():
            return
        # New rewards keep a parent's model of them, but none of its claims or shortcuts.
        inherited = "rewards", "binary", "shiftable", "reward_range", "sample", "sample_total"
        taken, own = [each.family for each in families(built_in=True)], cls.__name__.lower()
        defaults = {name: getattr(Bandit, name) for name in inherited}
        defaults["family"] = f"own_{own}" if own in taken else own
        for name in defaults.keys() - vars(cls).keys():
            setattr(cls, name, defaults[name])
        if cls.family in taken:
            raise TypeError(f"{cls.__name__} draws its own rewards, so it cannot be {cls.family!r}")
        cls._drawn_as, _FAMILIES[cls.family] = cls.family, cls

    def __init__(self, means: ArrayLike, sd: ArrayLike = 1.0) -> None:
        check_bandit(self)
        self._set_means(means)
        values = checks.vector("sd", sd, checks.POSITIVE)
        if len(values) not in (1, self.arms):
            raise ValueError(
                f"sd must be one number or one for each of {self.arms} arms, got {sd!r}"
            )
        self.sd = checks.reals("sd", np.broadcast_to(values, self.arms), _VALID_SD)

    def rewards(self, means: Float[np.ndarray, "... arms"], demand: Demand) -> Rewards:
        """How the compiled loop draws and adds up rewards."""
        return Sampled.of_family(self, means, demand)

    @staticmethod
    def told_sd(totals: Array, outcomes: Array, sd: Array) -> Array:
        """Each arm's sd, as a policy is told it after this many outcomes in all."""
        return sd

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

    @property
    def possible_means(self) -> Float[np.ndarray, "points vectors arms"]:
        """The means that each point can have; for a prior's function, a sample of them."""
        values = self.variation.instances if self.variation else self.means
        return values.reshape(len(self.points), -1, self.arms)

    @functools.cached_property
    def extreme_means(self) -> tuple[float, float]:
        """The least and the greatest of those."""
        return self.possible_means.min(), self.possible_means.max()

    @property
    def periods(self) -> int:
        return self.variation.periods if self.variation else 1

    def with_means(self, means: ArrayLike, axes: Axes | None = None) -> Self:
        """These arms at other fixed means, on a grid with these `axes` or with numbered ones."""
        other = copy.copy(self)
        other._set_means(means)
        other.axes, other.variation = axes or other.axes, None
        vars(other).pop("extreme_means", None)
        if other.arms != self.arms:
            raise ValueError(f"{self!r} has {self.arms} arms, and the new means have {other.arms}")
        return other

    @_OfFamilyOrArms
    def prior(self: Any, source: Prior | ArrayLike, **options: Any) -> "Bandit":
        """Arms whose means are drawn anew for each replication, so that regret is Bayesian.

        Args:
            source: A function from a `jax.random` key to the means, or rows of means, each of
                which is as likely as any other. Means of shape [periods, arms] also drift.
            options: Such as `sd`; they go to the constructor.
        """
        variation = Variation.of_prior(source, self.valid_means)
        return _varying(self, variation, variation.instances.mean(axis=(0, 1)), options)

    @_OfFamilyOrArms
    def over_time(self: Any, means: Prior | ArrayLike, **options: Any) -> "Bandit":
        """Arms whose `means`, of shape [periods, arms], change between equal periods of items.

        Regret is against each period's best arm. Any leading axes are a grid, and a function of a
        key is a `prior`.
        """
        if callable(means):
            return self.prior(means, **options)
        means = checks.reals("means", means, self.valid_means)
        return _varying(self, Variation.over_time(means), means.mean(axis=-2), options)

    def advice(self, lacking: list[str]) -> str:
        """What to add to the refusal of a policy that needs these attributes."""
        return ""

    @classmethod
    def is_built_in(cls) -> bool:
        return cls.__module__.startswith("jaxbandit.")

    @classmethod
    def example(cls, arms: int, sd: ArrayLike = 1.0) -> Self:
        """Arms of this family with no particular means, for a policy that is run on real data."""
        means = np.full(arms, cls.valid_means.nearest(0.5))
        if cls.takes_sd:
            return cls(means, sd=sd)
        if not np.isin(sd, [0.5, 1]).all():
            others = " or ".join(f'"{each.family}"' for each in families() if each.takes_sd)
            raise ValueError(f"sd={sd!r} needs family={others}")
        return cls(means)

    @classmethod
    def grid(cls, mean_1: ArrayLike, mean_2: ArrayLike, **options: Any) -> Self:
        """Two arms at every pair of these means. `options`, such as `sd`, go to the constructor."""
        first = checks.vector("mean_1", mean_1, cls.valid_means)
        second = checks.vector("mean_2", mean_2, cls.valid_means)
        checks.values_fit("the grid", 2 * len(first) * len(second), "use fewer means")
        means = np.stack(np.meshgrid(first, second, indexing="ij"), axis=-1)
        return cls._at(means, options).with_means(means, {"mean_1": first, "mean_2": second})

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
        valid = cls.valid_means
        are_open = ~valid.holds(np.array([valid.low, valid.high])) | [False, valid.high >= LARGEST]
        if are_open[[low is None, high is None]].any():
            raise ValueError(f"{cls.__name__}'s means have no limit, so a set needs low and high")
        low = checks.real("low", cls.valid_means.low if low is None else low, cls.valid_means)
        high = checks.real("high", cls.valid_means.high if high is None else high, cls.valid_means)
        example = cls._at(np.full(checks.whole("arms", arms, low=2), high), options)
        return ParameterSet.checked(example, max_gap, low, high)

    @classmethod
    def _at(cls, means: np.ndarray, options: dict[str, Any]) -> Self:
        return cls(means, **options)

    def _set_means(self, means: ArrayLike) -> None:
        self.means = checks.reals("means", means, self.valid_means)
        if self.means.ndim == 0 or self.means.shape[-1] < 2:
            raise ValueError(f"means must have at least two arms on its last axis, got {means!r}")
        sizes = self.means.shape[:-1]
        names = ["point"] if len(sizes) == 1 else [f"point_{i + 1}" for i in range(len(sizes))]
        self.axes: Axes = {name: np.arange(n) for name, n in zip(names, sizes, strict=True)}

    def __repr__(self) -> str:
        shown = f"<{self.arms} arms>" if self.variation else self.means.tolist()
        shown = f"<{len(self.points)} points>" if self.axes else shown
        sd = f", sd={self.sd.tolist()}" if self.takes_sd else ""
        return f"{type(self).__name__}({shown}{sd}){self._variation_shown()}"

    def _variation_shown(self) -> str:
        varying = f", whose means {self.variation.description}" if self.variation else ""
        return varying + f", delayed by {self.delay} items" * (self.delay > 0)


def _varying(
    like: Bandit | type[Bandit], variation: Variation, average: np.ndarray, options: dict[str, Any]
) -> Bandit:
    if isinstance(like, type):
        like = like._at(variation.instances.max(axis=(0, 1)), options)
    elif like.variation:
        raise ValueError(
            f"these means {like.variation.description} already; for a prior that also drifts, "
            "give prior a function, or rows, of shape [periods, arms]"
        )
    elif options:
        raise TypeError(f"{like!r} has its parameters already, so it takes no {min(options)}")
    bandit = like.with_means(np.clip(average, like.valid_means.low, like.valid_means.high))
    bandit.variation = variation
    return bandit


def families(built_in: bool = False) -> list[type[Bandit]]:
    """Every family that has been defined, or only the package's own."""
    return [each for each in _FAMILIES.values() if each.is_built_in() or not built_in]


def families_with(needs: tuple[str, ...]) -> tuple[str, ...]:
    """The names of the families that have all these attributes of `Bandit`."""
    return tuple(name for name, cls in _FAMILIES.items() if all(getattr(cls, n) for n in needs))


def family_named(name: str) -> type[Bandit]:
    checks.one_of("family", name, list(_FAMILIES))
    return _FAMILIES[name]


def check_fixed(bandit: Bandit, subject: str, error: type[ValueError] = ValueError) -> None:
    """For what would otherwise take the average means for the true ones, or ignore a delay."""
    if bandit.variation:
        raise error(f"{subject} needs fixed means, and these {bandit.variation.description}")
    if bandit.delay:
        raise error(f"{subject} needs outcomes with no delay, got a delay of {bandit.delay} items")


def check_bandit(bandit: object) -> None:
    if isinstance(bandit, ParameterSet):
        raise TypeError("bandit must be given means; for a set, use worst_case or risk_curve")
    if not isinstance(bandit, Bandit):
        raise TypeError(f"bandit must be a Bandit such as Bernoulli(means), got {bandit!r}")
    if (family := getattr(bandit, "family", "")) != bandit._drawn_as:
        name = type(bandit).__name__
        raise ValueError(f"{name}'s family, {family or name!r}, is new, so it must define sample")

"""Bandits, one file for each family of rewards."""

from jaxbandit.bandits.bandit import (
    Axes,
    Bandit,
    check_bandit,
    check_fixed,
    families,
    families_with,
    family_named,
)
from jaxbandit.bandits.bernoulli import Bernoulli
from jaxbandit.bandits.delayed import Delayed
from jaxbandit.bandits.empirical import Empirical
from jaxbandit.bandits.exponential import Exponential
from jaxbandit.bandits.gaussian import Gaussian
from jaxbandit.bandits.parameter_set import ParameterSet, check_set
from jaxbandit.bandits.poisson import Poisson

__all__ = [
    "Axes",
    "Bandit",
    "Bernoulli",
    "Delayed",
    "Empirical",
    "Exponential",
    "Gaussian",
    "ParameterSet",
    "Poisson",
    "check_bandit",
    "check_fixed",
    "check_set",
    "families",
    "families_with",
    "family_named",
]

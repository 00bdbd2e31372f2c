"""Bandits, one file for each family of rewards."""

from jaxbandit.bandits.bandit import (
    Axes,
    Bandit,
    check_bandit,
    families,
    families_with,
    family_named,
)
from jaxbandit.bandits.bernoulli import Bernoulli
from jaxbandit.bandits.gaussian import Gaussian
from jaxbandit.bandits.parameter_set import ParameterSet, check_set

__all__ = [
    "Axes",
    "Bandit",
    "Bernoulli",
    "Gaussian",
    "ParameterSet",
    "check_bandit",
    "check_set",
    "families",
    "families_with",
    "family_named",
]

"""`Delayed`: outcomes that come late."""

import copy
import dataclasses
from typing import TypeVar

from jaxbandit.bandits.bandit import Bandit, check_bandit
from jaxbandit.bandits.parameter_set import ParameterSet
from jaxbandit.utils import checks

Arms = TypeVar("Arms", Bandit, ParameterSet)


def Delayed(bandit: Arms, items: int) -> Arms:
    """The same arms, but an outcome shows only once `items` items have started after its batch.

    Regret counts every item, whether or not its outcome has shown. A parameter set gives the set of
    its bandits, delayed.
    """
    if isinstance(bandit, ParameterSet):
        return dataclasses.replace(bandit, example=Delayed(bandit.example, items))
    check_bandit(bandit)
    delayed = copy.copy(bandit)
    delayed.delay += checks.whole("Delayed's items", items, low=0)
    return delayed

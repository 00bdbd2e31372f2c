"""How long a rare run of bad luck can keep a built-in policy on a wrong arm."""

import numpy as np

from jaxbandit.model.policy import Policy
from jaxbandit.model.seen import Problem

# n items mislead by a margin m with a chance of about exp(-n m^2 / (2 sd^2)): here, 5e-5.
_ITEMS_PER_VARIANCE = 20


def recovers_at_once(policy: Policy, problem: Problem, means: np.ndarray) -> float:
    """For a policy whose lapses of x items have a chance under about 1 / x.

    They come in all lengths, so the sample's own variance already reflects them.
    """
    return 0


def until_exposed(level: np.ndarray | float, problem: Problem, means: np.ndarray) -> np.ndarray:
    """For a policy that leaves an arm once its sample mean is below a known `level`.

    It may never leave a worse arm whose true mean reaches the level.
    """
    margin = np.maximum(level - np.sort(means, axis=-1)[..., -2], 0)
    return _ITEMS_PER_VARIANCE * (float(problem.sd.max()) / margin) ** 2

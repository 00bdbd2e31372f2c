"""The reference programs stand apart from the package, hold together, and give what is stored."""

import ast

import numpy as np
import plain_numpy
import pytest
from scipy import special
from support import ROOT, agrees, policies_for

from reference import adaptive, batch_bayes, bernoulli_minimax, gaussian_minimax, stored, threshold


def test_they_import_neither_the_package_nor_jax():
    allowed = {"decimal", "functools", "itertools", "re", "typing", "numpy", "scipy", "reference"}
    for path in ROOT / "tests/plain_numpy.py", *ROOT.glob("tests/reference/*.py"):
        if path.name.startswith("test_"):
            continue
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for name in node.names:
                    assert getattr(node, "module", name.name).split(".")[0] in allowed, path.name


def test_closed_forms():
    """In each case, the leader of the first comparison gets all that remains."""
    gap = 2.5

    def two_stages(each):
        return gap * (each + (1 - 2 * each) * special.ndtr(-gap * np.sqrt(each / 2)))

    assert threshold.gaussian(0, gap, 10) == pytest.approx(two_stages(0.1))
    risk, limits = batch_bayes.bayes([-gap, gap], [0.5, 0.5], 3)
    assert np.allclose([risk, batch_bayes.regret(limits, gap)], two_stages(1 / 3), 0, 1e-5)
    one_look = adaptive.Design(alpha=0.5, split=0.4, first=40, looks=1, batches=1)
    assert adaptive.regret(one_look, gap, 100) == pytest.approx(two_stages(0.2), abs=1e-5)


@pytest.mark.slow
def test_the_best_threshold():
    alpha, regret = threshold.gaussian_best_alpha(16, 1000)
    assert (round(alpha, 3), round(regret, 4)) == (stored.BEST_ALPHA, stored.BEST_THRESHOLD)


@pytest.mark.slow
@pytest.mark.parametrize(("setting", "expected"), stored.GAUSSIAN_MINIMAX.items())
def test_gaussian_minimax(setting, expected):
    assert np.allclose(gaussian_minimax.solve(*setting)[:2], expected, 0, 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(("horizon", "expected"), stored.BERNOULLI_MINIMAX.items())
def test_bernoulli_minimax(horizon, expected):
    assert np.allclose(bernoulli_minimax.solve(horizon), expected, 0, 5e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", stored.FIVE_ARM_REGRET)
def test_five_arms(name):
    """`plain_numpy` reads only the policy's name and parameters."""
    policy = policies_for(**stored.FIVE_KNOWLEDGE)[name]
    for sd, (expected, error) in zip((None, 0.5), stored.FIVE_ARM_REGRET[name], strict=False):
        regret, own_error = plain_numpy.regret(policy, stored.FIVE_MEANS, sd, 500, 1, 10_000)
        assert agrees(regret, expected, own_error, error), sd

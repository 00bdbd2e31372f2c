"""Gives a CPU a GPU's division, and prints results as JSON. JAX cannot undo that, hence a script.

It takes the fault: "reciprocal" for a x (1 / b), or "up" or "down" for one unit in the last place.
"""

import json
import sys
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Primitive
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir

import jaxbandit as jb
from jaxbandit.numerics import division

# Greedy play meets the most ties, and IMED divides a number by itself when an arm has never failed.
POLICIES = {"greedy": jb.UCB(c=0), "IMED": jb.IMED()}
ARMS = jb.Bernoulli([0.9, 0.8])


def results():
    found = {}
    for name, policy in POLICIES.items():
        try:
            found[name] = jb.simulate(policy, ARMS, horizon=60, replications=4000).p_best.item()
            found[name, "exact"] = jb.exact(policy, ARMS, horizon=60).regret.item()
        except ValueError:
            found[name] = None
    return list(found.values())


def spoil_division(fault):
    divide = Primitive("exact_division")
    divide.def_abstract_eval(lambda dividend, _: dividend)
    mlir.register_lowering(divide, lambda _, a, b: [stablehlo.divide(a, b)])

    def spoilt(a, b):
        a, b = jnp.broadcast_arrays(a, b)
        quotient = divide.bind(a, b)
        if a.dtype != np.float32:
            return quotient
        if fault == "reciprocal":
            return a * divide.bind(jnp.ones_like(b), b)
        moved = lax.nextafter(quotient, jnp.full_like(a, np.inf if fault == "up" else -np.inf))
        return jnp.where(jnp.isfinite(quotient) & (quotient != 0), moved, quotient)

    mlir.register_lowering(lax.div_p, mlir.lower_fun(spoilt, False), platform="cpu")


if __name__ == "__main__":
    spoil_division(sys.argv[1])
    rng = np.random.default_rng(0)
    pairs = rng.integers(1, 2 ** rng.integers(1, 25, (2, 10**6))).astype(np.float32)
    quotients = jax.jit(division.correctly_rounded(lax.div))(*pairs)
    found = {"misrounded": np.mean(quotients != pairs[0] / pairs[1]).item(), "mended": results()}
    if "--unmended" in sys.argv:
        jax.clear_caches()
        with mock.patch.object(division, "is_exact", return_value=True):
            found["unmended"] = results()
    print(json.dumps(found))

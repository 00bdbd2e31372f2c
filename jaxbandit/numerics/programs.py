"""A digest of what a function computes, taken from its traced program and constants.

Each value is named by the operation and the operands that made it. So the digest does not depend
on variable names, comments, files, addresses, unused code or the order of independent lines.
"""

import dataclasses
import hashlib
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.extend import core

from jaxbandit.numerics.interpreter import BODIES

# Parameters that say where or how an operation runs. They vary between versions of JAX.
_INCIDENTAL = "sharding", "weak_type", "name", "unroll", "linear"


def digest(*parts: Any) -> str:
    """Of texts, numbers and arrays."""
    summary = hashlib.sha256()
    for part in parts:
        if isinstance(part, jax.core.Tracer):
            part = part.aval.str_short()
        elif isinstance(part, jax.Array) and jax.dtypes.issubdtype(part.dtype, jax.dtypes.prng_key):
            part = jax.random.key_data(part)
        if not isinstance(part, str):
            # To 40 bits, because machines differ in the last bit of `np.geomspace` and the like.
            mantissa, exponent = np.frexp(np.asarray(part, np.float64))
            values = np.ldexp(np.round(mantissa * 2.0**40), exponent - 40)
            part = f"{values.shape} {hashlib.sha256(values.tobytes()).hexdigest()}"
        summary.update(f"{len(part)} {part}".encode())
    return summary.hexdigest()


def program_digest(function: Callable[..., Any], *arguments: Any) -> str:
    """Of `function` on arguments of these shapes. Their values do not count."""
    # A new function object each time, or JAX would answer from its cache of traces.
    program, shapes = jax.make_jaxpr(lambda *each: function(*each), return_shape=True)(*arguments)
    return digest(*_paths(shapes), *_outputs(program, _paths(arguments)))


def pure_digest(owner: str, function: Callable[..., Any], *arguments: Any) -> str:
    """`program_digest`, of a user's function that must trace to the same program every time."""
    first, second = (program_digest(function, *arguments) for _ in range(2))
    # A callback may be made anew each time, and is known only by its address.
    if first != second and "callback" not in str(jax.make_jaxpr(function)(*arguments)):
        raise ValueError(
            f"{owner} is not pure: it computes with other numbers each time. A draw from NumPy or "
            "`random` would be made once and frozen, so use the key or the noise that it is given"
        )
    return first


@dataclasses.dataclass(frozen=True)
class Digested:
    """A user's function that is known by its program, so that an edit to it compiles anew."""

    function: Callable[..., Any] = dataclasses.field(compare=False)
    digest: str

    @classmethod
    def of(cls, owner: str, function: Callable[..., Any], *arguments: Any) -> "Digested":
        return cls(function, pure_digest(owner, function, *arguments))


def _paths(tree: Any) -> list[str]:
    return [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(tree)]


def _outputs(program: Any, inputs: list[str]) -> list[str]:
    jaxpr = getattr(program, "jaxpr", program)
    known = dict(zip(jaxpr.invars, inputs, strict=True))
    constants = zip(jaxpr.constvars, getattr(program, "consts", ()), strict=True)
    known |= {variable: _constant(value) for variable, value in constants}

    def read(atom: Any) -> str:
        return _constant(atom.val) if isinstance(atom, core.Literal) else known[atom]

    for equation in jaxpr.eqns:
        results = _results(equation, [read(atom) for atom in equation.invars])
        known.update(zip(equation.outvars, results, strict=True))
    return [read(atom) for atom in jaxpr.outvars]


def _constant(value: Any) -> str:
    # At the precision that is used, which also hides the last bit of another machine's NumPy.
    if not isinstance(value, jax.Array) and np.asarray(value).dtype.kind == "f":
        value = np.asarray(value, np.float32)
    return digest(value)


def _results(equation: Any, operands: list[str]) -> list[str]:
    name = equation.primitive.name
    if name in BODIES:
        return _outputs(equation.params[BODIES[name]], operands)
    types = [f"{atom.aval.dtype} {atom.aval.shape}" for atom in equation.outvars]
    if name == "convert_element_type" and equation.params["new_dtype"] == (
        equation.invars[0].aval.dtype
    ):
        return operands
    options = [
        f"{key}={_described(value)}"
        for key, value in sorted(equation.params.items())
        if value is not None and not any(word in key for word in _INCIDENTAL)
    ]
    return [digest(name, *options, *operands, each, str(i)) for i, each in enumerate(types)]


def _described(option: Any) -> str:
    if isinstance(option, core.Jaxpr | core.ClosedJaxpr):
        count = len(getattr(option, "jaxpr", option).invars)
        return digest(*_outputs(option, [f"operand {i}" for i in range(count)]))
    if hasattr(option, "random_bits"):  # A generator, whose text holds its functions' addresses.
        return option.name
    if isinstance(option, tuple | list):
        return f"({', '.join(map(_described, option))})"
    # A callback's text holds its address, so a program that hides code never matches by mistake.
    return str(option)

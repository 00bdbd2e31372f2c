"""`vmap` over the last axis, which keeps that axis last in every intermediate array.

`jax.vmap` moves the mapped axis to the front whenever a policy combines a number per lane with
one per arm, as in `means - means.max()`. What follows then loops over a few arms instead of
hundreds of lanes, and runs up to twenty times slower. Mapping one operation at a time avoids it.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend import core

from jaxbandit.numerics.programs import BODIES


class _Value(NamedTuple):
    array: Any
    per_lane: bool

    def in_lanes(self, lanes: int) -> Any:
        if self.per_lane:
            return self.array
        return jnp.broadcast_to(jnp.expand_dims(self.array, -1), (*jnp.shape(self.array), lanes))


def map_lanes(function: Callable[..., Any], *arguments: Any) -> Any:
    """As `jax.vmap(function, -1, -1)(*arguments)`, but without custom derivative rules."""
    leaves = jax.tree.leaves(arguments)
    lanes = leaves[0].shape[-1]
    one_lane = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[:-1], x.dtype), arguments)
    program, shapes = jax.make_jaxpr(function, return_shape=True)(*one_lane)
    results = _run(program, [_Value(leaf, True) for leaf in leaves], lanes)
    return jax.tree.unflatten(jax.tree.structure(shapes), [x.in_lanes(lanes) for x in results])


def _run(program: Any, inputs: list[_Value], lanes: int) -> list[_Value]:
    jaxpr = program.jaxpr
    known = dict(zip(jaxpr.invars, inputs, strict=True))
    known |= {v: _Value(x, False) for v, x in zip(jaxpr.constvars, program.consts, strict=True)}

    def read(atom: Any) -> _Value:
        return _Value(atom.val, False) if isinstance(atom, core.Literal) else known[atom]

    for equation in jaxpr.eqns:
        operands = [read(atom) for atom in equation.invars]
        known.update(zip(equation.outvars, _apply(equation, operands, lanes), strict=True))
    return [read(atom) for atom in jaxpr.outvars]


def _apply(equation: Any, operands: list[_Value], lanes: int) -> list[_Value]:
    primitive = equation.primitive
    if primitive.name in BODIES:
        return _run(equation.params[BODIES[primitive.name]], operands, lanes)
    bind = functools.partial(primitive.bind, **primitive.get_bind_params(equation.params))
    per_lane = any(operand.per_lane for operand in operands)
    arrays = [operand.array for operand in operands]
    if per_lane and _is_elementwise(equation):
        shape = (*equation.outvars[0].aval.shape, lanes)
        bind = jax.vmap(bind, -1, -1)
        arrays = [jnp.broadcast_to(operand.in_lanes(lanes), shape) for operand in operands]
    elif per_lane:
        bind = jax.vmap(bind, tuple(-1 if operand.per_lane else None for operand in operands), -1)
    results = bind(*arrays)
    return [_Value(x, per_lane) for x in (results if primitive.multiple_results else [results])]


def _is_elementwise(equation: Any) -> bool:
    """Whether the operation broadcasts its operands. Those of one operand need no help."""
    return equation.primitive.name in {
        *("add", "sub", "mul", "div", "rem", "pow", "max", "min", "and", "or", "xor"),
        *("eq", "ne", "lt", "le", "gt", "ge", "select_n"),
    }

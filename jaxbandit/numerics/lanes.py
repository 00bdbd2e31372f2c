"""`vmap` over the last axis, which keeps that axis last in every intermediate array.

`jax.vmap` moves the mapped axis to the front whenever a policy combines a number per lane with
one per arm, as in `means - means.max()`. What follows then loops over a few arms instead of
hundreds of lanes, and runs up to twenty times slower. Mapping one operation at a time avoids it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxbandit.numerics.interpreter import BROADCASTING, REDUCTIONS, Operation, Program
from jaxbandit.numerics.over_arms import WRITTEN_OUT, reduced


class _PerLane(NamedTuple):
    """A value with the lanes as a last axis. Any other is the same in every lane."""

    array: Any


def map_lanes(function: Callable[..., Any], *arguments: Any) -> Any:
    """As `jax.vmap(function, -1, -1)(*arguments)`, but without custom derivative rules."""
    leaves = jax.tree.leaves(arguments)
    lanes = leaves[0].shape[-1]

    def in_lanes(value: Any) -> Any:
        if isinstance(value, _PerLane):
            return value.array
        return jnp.broadcast_to(jnp.expand_dims(value, -1), (*jnp.shape(value), lanes))

    def mapped(operation: Operation, *operands: Any) -> list[Any]:
        axes = tuple(-1 if isinstance(each, _PerLane) else None for each in operands)
        if -1 not in axes:
            return operation.bind(*operands)
        arrays = [each.array if isinstance(each, _PerLane) else each for each in operands]
        if _is_long_reduction(operation):
            return [_PerLane(reduced(REDUCTIONS[operation.name], arrays[0]))]
        if operation.name in BROADCASTING:  # Operations of one operand need no help.
            shape, axes = (*operation.result_type.shape, lanes), (-1,) * len(operands)
            arrays = [jnp.broadcast_to(in_lanes(each), shape) for each in operands]
        return list(map(_PerLane, jax.vmap(operation.bind, axes, -1)(*arrays)))

    program = Program.of(function, *one_lane(arguments))
    return program.result(map(in_lanes, program.run(map(_PerLane, leaves), mapped)))


def _is_long_reduction(operation: Operation) -> bool:
    """Over a vector of many arms. XLA's own is quicker for a few."""
    if operation.name not in REDUCTIONS or not operation.params["axes"]:
        return False
    shape = operation.equation.invars[0].aval.shape
    return len(shape) == 1 and shape[0] > 2 * WRITTEN_OUT


def one_lane(tree: Any) -> Any:
    """The shapes of these arrays without their last axis."""
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[:-1], x.dtype), tree)

"""Running a function with each small array held as separate numbers.

Mapped over the lanes, the result is elementwise throughout. A GPU's compiler then makes it one
kernel, in which a thread keeps its replication in registers. With an axis over the arms, every
maximum or sum over them ends a kernel, and sends its operands through memory.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.numerics.interpreter import ELEMENTWISE, REDUCTIONS, Operation, Program

# A larger array, such as a table, stays whole: the program would grow with it.
_MOST_ELEMENTS = 64


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Unstacked:
    """An array as the list of its elements, in row order. Each may have further axes."""

    elements: list[Any]
    shape: tuple[int, ...] = dataclasses.field(metadata={"static": True})


def unstack(array: Any, trailing: int = 0) -> Any:
    """Take an array apart along all but its `trailing` last axes, if it is small."""
    shape = jnp.shape(array)[: jnp.ndim(array) - trailing]
    if not _is_small(shape, jax.typeof(array).dtype):
        return array
    return Unstacked([array[index] for index in np.ndindex(shape)] if shape else [array], shape)


def stack(value: Any) -> Any:
    """The reverse of `unstack`."""
    if not isinstance(value, Unstacked):
        return value
    if not value.shape:
        return value.elements[0]
    return jnp.stack(value.elements).reshape(*value.shape, *jnp.shape(value.elements[0]))


def is_unstacked(value: Any) -> bool:
    return isinstance(value, Unstacked)


def call_unstacked(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(*arguments)`, where small arrays go in, and come out, as `Unstacked`."""

    def shape_of(value: Any) -> Any:
        if is_unstacked(value):
            return jax.ShapeDtypeStruct(value.shape, jax.typeof(value.elements[0]).dtype)
        return value

    program = Program.of(function, *jax.tree.map(shape_of, arguments, is_leaf=is_unstacked))
    outputs = program.run(jax.tree.leaves(arguments, is_leaf=is_unstacked), _apply)
    return program.result(each if is_unstacked(each) else unstack(each) for each in outputs)


def _is_small(shape: tuple[int, ...], dtype: Any) -> bool:
    return 0 < math.prod(shape) <= _MOST_ELEMENTS and not jnp.issubdtype(dtype, jax.dtypes.extended)


def _apply(operation: Operation, *operands: Any) -> list[Any]:
    """By a rule below if there is one. Any other operation gets its operands whole."""
    atoms, rule = (*operation.equation.invars, *operation.equation.outvars), _rule(operation)
    if rule is None or not all(_is_small(atom.aval.shape, atom.aval.dtype) for atom in atoms):
        return operation.bind(*map(stack, operands))
    results = rule(*map(_grid, operands))
    grids = results if operation.equation.primitive.multiple_results else [results]
    return [Unstacked(list(grid.flat), grid.shape) for grid in grids]


def _grid(value: Any) -> np.ndarray:
    """A NumPy array of objects, which NumPy can then slice, join and broadcast."""
    value = value if is_unstacked(value) else unstack(value)
    return np.fromiter(value.elements, object, len(value.elements)).reshape(value.shape)


def _each(function: Callable[..., Any], *grids: np.ndarray) -> np.ndarray:
    """A function of the elements. Those that a broadcast has repeated are worked out once."""
    together, known = np.broadcast(*grids), {}
    keys = []
    for elements in together:
        keys.append(key := tuple(map(id, elements)))
        if key not in known:
            known[key] = function(*elements)
    return _grid(Unstacked([known[key] for key in keys], together.shape))


def _rule(operation: Operation) -> Callable[..., Any] | None:
    name, params = operation.name, operation.params
    if not operation.results:
        return None
    shape, dtype = operation.result_type.shape, operation.result_type.dtype
    is_cast = name == "bitcast_convert_type" and operation.equation.invars[0].aval.shape == shape
    if name in ELEMENTWISE or is_cast:
        return functools.partial(_each, lambda *elements: operation.bind(*elements)[0])
    match name:
        case "iota":
            values = np.indices(shape, dtype)[params["dimension"]]
            return lambda: _grid(values)
        case "broadcast_in_dim":
            new = [axis for axis in range(len(shape)) if axis not in params["broadcast_dimensions"]]
            return lambda grid: np.broadcast_to(np.expand_dims(grid, new), shape)
        case "reshape" | "squeeze" if params.get("dimensions") is None or name == "squeeze":
            return lambda grid: grid.reshape(shape)
        case "transpose":
            return lambda grid: grid.transpose(params["permutation"])
        case "rev":
            return lambda grid: np.flip(grid, params["dimensions"])
        case "slice":
            strides = params["strides"] or itertools.repeat(None)
            where = map(slice, params["start_indices"], params["limit_indices"], strides)
            return lambda grid: grid[*where, ...]
        case "concatenate":
            return lambda *grids: np.concatenate(grids, params["dimension"])
        case "stack":
            return lambda *grids: np.stack(grids, params["axis"])
        case "split":
            return lambda grid: np.split(grid, np.cumsum(params["sizes"])[:-1], params["axis"])
        case "unstack":
            return lambda grid: _along(grid, [params["axis"]])
        case "argmax" | "argmin":
            return functools.partial(_place_of_extreme, operation)
        case "dot_general":
            return functools.partial(_product, operation)
        case "reduce":
            return functools.partial(_joint_reduction, operation)
    if combine := REDUCTIONS.get(name):
        step = functools.partial(_each, combine)
        return lambda grid: functools.reduce(step, _along(grid, params["axes"]))
    if combine := REDUCTIONS.get(name.replace("cum", "reduce_")):
        return functools.partial(_running, combine, params["axis"], -1 if params["reverse"] else 1)
    return None


def _along(grid: np.ndarray, axes: Sequence[int]) -> list[np.ndarray]:
    """The parts of a grid at each index of these axes."""
    grid = np.moveaxis(grid, axes, range(len(axes)))
    return [grid[*index, ...] for index in np.ndindex(grid.shape[: len(axes)])]


def _running(combine: Callable[..., Any], axis: int, order: int, grid: np.ndarray) -> np.ndarray:
    parts = itertools.accumulate(_along(grid, [axis])[::order], functools.partial(_each, combine))
    return np.stack(list(parts)[::order], axis)


def _place_of_extreme(operation: Operation, grid: np.ndarray) -> np.ndarray:
    beats, dtype = lax.gt if operation.name == "argmax" else lax.lt, operation.result_type.dtype

    def place(*values: Array) -> Array:
        best, index = values[0], jnp.zeros((), dtype)
        for later, value in enumerate(values[1:], start=1):
            is_new = beats(value, best) | (jnp.isnan(value) & ~jnp.isnan(best))
            best, index = jnp.where(is_new, value, best), jnp.where(is_new, later, index)
        return index

    return _each(place, *_along(grid, operation.params["axes"]))


def _product(operation: Operation, *grids: np.ndarray) -> np.ndarray:
    summed, batched = operation.params["dimension_numbers"]
    left, right = (
        np.moveaxis(grid, (*inner, *batch), range(len(inner) + len(batch)))
        for grid, inner, batch in zip(grids, summed, batched, strict=True)
    )
    shared, dtype = len(summed[0]) + len(batched[0]), operation.result_type.dtype
    right = np.expand_dims(right, tuple(range(shared, left.ndim)))
    left = np.expand_dims(left, tuple(range(left.ndim, right.ndim)))
    terms = _each(lambda a, b: jnp.asarray(a, dtype) * jnp.asarray(b, dtype), left, right)
    return functools.reduce(functools.partial(_each, lax.add), _along(terms, range(len(summed[0]))))


def _joint_reduction(operation: Operation, *grids: np.ndarray) -> list[np.ndarray]:
    count, combine = len(grids) // 2, jax.extend.core.jaxpr_as_fun(operation.params["jaxpr"])
    parts = zip(*(_along(x, operation.params["dimensions"]) for x in grids[:count]), strict=True)
    results = next(parts)
    for part in parts:
        joint = _each(combine, *results, *part)
        results = tuple(_each(lambda each, i=i: each[i], joint) for i in range(count))
    return list(results)

"""Where one of a CPU's compiled loops ends and the next begins. Values are never changed."""

import collections
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.numerics.interpreter import COSTLY, Operation, Program

# Roughly the cycles from an operation's operands to its result.
_CYCLES = dict.fromkeys(COSTLY, 50) | {"rsqrt": 25, "sqrt": 15, "div": 12, "add": 2, "mul": 2}
# A chain this long is worth a loop of its own.
_LONG = 55
# Lanes that fit one vector run up to four times as slowly in short loops.
_ONE_VECTOR = 16
# With this many operations written out for each arm, a loop may no longer be vectorised.
_MANY = 120


def together(*arrays: Array) -> list[Array]:
    """These 32-bit arrays of one shape, worked out in one loop and then stored.

    XLA gives every result a loop of its own, and repeats in each whatever they share. Only a
    reduction can have several results, so this reduces two copies of each with `or`.
    """
    # Whole numbers keep their type, because a cast back would take a loop of its own.
    words = [
        each if each.dtype.kind in "iu" else lax.bitcast_convert_type(each, jnp.uint32)
        for each in arrays
    ]
    twice = tuple(jnp.broadcast_to(each, (2, *each.shape)) for each in words)
    nothing = tuple(np.zeros((), each.dtype) for each in words)
    once = lax.reduce(twice, nothing, lambda a, b: tuple(map(lax.bitwise_or, a, b)), (0,))
    return [lax.bitcast_convert_type(a, b.dtype) for a, b in zip(once, arrays, strict=True)]


def stored(array: Array) -> Array:
    """This array, written out before anything reads it."""
    return together(array, array)[0] if array.dtype.itemsize == 4 else array


def in_short_loops(function: Callable[[], Any], lanes: int) -> Any:
    """`function()`, with long chains of operations on the lanes cut at their costly links.

    A core hides the wait for each link by starting on the next lanes, but it can look only some
    hundred instructions ahead. Cutting doubles the speed of rules such as KL-UCB.
    """
    program = Program.of(function)
    ahead: dict[int, int] = collections.defaultdict(int)
    for operation in reversed(program.operations):
        for number in operation.operands:
            ahead[number] = max(ahead[number], _cycles(operation, ahead, operation.results))
    behind: dict[int, int] = collections.defaultdict(int)

    def is_on_lanes(value: Any) -> bool:
        return jnp.shape(value)[-1:] == (lanes,)

    def is_heavy(number: int) -> bool:
        is_arithmetic = (each.name in _CYCLES for each in program.leading_to([number]))
        return behind[number] >= _LONG and sum(is_arithmetic) >= _MANY

    def stored_if_long(number: int, value: Any) -> Any:
        is_wide = is_on_lanes(value) and lanes > _ONE_VECTOR and value.dtype == np.float32
        if not is_wide or min(behind[number], ahead[number]) < _LONG:
            return value
        behind[number] = 0
        return stored(value)

    def cut(operation: Operation, *operands: Any) -> list[Any]:
        is_costly = operation.name in COSTLY
        if is_costly:
            operands = tuple(map(stored_if_long, operation.operands, operands))
        elif operation.name == "split" and is_heavy(operation.operands[0]):
            operands = (stored(operands[0]),)
        elif operation.name == "gather" and operands[0].ndim == 1 < len(
            operation.result_type.shape
        ):
            # A table is read a lane at a time, and so would be all else in its loop.
            return [stored(operation.bind(operands[0], stored(operands[1]))[0])]
        behind.update(
            dict.fromkeys(operation.results, _cycles(operation, behind, operation.operands))
        )
        results = operation.bind(*operands)
        return list(map(stored_if_long, operation.results, results)) if is_costly else results

    return program.result(program.run([], cut))


def _cycles(operation: Operation, chains: dict[int, int], numbers: list[int]) -> int:
    """The longest of some values' chains, with an operation added. A reduction ends a loop."""
    if (
        operation.name.startswith("reduce")
        or not operation.results
        or not operation.result_type.shape
    ):
        return 0
    return max((chains[number] for number in numbers), default=0) + _CYCLES.get(operation.name, 0)

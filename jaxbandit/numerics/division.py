"""Correctly rounded division on devices that lack it.

A GPU's quotient may be two units off in the last place. Then 3 / 15 need not equal 1 / 5, which
skews ties, and x / x may exceed 1, which makes a divergence NaN.
"""

import contextvars
import functools
import itertools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.numerics.interpreter import Operation, Program
from jaxbandit.utils import placement
from jaxbandit.utils.context import setting

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Whether an enclosing function will mend the quotients.
_is_mending = contextvars.ContextVar("is_mending", default=False)


def correctly_rounded(
    function: Callable[Arguments, Result], shares_divisors: bool = False
) -> Callable[Arguments, Result]:
    """The same function, with every float32 quotient in it mended if the device needs that.

    Args:
        shares_divisors: Many numbers are divided by one. Some versions of XLA then multiply by
            its reciprocal, on a CPU too.
    """

    @functools.wraps(function)
    def mended(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if _is_mending.get() or is_exact(shares_divisors):
            return function(*arguments, **keywords)
        with setting(_is_mending, True):
            program = Program.of(lambda: function(*arguments, **keywords), inlined=["jit"])
        return program.result(program.run([], _mend))

    return mended


def is_exact(shares_divisors: bool) -> bool:
    """Whether the device in use divides as IEEE 754 says."""
    return placement.current().platform == "cpu" and _cpu_is_exact(shares_divisors)


@functools.cache
def _cpu_is_exact(shares_divisors: bool) -> bool:
    counts, totals = np.indices((64, 64), np.float32) + 1
    counts = counts[:, :1] if shares_divisors else counts
    with jax.ensure_compile_time_eval():
        return np.array_equal(lax.div(totals, counts), totals / counts)


def _mend(operation: Operation, *operands: Any) -> list[Any]:
    results = operation.bind(*operands)
    if operation.name == "div" and operation.result_type.dtype == np.float32:
        (dividend, divisor), (quotient,) = operands, results
        return [_plus(quotient, _remainder(dividend, quotient, divisor) / divisor)]
    # A single root is a bar, such as sqrt(D N) / 2, which a whole number of wins may just meet.
    if operation.name == "sqrt" and not operation.result_type.shape:
        (square,), (root,) = operands, results
        return [_plus(root, _remainder(square, root, root) / (2 * root))]
    return results


def _remainder(whole: Array, one: Array, other: Array) -> Array:
    """`whole - one * other` without rounding, where the two nearly cancel (Dekker's product).

    XLA does not fuse a product and a sum on a GPU, and most GPUs are slow in float64.
    """
    for part, other_part in itertools.product(_halves(one), _halves(other)):
        whole -= part * other_part
    return whole


def _halves(value: Array) -> tuple[Array, Array]:
    """Its first twelve significant bits, and the rest. The product of two such parts is exact."""
    bits = lax.bitcast_convert_type(value, jnp.uint32) & np.uint32(0xFFFF_F000)
    leading = lax.bitcast_convert_type(bits, jnp.float32)
    return leading, value - leading


def _plus(value: Array, error: Array) -> Array:
    error = lax.stop_gradient(error)
    return value + jnp.where(jnp.isfinite(error), error, 0)

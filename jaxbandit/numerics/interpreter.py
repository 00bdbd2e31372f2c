"""A function's traced program as a flat list of operations, to be run by other rules."""

import dataclasses
import itertools
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

import jax
from jax import lax
from jax.extend import core

#: Calls that only wrap their body, and the parameter that holds it.
BODIES = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr"}
#: Operations of several operands that work element by element, and broadcast.
BROADCASTING = {
    *("add", "sub", "mul", "div", "rem", "pow", "atan2", "max", "min", "clamp", "select_n"),
    *("eq", "ne", "lt", "le", "gt", "ge", "and", "or", "xor", "add_any"),
    *("shift_left", "shift_right_logical", "shift_right_arithmetic"),
}
#: Elementwise operations that take many instructions, or a slow one.
COSTLY = {
    *("div", "rem", "pow", "atan2", "sqrt", "rsqrt", "cbrt", "exp", "exp2", "expm1", "log"),
    *("log1p", "logistic", "tanh", "sin", "cos", "tan", "erf", "erfc", "erf_inv"),
    *("lgamma", "digamma"),
}
ELEMENTWISE = {
    *BROADCASTING,
    *COSTLY,
    *("neg", "abs", "sign", "not", "floor", "ceil", "round", "square", "integer_pow", "is_finite"),
    *("clz", "population_count", "convert_element_type", "stop_gradient", "copy"),
}
#: Reductions, and how each combines two values.
REDUCTIONS = {
    "reduce_sum": lax.add,
    "reduce_prod": lax.mul,
    "reduce_max": lax.max,
    "reduce_min": lax.min,
    "reduce_and": lax.bitwise_and,
    "reduce_or": lax.bitwise_or,
}


class Operation(NamedTuple):
    """One equation of a program. Values go by their numbers."""

    equation: Any
    operands: list[int]
    results: list[int]

    @property
    def name(self) -> str:
        return self.equation.primitive.name

    @property
    def params(self) -> dict[str, Any]:
        return self.equation.params

    @property
    def result_type(self) -> Any:
        """The shape and dtype of the first result."""
        return self.equation.outvars[0].aval

    def bind(self, *arrays: Any) -> list[Any]:
        """The results for these operands."""
        primitive = self.equation.primitive
        results = primitive.bind(*arrays, **primitive.get_bind_params(self.params))
        return results if primitive.multiple_results else [results]


#: Gives an operation's results from its operands, in whatever form the values are held.
Rule = Callable[..., list[Any]]


@dataclasses.dataclass
class Program:
    """The operations that lead from the inputs and the constants to the outputs.

    Attributes:
        constants: Literals, and the arrays that the function closed over. They may be traced.
        shapes: The function's result, with a shape and dtype for each array.
    """

    operations: list[Operation]
    constants: dict[int, Any]
    inputs: list[int]
    outputs: list[int]
    shapes: Any

    def __post_init__(self) -> None:
        self._unused = itertools.count(len(self.inputs))

    @classmethod
    def of(
        cls, function: Callable[..., Any], *arguments: Any, inlined: Collection[str] = BODIES
    ) -> "Program":
        """Trace a function on arguments of these shapes."""
        traced, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        program = cls([], {}, list(range(len(traced.jaxpr.invars))), [], shapes)
        program.outputs = program._append(traced, program.inputs, inlined)
        program.operations = program.leading_to(program.outputs)
        return program

    def leading_to(self, wanted: Iterable[int], known: Collection[int] = ()) -> list[Operation]:
        """The operations needed for some values, if others are known already."""
        needed, operations = {*wanted}, []
        for operation in reversed(self.operations):
            if operation.equation.effects or needed.intersection(operation.results) - {*known}:
                needed.update(operation.operands)
                operations.append(operation)
        return operations[::-1]

    def values(
        self, wanted: list[int], known: dict[int, Any], rule: Rule = Operation.bind
    ) -> list[Any]:
        """Some values, from others that are known."""
        values = self.constants | known
        for operation in self.leading_to(wanted, known):
            results = rule(operation, *(values[number] for number in operation.operands))
            values.update(zip(operation.results, results, strict=True))
        return [values[number] for number in wanted]

    def run(self, inputs: Iterable[Any], rule: Rule = Operation.bind) -> list[Any]:
        return self.values(self.outputs, dict(zip(self.inputs, inputs, strict=True)), rule)

    def result(self, outputs: Iterable[Any]) -> Any:
        """The outputs in the structure that the function returns."""
        return jax.tree.unflatten(jax.tree.structure(self.shapes), outputs)

    def _append(self, traced: Any, inputs: list[int], inlined: Collection[str]) -> list[int]:
        jaxpr = traced.jaxpr
        numbers = dict(zip(jaxpr.invars, inputs, strict=True))
        numbers |= zip(jaxpr.constvars, map(self._constant, traced.consts), strict=True)

        def number(atom: Any) -> int:
            return self._constant(atom.val) if isinstance(atom, core.Literal) else numbers[atom]

        for equation in jaxpr.eqns:
            name, operands = equation.primitive.name, list(map(number, equation.invars))
            if name in inlined:
                results = self._append(equation.params[BODIES[name]], operands, inlined)
            else:
                results = [next(self._unused) for _ in equation.outvars]
                self.operations.append(Operation(equation, operands, results))
            numbers |= zip(equation.outvars, results, strict=True)
        return list(map(number, jaxpr.outvars))

    def _constant(self, value: Any) -> int:
        number = next(self._unused)
        self.constants[number] = value
        return number

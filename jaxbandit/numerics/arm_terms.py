"""The terms of a rule that depend on one arm alone, such as its sample mean.

A step changes one arm. With many arms it pays to keep such terms, and to renew only that arm's.
They are read from the rule's traced program, so users' policies need do nothing to gain.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit.numerics.interpreter import COSTLY, ELEMENTWISE, Operation, Program

# Each one kept costs a scattered write in every step, and room in the cache.
_MOST_TERMS = 4
_HEAVY = COSTLY - {"div", "sqrt", "rsqrt"}


class ArmTerms:
    """`function(per_arm, *rest)` in two parts. `per_arm` is a tuple of arrays over the arms.

    Whatever changes from step to step must be among its arguments, not in its closure.
    """

    def __init__(self, function: Callable[..., Any], per_arm: tuple[Any, ...], *rest: Any) -> None:
        self._program = program = Program.of(function, per_arm, *rest)
        self._per_arm, shape = program.inputs[: len(per_arm)], per_arm[0].shape
        # Values that never change; that depend on one arm alone; that are slow to work out from
        # it; and that the rest of the rule reads.
        fixed, own, costly = {*program.constants}, {*self._per_arm}, set[int]()
        used = [*program.outputs]
        for operation in program.operations:
            operands = {*operation.operands}
            is_own = operation.name in ELEMENTWISE and operation.result_type.shape == shape
            if operands <= fixed and not operation.equation.effects:
                fixed.update(operation.results)
            elif is_own and operands <= fixed | own:
                own.update(operation.results)
                if operation.name in COSTLY or operands & costly:
                    costly.update(operation.results)
            else:
                used += operation.operands
        self._terms = sorted(costly.intersection(used))
        if len(self._terms) > _MOST_TERMS:
            self._terms = []
        self._own = own
        made = {each.results[0]: each for each in program.operations if each.results}
        #: The dtype of each term.
        self.types = [made[term].result_type.dtype for term in self._terms]
        #: Given the terms, no logarithm, exponential or the like is left for every arm.
        self.is_light = not any(
            each.name in _HEAVY and each.result_type.shape == shape
            for each in program.leading_to(program.outputs, self._terms)
        )

    def of_arm(self, arm: Array, *per_arm: Array) -> list[Array]:
        """One arm's terms, from its own elements of `per_arm`."""

        def for_the_arm(operation: Operation, *operands: Any) -> list[Any]:
            if operation.results[0] in self._own:
                operands = tuple(
                    jnp.asarray(each).at[arm].get(mode="clip") if jnp.ndim(each) else each
                    for each in operands
                )
            return operation.bind(*operands)

        known = dict(zip(self._per_arm, per_arm, strict=True))
        return self._program.values(self._terms, known, for_the_arm)

    def result(self, terms: list[Array], *arguments: Any) -> Any:
        """What the function returns, given every arm's terms."""
        program = self._program
        numbers, values = self._terms + program.inputs, terms + jax.tree.leaves(arguments)
        known = dict(zip(numbers, values, strict=True))
        return program.result(program.values(program.outputs, known))

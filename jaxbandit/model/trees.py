"""A frozen dataclass as a JAX pytree: which of its values are data, and which are static.

Data are floats, arrays and other such dataclasses, alone or within dicts, lists, tuples and
modules. They are traced, so a new value compiles nothing. Everything else is static: it is part
of the pytree's structure, and must be hashable.
"""

import contextlib
import dataclasses
import itertools
import numbers
from typing import Any, ClassVar, NamedTuple, TypeVar

import jax
import numpy as np
from jax import Array

from jaxbandit.model.param import declaration


class Tree:
    """The base of such dataclasses. They are equal, and hash alike, when their values are."""

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and _comparable(self) == _comparable(other)

    def __hash__(self) -> int:
        return hash(_comparable(self))


AnyTree = TypeVar("AnyTree", bound=Tree)


class _Mixed(NamedTuple):
    """A container that holds both data and static values."""

    structure: Any
    is_data: tuple[bool, ...]


#: True for a field that is all data, and False for a static one.
_Role = bool | _Mixed


def register(cls: type[Tree]) -> None:
    jax.tree_util.register_pytree_with_keys(cls, _flatten, lambda *parts: _unflatten(cls, *parts))


def fields(tree: Tree) -> dict[str, Any]:
    return {field.name: getattr(tree, field.name) for field in dataclasses.fields(tree)}


def members(value: Any) -> tuple[list[Any], Any]:
    """The leaves of a field's value and their structure. A `Tree` counts as one leaf."""
    return jax.tree.flatten(value, is_leaf=is_tree)


def is_tree(value: Any) -> bool:
    return isinstance(value, Tree)


def is_numeric(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biuf"
    return isinstance(value, numbers.Real | Array)


def accepted(label: str, value: Any, annotation: Any) -> Any:
    """A field's value as it is kept: a list or Series of numbers becomes an array."""
    if annotation in (float, "float") and type(value) is int:
        return float(value)
    if isinstance(value, list) or (hasattr(value, "__array__") and not is_numeric(value)):
        # A ragged list, or one that is being traced, stays a list.
        with contextlib.suppress(ValueError, TypeError):
            if is_numeric(array := np.array(value)):
                return array
    _role(label, value, fixed=False)
    return value


def rebuilt(tree: AnyTree, changes: dict[str, Any]) -> AnyTree:
    """A copy with these fields changed, and no checks."""
    copy = object.__new__(type(tree))
    roles = {name: role for name, role in _known_roles(tree).items() if name not in changes}
    vars(copy).update(vars(tree), **changes, _roles=roles)
    return copy


def for_evaluation(tree: AnyTree) -> AnyTree:
    """A copy whose whole numbers and tuples of floats are static, so that Python can use them.

    To `jax.grad` they are leaves, since a static value would come back as its own gradient.
    """
    values = {
        name: jax.tree.map(lambda x: for_evaluation(x) if is_tree(x) else x, value, is_leaf=is_tree)
        for name, value in fields(tree).items()
    }
    copy = rebuilt(tree, values)
    vars(copy)["_roles"] = _roles(copy, fixed=True)
    return copy


def _known_roles(tree: Tree) -> dict[str, _Role]:
    # Transformations put arbitrary objects in the leaves, so an unflattened tree remembers what
    # its fields were instead of judging them by type again.
    return vars(tree).get("_roles", {})


def _roles(tree: Tree, fixed: bool) -> dict[str, _Role]:
    roles = dict(_known_roles(tree))
    for field in dataclasses.fields(tree):
        value = getattr(tree, field.name)
        if field.name in roles:
            continue
        if declared := declaration(field):
            roles[field.name] = not (declared.static or callable(value))
        else:
            roles[field.name] = _role(f"{type(tree).__name__}'s {field.name}", value, fixed)
    return roles


def _role(label: str, value: Any, fixed: bool) -> _Role:
    leaves, structure = members(value)
    is_data = tuple(_is_data(leaf, value, fixed) for leaf in leaves)
    for leaf in itertools.compress(leaves, (not each for each in is_data)):
        try:
            hash(leaf)
        except TypeError:
            raise TypeError(
                f"{label} holds a {type(leaf).__name__}, which is neither data nor hashable; "
                "use numbers, arrays and policies, alone or in dicts, lists and tuples"
            ) from None
    if structure.num_nodes == 1 and leaves:
        return is_data[0]
    return all(is_data) or _Mixed(structure, is_data)


def _is_data(leaf: Any, within: Any, fixed: bool) -> bool:
    if type(leaf) is int:
        return isinstance(within, dict | list) and not fixed
    if isinstance(leaf, float):
        return not (fixed and isinstance(within, tuple))
    return is_tree(leaf) or (
        isinstance(leaf, np.ndarray | np.floating | Array) and is_numeric(leaf)
    )


def _flatten(tree: Tree) -> tuple[list[tuple[Any, Any]], Any]:
    children, layout, roles = [], [], _roles(tree, fixed=False)
    for name, value in fields(tree).items():
        role, key = roles[name], jax.tree_util.GetAttrKey(name)
        static = None if role else value
        if isinstance(role, _Mixed):
            leaves = list(zip(role.structure.flatten_up_to(value), role.is_data, strict=True))
            static = tuple(leaf for leaf, is_data in leaves if not is_data)
            value = tuple(leaf for leaf, is_data in leaves if is_data)
        if role:
            children.append((key, value))
        layout.append((name, role, static))
    return children, tuple(layout)


def _unflatten(cls: type[Tree], layout: Any, children: Any) -> Tree:
    tree, children = object.__new__(cls), iter(children)
    for name, role, static in layout:
        value = next(children) if role else static
        if isinstance(role, _Mixed):
            sources = iter(static), iter(value)
            value = role.structure.unflatten(next(sources[is_data]) for is_data in role.is_data)
        vars(tree)[name] = value
    vars(tree)["_roles"] = {name: role for name, role, _ in layout}
    return tree


def _comparable(value: Any) -> Any:
    if is_tree(value):
        return type(value), tuple(map(_comparable, fields(value).values()))
    if isinstance(value, jax.core.Tracer):
        return id(value)
    if is_numeric(value):
        return np.shape(value), (np.asarray(value, np.float64) + 0.0).tobytes()  # No minus zero.
    leaves, structure = members(value)
    return value if structure.num_nodes == 1 and leaves else (structure, *map(_comparable, leaves))

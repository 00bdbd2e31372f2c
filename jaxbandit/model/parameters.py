"""A policy's numbers by name, with those of the policies and containers that it holds.

A declared parameter goes by its own name, unless that is taken or shared. Then, like every other
number, it goes by its path: `inner.c`, `weights.bonus`, `experts.0.c`.
"""

import collections
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxbandit.model import trees
from jaxbandit.model.param import Param, declaration
from jaxbandit.model.trees import AnyTree, Tree
from jaxbandit.utils import checks

#: Floats and arrays that are not declared have no limits, are never swept, and are tuned if named.
DATA = Param(checks.FINITE, static=False, vector=True, smooth=False, tune=False)


class Parameter(NamedTuple):
    path: str
    value: Any
    declared: Param


def parameters(policy: Tree) -> dict[str, Parameter]:
    found = list(_walk(policy, prefix=""))
    own_names = {
        each.path: each.path.rpartition(".")[2] for each in found if each.declared is not DATA
    }
    uses = collections.Counter([*own_names.values(), *trees.fields(policy)])
    short = {path: name for path, name in own_names.items() if uses[name] == 1}
    return {short.get(each.path, each.path): each for each in found}


def unchecked_replace(policy: AnyTree, values: dict[str, Any]) -> AnyTree:
    """A copy with other values for these parameters, which may be traced or hold many points."""
    return _replaced(policy, _by_path(policy, values), trees.rebuilt)


def checked_replace(policy: AnyTree, values: dict[str, Any]) -> AnyTree:
    """A copy with other values for these fields or parameters, made by each class's constructor."""
    return _replaced(
        policy, _by_path(policy, values), lambda tree, changes: dataclasses.replace(tree, **changes)
    )


def _labelled_members(path: str, value: Any) -> dict[str, Any]:
    pairs, _ = jax.tree.flatten_with_path(value, is_leaf=trees.is_tree)
    return {
        ".".join([path, *(jax.tree_util.keystr((key,), simple=True) for key in keys)]): member
        for keys, member in pairs
    }


def _walk(tree: Tree, prefix: str) -> Iterator[Parameter]:
    for field in dataclasses.fields(tree):
        value = getattr(tree, field.name)
        if declared := declaration(field):
            yield Parameter(prefix + field.name, value, declared)
            continue
        for path, member in _labelled_members(prefix + field.name, value).items():
            if trees.is_tree(member):
                yield from _walk(member, f"{path}.")
            elif trees.is_numeric(member) and _is_floating(member):
                yield Parameter(path, member, DATA)


def _is_floating(number: Any) -> bool:
    return jnp.issubdtype(getattr(number, "dtype", type(number)), jnp.floating)


def _by_path(policy: Tree, values: dict[str, Any]) -> dict[str, Any]:
    paths = {name: name for name in trees.fields(policy)}
    if not values.keys() <= paths.keys():
        for name, each in parameters(policy).items():
            paths |= {name: each.path, each.path: each.path}
    for name in values.keys() - paths.keys():
        raise TypeError(f"{type(policy).__name__} has no {name}; it has {', '.join(paths)}")
    return {paths[name]: value for name, value in values.items()}


def _replaced(
    tree: AnyTree, values: dict[str, Any], build: Callable[..., AnyTree], prefix: str = ""
) -> AnyTree:
    def member_at(path: str, member: Any) -> Any:
        if trees.is_tree(member) and path not in values:
            return _replaced(member, values, build, f"{path}.")
        return values.get(path, member)

    changes = {}
    for name, value in trees.fields(tree).items():
        if (path := prefix + name) in values:
            changes[name] = values[path]
        elif any(each.startswith(f"{path}.") for each in values):
            within = (member_at(*each) for each in _labelled_members(path, value).items())
            changes[name] = trees.members(value)[1].unflatten(within)
    return build(tree, changes)

"""Policies on disk: a NumPy archive with a JSON header, which runs no code when opened."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

import jaxbandit
from jaxbandit import policies
from jaxbandit.known import Known
from jaxbandit.model import trees
from jaxbandit.model.policy import Policy
from jaxbandit.utils import files

_KIND, _VERSION = "policy", 2
_SEQUENCES = {"list": list, "tuple": tuple}

Arrays = dict[str, np.ndarray]


def built_in_policies() -> dict[str, type[Policy]]:
    return {name: getattr(policies, name) for name in policies.__all__}


def save_policy(
    policy: Policy, path: files.PathLike, setting: dict[str, Any] | None = None
) -> None:
    """Write a policy's class name and fields. It replaces a saved policy, but no other file.

    Args:
        setting: The options it was made for, which the command line then takes as defaults.
    """
    check_can_save(path, policy)
    arrays: Arrays = {}
    header = files.stamp(_KIND, _VERSION) | {
        "policy": _encoded(policy, type(policy).__name__, arrays),
        "setting": setting or {},
        "jaxbandit_version": jaxbandit.__version__,
    }
    files.write_archive(path, header, arrays, compress=True)


def load_policy(
    path: files.PathLike, cls: type[Policy] | Iterable[type[Policy]] | Policy | None = None
) -> Policy:
    """Read a saved policy.

    Args:
        cls: Your own class, or a list of them, since the file holds no code. For a policy that
            holds a module, give a policy like the one saved; its arrays are replaced.
    """
    header, arrays = _read(path)
    like = cls if isinstance(cls, Policy) else None
    classes: Any = [cls] if isinstance(cls, type) else () if like or cls is None else cls
    with files.reporting_damage(path, _KIND, (KeyError, AttributeError)):
        return _Decoder(path, arrays, classes).decoded(header["policy"], like)


def saved_setting(path: files.PathLike) -> dict[str, Any]:
    return _read(path)[0].get("setting", {})


def check_can_save(path: files.PathLike, policy: Policy | None = None) -> None:
    """Raise what `save_policy` would, so that a command can find out before its work."""
    files.check_writable(path)
    if Path(path).exists():
        try:
            _read(path)
        except ValueError:
            raise FileExistsError(
                f"{path} exists and is not a saved policy; choose another name"
            ) from None
    _encoded(policy, type(policy).__name__, {})


def _encoded(value: Any, label: str, arrays: Arrays) -> Any:
    """JSON for a value: plain values as they are, and the rest as objects that name their kind."""

    def each(parts: Iterable[tuple[Any, Any]]) -> list[Any]:
        return [_encoded(part, f"{label}.{key}", arrays) for key, part in parts]

    if isinstance(value, Policy):
        given = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
        return {
            "class": type(value).__name__,
            "built_in": type(value) in built_in_policies().values(),
            "fields": dict(zip(given, each(given.items()), strict=True)),
        }
    if isinstance(value, Known):
        return {"known": dataclasses.asdict(value)}
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    if isinstance(value, str | int | float | None):
        return value
    if trees.is_numeric(value):
        arrays[name := f"array_{len(arrays)}"] = np.asarray(value)
        return {"array": name}
    if type(value) is dict:
        return {"keys": each(enumerate(value)), "values": each(value.items())}
    if type(value) in _SEQUENCES.values():
        return {type(value).__name__: each(enumerate(value))}
    members, structure = trees.members(value)
    if structure.num_nodes == 1:
        raise ValueError(
            f"{label}={value!r} cannot be saved; use numbers, arrays, policies or jaxbandit.known"
        )
    # A module's functions, such as its activations, come back from the policy that loads it.
    stored = (None if callable(member) else member for member in members)
    return {"module": type(value).__name__, "members": each(enumerate(stored))}


class _Decoder:
    def __init__(self, path: files.PathLike, arrays: Arrays, classes: Iterable[type]) -> None:
        self._path, self._arrays = path, arrays
        self._classes = {cls.__name__: cls for cls in classes}

    def decoded(self, node: Any, like: Any) -> Any:
        """`like` is what a policy given by the user has in this place, or None."""
        match node:
            case {"class": name, "fields": fields}:
                values = {
                    key: self.decoded(x, getattr(like, key, None)) for key, x in fields.items()
                }
                return self._class(name, node["built_in"], like)(**values)
            case {"known": parts}:
                return Known(**parts)
            case {"array": name}:
                return self._arrays[name]
            case {"keys": keys, "values": values}:
                pairs = zip(self._all(keys, None), values, strict=True)
                return {key: self.decoded(x, (like or {}).get(key)) for key, x in pairs}
            case {"module": name, "members": stored}:
                return self._module(name, stored, like)
            case dict():
                ((kind, parts),) = node.items()
                return _SEQUENCES[kind](self._all(parts, like))
        return node

    def _all(self, nodes: list[Any], like: Any) -> list[Any]:
        likes = like if isinstance(like, list | tuple) and len(like) == len(nodes) else None
        return [self.decoded(node, likes and likes[i]) for i, node in enumerate(nodes)]

    def _class(self, name: str, built_in: bool, like: Any) -> type:
        own = type(like) if type(like).__name__ == name else self._classes.get(name)
        if cls := built_in_policies().get(name) if built_in else own:
            return cls
        raise ValueError(
            f"{self._path} holds a {name}, whose code is not in the file; pass the class to "
            f"load_policy, or write YOUR_FILE.py:{self._path} on the command line"
        )

    def _module(self, name: str, stored: list[Any], like: Any) -> Any:
        members, structure = trees.members(like)
        if type(like).__name__ != name or len(members) != len(stored):
            raise ValueError(
                f"{self._path} holds a {name}, whose structure is not in the file; "
                "pass load_policy a policy like the one that was saved"
            )
        pairs = zip(self._all(stored, members), members, strict=True)
        return structure.unflatten(own if loaded is None else loaded for loaded, own in pairs)


def _read(path: files.PathLike) -> tuple[dict[str, Any], Arrays]:
    header, arrays = files.read_archive(path, _KIND, _VERSION)
    if header["version"] == 1:
        with files.reporting_damage(path, _KIND):
            header["policy"] = _from_version_1(header, arrays)
    return header, arrays


def _from_version_1(header: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        return {"tuple": list(map(plain, value))} if isinstance(value, list) else value

    fields = {name: plain(value) for name, value in header["fields"].items()}
    fields |= {name: {"known": parts} for name, parts in header["known"].items()}
    # NumPy before 2.2 added an array that is no field, `allow_pickle`.
    stored = (name for name in arrays if name.startswith("field_"))
    fields |= {name.removeprefix("field_"): {"array": name} for name in stored}
    return {"class": header["class"], "built_in": header["built_in"], "fields": fields}

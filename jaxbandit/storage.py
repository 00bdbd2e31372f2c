"""Policies on disk: a NumPy archive with a JSON header, which runs no code when opened."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

import jaxbandit
from jaxbandit import policies
from jaxbandit.core import files
from jaxbandit.core.policy import Policy, fields
from jaxbandit.known import Known

_KIND, _VERSION = "policy", 1


def built_in_policies() -> dict[str, type[Policy]]:
    return {name: getattr(policies, name) for name in policies.__all__}


def save_policy(
    policy: Policy, path: files.PathLike, setting: dict[str, Any] | None = None
) -> None:
    """Write a policy's class name and fields. It replaces a saved policy, but no other file.

    Args:
        setting: The options it was made for, which the command line then takes as defaults.
    """
    check_replaceable(path)
    plain, known, arrays = {}, {}, {}
    for name, value in fields(policy).items():
        if isinstance(value, Known):
            known[name] = dataclasses.asdict(value)
        elif hasattr(value, "dtype"):
            arrays[f"field_{name}"] = np.asarray(value)
        elif isinstance(value, str | int | float | tuple | None):
            plain[name] = value
        else:
            raise ValueError(
                f"{name}={value!r} cannot be saved; use numbers, arrays or jaxbandit.known"
            )
    header = files.stamp(_KIND, _VERSION) | {
        "class": type(policy).__name__,
        "built_in": type(policy) in built_in_policies().values(),
        "fields": plain,
        "known": known,
        "setting": setting or {},
        "jaxbandit_version": jaxbandit.__version__,
    }
    files.write_archive(path, header, arrays, compress=True)


def load_policy(path: files.PathLike, cls: type[Policy] | None = None) -> Policy:
    """Read a saved policy. One of a user's own class needs that class as `cls`."""
    header, arrays = files.read_archive(path, _KIND, _VERSION)
    name = header["class"]
    cls = cls or (built_in_policies().get(name) if header["built_in"] else None)
    if cls is None or cls.__name__ != name:
        raise ValueError(
            f"{path} holds a {name}, whose code is not in the file; pass the class to load_policy, "
            f"or write YOUR_FILE.py:{path} on the command line"
        )
    values = {key: tuple(x) if isinstance(x, list) else x for key, x in header["fields"].items()}
    values |= {key: Known(**parts) for key, parts in header["known"].items()}
    return cls(**values, **{key.removeprefix("field_"): x for key, x in arrays.items()})


def read_header(path: files.PathLike) -> dict[str, Any]:
    return files.read_archive(path, _KIND, _VERSION)[0]


def check_replaceable(path: files.PathLike) -> None:
    if Path(path).exists():
        try:
            read_header(path)
        except ValueError:
            raise FileExistsError(
                f"{path} exists and is not a saved policy; choose another name"
            ) from None

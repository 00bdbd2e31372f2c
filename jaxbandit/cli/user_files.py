"""Users' own Python files, named on the command line."""

import importlib.util
import sys
from pathlib import Path
from typing import Any


def names_in(path: Path) -> dict[str, Any]:
    """Run a file, unless this text of it has been run, and return what it defines."""
    name, source = f"jaxbandit_user_{path.stem}", (path.resolve(), path.read_bytes())
    if getattr(sys.modules.get(name), "__source__", None) != source:
        found = importlib.util.spec_from_file_location(name, path)
        assert found
        assert found.loader
        module = sys.modules[name] = importlib.util.module_from_spec(found)
        sys.path.append(str(path.resolve().parent))  # So that the file can import its neighbours.
        found.loader.exec_module(module)
        vars(module)["__source__"] = source
    return vars(sys.modules[name])


def defined_in(option: str, spec: str) -> Any:
    """What `FILE.py:NAME` names."""
    path, _, name = spec.strip().rpartition(":")
    if name not in (names := names_in(Path(path))):
        raise ValueError(f"{option} {spec}: {path} defines no {name}")
    return names[name]

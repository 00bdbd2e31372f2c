"""Files that are either whole or absent, and that run no code when opened."""

import contextlib
import errno
import json
import os
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

PathLike = str | os.PathLike[str]


@contextlib.contextmanager
def atomic_write(path: PathLike, *, overwrite: bool = True) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete and on disk."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = _partial(target)
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if not overwrite:
            check_absent(target)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def check_writable(path: PathLike) -> None:
    """Raise the OSError that `atomic_write` would, by trying it. Nothing is left behind."""
    target = Path(path)
    try:
        if target.is_dir():
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        with contextlib.ExitStack() as undo:
            for folder in reversed(target.parents):
                if not folder.exists():
                    folder.mkdir()
                    undo.callback(folder.rmdir)
            probe = _partial(target)
            probe.touch(exist_ok=False)
            probe.unlink()
    except OSError as error:
        raise OSError(error.errno, f"cannot be written ({error.strerror})", str(path)) from None


def _partial(target: Path) -> Path:
    return target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")


def check_absent(path: PathLike) -> None:
    if Path(path).exists():
        raise FileExistsError(f"{path} exists already; choose another name, or ask to overwrite it")


def stamp(kind: str, version: int) -> dict[str, Any]:
    return {"format": f"jaxbandit {kind}", "version": version}


def check_stamp(path: PathLike, header: Any, kind: str, version: int) -> None:
    if not isinstance(header, dict) or header.get("format") != f"jaxbandit {kind}":
        raise ValueError(f"{path} is not a jaxbandit {kind}")
    if header.get("version") not in range(1, version + 1):
        raise ValueError(
            f"{path} has {kind} format version {header.get('version')}, "
            f"and this jaxbandit reads up to version {version}; upgrade jaxbandit"
        )


def write_archive(
    path: PathLike, header: Mapping[str, Any], arrays: Mapping[str, Any], *, compress: bool = False
) -> None:
    """A NumPy .npz archive whose member `header` is JSON text."""
    save: Any = np.savez_compressed if compress else np.savez
    with atomic_write(path) as file:
        save(file, header=json.dumps(header), **arrays)


def read_archive(
    path: PathLike, kind: str, version: int
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    # A flipped bit can raise nearly anything in the zip, compression and array readers.
    with Path(path).open("rb") as file, reporting_damage(path, kind):
        arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
        header = json.loads(str(arrays.pop("header")))
    check_stamp(path, header, kind, version)
    return header, arrays


@contextlib.contextmanager
def reporting_damage(path: PathLike, kind: str, errors: Any = Exception) -> Iterator[None]:
    try:
        yield
    except errors as error:
        raise ValueError(f"{path} is damaged, or is not a jaxbandit {kind}") from error

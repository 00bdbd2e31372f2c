"""`cache_compilations`: keep compiled programs on disk, for later processes."""

import contextlib
import hashlib
import os
import platform
import re
import warnings
from pathlib import Path
from typing import Any

import jax
import jaxlib
import platformdirs

# A program takes 20 to 300 kB.
_MOST_BYTES = 200_000_000
_FAILURE = re.compile(r"Error \w+ persistent compilation cache entry for '([\w.-]+)'")


def cache_compilations() -> None:
    """Keep what JAX compiles in a private folder, so that later processes need not compile it.

    Call it before any other work. It does nothing if JAX has been given a folder already, or if
    there is no place that only you can write to.
    """
    if jax.config.jax_compilation_cache_dir:
        return
    with contextlib.suppress(OSError):
        root = platformdirs.user_cache_path("jaxbandit", appauthor=False)
        root.mkdir(0o700, parents=True, exist_ok=True)
        if not _is_private(root):
            return
        folder = root / f"{jaxlib.__version__}-{_processor()}"
        folder.mkdir(exist_ok=True)
        _trim(root)
        _delete_entries_that_fail(folder)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def _is_private(folder: Path) -> bool:
    """The entries are machine code, so whoever can write them can run anything."""
    status = folder.stat()
    return os.name != "posix" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)


def _processor() -> str:
    """Machines that share a home folder may lack each other's instructions."""
    described, listing = [platform.machine()], Path("/proc/cpuinfo")
    if listing.exists():
        described += sorted({*re.findall(r"(?m)^(?:flags|Features).*", listing.read_text())})
    return hashlib.sha256(str(described).encode()).hexdigest()[:12]


def _trim(root: Path) -> None:
    """Delete the entries that were used longest ago, for any processor and version."""
    entries, kept = {path: path.stat() for path in root.glob("*/*-cache")}, 0
    for path in sorted(entries, key=lambda path: -entries[path].st_atime):
        kept += entries[path].st_size
        if kept > _MOST_BYTES:
            path.unlink(missing_ok=True)


def _delete_entries_that_fail(folder: Path) -> None:
    """A kill or a full disk cuts an entry short. JAX then warns and compiles, but leaves it."""
    show = warnings.showwarning

    def delete_or_show(message: Warning | str, *details: Any, **named: Any) -> None:
        if not (failure := _FAILURE.match(str(message))):
            show(message, *details, **named)
            return
        with contextlib.suppress(OSError):
            for path in folder.glob(f"{failure[1]}-*"):
                path.unlink()

    warnings.showwarning = delete_or_show

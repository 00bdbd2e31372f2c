"""Threads for the cores at hand."""

import contextlib
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

from jaxbandit.utils import placement


class _Pool(ThreadPoolExecutor):
    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future:
        return super().submit(placement.inherited(function), *arguments, **keywords)


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def threads() -> Iterator[Executor]:
    """A thread for each core. Leaving does not wait for them, so neither does Ctrl-C."""
    pool = _Pool(cores())
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)

"""The threads, devices and processes that share a job."""

import contextlib
import os
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxbandit.engine.tally import Tally


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def threads() -> Iterator[Executor]:
    """A thread for each core. Leaving does not wait for them, so neither does Ctrl-C."""
    pool = ThreadPoolExecutor(cores())
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def workers() -> list[Any]:
    """A device for each worker thread."""
    devices = jax.local_devices()
    if jax.default_backend() == "cpu":
        return [devices[index % len(devices)] for index in range(max(cores(), len(devices)))]
    # While one thread reduces a chunk on the host, the others keep their accelerator busy.
    return devices * min(4, max(2, cores() // len(devices)))


def combined(tally: Tally) -> Tally:
    """The tallies of all processes merged; every process gets the same."""
    if jax.process_count() == 1:
        return tally
    # As raw words, because JAX would round float64 to float32 on the way.
    flat = np.concatenate([array.ravel() for array in tally]).view(np.uint32)
    ends = np.cumsum([array.size for array in tally])[:-1]
    total = Tally(*map(np.zeros_like, tally))
    for words in multihost_utils.process_allgather(flat):
        parts = np.split(np.array(words).view(np.float64), ends)
        total.add(Tally(*(part.reshape(own.shape) for part, own in zip(parts, tally, strict=True))))
    return total

"""The devices and processes that share a job."""

import signal
import threading
import zlib
from collections.abc import Callable

import jax
import numpy as np
from jax.experimental import multihost_utils
from numpy.typing import ArrayLike

from jaxbandit.simulation import layout
from jaxbandit.simulation.running_stats import RunningStats
from jaxbandit.utils.threads import cores, threads


def workers(devices: list[jax.Device]) -> list[jax.Device]:
    """A device for each worker thread."""
    if devices[0].platform == "cpu":
        return [devices[index % len(devices)] for index in range(max(cores(), len(devices)))]
    # While one thread merges a chunk on the host, the others keep their accelerator busy.
    return devices * min(4, max(2, cores() // len(devices)))


def end_on_sigterm() -> None:
    """Undo JAX's handler, which only notes the signal, so that a scheduler can end the job."""
    is_main = threading.current_thread() is threading.main_thread()
    # Python does not know of that handler, but does of a user's own.
    if is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def gathered(values: ArrayLike) -> np.ndarray:
    """Every process's array of this shape, stacked in float64, however long the slowest takes."""
    values = np.array(values, np.float64)
    if jax.process_count() == 1:
        return values[None]

    def meet() -> None:
        with multihost_utils.live_devices(jax.devices()):
            pass

    # A collective gives up on a late process after 30 s. This barrier waits for as long as the
    # others are alive, and in a thread it leaves Ctrl-C working.
    with threads() as pool:
        pool.submit(meet).result()
    # As raw words, because JAX would round float64 to float32 on the way.
    words = multihost_utils.process_allgather(values.ravel().view(np.uint32))
    return np.array(words).view(np.float64).reshape(-1, *values.shape)


def common_hardware(devices: list[jax.Device]) -> layout.Hardware:
    """Sizes that suit every process. They must all cut the job into the same chunks."""
    *sizes, is_accelerator = gathered(np.min(list(map(layout.hardware_of, devices)), 0)).min(axis=0)
    return layout.Hardware._make([*map(int, sizes), bool(is_accelerator)])


def check_same(parts: dict[str, str]) -> None:
    """Refuse, in every process, unless these named texts are the same in all."""
    everyones = gathered([zlib.crc32(text.encode()) for text in parts.values()])
    for name, spread in zip(parts, np.ptp(everyones, axis=0), strict=True):
        if spread:
            raise ValueError(f"the processes are not running the same job: their {name} differ")


def combined(stats: RunningStats) -> RunningStats:
    """The statistics of all processes merged; every process gets the same."""
    if jax.process_count() == 1:
        return stats
    flat, unflattened = _flattened(stats)
    total = unflattened(np.zeros_like(flat))
    for each in gathered(flat):
        total.add(unflattened(each))
    return total


def _flattened(stats: RunningStats) -> tuple[np.ndarray, Callable[[np.ndarray], RunningStats]]:
    """As `ravel_pytree`, which would round to float32."""
    arrays = stats.by_name()
    ends = np.cumsum([array.size for array in arrays.values()])[:-1]

    def unflattened(flat: np.ndarray) -> RunningStats:
        parts = zip(arrays.items(), np.split(flat, ends), strict=True)
        return stats.with_arrays({name: part.reshape(own.shape) for (name, own), part in parts})

    return np.concatenate([array.ravel() for array in arrays.values()]), unflattened

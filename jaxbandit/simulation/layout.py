"""How a job is cut into blocks and chunks for the hardware at hand.

A block is the points and lanes that are stepped together. A chunk is the blocks of one call.
The layout never depends on the number of cores or devices, so neither do the results.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import jax


class Hardware(NamedTuple):
    """Sizes that suit a kind of device. A cell is one arm of one replication at one point.

    Attributes:
        block_cells: The cells that are stepped together.
        widest: A block's points times its lanes, at most.
        record_cells: The cells that one call returns.
        call_work: Cells times steps in one call; it bounds the wait for an interrupt.
        unroll: Steps per iteration of the compiled loop.
    """

    block_cells: int
    widest: int
    record_cells: int
    call_work: int
    unroll: int


# Blocks stay in the second-level cache, and a call takes tens of milliseconds.
CPU = Hardware(block_cells=2**14, widest=2**11, record_cells=2**19, call_work=2**25, unroll=1)


def accelerator(memory: int) -> Hardware:
    """Wide blocks and unrolled steps, because the host launches every iteration's kernels.

    These sizes are estimates: they have not been timed on a GPU.
    """
    # Several calls are in flight, each with a few dozen bytes of temporaries per cell and step.
    cells = min(2**23, _power_of_two(memory // 4096))
    return Hardware(cells, cells // 2, record_cells=cells, call_work=cells * 512, unroll=4)


def local_hardware() -> Hardware:
    if jax.default_backend() == "cpu":
        return CPU
    return accelerator(min(device.memory_stats()["bytes_limit"] for device in jax.local_devices()))


class Chunk(NamedTuple):
    points: range
    replications: range


class Layout(NamedTuple):
    """One job's block shape and call size.

    Attributes:
        points, lanes: The shape of a block.
        room: The blocks that a call's arrays can hold.
        blocks: The blocks that a call is given.
        slice_steps: The steps that a call takes at most.
    """

    points: int
    lanes: int
    room: int
    blocks: int
    slice_steps: int
    unroll: int

    @classmethod
    def of(
        cls, hardware: Hardware, points: int, replications: int, arms: int, steps: int, times: int
    ) -> "Layout":
        # Under 128 lanes the loop's overhead shows; under 32, vector registers go unfilled.
        width = max(128, _power_of_two(min(hardware.widest, hardware.block_cells // arms)))
        width = max(32, min(width, _power_of_two(8 * hardware.record_cells // (arms * times))))
        # Points in a block share their random draws, which are much of the work. Up to a
        # seventh of the points may be padding, which is less than that sharing saves.
        together = max(
            n
            for n in (1, 2, 4, 8, 16)
            if n == 1 or (n <= width // 128 and -points % n <= points / 7)
        )
        # Few distinct widths mean few compilations.
        lanes = min(
            width // max(together, 2), 16 * 4 ** max(0, math.ceil(math.log2(replications / 16) / 2))
        )
        # With few replications, points fill the block instead, if that still leaves four blocks.
        if points >= 4 * (width // lanes):
            together = width // lanes
        cells = together * lanes * arms
        # Unused room is still allocated and cleared, and only runs with few steps to a record
        # fill much of it.
        record_cells = hardware.record_cells // (1 if steps < 256 * times else 8)
        room = max(1, min(256, record_cells // (cells * times)))
        slice_steps = hardware.call_work // max(cells, 256)
        # A modest job is cut finer, to keep every core busy, but not so fine that calls dominate.
        share = math.ceil(points / together) * math.ceil(replications / lanes) // 16
        blocks = max(1, min(room, slice_steps // steps, max(share, slice_steps // steps // 8)))
        return cls(together, lanes, room, blocks, max(1, slice_steps), hardware.unroll)

    def blocks_of(self, chunk: Chunk) -> tuple[int, int]:
        """How many blocks cover a chunk's points, and how many its replications."""
        points, replications = len(chunk.points), len(chunk.replications)
        return math.ceil(points / self.points), math.ceil(replications / self.lanes)

    def chunks(self, points: int, group: int, replications: range) -> Iterator[Chunk]:
        """Cover the job, in a fixed order; no chunk crosses a multiple of `group`."""
        across = min(self.blocks, math.ceil(len(replications) / self.lanes))
        for first in range(0, points, group):
            for some in _pieces(range(first, first + group), self.blocks // across * self.points):
                for part in _pieces(replications, across * self.lanes):
                    yield Chunk(some, part)


def _pieces(whole: range, size: int) -> Iterator[range]:
    return (whole[start : start + size] for start in range(0, len(whole), size))


def _power_of_two(limit: int) -> int:
    return 1 << max(limit, 1).bit_length() - 1

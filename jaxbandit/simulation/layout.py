"""How a job is cut into tiles, blocks and chunks for the hardware at hand.

A tile is some replications of one point. A block is the tiles that are stepped together, and a
chunk is the blocks that are merged together. The layout never depends on the number of cores or
devices, so neither do the results.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from jaxbandit.numerics.compiling import ONE_FUNCTION_BYTES


class Hardware(NamedTuple):
    """Sizes that suit a kind of device. A cell is one arm of one replication at one point.

    Attributes:
        block_cells: The cells that are stepped together.
        widest: A block's points times its lanes, at most.
        record_cells: The cells that one call returns.
        call_work: Cells times steps in one slice; it bounds the wait for an interrupt.
    """

    block_cells: int
    widest: int
    record_cells: int
    call_work: int
    is_accelerator: bool = False


# Blocks stay in the second-level cache, and a call takes tens of milliseconds.
CPU = Hardware(block_cells=2**14, widest=2**11, record_cells=2**19, call_work=2**25)

# What a device that does not report its memory is taken to have.
_SOME_MEMORY = 2**32
# A block of an accelerator has one of these widths if it can, so that jobs share their programs.
# The least gives each of an H100's schedulers four warps.
_WIDTHS = 2**22, 2**19, 2**16
_LEAST_USEFUL = 0.87
# A CPU's step costs this many cells' time beside its own. Above this much work, a job repays the
# compiling of a block that is cut to its measure.
_STEP_CELLS, _TAILORED_WORK = 1024, 2**26
# A step touches little of what lanes hold, so that need only fit the third-level cache.
_HELD_BYTES = 2**20


def accelerator(memory: int) -> Hardware:
    """These sizes are estimates: they have not been timed on a GPU."""
    # Several calls are in flight, each with a few dozen bytes of temporaries per cell.
    cells = min(2**24, _power_of_two(memory // 1024))
    return Hardware(cells, _WIDTHS[0], 4 * cells, call_work=1024 * cells, is_accelerator=True)


def hardware_of(device: jax.Device) -> Hardware:
    if device.platform == "cpu":
        return CPU
    return accelerator((device.memory_stats() or {}).get("bytes_limit", _SOME_MEMORY))


class Size(NamedTuple):
    """What a layout must hold.

    Attributes:
        points: Those that can share a block.
        paths, curves: The times at which every lane is recorded, and at which only their sums are.
        held: The bytes of the largest array that a lane holds, beside those of its arms.
        effort: A step's work, as a multiple of the usual.
    """

    points: int
    replications: int
    arms: int
    steps: int
    paths: int = 0
    curves: int = 0
    held: int = 0
    effort: int = 1


class Chunk(NamedTuple):
    points: range
    replications: range


class Tiling(NamedTuple):
    """Some points' replications, as blocks of tiles. Spare tiles repeat the last point.

    Attributes:
        points: Each tile's place among those points.
        first, filled: As in `BlockInputs`, counted from the first replication.
        blocks: How many are in use.
        rows: The tiles of each point, by their places in one flat list.
    """

    points: Int[np.ndarray, "blocks tiles"]
    first: Int[np.ndarray, "*blocks #tiles"]
    filled: Int[np.ndarray, "*blocks #tiles"]
    blocks: int
    rows: Int[np.ndarray, "points across"]


class Layout(NamedTuple):
    """One job's block shape and call size.

    Attributes:
        points, lanes: The shape of a block.
        room: The blocks that a call's arrays can hold.
        blocks: The blocks that a call is given.
        slice_steps: The steps that a call takes at most.
        at_once: A call's blocks are joined into one wide block, as an accelerator needs.
        spans_parameters: A chunk's points are the bandit's, at every value of the parameters.
    """

    points: int
    lanes: int
    room: int
    blocks: int
    slice_steps: int
    at_once: bool = False
    spans_parameters: bool = False

    @classmethod
    def of(cls, hardware: Hardware, size: Size) -> "Layout":
        return (_wide if hardware.is_accelerator else _in_cache)(hardware, size)

    def narrowed(self, points: int) -> "Layout":
        """For a policy that has only this many points."""
        return self._replace(points=_together(points, self.points))

    def chunks(self, points: int, group: int, replications: range) -> Iterator[Chunk]:
        """Cover the job, in a fixed order; no chunk crosses a multiple of `group`."""
        across = self._across(group, len(replications))
        for first in range(0, points, group):
            for some in _pieces(range(first, first + group), self.blocks // across * self.points):
                for part in _pieces(replications, across * self.lanes):
                    yield Chunk(some, part)

    def points_per_call(self, replications: int) -> int:
        return self.blocks // math.ceil(replications / self.lanes) * self.points

    def tiling(self, points: int, replications: int) -> Tiling:
        across, own = math.ceil(replications / self.lanes), np.arange(points)[:, None]
        used = math.ceil(points / self.points) * across
        row, column = np.divmod(np.arange(used + -used % self.room)[:, None], across)
        tiles = np.minimum(row * self.points + np.arange(self.points), points - 1)
        first = (column * self.lanes).astype(np.int32)
        filled = np.minimum(replications - first, self.lanes)
        rows = (own // self.points * across + np.arange(across)) * self.points + own % self.points
        if not self.at_once:
            return Tiling(tiles, first, filled, used, rows)
        shape = math.ceil(used / self.room), self.room
        joined = tiles.reshape(shape), first.reshape(shape), filled.reshape(shape)
        return Tiling(*joined, shape[0], rows)

    def useful_share(self, points: int, replications: int) -> float:
        """Of the lanes that an accelerator steps, those that were asked for."""
        across = self._across(points, replications)
        calls = _calls(self.blocks, points, math.ceil(replications / self.lanes), across)
        return float(points * replications / (calls * self.blocks * self.lanes))

    def _across(self, points: int, replications: int) -> int:
        """The blocks of a chunk that lie along the replications."""
        tiles = math.ceil(replications / self.lanes)
        most = min(self.blocks, tiles)
        if not self.at_once:
            return most
        # A call costs the same however few of its blocks are in use.
        choices = np.arange(most, 0, -1)
        return int(choices[_calls(self.blocks, points, tiles, choices).argmin()])


def _in_cache(hardware: Hardware, size: Size) -> Layout:
    points, replications, arms, steps, paths, curves, held, effort = size
    # Under 128 lanes the loop's overhead shows; under 32, vector registers go unfilled.
    width = max(128, _power_of_two(min(hardware.widest, hardware.block_cells // arms)))
    width = max(32, min(width, _power_of_two(8 * hardware.record_cells // (arms * (1 + paths)))))
    alone, width = width // 2, min(width, _widest_holding(held, arms))
    together = _together(points, min(16, width // 128))
    # Few distinct widths mean few compilations.
    widest = min(alone, width // together)
    lanes = min(widest, 16 * 4 ** max(0, math.ceil(math.log2(replications / 16) / 2)))
    if points >= 4 * (width // lanes):
        together = width // lanes  # With few replications, points fill the block instead.
    elif points * replications < 4 * width and math.prod(size[:4]) * effort > _TAILORED_WORK:
        lanes = _quickest_lanes(size, together, widest)
    cells = together * lanes * arms
    # Unused room is still allocated and cleared, and only runs with few steps to a record
    # fill much of it.
    record_cells = hardware.record_cells // (1 if steps < 256 * max(paths, 1) else 8)
    recorded = cells * (1 + paths) + together * curves * (arms + 2)
    room = max(1, min(256, record_cells // recorded))
    slice_steps = hardware.call_work // max(cells, 256) // effort
    # A modest job is cut finer, to keep every core busy, but not so fine that calls dominate.
    share = math.ceil(points / together) * math.ceil(replications / lanes) // 16
    blocks = max(1, min(room, slice_steps // steps, max(share, slice_steps // steps // 8)))
    return Layout(together, lanes, room, blocks, max(1, slice_steps))


def _widest_holding(held: int, arms: int) -> int:
    """Narrow enough to compile as one function, unless the loop's overhead would then show."""
    if (fitting := _power_of_two(ONE_FUNCTION_BYTES // max(held, 1))) >= max(128, 512 // arms):
        return fitting
    return max(16, _power_of_two(_HELD_BYTES // max(held, 1)))


def _together(points: int, most: int) -> int:
    """The points in a block.

    They share their random draws, which are much of the work. Up to a seventh of the points may
    be padding, which is less than that sharing saves.
    """
    return max([1, *(n for n in _powers_of_two(2, most) if -points % n <= points / 7)])


def _quickest_lanes(size: Size, together: int, widest: int) -> int:
    """For a few long replications, which should keep at least two cores busy."""

    def duration(lanes: int) -> int:
        blocks = math.ceil(size.points / together) * math.ceil(size.replications / lanes)
        return math.ceil(blocks / 2) * (together * lanes * size.arms + _STEP_CELLS)

    return min(_powers_of_two(16, widest), key=duration)


def _wide(hardware: Hardware, size: Size) -> Layout:
    points, replications, arms, _, paths, curves, held, effort = size
    most = min(
        hardware.block_cells // arms, hardware.record_cells // (arms * (1 + paths) + held // 2)
    )
    most = _power_of_two(min(hardware.widest, most))

    def fitted(width: int) -> Layout:
        # Few tiles, because the host merges their sums.
        tiles = min(512, max(1, hardware.record_cells // (4 * (arms + 2) * max(curves, 1))))
        lanes = min(width, max(128, width // tiles))
        if -replications % lanes > replications / 20:
            lanes = math.ceil(replications / math.ceil(replications / lanes))
        steps = _power_of_two(hardware.call_work // (width * arms * effort))
        room = _odd(width // _odd(lanes))
        return Layout(1, _odd(lanes), room, room, steps, at_once=True)

    widths = sorted({min(width, most) for width in _WIDTHS}, reverse=True)
    for width in widths:
        layout = fitted(width)
        is_large_enough = width == widths[-1] or points * replications >= 7 * width
        if is_large_enough and layout.useful_share(points, replications) >= _LEAST_USEFUL:
            return layout
    # Cut to measure: one call if that fits, or else the number of tiles that wastes least.
    tiles, room = points * math.ceil(replications / layout.lanes), most // layout.lanes
    choices = [tiles] if tiles <= room else np.unique(np.linspace(room / 2, room, 64).round())
    layouts = (layout._replace(room=_odd(n), blocks=_odd(n)) for n in choices[::-1] if n)
    return max(layouts, key=lambda each: each.useful_share(points, replications))


def _odd(count: float) -> int:
    """XLA gives each thread four lanes if it can, which takes far longer to compile."""
    return int(count) | (count >= 32)


def _calls(blocks: int, points: int, tiles: int, across: Any) -> Any:
    return np.ceil(tiles / across) * np.ceil(points / (blocks // across))


def _pieces(whole: range, size: int) -> Iterator[range]:
    return (whole[start : start + size] for start in range(0, len(whole), size))


def _powers_of_two(least: int, most: int) -> list[int]:
    return [least << shift for shift in range((most // least).bit_length())]


def _power_of_two(limit: int) -> int:
    return 1 << max(limit, 1).bit_length() - 1

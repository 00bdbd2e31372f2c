"""Compiling for a GPU that is described but not present, and counting what comes out."""

import functools
import math
import re
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from elftools.elf.elffile import ELFFile
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding, PartitionSpec


class Card(NamedTuple):
    """From the maker's data sheets. Sizes are in bytes."""

    capability: tuple[int, int]
    memory: int
    memory_bandwidth: int
    core_count: int
    fpus_per_core: int
    clock_rate_ghz: float
    threads_per_core_limit: int
    shared_memory_per_core: int
    l2_cache_size: int


CARDS = {
    "T4": Card((7, 5), 15 * 2**30, 320 * 10**9, 40, 64, 1.59, 1024, 64 * 2**10, 4 * 2**20),
    "H100": Card((9, 0), 79 * 2**30, 3350 * 10**9, 132, 128, 1.98, 2048, 228 * 2**10, 50 * 2**20),
}
# The same on both.
_LIMITS = {
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "shared_memory_per_block": 48 * 2**10,
    "registers_per_core_limit": 2**16,
    "registers_per_block_limit": 2**16,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
}
_ASSEMBLER = Path(sysconfig.get_path("purelib"), "nvidia/cu13/bin/ptxas")
_INSTRUCTION_BYTES = 16


class Compiled(NamedTuple):
    card: Card
    hlo: str
    ptx: list[str]
    seconds: float


class Kernel(NamedTuple):
    """One launch: the bytes of its operands and results, and the largest array's elements."""

    name: str
    bytes: int
    elements: int
    is_in_loop: bool


class Assembled(NamedTuple):
    instructions: int
    registers: int
    spilled_bytes: int


def compile_for(card, jitted, *arguments, **keywords):
    """A jitted function, for arrays of these shapes. The time includes tracing."""
    sharding = _sharding(card)

    def described(leaf):
        if not isinstance(leaf, jax.Array | np.ndarray | np.generic | jax.ShapeDtypeStruct):
            return leaf
        dtype = jax.dtypes.canonicalize_dtype(leaf.dtype)
        return jax.ShapeDtypeStruct(leaf.shape, dtype, sharding=sharding)

    arguments, keywords = jax.tree.map(described, (arguments, keywords))
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        options = {"xla_dump_to": folder, "xla_dump_emitter_re": "ptx"}
        compiled = jitted.lower(*arguments, **keywords).compile(options)
        seconds = time.perf_counter() - began
        ptx = [path.read_text() for path in Path(folder).rglob("*.ptx")]
    return Compiled(card, compiled.as_text(), ptx, seconds)


def computations(compiled):
    """The text of each of the program's computations, by name; the whole program is "entry"."""
    found = re.findall(r"^(ENTRY )?%([\w.-]+) [^\n]*\n(.*?)^}", compiled.hlo, re.M | re.S)
    return {"entry" if is_entry else name: text for is_entry, name, text in found}


def launches(compiled, computation="entry", is_in_loop=False, may_wait=False):
    """Every kernel launch of one call, in order.

    A loop must have a fixed count. With `may_wait`, any other is taken to run once.
    """
    sizes, found = {}, []
    for line in computations(compiled)[computation].splitlines():
        name, shape, operation, operands = re.match(
            r"\s*(?:ROOT )?%(\S+) = (.*?) ([\w-]+)\((.*?)\)", line
        ).groups()
        arrays = re.findall(r"(?:pred|[a-z]+(\d+))\[([\d,]*)\]", shape)
        counts = [math.prod(map(int, re.findall(r"\d+", dims))) for _, dims in arrays]
        widths = [int(bits or 8) // 8 for bits, _ in arrays]
        sizes[name] = int(np.dot(counts, widths)), max(counts, default=0)
        if operation == "while":
            trips = re.search(r'"known_trip_count":\{"n":"(\d+)"', line)
            if not (trips or may_wait):
                raise ValueError(f"the host would wait for the device in every iteration of {name}")
            body = re.search(r"body=%([\w.-]+)", line)[1]
            found += (int(trips[1]) if trips else 1) * launches(compiled, body, True, may_wait)
        elif operation == "call":
            called = re.search(r"to_apply=%([\w.-]+)", line)[1]
            found += launches(compiled, called, is_in_loop, may_wait)
        elif operation == "conditional":
            raise ValueError(f"the host would wait for the device in {name}")
        elif operation in ("fusion", "copy", "custom-call", "sort"):
            touched = [sizes[each] for each in {name, *re.findall(r"%([\w.-]+)", operands)}]
            moved, elements = np.transpose(touched).tolist()
            found.append(Kernel(re.sub(r"\W", "_", name), sum(moved), max(elements), is_in_loop))
    return found


def assembled(compiled):
    """What NVIDIA's assembler makes of each kernel, by name."""
    kernels, architecture = {}, "sm_{}{}".format(*compiled.card.capability)
    with tempfile.TemporaryDirectory() as folder:
        source, binary = Path(folder, "kernels.ptx"), Path(folder, "kernels.cubin")
        for text in compiled.ptx:
            source.write_text(text)
            target = re.search(rf"\.target ({architecture}a?)", text)[1]
            command = _ASSEMBLER, "--verbose", "--gpu-name", target, source, "--output-file", binary
            log = subprocess.run(command, check=True, capture_output=True, text=True).stderr
            pattern = r"entry function '(\w+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers"
            with binary.open("rb") as file:
                code = ELFFile(file)
                for name, spilled, registers in re.findall(pattern, log, re.S):
                    size = code.get_section_by_name(f".text.{name}").data_size
                    parts = size // _INSTRUCTION_BYTES, int(registers), int(spilled)
                    kernels[name] = Assembled(*parts)
    return kernels


@functools.cache
def _sharding(card):
    facts = _LIMITS | card._asdict()
    major, minor = facts.pop("capability")
    facts["device_memory_size"] = facts.pop("memory")
    facts["shared_memory_per_block_optin"] = card.shared_memory_per_core - 2**10
    description = (
        f"gpu_device_info {{ {' '.join(f'{name}: {value}' for name, value in facts.items())} "
        f"cuda_compute_capability {{ major: {major} minor: {minor} }} }} "
        'platform_name: "CUDA" runtime_version { major: 13 } '
        "dnn_version_info { major: 9 minor: 10 }"
    )
    topology = topologies.get_topology_desc(
        "described", "cuda", target_config=description, topology="1x1x1"
    )
    return NamedSharding(Mesh(np.array(topology.devices), ("card",)), PartitionSpec())

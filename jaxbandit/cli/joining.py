"""Several processes on one command."""

import math
import os
import re
from collections.abc import Mapping

# JAX's own 100 s is a long wait for an error; a busy machine still answers within this.
_HEARTBEAT_SECONDS = 20


def join_cluster(coordinator: str | None, processes: int | None, process_id: int | None) -> bool:
    """Connect to the other processes, if there are any. Returns whether this one reports."""
    import jax

    from jaxbandit.simulation import cluster

    given = coordinator, processes, process_id
    if coordinator != "slurm" and given.count(None) not in (0, 3):
        raise ValueError("--coordinator, --processes and --process-id go together")
    if coordinator is None:
        return True
    slurm = coordinator == "slurm"
    jax.distributed.initialize(
        *((None, processes, process_id) if slurm else given),
        local_device_ids=slurm_devices(os.environ),
        cluster_detection_method="slurm" if slurm else None,
        heartbeat_timeout_seconds=_HEARTBEAT_SECONDS,
    )
    cluster.end_on_sigterm()
    # The transport announces itself on standard output, which is for the result alone.
    result_stream = os.dup(1)
    os.dup2(2, 1)
    cluster.gathered([0])
    os.dup2(result_stream, 1)
    os.close(result_stream)
    return jax.process_index() == 0


def slurm_devices(environment: Mapping[str, str]) -> list[int] | None:
    """This task's share of the GPUs that it can see. JAX would take only one for each task."""
    listed = environment.get("CUDA_VISIBLE_DEVICES", "")
    on_node = int(environment.get("SLURM_GPUS_ON_NODE", 0))
    visible = list(range(len(listed.split(",")) if listed else on_node))
    if "SLURM_LOCALID" not in environment or not visible or "JAX_LOCAL_DEVICE_IDS" in environment:
        return None
    if len(visible) < on_node:  # SLURM has shared them out already.
        return visible
    place = int(environment["SLURM_LOCALID"])
    return visible[place :: _tasks_here(environment)] or [place % len(visible)]


def _tasks_here(environment: Mapping[str, str]) -> int:
    """From a list such as 2(x3),1: two tasks on each of three nodes, and one on a fourth."""
    listing = environment.get("SLURM_STEP_TASKS_PER_NODE") or environment.get(
        "SLURM_TASKS_PER_NODE"
    )
    if not listing:
        nodes = int(environment.get("SLURM_STEP_NUM_NODES", 1))
        return math.ceil(int(environment.get("SLURM_NTASKS", 1)) / nodes)
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", listing)
    by_node = [int(tasks) for tasks, nodes in runs for _ in range(int(nodes or 1))]
    return by_node[int(environment.get("SLURM_NODEID", 0))]

"""Several processes on one command."""

import os

_HEARTBEAT_SECONDS = 20


def join_cluster(coordinator: str | None, processes: int | None, process_id: int | None) -> bool:
    """Connect to the other processes, if there are any. Returns whether this one reports."""
    import jax
    from jax.experimental import multihost_utils

    if coordinator == "slurm":
        jax.distributed.initialize(
            cluster_detection_method="slurm", heartbeat_timeout_seconds=_HEARTBEAT_SECONDS
        )
    elif (coordinator, processes, process_id).count(None) not in (0, 3):
        raise ValueError("--coordinator, --processes and --process-id go together")
    elif coordinator:
        jax.distributed.initialize(
            coordinator, processes, process_id, heartbeat_timeout_seconds=_HEARTBEAT_SECONDS
        )
    if coordinator:
        # The transport announces itself on standard output, which is for the result alone.
        result_stream = os.dup(1)
        os.dup2(2, 1)
        multihost_utils.sync_global_devices("connected")
        os.dup2(result_stream, 1)
        os.close(result_stream)
    return jax.process_index() == 0

"""The same replications on any hardware layout, and runs that survive interruption."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import xarray as xr

import jaxbandit as jb
from jaxbandit.cli.joining import slurm_devices
from jaxbandit.simulation import cluster, layout
from jaxbandit.simulation.checkpoints import Checkpoint

MEANS = [0.5, 0.45, 0.3]
LEVELS = np.linspace(0, 1, 101)


def run(**options):
    settings = {"horizon": 120, "replications": 5000, "times": 5, "quantiles": LEVELS}
    settings |= {"statistics": {"bias": jb.statistics.bias}, "keep": ["leader"]} | options
    return jb.simulate({"a": jb.UCB(), "b": jb.Thompson()}, jb.Gaussian(MEANS), **settings)


def assert_same(result, expected):
    xr.testing.assert_equal(result.regret_quantile, expected.regret_quantile)
    xr.testing.assert_equal(result.kept_leader, expected.kept_leader)
    xr.testing.assert_allclose(result, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("threads", "call_work"), [(1, 2**25), (5, 2**19), (3, 2**16)])
def test_any_chunk_size_slice_length_and_threads(monkeypatch, threads, call_work):
    expected = run()
    monkeypatch.setattr(cluster, "cores", lambda: threads)
    monkeypatch.setattr(layout, "CPU", layout.CPU._replace(call_work=call_work))
    assert_same(run(), expected)


def command(*arguments, program=("-m", "jaxbandit"), **environment):
    words = "compare", "--means", "0.5,0.45", "--policy", "UCB", "--json"
    return python(*program, *words, *arguments, **environment)


def python(*arguments, **environment):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A shell's background jobs ignore SIGINT, and their children would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)], env=os.environ | environment, **pipes
    )


def finished(process):
    printed, errors = process.communicate(timeout=200)
    assert process.returncode == 0, errors
    return printed


def assert_matches_one_process(folder, **settings):
    expected = jb.simulate({"UCB": jb.UCB()}, jb.Bernoulli([0.5, 0.45]), times=100, **settings)
    saved = xr.load_dataset(folder / "compare.nc").drop_vars("method", errors="ignore")
    xr.testing.assert_allclose(saved, expected, rtol=1e-9, atol=1e-12)


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"127.0.0.1:{free.getsockname()[1]}"


# The command line, with less patience for a process that has gone quiet.
IMPATIENT = """
from jaxbandit.cli import app, joining
joining._HEARTBEAT_SECONDS = 4
app.main()
"""


def two_processes(*arguments, **options):
    shared = "--coordinator", free_address(), "--processes", 2, *arguments
    return [command(*shared, "--process-id", index, **options) for index in range(2)]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_four_devices(tmp_path):
    finished(command("--out", tmp_path, JAX_NUM_CPU_DEVICES="4"))
    assert_matches_one_process(tmp_path, horizon=1000)


def test_two_processes_run_to_a_precision(tmp_path):
    first, second = map(finished, two_processes("--out", tmp_path, "--target-se", 0.03))
    assert json.loads(first)["results"][0]["regret_se"] <= 0.03
    assert second == ""
    assert_matches_one_process(tmp_path, horizon=1000, target_se=0.03)


def test_two_processes_find_each_other_from_slurm_variables(tmp_path):
    # JAX takes its port from the job's number, out of the last 4096.
    job = {
        "SLURM_JOB_ID": str(os.getpid()),
        "SLURM_STEP_NODELIST": "127.0.0.1",
        "SLURM_NTASKS": "2",
    }
    ranks = ({"SLURM_PROCID": rank, "SLURM_LOCALID": rank} for rank in "01")
    processes = [command("--coordinator", "slurm", "--out", tmp_path, **job, **r) for r in ranks]
    assert [bool(finished(process)) for process in processes] == [True, False]
    assert_matches_one_process(tmp_path, horizon=1000)


UNEQUAL_PROCESSES = """
import pathlib, shutil, signal, sys, time, jax, pytest
import jaxbandit as jb
from jaxbandit.simulation import checkpoints
from jaxbandit.simulation import cluster
from jaxbandit.simulation import layout

address, index, delay, folder = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
jax.distributed.initialize(address, 2, index)
jax.devices()
if index:
    layout.CPU = layout.CPU._replace(block_cells=2**10, call_work=2**20)
    combined = cluster.combined
    cluster.combined = lambda tally: time.sleep(delay) or combined(tally)
    time.sleep(delay)

def run(**options):
    arms = jb.Bernoulli([0.5, 0.45])
    return jb.simulate({"UCB": jb.UCB()}, arms, horizon=1000, times=100, **options)

result = run()
delay = 0
with pytest.raises(ValueError, match="not running the same job: their seeds differ"):
    run(seed=index)

own = {"statistics": {"share": jb.statistics.share}, "keep": "counts"}
shared = run(**own)
assert abs(shared.share - shared.kept_counts.mean("replication") / 1000).max() < 1e-12
assert (shared.kept_counts.sum("arm") == 1000).all()

# The second process's file is put back to the end of the first round, as if it had been killed.
path, save = f"{folder}/run", checkpoints.Checkpoint.save
def save_and_copy(checkpoint, progress):
    save(checkpoint, progress)
    if index and progress.round.start == 0:
        shutil.copy(f"{path}.1", f"{path}.early")
checkpoints.Checkpoint.save = save_and_copy
whole = run(target_se=0.04, checkpoint=path)
assert whole.attrs["replications"] > 10_000
if index:
    shutil.copy(f"{path}.early", f"{path}.1")
assert run(target_se=0.04, checkpoint=path).identical(whole)

# Two copies of one process's file hold some replications twice and others not at all.
if index:
    shutil.copy(path, f"{path}.1")
with pytest.raises(ValueError, match="replications instead of"):
    run(target_se=0.04, checkpoint=path)
if not index:
    result.to_netcdf(f"{folder}/compare.nc")
"""


@pytest.mark.parametrize("delay", [0, pytest.param(35, marks=pytest.mark.slow)])
def test_unequal_processes_agree_on_a_layout_and_wait_for_each_other(tmp_path, delay):
    address = free_address()
    processes = [python("-c", UNEQUAL_PROCESSES, address, i, delay, tmp_path) for i in range(2)]
    try:
        for process in processes:
            finished(process)
    finally:
        for process in processes:
            process.kill()
    assert_matches_one_process(tmp_path, horizon=1000)


@pytest.mark.parametrize(
    ("variables", "devices"),
    [
        ({"NTASKS": "1"}, [0, 1, 2, 3]),
        ({"NTASKS": "2", "STEP_NUM_NODES": "2"}, [0, 1, 2, 3]),
        ({"NTASKS": "4", "LOCALID": "2"}, [2]),
        ({"STEP_TASKS_PER_NODE": "4(x2),2", "NODEID": "2", "LOCALID": "1"}, [1, 3]),
        ({"NTASKS": "2", "LOCALID": "1", "GPUS_ON_NODE": "8"}, [0, 1, 2, 3]),
    ],
)
def test_slurm_tasks_use_every_gpu(variables, devices):
    slurm = {f"SLURM_{name}": value for name, value in ({"LOCALID": "0"} | variables).items()}
    assert slurm_devices(slurm | {"CUDA_VISIBLE_DEVICES": "4,5,6,7"}) == devices
    assert slurm_devices({"CUDA_VISIBLE_DEVICES": "4,5,6,7"}) is None


@pytest.mark.parametrize("victim", [1, pytest.param(0, marks=pytest.mark.slow)])
def test_sigterm_ends_a_process_and_so_the_other(tmp_path, victim):
    processes = two_processes(
        "--replications",
        2e9,
        "--checkpoint",
        tmp_path / "run",
        "--out",
        tmp_path,
        program=("-c", IMPATIENT),
    )
    try:
        wait_for(lambda: (tmp_path / "run").exists() and (tmp_path / "run.1").exists())
        processes[victim].terminate()
        assert processes[victim].wait(timeout=10) == -signal.SIGTERM
        processes[1 - victim].communicate(timeout=120)
        assert processes[1 - victim].returncode != 0
    finally:
        for process in processes:
            process.kill()
            process.communicate()


def test_ctrl_c_ends_a_run_of_any_length(tmp_path):
    process = command("--horizon", 2e9, "--checkpoint", tmp_path / "run", "--out", tmp_path)
    try:
        wait_for((tmp_path / "run").exists)
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60) == ("", "")
        assert process.returncode == 130
    finally:
        process.kill()


def test_ctrl_c_does_not_wait_for_a_recursion(tmp_path):
    # The recursion would outlast the timeout several times over.
    program = """
import os, signal, threading, jax
from jaxbandit.cli.app import main

def interrupt_once_compiled(event, _, **details):
    if event.endswith("backend_compile_duration") and details["fun_name"] == "jit(totals)":
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()

jax.monitoring.register_event_duration_secs_listener(interrupt_once_compiled)
main()
"""
    job = "--policy", "UCB", "--family", "gaussian", "--horizon", 2200, "--method", "exact"
    process = python("-c", program, "surface", *job, "--out", tmp_path)
    try:
        assert process.communicate(timeout=60) == ("", "")
        assert process.returncode == 130
    finally:
        process.kill()


@pytest.mark.parametrize("call_work", [2**19, 2**16])
def test_resuming_after_many_interruptions_loses_and_repeats_nothing(
    tmp_path, monkeypatch, call_work
):
    monkeypatch.setattr(layout, "CPU", layout.CPU._replace(call_work=call_work))
    expected, dice = run(), random.Random(0)
    save, saves = Checkpoint.save, []

    def save_and_maybe_die(checkpoint, progress):
        if dice.random() < 0.5:
            raise KeyboardInterrupt
        save(checkpoint, progress)
        saves.append(progress.chunks_done)

    monkeypatch.setattr(Checkpoint, "save_if_due", save_and_maybe_die)
    result, attempts = None, 0
    while result is None:
        attempts += 1
        try:
            result = run(checkpoint=tmp_path / "run")
        except KeyboardInterrupt:
            continue
    assert attempts > 2
    assert saves == sorted(saves)
    xr.testing.assert_identical(result, expected)
    xr.testing.assert_identical(run(checkpoint=tmp_path / "run"), expected)


@pytest.mark.slow
@pytest.mark.parametrize(("horizon", "replications"), [(1000, 40_000_000), (10**8, 100)])
def test_twenty_kills(tmp_path, horizon, replications):
    path, dice, kills = tmp_path / "run", random.Random(0), 0
    arguments = (
        "--horizon",
        horizon,
        "--replications",
        replications,
        "--checkpoint",
        path,
        "--out",
        tmp_path,
    )
    for _ in range(20 if horizon == 1000 else 5):
        before = path.exists() and path.stat().st_mtime_ns
        process = command(*arguments)
        wait_for(lambda before=before: path.exists() and path.stat().st_mtime_ns != before)
        time.sleep(dice.uniform(0, 1.6))
        process.kill()
        process.communicate()
        kills += process.returncode == -signal.SIGKILL
    assert kills == (20 if horizon == 1000 else 5)
    finished(command(*arguments))
    assert_matches_one_process(tmp_path, horizon=horizon, replications=replications)

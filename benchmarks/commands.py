"""Whole commands, imports and compilation included; and how soon Ctrl-C ends them."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import timing

COMMANDS = (
    "--help",
    "surface",
    "surface --policy UCB --arms 50",
    "compare --means 0.5,0.45,0.3",
    "compare --policy UCB --policy Thompson",
    "minimax --family gaussian --horizon 50 --max-gap 2.83",
    "tune",
    "benchmark",
    "plan --items 30000 --stages 10 --max-gap 0.2",
    "plan --items 1e6 --stages 50 --max-gap 0.05 --out long.json",
    "plan --items 1e8 --stages 5 --max-gap 0.01 --baseline 0.03 --out large.json",
    "next plan.json",
    "next large.json ten_million_rows.csv",
)
INTERRUPTED = (
    "compare --means 0.5,0.4 --horizon 2e9",
    "compare --means 0.5,0.4 --replications 2e9 --checkpoint run",
    "surface --horizon 6000 --method exact",
    "minimax --family gaussian --horizon 200",
)
_RUN_FOR = 7


def _start(command, folder):
    words = sys.executable, "-m", "jaxbandit", *command.split()
    cache = {"XDG_CACHE_HOME": f"{folder}/cache"}
    return subprocess.Popen(words, cwd=folder, env=os.environ | cache, stdout=subprocess.DEVNULL)


def _wait(process, status):
    seconds = timing.seconds(process.wait)
    assert process.returncode == status
    return seconds


def run():
    # A shell's background jobs ignore SIGINT, and their children would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder:
        rows = "stage,arm,outcome\n" + "1,A,0\n1,B,0\n1,A,1\n1,B,0\n" * 2_500_000
        Path(folder, "ten_million_rows.csv").write_text(rows)
        timing.print_header("Commands", "Command", "First, s", "With the cache, s")
        for command in COMMANDS:
            shutil.rmtree(Path(folder, "cache/jaxbandit"), ignore_errors=True)
            first = _wait(_start(command, folder), 0)
            again = f"{command} --overwrite" if command.startswith("plan") else command
            timing.print_row(f"`jaxbandit {command}`", first, _wait(_start(again, folder), 0))
        timing.print_header(f"Ctrl-C after {_RUN_FOR} s", "Command", "Seconds to stop")
        for command in INTERRUPTED:
            process = _start(command, folder)
            time.sleep(_RUN_FOR)
            process.send_signal(signal.SIGINT)
            timing.print_row(f"`jaxbandit {command}`", _wait(process, 130))

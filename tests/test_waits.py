"""The compilation cache, the progress line, and the benchmark command."""

import contextlib
import os
import subprocess
import sys
import time

import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit.benchmark import checks, speeds
from jaxbandit.cli.app import main
from jaxbandit.utils import compilation_cache, progress

# Prints how many programs came from the cache, and how many went into it.
COUNTING = """
import collections, atexit, jax
from jaxbandit.cli import app

events = collections.Counter()
jax.monitoring.register_event_listener(lambda name, **_: events.update([name.split("_")[-1]]))
atexit.register(lambda: print(events["hits"], events["misses"]))
app.app.command("add")(lambda: print(jax.jit(lambda x: x + 1)(1.5)))
app.main()
"""

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it sets XDG_CACHE_HOME")


def cache_use(home, *options):
    own = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    command = sys.executable, "-c", COUNTING, "add", *options
    environment = own | {"XDG_CACHE_HOME": str(home)}
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    result, hits, writes = process.stdout.split()
    assert result == "2.5"
    return int(hits), int(writes)


@linux_only
def test_the_cache_serves_a_second_command_and_mends_a_cut_off_entry(tmp_path):
    assert cache_use(tmp_path, "--no-cache") == (0, 0)
    assert not (tmp_path / "jaxbandit").exists()
    assert cache_use(tmp_path) == (0, 1)
    assert (tmp_path / "jaxbandit").stat().st_mode & 0o777 == 0o700
    (entry,) = tmp_path.glob("jaxbandit/*/*")
    entry.write_bytes(entry.read_bytes()[:100])
    assert cache_use(tmp_path) == (0, 1)
    assert cache_use(tmp_path) == (1, 0)


@linux_only
def test_there_is_no_cache_where_others_can_write_or_nobody_can(tmp_path):
    (tmp_path / "jaxbandit").mkdir()
    (tmp_path / "jaxbandit").chmod(0o777)
    (tmp_path / "file").touch()
    assert cache_use(tmp_path) == cache_use(tmp_path / "file") == (0, 0)


def test_the_cache_keeps_the_latest_entries_that_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(compilation_cache, "_MOST_BYTES", 250)
    for age, name in enumerate(["new/a-cache", "old/b-cache", "new/c-cache", "old/d-cache"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, (1000 - age, 1000))
    compilation_cache._trim(tmp_path)
    assert sorted(path.name for path in tmp_path.glob("*/*")) == ["a-cache", "b-cache"]


@pytest.fixture
def lines(monkeypatch):
    """For each progress line, the shares that it was moved by."""
    opened = []

    def line(label, done):
        opened.append([done])
        return contextlib.nullcontext(opened[-1].append)

    monkeypatch.setattr(progress, "_line", line)
    return opened


@pytest.mark.parametrize(
    "job",
    [
        lambda: jb.worst_case(
            jb.UCB(), jb.Bernoulli.within(), horizon=20, method="simulate", replications=5000
        ),
        lambda: jb.risk_curve({"a": jb.UCB(), "b": jb.UCB(1)}, jb.Gaussian.within(1), horizon=15),
        lambda: jb.minimax(jb.Bernoulli.within(), horizon=5),
        lambda: jb.tune(jb.Threshold(), jb.Gaussian.within(1), horizon=100),
    ],
)
def test_a_job_has_one_line_that_moves_through_it_in_steps(job, lines):
    job()
    (shares,) = lines
    assert min(shares) >= 0
    assert max(shares) < 0.4
    assert 0.8 < sum(shares) < 1 + 1e-9


def test_a_long_compiled_call_is_followed_by_the_clock(lines):
    deadline = time.monotonic() + 60
    with progress.progress_bar("evaluating") as meter, meter.timed_part(1, seconds=1.01):
        while meter.done == 0:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert meter.done < 1
    assert np.isclose(sum(lines[0]), 1)


def test_the_benchmark_checks_and_times(cli, monkeypatch):
    monkeypatch.setattr(checks, "_REPLICATIONS", 10_000)
    monkeypatch.setattr(speeds, "_SECONDS", 0.01)
    monkeypatch.setattr(speeds, "CASES", speeds.CASES[:1])
    report = cli("benchmark", "--json")
    assert [check["passed"] for check in report["checks"]] == [True] * checks.COUNT
    (speed,) = report["speeds"]
    assert (speed["policy"], speed["arms"]) == ("UCB", 2)
    assert min(speed["pulls_per_second"], speed["plain_pulls_per_second"]) > 0


def test_the_benchmark_fails_on_a_wrong_result(capsys, monkeypatch):
    monkeypatch.setattr(checks, "_REPLICATIONS", 10_000)
    monkeypatch.setattr(checks, "_KNOWN", [checks._THRESHOLD._replace(policy=jb.Threshold(0.3))])
    monkeypatch.setattr(speeds, "CASES", [])
    with pytest.raises(SystemExit, match="1"):
        main(["benchmark"])
    assert capsys.readouterr().out.count("FAILED") == 1

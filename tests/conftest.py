import json
import os
from pathlib import Path

import jax
import matplotlib
import matplotlib.pyplot as plt
import pytest

from jaxbandit.cli.app import main

matplotlib.use("agg")

# Compiling is most of the tests' time. Every core has a worker, so splitting it only adds overhead.
FLAGS = [os.environ.get("XLA_FLAGS", ""), "--xla_cpu_parallel_codegen_split_count=1"]
# Before 0.11, the package has XLA's older code generator compile the recursions, in 60% of the
# time, and the newer one its simulations. This gives the tests' own `jit` calls the older one too.
if jax.__version_info__ < (0, 11):
    FLAGS.append("--xla_cpu_use_fusion_emitters=false")
os.environ["XLA_FLAGS"] = " ".join(FLAGS).strip()

MAPPINGS = Path("/proc/self/maps")


@pytest.fixture(scope="session", autouse=True)
def shared_compilations(tmp_path_factory):
    """Workers and subprocesses compile many of the same programs; this run's folder shares them."""
    base = tmp_path_factory.getbasetemp()
    folder = str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "compiled")
    settings = {
        "jax_compilation_cache_dir": folder,
        "jax_persistent_cache_min_compile_time_secs": 0,
    }
    for name, value in settings.items():
        jax.config.update(name, value)
        os.environ[name.upper()] = str(value)
    os.environ["MPLBACKEND"] = "agg"


@pytest.fixture(scope="module", autouse=True)
def released_resources():
    """Each compiled program holds memory mappings, of which Linux allows a process 65,530."""
    yield
    plt.close("all")
    if not MAPPINGS.exists() or MAPPINGS.read_bytes().count(b"\n") > 30_000:
        jax.clear_caches()


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command in a scratch folder, and return what it printed, parsed if it is JSON."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.err
        if status:
            assert len(printed.err.splitlines()) == 1
            return printed.err
        assert printed.err == ""
        return json.loads(printed.out) if "--json" in arguments else printed.out

    return run

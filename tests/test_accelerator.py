"""An accelerator's form of the engine, run on the CPU; and the choice of device."""

import contextlib
import json
import os
import subprocess
import sys
from unittest import mock

import inexact_division
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from support import TWO_ARMED, interrupted, policies_for

import jaxbandit as jb
from jaxbandit.numerics.unstacking import call_unstacked, is_unstacked, stack, unstack
from jaxbandit.risk import effort
from jaxbandit.simulation import gpu_kernel, layout

POLICIES = policies_for(0.5531, 0.6, 0.1) | TWO_ARMED
# Between them: ties, noise, weights and state. Tests further down commit.
QUICK = "UCB", "Thompson", "MirrorDescent"
T4, H100 = layout.accelerator(11 * 2**30), layout.accelerator(60 * 2**30)
SMALL = layout.accelerator(2**24)


@contextlib.contextmanager
def accelerator(hardware=SMALL, fused=2):
    """A CPU compiles many fused steps slowly, so most tests take two."""
    with (
        mock.patch.object(layout, "hardware_of", return_value=hardware),
        mock.patch.object(gpu_kernel, "_MOST_FUSED", fused),
    ):
        yield


def assert_both_forms_agree(policy, bandit, hardware=SMALL, fused=2, **settings):
    settings = {"horizon": 43, "replications": 700, "keep": "counts"} | settings
    expected = jb.simulate(policy, bandit, **settings)
    with accelerator(hardware, fused), mock.patch("jaxbandit.simulation.chunks.cpu_kernel", None):
        result = jb.simulate(policy, bandit, **settings)
    # Another order of operations may round a near-tie the other way.
    same = (result.kept_counts == expected.kept_counts).all("arm")
    assert same.mean() > 0.995
    if same.all():
        xr.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-6)
    return bool(same.all())


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n in QUICK else pytest.mark.slow) for n in POLICIES]
)
def test_each_policy_gives_the_cpus_replications(name):
    means = [0.6, 0.5] if name in TWO_ARMED else [0.6, 0.5, 0.3]
    batch_size = 4 if name == "BatchBayes" else 1
    assert_both_forms_agree(POLICIES[name], jb.Bernoulli(means), batch_size=batch_size, horizon=64)


@pytest.mark.parametrize("fused", [3, pytest.param(16, marks=pytest.mark.slow)])
def test_kernels_that_do_not_divide_a_call(fused):
    arms = jb.Bernoulli(np.linspace(0.2, 0.6, 4))
    assert gpu_kernel.stride_for(np.array([512])) == 256
    assert_both_forms_agree(jb.UCB(c=0.53), arms, fused=fused, horizon=512)


def test_every_output_over_a_sweep_a_grid_and_several_slices():
    assert assert_both_forms_agree(
        {"UCB": jb.UCB(c=[0.31, 0.53]), "Threshold": jb.Threshold()},
        jb.Bernoulli.grid([0.2, 0.5], [0.3, 0.4, 0.6]),
        SMALL._replace(call_work=2**18),
        horizon=103,
        batch_size=2,
        times=[7, 40, 41, 100],
        quantiles=[0.1, 0.9],
        statistics={"bias": jb.statistics.bias},
        keep=["counts", "leader", "stopped_at", "totals"],
    )


COURSES = np.random.default_rng(0).random((5, 3, 2))


@pytest.mark.parametrize(
    ("policy", "bandit", "batch_size"),
    [
        (jb.UCB(), jb.Bernoulli.prior(COURSES[:, 0]), 1),
        (jb.SlidingWindowUCB(9), jb.Delayed(jb.Exponential.prior(COURSES), 3), 2),
        *[
            pytest.param(*each, marks=pytest.mark.slow)
            for each in [
                (jb.Thompson(), jb.Gaussian.prior(lambda key: jax.random.normal(key, (3,))), 1),
                (jb.EXP3(0.2), jb.Delayed(jb.Bernoulli.over_time(COURSES), 5), 1),
                (jb.Threshold(), jb.Delayed(jb.Poisson.over_time(COURSES[0]), 5), [4] * 10 + [3]),
                (jb.UCBV(), jb.Empirical(COURSES.reshape(2, -1)), 3),
                (jb.Thompson(prior=(0.5, 2)), jb.Poisson([1, 2.5]), 1),
            ]
        ],
    ],
)
def test_priors_drift_delay_and_other_families(policy, bandit, batch_size):
    assert_both_forms_agree(policy, bandit, batch_size=batch_size, times=[7, 40])


def test_curves_of_a_block_that_has_committed():
    policy, bandit = jb.ExploreThenCommit(0.1), jb.Gaussian([0.6, 0.5])
    with mock.patch.object(gpu_kernel, "skip", wraps=gpu_kernel.skip) as skip:
        hardware = SMALL._replace(call_work=2**16)
        assert assert_both_forms_agree(policy, bandit, hardware, horizon=300, times=9)
    assert skip.called


@pytest.mark.parametrize("arms", [17, 40])
def test_more_arms_than_fit_in_registers(arms):
    assert assert_both_forms_agree(jb.UCB(c=0.53), jb.Bernoulli(np.linspace(0.2, 0.6, arms)))


class Ranked(jb.Policy):
    """It has state, and operations that cannot be taken element by element."""

    def init(self, problem):
        return jnp.zeros(problem.arms)

    def choose(self, seen, prepared, noise):
        return jb.Choice(jnp.argsort(jnp.argsort(seen.state)) + 3.1 / jnp.sqrt(seen.n))

    def update(self, seen, prepared, outcome):
        return (0.9 * seen.state).at[outcome.arm].add(outcome.total)


class Uniform(jb.Bandit):
    @staticmethod
    def sample(key, mean, sd):
        return mean + sd * 12**0.5 * (jax.random.uniform(key) - 0.5)


def test_a_users_policy_on_a_users_family():
    assert_both_forms_agree(Ranked(), Uniform([0.6, 0.5, 0.3]))


def test_resuming_in_either_form(tmp_path):
    def run(**options):
        arms = jb.Bernoulli([0.6, 0.5, 0.3])
        return jb.simulate(jb.UCB(), arms, horizon=64, replications=40_000, times=3, **options)

    expected = run()
    for begins, ends in (
        (accelerator, contextlib.nullcontext),
        (contextlib.nullcontext, accelerator),
    ):
        path = tmp_path / begins.__name__
        with begins(), interrupted():
            run(checkpoint=path)
        with ends():
            xr.testing.assert_allclose(run(checkpoint=path), expected, rtol=1e-9)


def test_the_traced_regret_and_its_gradient():
    def regret(c):
        arms = jb.Bernoulli([[0.6, 0.5], [0.3, 0.5]])
        settings = {"horizon": 21, "replications": 500, "key": jax.random.key(0)}
        return jb.expected_regret(jb.UCB(c), arms, **settings).sum()

    expected = jax.value_and_grad(regret)(0.53)
    with accelerator():
        assert np.allclose(jax.value_and_grad(regret)(0.53), expected, rtol=1e-4)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, m: (x - x.max(), m.sum(1), m.min(0), m.prod(), (m > 0).any(0), (x > -1).all()),
        lambda x, m: (m @ x, m @ m.T, jnp.einsum("ij,ij->i", m, m), jnp.outer(x, x)),
        lambda x, m: (x.cumsum(), jax.lax.cummax(m, 1, reverse=True), jax.nn.softmax(x)),
        lambda x, m: (x.argmax(), m.argmin(0), jnp.where(x > 0, jnp.nan, x).argmax()),
        lambda x, m: (
            x[::-1],
            m[1, ::2],
            m.T.reshape(2, 6),
            jnp.r_[x, m[0]],
            jnp.stack([x, -x], 1),
        ),
        lambda x, m: (jnp.split(x, [1]), jnp.unstack(m), jnp.arange(4) * x, jnp.eye(3) @ m),
        lambda x, m: (jnp.sort(x), x[x.argmin()], jnp.tile(x, 30).sum(), x.at[2].set(m[0, 0])),
    ],
)
def test_unstacking_changes_no_value(function):
    rng = np.random.default_rng(0)
    arrays = (rng.normal(size=shape).astype(np.float32) for shape in [4, (3, 4)])

    @jax.jit
    def both(*arrays):
        parts = call_unstacked(function, *map(unstack, arrays))
        return jax.tree.map(stack, parts, is_leaf=is_unstacked), function(*arrays)

    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-5, strict=True), *both(*arrays))


def printed(*arguments, **environment):
    command = sys.executable, *arguments
    process = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


@pytest.mark.parametrize(
    "fault", ["reciprocal", *(pytest.param(way, marks=pytest.mark.slow) for way in ("up", "down"))]
)
def test_ties_and_divergences_under_inexact_division(fault):
    expected = pytest.approx(inexact_division.results(), rel=1e-5)
    found = printed(inexact_division.__file__, fault, *["--unmended"] * (fault == "reciprocal"))
    assert found["misrounded"] < 1e-5
    assert found["mended"] == expected
    assert found.get("unmended") != expected


def search_rounds(replications):
    """The points and replications of each round of a search on two Bernoulli arms."""
    search = effort.SIMULATED
    yield from ((search.levels * gaps, search.coarse_share * replications) for gaps in (18, 25))
    yield from ((15 * peaks, share * replications) for peaks, share, _ in search.rounds)
    yield effort.CURVE_GAPS, effort.CURVE_SHARE * replications


@pytest.mark.parametrize("hardware", [T4, H100])
@pytest.mark.parametrize("arms", [2, 10])
def test_layouts_fill_the_device(hardware, arms):
    rng = np.random.default_rng(0)
    jobs = [(101**2, 512), *search_rounds(8e5 / arms), *search_rounds(2e6)]
    jobs += [(1, count) for count in (70_000, *np.geomspace(1e4, 1e8, 41))]
    jobs += zip(10 ** rng.uniform(0, 4, 60), 10 ** rng.uniform(2, 6, 60), strict=True)
    for points, replications in np.round(jobs).astype(int).tolist():
        chosen = layout.Layout.of(hardware, layout.Size(points, replications, arms, 1000))
        chunks = chosen.chunks(points, points, range(replications))
        asked = [len(chunk.points) * len(chunk.replications) for chunk in chunks]
        width = chosen.room * chosen.lanes
        assert sum(asked) == points * replications
        assert sum(asked) >= 0.85 * len(asked) * width, (points, replications)
        assert width >= min(0.95 * 2**16, points * replications)
        assert width * arms <= 1.05 * hardware.block_cells


def test_blocks_follow_the_memory_and_need_no_report_of_it():
    def lanes(statistics):
        device = mock.Mock(platform="gpu", memory_stats=lambda: statistics)
        chosen = layout.Layout.of(layout.hardware_of(device), layout.Size(1, 10**9, 2, 1000))
        return chosen.room * chosen.lanes

    assert lanes({"bytes_limit": 2**28}) < lanes(None) < lanes({"bytes_limit": 2**36})


# A second CPU device stands in for an accelerator, and is JAX's default.
PLACED = """
import json, jax, jaxbandit as jb
from jaxbandit.simulation import gpu_kernel, layout
from jaxbandit.utils import placement

other, cpu = jax.devices()
jax.local_devices = lambda backend=None: [cpu if backend == "cpu" else other]
layout.hardware_of = lambda device: layout.CPU if device == cpu else layout.accelerator(2**26)
placement._LEAST_WORK, gpu_kernel._MOST_FUSED, used = 1e6, 1, set()

def noting(function):
    def call(*arguments):
        result = function(*arguments)
        used.update(*(leaf.devices() for leaf in jax.tree.leaves(result)))
        return result
    return call

jax.block_until_ready, gpu_kernel.advance = map(noting, (jax.block_until_ready, gpu_kernel.advance))

def where(function, *arguments, **options):
    used.clear()
    function(jb.UCB(), *arguments, **options)
    return sorted("cpu" if device == cpu else "other" for device in used)

arms, over = jb.Bernoulli([0.6, 0.5]), jb.Bernoulli.within()
small, large = {"horizon": 10, "replications": 20_000}, {"horizon": 100, "replications": 20_000}
found = {
    "small": where(jb.simulate, arms, **small),
    "narrow": where(jb.simulate, arms, horizon=1000, replications=1000),
    "large": where(jb.simulate, arms, **large),
    "rounds that add up": where(jb.worst_case, over, method="simulate", **small),
    "small recursion": where(jb.exact, arms, horizon=10),
    "large recursion": where(jb.exact, arms, horizon=60),
}
with jax.default_device(other):
    found["small, as asked"] = where(jb.simulate, arms, **small) + where(jb.exact, arms, horizon=10)
with jax.default_device(cpu):
    found["large, as asked"] = where(jb.simulate, arms, **large) + where(jb.exact, arms, horizon=60)
print(json.dumps(found))
"""


def test_only_large_wide_work_leaves_the_cpu_unless_a_device_is_asked_for():
    assert printed("-c", PLACED, JAX_NUM_CPU_DEVICES="2") == {
        "small": ["cpu"],
        "narrow": ["cpu"],
        "large": ["other"],
        "rounds that add up": ["other"],
        "small recursion": ["cpu"],
        "large recursion": ["other"],
        "small, as asked": ["other", "other"],
        "large, as asked": ["cpu", "cpu"],
    }

"""`tune` against Nelder-Mead and a grid on the same objective; and two simulated gradients."""

import itertools
import time

import jax
import jax.numpy as jnp
import numpy as np
import optax
import timing
from scipy import optimize

import jaxbandit as jb
from jaxbandit.tuning.coordinates import Coordinates

HORIZON = 30_000
OVER, GAPS = jb.Gaussian.within(1), jb.Gaussian.gaps(np.geomspace(0.25 / HORIZON**0.5, 1, 115))


class BarPerLook(jb.Policy):
    """Twelve looks, each with its own bar for z, and then the leader."""

    bars: jax.Array = jb.param(above=0, vector=True, smooth=True)

    shift_invariant = two_arms_only = True

    def schedule(self, horizon, whole):
        return jb.Schedule.staged(horizon, np.geomspace(0.006, 0.5, 12) * horizon, 1, whole)

    def choose(self, seen, prepared, noise):
        z = jnp.abs(seen.means[0] - seen.means[1]) / jnp.sqrt((1 / seen.n).sum())
        commit = jnp.where(seen.step % 2 == 0, z - self.bars[seen.step // 2 - 1], -jnp.inf)
        return jb.Choice(jnp.where(seen.step < 24, seen.lag, seen.means), commit)


def _start(name):
    if name == "Adaptive":
        return jb.Adaptive(alpha=0.8, split=0.05, first=2, looks=4, batches=6)
    return BarPerLook(np.full(12, 2.0))


def _minimise(name, method):
    """The scaled worst case reached, the evaluations, and the seconds with compilation."""
    began, start = time.perf_counter(), _start(name)
    if method == "tune":
        tuned = jb.tune(start, OVER, horizon=HORIZON)
        return tuned.scaled_regret, tuned.evaluations, time.perf_counter() - began
    space, values = Coordinates(start, None, HORIZON), {}
    worst = jax.jit(lambda x: jb.expected_regret(space.traced(x), GAPS, horizon=HORIZON).max())

    def objective(point):
        values[tuple(point)] = (
            np.inf
            if space.policy(point) is None
            else np.nan_to_num(float(worst(point)), nan=np.inf)
        )
        return values[tuple(point)]

    size = len(space.start)
    if method == "Nelder-Mead":
        simplex = space.start + np.r_[np.zeros((1, size)), 0.5 * np.eye(size)]
        options = {
            "initial_simplex": simplex,
            "adaptive": True,
            "xatol": 1e-3,
            "fatol": 1e-3,
            "maxfev": 5000,
        }
        optimize.minimize(objective, space.start, method=method, options=options)
    else:
        axes = (
            [np.linspace(-1, 1, 12), np.linspace(-2, 3, 12), np.linspace(0, 7, 12)]
            if size == 3
            else [[-0.5, 0.1]] * size
        )
        for offset in itertools.product(*axes):
            objective(space.start + offset)
    best = space.policy(np.array(min(values, key=values.get)))
    return (
        jb.worst_case(best, OVER, horizon=HORIZON).scaled_regret,
        len(values),
        time.perf_counter() - began,
    )


def _estimators():
    """Threshold's slope in alpha at 0.45, where the exact one is -0.6037, from 40,960 runs each."""
    bandit = jb.Gaussian([3.78 / 1000**0.5, 0])

    def regret(alpha, key, replications):
        options = {"horizon": 1000, "key": key, "replications": replications}
        return jb.expected_regret(jb.Threshold(alpha), bandit, **options) / 1000**0.5

    def gaussian(key):
        # The same variance of perturbation as the uniform one over +-10%.
        smoothed = optax.perturbations.make_perturbed_fun(
            lambda alpha: regret(jax.lax.stop_gradient(alpha), key, 1024),
            num_samples=39,
            sigma=0.045 / 3**0.5,
            noise=optax.perturbations.Normal(),
            use_baseline=True,
        )
        return jax.grad(lambda alpha: smoothed(jax.random.fold_in(key, 1), alpha))(0.45)

    return {
        "Central difference (used)": jax.jit(lambda key: jax.grad(regret)(0.45, key, 20_480)),
        "Score function of a Gaussian perturbation": jax.jit(gaussian),
    }


def run():
    timing.print_header("Tuning", "Policy", "Method", "Scaled worst case", "Evaluations", "Seconds")
    for name, method in itertools.product(("Adaptive", "12 bars"), ("tune", "Nelder-Mead", "grid")):
        reached, *cost = timing.in_new_process(_minimise, name, method)
        timing.print_row(name, method, f"{reached:.4f}", *cost)
    timing.print_header(
        "Simulated gradients", "Estimator", "Mean", "Standard error", "Variance x seconds"
    )
    for label, slope in _estimators().items():
        float(slope(jax.random.key(0)))
        began = time.perf_counter()
        slopes = np.array([float(slope(jax.random.key(seed))) for seed in range(40)])
        each = (time.perf_counter() - began) / 40
        timing.print_row(
            label, slopes.mean(), slopes.std(ddof=1) / 40**0.5, slopes.var(ddof=1) * each
        )

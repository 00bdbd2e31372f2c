"""What several test files share."""

import contextlib
import dataclasses
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit.simulation.checkpoints import Checkpoint

ROOT = Path(__file__).parent.parent


def agrees(value, expected, *errors):
    """Within four standard errors; the last term is for results with no noise."""
    error = np.sqrt(sum(np.asarray(each, float) ** 2 for each in errors))
    return bool((np.abs(np.asarray(value) - np.asarray(expected)) <= 4 * error + 1e-6).all())


def scaled_gaps(gaps, horizon, sd=1.0):
    return jb.Gaussian.gaps(np.asarray(gaps) / np.sqrt(horizon), sd)


def policies_for(eta, best, gap):
    """Every policy that takes any number of arms, by name."""
    return {
        "UCB": jb.UCB(),
        "MOSS": jb.MOSS(),
        "KLUCB": jb.KLUCB(),
        "IMED": jb.IMED(),
        "Thompson": jb.Thompson(),
        "EpsilonGreedy": jb.EpsilonGreedy(epsilon=0.1),
        "NoMR": jb.NoMR(eta=eta),
        "NoMR with c": jb.NoMR(eta=eta, c=0.001),
        "VZ": jb.VZ(eta=eta),
        "RS": jb.RS(eta=eta),
        "GCLStar": jb.GCLStar(best_mean=best),
        "APT": jb.APT(threshold=best),
        "BPR": jb.BPR(best_mean=best, gap=gap),
        "BL": jb.BL(best_mean=best, gap=gap),
        "MirrorDescent": jb.MirrorDescent(),
        "UCBV": jb.UCBV(range=1),
        "BayesUCB": jb.BayesUCB(),
        "TopTwoThompson": jb.TopTwoThompson(),
        "Gittins": jb.Gittins(0.9),
        "EXP3": jb.EXP3(0.2),
        "SlidingWindowUCB": jb.SlidingWindowUCB(20, c=0.5),
        "DiscountedUCB": jb.DiscountedUCB(0.9, c=0.5),
        "ExploreThenCommit": jb.ExploreThenCommit(share=0.3),
    }


TWO_ARMED = {
    "Threshold": jb.Threshold(),
    "Anscombe": jb.Anscombe(),
    "BatchBayes": jb.BatchBayes(),
    "Adaptive": jb.Adaptive(split=0.25, looks=2, batches=4),
}


@contextlib.contextmanager
def compilations():
    """Collects the names of the programs that are lowered, whether or not a cache has them."""
    names = []

    def listen(event, _, **details):
        if event.endswith("jaxpr_to_mlir_module_duration"):
            names.append(details["fun_name"])

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield names
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


@contextlib.contextmanager
def interrupted():
    """The run in here must save its checkpoint after some chunks, and is then stopped."""

    def save_and_die(checkpoint, progress):
        if progress.chunks_done:
            checkpoint.save(progress)
            raise KeyboardInterrupt

    with (
        mock.patch.object(Checkpoint, "save_if_due", save_and_die),
        pytest.raises(KeyboardInterrupt),
    ):
        yield


class Holder(jb.Policy):
    inner: jb.Policy

    def choose(self, seen, prepared, noise):
        return self.inner.choose(seen, prepared, noise)


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Network:
    """A pytree with a function among its leaves, as an Equinox module has."""

    weights: np.ndarray
    activation: object

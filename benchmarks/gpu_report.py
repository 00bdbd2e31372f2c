"""Compile the package for a T4 and an H100 with neither present, and print the compiler's counts.

Nothing is run on a GPU, so these are not speeds. The rows also go to out/gpu-report.json.
"""

import argparse
import contextlib
import json
import os
import re
import sys
from pathlib import Path
from unittest import mock

os.environ["JAX_PLATFORMS"] = "cpu"

import cards
import jax
import numpy as np
import timing

import jaxbandit as jb
from jaxbandit.model.sweep import Sweep
from jaxbandit.numerics import division
from jaxbandit.simulation import gpu_kernel, layout, reduction
from jaxbandit.simulation.chunks import Chunks
from jaxbandit.simulation.job import Job
from jaxbandit.simulation.request import Request

OUT = Path(__file__).parent.parent / "out/gpu-report.json"
REPLICATIONS = 10**8
# These read tables or earlier steps, or have too many draws for a thread's registers. All others
# take at most one large kernel a step.
IN_MEMORY = "BatchBayes|Adaptive|Gittins|BayesUCB|TopTwo|SlidingWindow|delay|Empirical|at once"
MOST_SPILLED_BYTES = 32
# By policy and arms.
MOST_BYTES = {("UCB", 2): 4, ("UCB", 10): 20, ("Thompson", 2): 16}

# Small jobs that between them call every other program which may be sent to a GPU.
FUNCTIONS = {
    "simulate": lambda: jb.simulate(
        {"UCB": jb.UCB(), "Threshold": jb.Threshold()},
        jb.Bernoulli([0.5, 0.4]),
        horizon=2,
        times=2,
        statistics={"bias": jb.statistics.bias},
    ),
    "exact, Bernoulli": lambda: jb.exact(jb.UCB(), jb.Bernoulli([0.5, 0.4]), horizon=100),
    "exact, Gaussian": lambda: jb.exact(jb.UCB(), jb.Gaussian([0.5, 0.4]), horizon=30),
    "minimax, Bernoulli": lambda: jb.minimax(jb.Bernoulli.within(), horizon=5),
    "minimax, Gaussian": lambda: jb.minimax(jb.Gaussian.within(1), horizon=10),
    "tune, exact": lambda: jb.tune(jb.Threshold(), jb.Gaussian([0.3, 0]), horizon=50),
    "tune, simulated": lambda: jb.tune(
        jb.UCB(), jb.Bernoulli([0.5, 0.4, 0.3]), horizon=20, replications=10_000
    ),
}
SHORT_FUNCTIONS = "simulate", "exact, Bernoulli"


def step_row(card_name, name, policy, bandit, batch_size):
    """For the call that advances a large job's block."""
    card = cards.CARDS[card_name]
    schedule = jb.Schedule.of(timing.HORIZON, batch_size)
    job = Job(Sweep(policy, bandit, schedule), Request(REPLICATIONS, 0))
    chosen = job.layout(layout.accelerator(card.memory * 3 // 4))  # JAX takes that share.
    chunks = Chunks(job, chosen, fused=True)
    inputs = chunks.calls(next(chunks.of_round(range(REPLICATIONS))))[0].inputs.at(0)
    state = gpu_kernel.begin.eval_shape(inputs, chosen.lanes, job.recording)
    steps = gpu_kernel.stride_for(np.array([job.steps]))
    jax.clear_caches()  # So that the second card's time includes tracing too.
    compiled = cards.compile_for(
        card, gpu_kernel.advance, inputs, state, np.zeros(2, np.int32), steps
    )
    launches, lanes = cards.launches(compiled, may_wait="at once" in name), state.arm.size
    large = [kernel for kernel in launches if kernel.elements >= lanes]
    # The others only take the state apart and put it together, once in a call.
    stepping = [kernel for kernel in large if kernel.is_in_loop] or large
    code = cards.assembled(compiled)
    of_large = [code[kernel.name] for kernel in large if kernel.name in code]
    return {
        "card": card_name,
        "policy": name,
        "arms": bandit.arms,
        "large_kernels_per_step": len(stepping) / steps,
        "small_kernels_per_step": (len(launches) - len(large)) / steps,
        "bytes_per_pull": sum(kernel.bytes for kernel in launches) / lanes / steps,
        "instructions_per_pull": sum(each.instructions for each in of_large) / steps,
        "registers": max(each.registers for each in of_large),
        "spilled_bytes": max(each.spilled_bytes for each in of_large),
        "useful_share": chosen.useful_share(1, REPLICATIONS),
        "compile_seconds": compiled.seconds,
    }


def cases(arms):
    """By name: every policy on Bernoulli arms, and then every other bandit."""
    means, (bernoulli, gaussian) = timing.spread_means(arms), timing.every_bandit(arms)
    plain = bernoulli.pop("Bernoulli")
    for policy in timing.every_policy(means):
        if arms == 2 or not policy.two_arms_only:
            # BatchBayes solves a recursion over pairs of batches.
            yield (
                timing.name_of(policy),
                policy,
                plain,
                20 if isinstance(policy, jb.BatchBayes) else 1,
            )
    for name, bandit in (bernoulli | gaussian).items():
        yield f"UCB on {name}", jb.UCB(), bandit, 1
    if arms == 2:
        everything = jb.Delayed(jb.Poisson.prior([[means, means[::-1], means]] * 2), 100)
        yield "UCBV on all at once, in batches of 7", jb.UCBV(range=1), everything, 7
        for family in jb.Poisson, jb.Exponential:
            yield f"KLUCB on {family.__name__}", jb.KLUCB(), family(means), 1
            yield f"Thompson on {family.__name__}, in batches of 7", jb.Thompson(), family(means), 7


def faults(row):
    limits = {
        "bytes_per_pull": MOST_BYTES.get((row["policy"], row["arms"]), np.inf),
        "large_kernels_per_step": np.inf if re.search(IN_MEMORY, row["policy"]) else 1,
        "spilled_bytes": MOST_SPILLED_BYTES,
    }
    subject = "{policy} at {arms} arms on a {card}".format(**row)
    return [
        f"{subject}: {name} is over {most}" for name, most in limits.items() if row[name] > most
    ]


def programs_of(job):
    """Run a job on the CPU in an accelerator's form. Returns one call of each of its programs."""
    calls, jit = {}, jax.jit

    def recorded(jitted):
        def call(*arguments, **keywords):
            calls[jitted] = jax.config.jax_enable_x64, arguments, keywords
            return jitted(*arguments, **keywords)

        return mock.Mock(wraps=jitted, side_effect=call)

    def recording_jit(*arguments, **options):
        jitted = jit(*arguments, **options)
        return recorded(jitted) if "compiler_options" in options else jitted

    named = [(gpu_kernel, name) for name in ("begin", "at_time", "at_end")]
    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch("jax.jit", recording_jit))
        for module, name in *named, (reduction, "_by_tile_on_device"):
            patches.enter_context(mock.patch.object(module, name, recorded(getattr(module, name))))
        job()
    return calls


def function_rows(name):
    """In a new process, because the package keeps the programs that it has made."""
    with as_on_a_gpu():
        calls, rows = programs_of(FUNCTIONS[name]), []
        assert calls
        for card_name, card in cards.CARDS.items():
            seconds = []
            for jitted, (x64, arguments, keywords) in calls.items():
                with jax.enable_x64(x64):
                    seconds.append(cards.compile_for(card, jitted, *arguments, **keywords).seconds)
            rows.append((name, card_name, len(calls), sum(seconds), max(seconds)))
    return rows


@contextlib.contextmanager
def as_on_a_gpu():
    with (
        mock.patch.object(division, "is_exact", return_value=False),
        mock.patch.object(layout, "hardware_of", return_value=layout.accelerator(2**32)),
    ):
        yield


def main(short, only):
    timing.print_header(
        f"The step, as compiled by jax {jax.__version__}: counts, not timings on a GPU",
        *("Card", "Policy", "Arms", "Large kernels a step", "Small ones", "Bytes a pull"),
        *("Instructions a pull", "Registers", "Spilled bytes", "Useful lanes", "Compile, s"),
    )
    rows = []
    for arms in 2, 10:
        for name, *case in cases(arms):
            is_named = any(each == name or f" {each.lower()}" in name.lower() for each in only)
            if is_named if only else not short or (name, arms) in MOST_BYTES or "at once" in name:
                for card_name in cards.CARDS:
                    with as_on_a_gpu():
                        rows.append(step_row(card_name, name, *case))
                    timing.print_row(*rows[-1].values())
    OUT.parent.mkdir(exist_ok=True)
    OUT.write_text(json.dumps(rows, indent=1))
    if not only:
        timing.print_header(
            "The other programs", "Function", "Card", "Programs", "Compile, s", "The longest, s"
        )
        for name in SHORT_FUNCTIONS if short else FUNCTIONS:
            for row in timing.in_new_process(function_rows, name):
                timing.print_row(*row)
    return "\n".join(fault for row in rows for fault in faults(row)) or None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "only", nargs="*", metavar="name", help="only these policies, or bandits such as delay"
    )
    parser.add_argument("--short", action="store_true", help="the policies that have byte limits")
    sys.exit(main(**vars(parser.parse_args())))

"""On a GPU: check its results against the CPU's, then time it beside a plain `vmap(scan)`."""

import baselines
import jax
import numpy as np
import timing
from timing import HORIZON

import jaxbandit as jb


def _answers(platform=None):
    """A regret and its standard error for every policy, and for the recursions."""
    if platform:
        jax.config.update("jax_platforms", platform)
    means, answers = timing.spread_means(2), {}
    for policy in timing.every_policy(means):
        for family, batch in (jb.Bernoulli, 1), (jb.Bernoulli, 50), (jb.Gaussian, 1):
            if family.family in policy.families:
                result = jb.simulate(
                    policy, family(means), horizon=40 * batch, batch_size=batch, replications=1e5
                )
                answers[f"{policy}, {family.family}, {batch}"] = (
                    float(result.regret),
                    float(result.regret_se),
                )
    over = jb.Gaussian.within(1)
    exact = {
        "exact": jb.worst_case(jb.Threshold(), jb.Bernoulli.within(), horizon=200).regret,
        "Gaussian minimax": jb.minimax(over, horizon=15).upper,
        "Bernoulli minimax": jb.minimax(jb.Bernoulli.within(), horizon=5).upper,
        "tune": jb.tune(jb.Threshold(), over, horizon=100).regret,
    }
    return answers | {name: (value, 1e-4 * value) for name, value in exact.items()}


def check_and_time():
    on_cpu = timing.in_new_process(_answers, "cpu")
    for name, (value, error) in _answers().items():
        assert abs(value - on_cpu[name][0]) <= 4 * np.hypot(error, on_cpu[name][1]), name
    print(f"\nAll {len(on_cpu)} results agree with the CPU's.")
    timing.print_header(
        "Accelerator: millions of pulls a second",
        "Policy",
        "Arms",
        "jaxbandit",
        "vmap(scan)",
        "Ratio",
    )
    for name, policy in ("ucb", jb.UCB()), ("beta_thompson", jb.Thompson()):
        for means in map(timing.spread_means, (2, 10)):

            def ours(count, policy=policy, means=means):
                jb.simulate(policy, jb.Bernoulli(means), horizon=HORIZON, replications=count)

            def plain(count, name=name, means=means):
                baselines.plain_scan(name, means, HORIZON, count).block_until_ready()

            rates = timing.best_rates([(ours, 1024), (plain, 1024)], duration=1) * HORIZON / 1e6
            timing.print_row(policy, len(means), *rates, rates[0] / rates[1])


def run():
    if jax.default_backend() == "cpu":
        print("\nThere is no accelerator, so that section is left out.")
    else:
        check_and_time()

"""Every policy at 2, 10 and 100 arms, on both families, singly and in batches of 100."""

import itertools

import timing

import jaxbandit as jb

ARMS = 2, 10, 100


def _rate(policy, bandit, batch_size):
    if bandit.family not in policy.families or (policy.two_arms_only and bandit.arms > 2):
        return ""
    # BatchBayes solves a recursion over pairs of batches, and Adaptive chooses its own steps.
    steps = 50 if type(policy).__name__ == "BatchBayes" else timing.HORIZON
    settings = {"horizon": steps * batch_size, "batch_size": batch_size}
    if own := policy.for_horizon(settings["horizon"]).schedule(settings["horizon"], True):
        steps = own.steps

    def run(replications):
        return jb.simulate(policy, bandit, replications=replications, **settings)

    # Those two need enough replications to outweigh solving their boundary.
    start = 2**20 if steps < timing.HORIZON else 1024
    return timing.best_rates([(run, start)], duration=0.12, rounds=2)[0] * steps / 1e6


def run():
    columns = list(itertools.product((jb.Bernoulli, jb.Gaussian), ARMS))
    for batch_size, title in (1, "one item at a time"), (100, "in batches of 100"):
        timing.print_header(
            f"Policies, {title}: millions of steps a second, by family and arms",
            "Policy",
            *(f"{family.__name__} {arms}" for family, arms in columns),
        )
        bandits = [family(timing.spread_means(arms)) for family, arms in columns]
        for policies in zip(*(timing.every_policy(b.means) for b in bandits), strict=True):
            rates = [_rate(*pair, batch_size) for pair in zip(policies, bandits, strict=True)]
            timing.print_row(timing.name_of(policies[0]), *rates)

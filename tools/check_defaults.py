"""Measure two rules of thumb against their neighbours: python tools/check_defaults.py

It prints scaled worst cases on Gaussian arms, and takes about five minutes.
"""

import jaxbandit as jb
from jaxbandit.planning.experiment import Experiment
from jaxbandit.planning.plan import designed, usual_looks


def worst(policy, horizon, max_gap):
    return jb.worst_case(policy, jb.Gaussian.within(max_gap), horizon=horizon).scaled_regret


def adaptive_defaults():
    print("Adaptive, gaps up to one sd")
    default = jb.Adaptive()
    changes = [{}, {"alpha": 0.8}, {"alpha": 1.0}, {"split": 0.025}, {"split": 0.1}]
    for horizon in 10**3, 10**5, 10**7:
        losses = (
            f"{each or 'default'} {worst(default.replace(**each), horizon, 1):.3f}"
            for each in changes
        )
        print(f"  N = {horizon:,}:", ", ".join(losses), flush=True)


def looks_of_plans(items=100_000):
    print("Plans, by number of looks; * marks the rule's")
    for stages, scaled_gap in (3, 10), (5, 16), (10, 170):
        max_gap = scaled_gap / items**0.5
        experiment = Experiment(items, stages, "normal", max_gap, ("A", "B"), sd=1)
        usual = usual_looks(experiment)
        losses = (
            f"{looks}{'*' * (looks == usual)} "
            f"{worst(designed(experiment, looks, 0), items, max_gap):.3f}"
            for looks in range(max(1, usual - 1), min(stages, usual + 2))
        )
        print(f"  {stages} stages, g up to {scaled_gap}:", ", ".join(losses), flush=True)


if __name__ == "__main__":
    adaptive_defaults()
    looks_of_plans()

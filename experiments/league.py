"""The worst case of every policy that needs no prior knowledge, on two Bernoulli arms."""

import pandas as pd
from common import panels, save, shade_bracket, size, style

import jaxbandit as jb

horizon = size(1000, 20)
policies = [jb.Threshold(), jb.Thompson()]
if size(True, False):
    policies += [
        jb.Anscombe(),
        jb.Adaptive(),
        jb.BatchBayes(),
        jb.ExploreThenCommit(0.04),
        jb.UCB(),
    ]
    policies += [jb.MOSS(), jb.KLUCB(), jb.IMED(), jb.EpsilonGreedy(0.05), jb.MirrorDescent()]
rows = []
for policy in policies:
    batch = 10 if isinstance(policy, jb.BatchBayes) else 1
    worst = jb.worst_case(
        policy,
        jb.Bernoulli.within(),
        horizon=horizon,
        batch_size=batch,
        replications=size(None, 500),
    )
    low, high = sorted(worst.means)
    rows.append(
        (
            type(policy).__name__,
            repr(policy),
            batch,
            worst.scaled_regret,
            worst.scaled_regret_se,
            high,
            low,
        )
    )
columns = "name", "policy", "batch_size", "scaled_regret", "se", "best_mean", "other_mean"
table = pd.DataFrame(rows, columns=columns).sort_values("scaled_regret")
ax = panels()
shade_bracket(ax)
ax.bar(table.name, table.scaled_regret, yerr=2 * table.se, color="#0072B2", width=0.65, zorder=2)
ax.set_xticks(range(len(table)), table.name, rotation=40, ha="right")
style(ax, ylabel="Worst-case scaled regret", title=f"Two Bernoulli arms, N = {horizon:,}")
save(__file__, ax, table.drop(columns="name"))

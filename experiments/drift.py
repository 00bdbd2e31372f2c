"""What a common drift does: every arm's rate slides by the same amount, so no gap changes."""

import numpy as np
import pandas as pd
from common import ETA, FIVE_ARMS, panels, save, size, tabulate

import jaxbandit as jb

horizon, slides = size(3000, 60), np.linspace(-0.4, 0.4, size(33, 2)).round(6)


def regrets(policies, means, **options):
    """Over the horizon, rates go from half a slide below `means` to half a slide above."""
    path = np.linspace(-0.5, 0.5, horizon)[:, None]
    arms = jb.Bernoulli.over_time(means + slides[:, None, None] * path)
    result = jb.simulate(
        policies, arms, horizon=horizon, replications=size(20_000, 2000), **options
    )
    return result.rename(point="slide").assign_coords(slide=slides)


# At a scaled gap of 3.5, which is about the hardest for Kolnogorov's strategies.
close = 0.5 + np.array([0.5, -0.5]) * 3.5 * 0.5 / np.sqrt(horizon)
results = [regrets({"Threshold": jb.Threshold()}, close)]
informed = {"NoMR": jb.NoMR(ETA)}
if size(True, False):
    batched = {"BatchBayes, 30 batches": jb.BatchBayes(), "Adaptive": jb.Adaptive()}
    results.append(regrets(batched, close, batch_size=horizon // 30))
    informed |= {
        "Thompson": jb.Thompson(),
        "SlidingWindowUCB(500, c=0.25)": jb.SlidingWindowUCB(500, 0.25),
    }
two, five = panels(2)
for result in results:
    jb.plot.curves(result, x="slide", ax=two)
results.append(regrets(informed, FIVE_ARMS.means))
jb.plot.curves(results[-1], x="slide", ax=five)
for ax, title in (two, "Two close arms"), (five, "Five arms"):
    ax.set(xlabel="Rise of every rate over the horizon", title=title, ylim=(0, None))
save(__file__, two, pd.concat(tabulate(each, "regret", "regret_se") for each in results))

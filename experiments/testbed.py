"""The ten-armed testbed: means drawn from N(0, 1) for each replication, and rewards of sd 1."""

import jax
from common import panels, save, size, tabulate

import jaxbandit as jb

policies = {
    "Epsilon 0.1": jb.EpsilonGreedy(0.1),
    "Epsilon 0.01": jb.EpsilonGreedy(0.01),
    "Greedy": jb.EpsilonGreedy(0),
    "UCB": jb.UCB(),
    "Thompson, true prior": jb.Thompson(prior=(0, 1)),
    "BayesUCB": jb.BayesUCB(),
}
policies = dict(list(policies.items())[: size(None, 2)])
testbed = jb.Gaussian.prior(lambda key: jax.random.normal(key, (10,)), sd=1)
result = jb.simulate(
    policies, testbed, horizon=size(1000, 40), replications=size(200_000, 2000), times=200
)
regret, playing = panels(2)
jb.plot.curves(result, ax=regret).set(xlim=(0, None), ylim=(0, None))
jb.plot.curves(result, "p_playing_best", ax=playing).set(xlim=(0, None), ylim=(0, 1))
playing.get_legend().remove()
save(__file__, regret, tabulate(result, "regret", "regret_se", "p_best"))

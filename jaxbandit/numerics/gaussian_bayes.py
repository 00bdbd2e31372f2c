"""The Bayes recursion for two Gaussian arms: Kolnogorov's recursive equation.

The prior is flat in the common mean and puts weights on scaled gaps. Going backwards over the
counts, the function on the mesh is the loss still to come times the prior density of d.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, PyTree, Shaped

from jaxbandit.numerics import mesh
from jaxbandit.numerics.lattice import Lattice
from jaxbandit.numerics.precision import AnyArray
from jaxbandit.utils import placement
from jaxbandit.utils.progress import waiting

#: The scaled gap of the least favourable two-point prior. It is 3.36 for 30 batches, 3.27 for 50
#: and 3.15 in the limit (experiments/minimax_limit.py), and the risk is flat around it.
HARDEST_GAP = 3.3
#: The recursion's time grows with the square of this; at the limit it is about half a minute.
MOST_BATCHES = 300


class Boundary(NamedTuple):
    """Take the first arm when d exceeds `limit`.

    Attributes:
        first: The first arm's count in each state, in rising order.
    """

    first: Shaped[AnyArray, "decisions states"]
    limit: Float[AnyArray, "decisions states"]

    def at(self, decision: Array, first: Array, items: Array) -> Array:
        """The limit in the state nearest to this one, in which the first arm has `first` items."""
        row = jnp.clip(decision, 0, len(self.first) - 1)
        states = self.first[row]
        # Whole batches drift from the real sizes that were solved for, so it goes by the share.
        # Either arm can lead, which makes the two outermost states add up to their items.
        first = first * ((states[0] + states[-1]) / jnp.maximum(items, 1))
        between = states[:-1] + (states[1:] - states[:-1]) / 2
        method = "compare_all" if len(states) <= 16 else "scan_unrolled"
        return self.limit[row][
            jnp.searchsorted(between, first.astype(between.dtype), method=method)
        ]


def check_batches(lattice: Lattice, most: int, subject: str) -> None:
    """Refuse more states than `most` equal batches have."""
    if lattice.first.size > (most + 1) ** 2:
        raise ValueError(
            f"the limit of {subject} is {most} equal batches, and fewer of different sizes; got "
            f"{len(lattice.step) + 1:,}. Use fewer batches, with a larger batch size: 50 already "
            "lose only 2% more than single items"
        )


def bayes_boundary(
    lattice: Lattice,
    sd: AnyArray,
    gaps: Float[AnyArray, " gaps"],
    weights: Float[AnyArray, " gaps"],
) -> Boundary:
    """The Bayes strategy for every stride after the opening one."""
    check_batches(lattice, MOST_BATCHES, "the Bayes recursion")
    if len(lattice.step) == 1:
        return Boundary(jnp.zeros((1, 2), jnp.float32), jnp.zeros((1, 2), jnp.float32))
    # With more batches each matters less, and its effect must stay above the mesh's error.
    # That holds to 120 batches with these panels; eight put the risk 0.1% too high at 80.
    panels = min(max(8, round(1.8 * len(lattice.step) ** 0.5)), 24)
    # Nanoseconds, as timed on one x86 core.
    work = lattice.first.size * panels**2 * (500 + 2 * len(gaps))
    device = placement.devices_for(work, work / len(lattice.step))[0]
    with placement.on(device), waiting("solving", work / 1e9):
        return jax.block_until_ready(_solved(lattice, sd, gaps, weights, panels))


@jax.jit(static_argnums=4)
def _solved(lattice: Lattice, sd: Array, gaps: Array, weights: Array, panels: int) -> Boundary:
    spread, kernel = mesh.spreads(lattice, sd)
    # The loss per unit share of choosing each arm, by gap.
    losses = weights * jnp.maximum(jnp.stack([-gaps, gaps]), 0)

    def solve(
        spread: Array, kernel: Array, share: Array, later: tuple[Array, Array]
    ) -> tuple[Array, tuple[Array, Array]]:
        def log_likelihood(d: Array) -> Array:
            return -(((d - gaps[:, None]) / spread) ** 2) / 2

        def greedy_advantage(d: Array) -> Array:
            log_loss = jnp.log(losses + 1e-37)[..., None] - 1e30 * (losses == 0)[..., None]
            first, second = jax.nn.logsumexp(log_loss + log_likelihood(d), axis=1)
            return second - first

        def risks(d: Array) -> Array:
            now = (losses[..., None] * jnp.exp(log_likelihood(d))).sum(1) * share / spread
            whole = jnp.ones(2 * panels, jnp.float32)
            return now + jax.vmap(mesh.smooth, (0, 0, None, None, 0))(*later, whole, d, kernel)

        def advantage(d: Array) -> Array:
            first, second = risks(d)
            # Where both risks underflow, the greedy choice stands.
            return second - first + 1e-30 * (d - greedy) / spread

        greedy = lax.stop_gradient(
            mesh.crossing(greedy_advantage, jnp.float32(0), spread, 1e4, 3)[0]
        )
        limit, _ = mesh.crossing(advantage, greedy, spread, reach=6, rounds=3)
        edges = mesh.graded_edges(
            limit[None], spread, jnp.maximum(kernel.min(), spread / 8), panels
        )
        return limit, (edges, risks(mesh.nodes(edges)).min(axis=0))

    def earlier(later: tuple[Array, Array], layer: PyTree) -> tuple[tuple[Array, Array], Array]:
        spread, kernel, share, children = layer
        reached = later[0][children.T], later[1][children.T]
        limit, now = jax.vmap(solve, (0, 1, None, 0))(spread, kernel, share, reached)
        return now, limit

    width, count = lattice.first.shape[1], 2 * panels
    edges = jnp.broadcast_to(jnp.arange(count + 1, dtype=jnp.float32), (width, count + 1))
    end = edges, jnp.zeros((width, 4 * count + 1), jnp.float32)
    shares = (lattice.more[1:] / lattice.items[-1]).astype(jnp.float32)
    layers = spread[:-1], kernel, shares, lattice.children[1:]
    _, limits = lax.scan(earlier, end, layers, reverse=True)
    return Boundary(lattice.first[1:-1], limits)

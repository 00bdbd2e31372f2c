"""Functions of the difference of two sample means, and their Gaussian smoothing.

Let d be the difference times sqrt(N / D). Its mean is the scaled gap g and its variance is
tau = (D1 / t1 + D2 / t2) / D, where t1 and t2 are the arms' shares of the horizon; Kolnogorov's u
is d / tau. Given a later d, an earlier one is normal around it with the difference of their
variances, whatever the gap. So one smoothing operator serves every recursion.

A function is a quartic on each panel of a mesh. Panel edges lie on the policy's boundaries and
shrink towards them, so that a moving boundary moves the mesh and has a derivative.
"""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.numerics.lattice import Lattice
from jaxbandit.numerics.precision import AnyArray
from jaxbandit.numerics.samplers import scaled_tail

_LOBATTO_NODES = np.array([-1, -np.sqrt(3 / 7), 0, np.sqrt(3 / 7), 1])
_LOBATTO_WEIGHTS = np.array([9, 49, 64, 49, 9]) / 90
_TO_POWERS = np.linalg.inv(np.vander(_LOBATTO_NODES, increasing=True))

#: The mesh reaches this many standard deviations past its outermost break and past zero.
_REACH = 6.5
#: A kernel wider than this many half-panels is smooth enough for quadrature.
_WIDE = 1.3
# A vector register of probes, so each round narrows a bracket fifteenfold for one evaluation.
_PROBES = 16


def spreads(lattice: Lattice, sd: AnyArray) -> tuple[Array, Array]:
    """The sd of d in each state from layer 1 on, and of its change under each choice made there."""
    counts = lattice.counts[1:].astype(jnp.float32)
    variance = sd**2 / jnp.mean(sd**2) * lattice.items[-1] / counts
    moves = lattice.moves[1:, :, None].astype(jnp.float32)
    change = (variance[:-1, None] * moves / (counts[:-1, None] + moves)).sum(-1)
    tau = variance.sum(-1)
    return jnp.sqrt(tau), jnp.sqrt(change + 1e-12 * tau[:-1, None])


def graded_edges(breaks: Array, spread: Array, finest: Array, panels: int) -> Array:
    """Panel edges with `panels` on each side of each of the sorted `breaks`."""
    finest = jnp.clip(finest, 2e-3 * spread, spread)
    halves = jnp.diff(breaks) / 2
    left = jnp.concatenate([_REACH * spread + jnp.maximum(breaks[:1], 0), halves])
    right = jnp.concatenate([halves, _REACH * spread + jnp.maximum(-breaks[-1:], 0)])
    fractions = jnp.arange(panels + 1, dtype=jnp.float32) / panels

    def ray(lengths: Array) -> Array:
        return finest * jnp.sinh(fractions * jnp.arcsinh(lengths / finest)[:, None])

    around = breaks[:, None] + jnp.concatenate([-ray(left)[:, :0:-1], ray(right)], axis=1)
    return jnp.concatenate([around[:, :-1].ravel(), around[-1, -1:]])


def nodes(edges: Array) -> Array:
    """Where a function's values are held. Neighbouring panels share the node on their edge."""
    fractions = ((_LOBATTO_NODES[:-1] + 1) / 2).astype(np.float32)
    inner = edges[:-1, None] + jnp.diff(edges)[:, None] * fractions
    return jnp.concatenate([inner.ravel(), edges[-1:]])


def smooth(edges: Array, values: Array, factors: Array, centres: Array, sd: Array) -> Array:
    """[..., centres]: the mean under N(centre, sd^2) of a function times `factors`, [..., panels].

    Past the mesh, both keep their end values.
    """
    half = jnp.maximum(jnp.diff(edges) / (2 * sd), 1e-12)[:, None]
    z = (edges[:, None] - centres) / sd
    density = _density(z)
    # Each edge's smaller tail: differences of these keep their precision far from the centre.
    tail = jnp.where(z < 0, 1, -1) * density * (np.sqrt(2 * np.pi).item() * scaled_tail(z))
    middle = (z[:-1] + z[1:]) / 2
    at_nodes = [values[node::4][: len(half), None] for node in range(5)]

    inner = [_density(middle + half * x) for x in _LOBATTO_NODES[1:-1].tolist()]
    terms = zip(
        _LOBATTO_WEIGHTS.tolist(), at_nodes, [density[:-1], *inner, density[1:]], strict=True
    )
    by_quadrature = half * sum(weight * value * kernel for weight, value, kernel in terms)

    # The kernel's moments over the panel, in the panel's own coordinate from -1 to 1.
    narrow = half > 1 / _WIDE
    width = 1 / jnp.where(narrow, half, 1)
    mean = -jnp.clip(middle * width, -20, 20)
    moments = [tail[1:] - tail[:-1] + ((z[:-1] < 0) & (z[1:] >= 0))]
    for power in range(4):
        ends = width * (density[1:] - (-1) ** power * density[:-1])
        moments.append(mean * moments[-1] + power * width**2 * moments[power - 1] - ends)
    by_moments = sum(
        sum(share * value for share, value in zip(row, at_nodes, strict=True)) * moment
        for row, moment in zip(_TO_POWERS.tolist(), moments, strict=True)
    )
    below = factors[..., :1] * values[0] * (tail[0] + (z[0] >= 0))
    above = factors[..., -1:] * values[-1] * ((z[-1] < 0) - tail[-1])
    # As a plain sum this would be fused with all the above, and run ten times slower.
    parts = jnp.where(narrow, by_moments, by_quadrature)
    return below + jnp.matmul(factors, parts, precision="highest") + above


def crossing(
    function: Callable[[Array], Array], centre: Array, scale: Array, reach: float, rounds: int
) -> tuple[Array, Array]:
    """Where a vectorised function rises through zero, within `reach` scales of `centre`.

    Also returns whether it does; if not, the point is the end of the range nearest to a crossing.
    The last step is a secant, through which the derivative of the zero flows.
    """
    centre, scale = lax.stop_gradient((centre, scale))
    steps = jnp.arange(_PROBES, dtype=jnp.float32) / (_PROBES - 1)

    def narrow_down(bracket: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
        probes = bracket[0] + (bracket[1] - bracket[0]) * steps
        values = function(centre + scale * jnp.sinh(probes))
        above = values > 0
        # Far out, rounding can fake a crossing, so the one nearest to the centre counts.
        rises = ~above[:-1] & above[1:]
        nearest = jnp.where(rises, jnp.abs(probes[:-1] + probes[1:]), jnp.inf).argmin()
        index = jnp.where(rises.any() | above[_PROBES // 2], nearest, _PROBES - 2)
        pair = index + jnp.arange(2)
        return probes[pair], (values[pair], rises.any())

    whole = jnp.array([-1, 1], jnp.float32) * np.arcsinh(reach).item()
    bracket, (values, rose) = lax.scan(narrow_down, whole, length=rounds)
    ends, (low, high) = centre + scale * jnp.sinh(bracket), values[-1]
    # The first round decides: later ones can lose a zero that lies within rounding of a probe.
    found = rose[0]
    sloped = found & jnp.isfinite(high - low) & (high - low > jnp.abs(high + low) / 2)
    low, high = jnp.where(sloped, low, -1), jnp.where(sloped, high, 1)
    # Tiny values would underflow when the quotient's derivative squares them.
    size = lax.stop_gradient(high - low)
    return ends[0] - (ends[1] - ends[0]) * (low / size) / ((high - low) / size), found


def _density(z: Array) -> Array:
    return jnp.exp(-z * z / 2) / np.sqrt(2 * np.pi).item()

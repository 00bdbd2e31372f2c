"""Two Gaussian arms, by recursion on the difference d of their sample means (see numerics.mesh).

The function on the mesh is the chance that the policy reaches a state, given d there. It does not
depend on the gap, so one pass serves all gaps, however large.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.noise import NO_NOISE
from jaxbandit.model.picking import chances
from jaxbandit.model.seen import Seen, observe
from jaxbandit.model.transition import can_commit, choose
from jaxbandit.numerics import mesh
from jaxbandit.numerics.lattice import Lattice


class Totals(NamedTuple):
    """For each gap, each arm's expected share of the horizon and its chance of ending as leader.

    Only the worse arm's values are accurate: the mesh stops where they stop mattering.
    `leak` is the probability that the mesh lost or gained, or NaN if the rule does not fit it.
    """

    shares: Array
    leads: Array
    leak: Array


class _Layer(NamedTuple):
    """Per state: its mesh, and [4, panels] chances of choosing or committing to each arm."""

    edges: Array
    actions: Array
    regular: Array


def totals(bound: BoundPolicy, lattice: Lattice, gaps: Array, panels: int) -> Totals:
    """Follow a policy through its strides at these scaled gaps, with `panels` beside each break."""
    # Probability must be conserved, and at a gap of zero all of it is on the mesh.
    gaps = jnp.concatenate([gaps, jnp.zeros(1, gaps.dtype)])
    spread, kernel = mesh.spreads(lattice, bound.problem.sd)
    horizon = lattice.items[-1].astype(jnp.float32)
    moves = (
        jnp.concatenate([lattice.moves[1:], jnp.zeros((1, 2, 2), lattice.moves.dtype)]) / horizon
    )
    kernel = jnp.concatenate([kernel, jnp.broadcast_to(spread[-1], (1, 2, spread.shape[1]))])
    arrival = jnp.concatenate([jnp.zeros_like(kernel[:1]), kernel[:-1]])
    steps = jnp.append(lattice.step[1:], bound.problem.schedule.steps)

    def advance(carry: Any, inputs: Any) -> tuple[Any, Totals]:
        before, reach = carry
        step, items, counts, spread, arrival, parents, moves = inputs
        opened = items == lattice.items[1]
        arrival = jnp.where(opened, spread, jnp.take_along_axis(arrival, parents, axis=1))
        finest = jnp.where(parents >= 0, arrival, spread).min(axis=0)
        layer = jax.vmap(functools.partial(_survey, bound, panels, step, items))(
            counts, spread, finest
        )

        def inflow(arm: Array, parent: Array, kernel: Array, edges: Array) -> Array:
            source = before.edges[parent], reach[parent], before.actions[parent, arm]
            arrived = mesh.smooth(*source, mesh.nodes(edges), kernel)
            return jnp.where(parent >= 0, jnp.where(opened, 0.5, arrived), 0)

        reach = jax.vmap(jax.vmap(inflow, (None, 0, 0, 0)), (0, 0, 0, None))(
            jnp.arange(2), parents, arrival, layer.edges
        ).sum(axis=0)
        by_state = jax.vmap(mesh.smooth, (0, 0, 0, None, 0))
        mass = by_state(layer.edges, reach, layer.actions, gaps, spread).sum(axis=0).T
        shares = (mass[:, :2, None] * moves).sum(axis=1) + mass[:, 2:] * (1 - items / horizon)
        reliable = layer.regular.all() & _tails_hold(layer, reach, moves)
        return (layer, reach), Totals(shares, mass[:, 2:], jnp.where(reliable, 0, jnp.nan))

    inputs = steps, lattice.items[1:], lattice.counts[1:], spread, arrival, lattice.parents, moves
    width, count = spread.shape[1], 2 * panels * (3 if can_commit(bound) else 1)
    blank = _Layer(
        jnp.tile(jnp.arange(count + 1, dtype=jnp.float32), (width, 1)),
        jnp.zeros((width, 4, count), jnp.float32),
        jnp.ones(width, bool),
    )
    start = blank, jax.vmap(mesh.nodes)(blank.edges)
    _, each = lax.scan(advance, start, inputs)
    shares = each.shares.sum(axis=0) + lattice.items[1] / horizon / 2
    leak = jnp.abs(shares[-1].sum() - 1) + each.leak.sum()
    return Totals(shares[:-1], each.leads.sum(axis=0)[:-1], leak)


def _survey(
    bound: BoundPolicy,
    panels: int,
    step: Array,
    items: Array,
    counts: Array,
    spread: Array,
    finest: Array,
) -> _Layer:
    """Find where the policy's decision changes in one state, and lay the mesh there.

    At the horizon, naming the leader counts as committing to it.
    """
    problem = bound.problem
    over = step >= problem.schedule.steps
    unit = jnp.sqrt(jnp.mean(problem.sd**2) / jnp.asarray(problem.horizon, jnp.float32))
    signs = jnp.array([0.5, -0.5], jnp.float32)

    def seen(d: Array) -> Seen:
        return observe(problem, counts, counts * (d * unit * signs), step, items=items)

    def margin(which: Array, d: Array) -> Array:
        """Rises through zero at the switch (0), or at a commitment limit on either side (+-1)."""
        at = jnp.where(which == 0, d, which * jnp.maximum(d, 0))
        choice = bound.own_choice(seen(at), NO_NOISE)
        lead = choice.scores[0] - choice.scores[1]
        if choice.commit is None:
            return lead
        return jnp.where(which == 0, lead, choice.commit)

    def zero_of(which: Array) -> Array:
        function = jax.vmap(functools.partial(margin, which))
        zero, found = mesh.crossing(function, jnp.float32(0), spread, reach=1e4, rounds=4)
        return jnp.where(which < 0, -1, 1) * jnp.where(found, zero, 2 * spread * jnp.abs(which))

    commits = can_commit(bound)
    breaks = jax.vmap(zero_of)(jnp.array([-1, 0, 1] if commits else [0], jnp.float32))
    if commits:
        # Where even d = 0 commits, the only switch is between the leaders.
        switch = jnp.where(margin(jnp.float32(1), jnp.float32(0)) > 0, 0, breaks[1])
        breaks = jnp.sort(breaks.at[1].set(switch))
    edges = mesh.graded_edges(breaks, spread, finest, panels)
    edges = jnp.where(over & (jnp.arange(len(edges)) == jnp.abs(edges).argmin()), 0, edges)

    def act(d: Array) -> Array:
        choice = choose(bound, seen(d))
        leader = (d * signs > 0).astype(jnp.float32)
        ends = over if choice.commit is None else over | (choice.commit > 0)
        return jnp.concatenate([jnp.where(ends, 0, chances(choice)), ends * leader])

    actions = lax.stop_gradient(jax.vmap(act)((edges[:-1] + edges[1:]) / 2))
    changes = ~(jnp.abs(jnp.diff(actions, axis=0)) < 1e-6).all(axis=1)
    on_break = jnp.arange(1, len(actions)) % (2 * panels) == panels
    tiny = jnp.minimum(jnp.diff(edges)[:-1], jnp.diff(edges)[1:]) < 1e-4 * spread
    regular = over | ~(changes & ~on_break & ~tiny).any()
    return _Layer(edges, actions.T, regular)


def _tails_hold(layer: _Layer, reach: Array, moves: Array) -> Array:
    """Past the mesh the function counts as constant. That matters if a trailing arm plays there."""
    trailing = jnp.stack(
        [layer.actions[:, :2, 0] @ moves[:, 0], layer.actions[:, :2, -1] @ moves[:, 1]]
    )
    slope = jnp.stack([reach[:, 0] - reach[:, 4], reach[:, -1] - reach[:, -5]])
    return ~((trailing > 0) & (jnp.abs(slope) > 1e-3)).any()

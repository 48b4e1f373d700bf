"""Place a block of radial neurons, and solve for their outgoing weights."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from ..blend import Judge
from ..data import Data
from ..network import Network
from ..radial import Radial
from .base import MAX_JUDGES, MAX_MEASURED, MIN_JUDGES, Ending, Plan, Rows, Solver

# Rows are passed through the new block this many at a time.
TILE_ROWS = 1000
# Added to the normal equations' diagonal, relative to it, to cover float32 rounding.
JITTER = 1e-4
# Distances below this part of the centres' lengths are lost to float32 rounding.
MIN_DISTANCE = 0.03
# No row counts as having less than this part of the mean curvature.
MIN_CURVATURE = 0.01


@dataclass(frozen=True, kw_only=True)
class RadialRidge(Solver):
    """One Newton step on what the other neurons leave, which stay as they are.

    This is kernel ridge regression in the space of the hidden neurons, with Nystroem's
    approximation.

    Attributes
    ----------
    ridge : float
    reach : float
        An activation falls by the factor e over this many median distances.
    rows_per_centre : int
        The centres are placed on a sample with at most this many rows for each.
    max_step : float
        The held-out rows choose how much of the Newton step is taken, up to this.
    """

    ridge: float
    reach: float
    rows_per_centre: int
    max_step: float

    def n_measured(self, plan: Plan) -> int:
        return MAX_MEASURED

    def train(
        self,
        network: Network,
        data: Data,
        plan: Plan,
        rows: Sequence[Rows],
        streams: Sequence[np.random.Generator],
        deadline: float,
    ) -> list[Ending]:
        if time.monotonic() > deadline:
            return [Ending(0, "max_time")]
        block, outputs = network.spans()[-2:]
        weights, (own, held) = network.weights[0], rows[0]
        own, below = streams[0].permutation(own), network.without_last_block()
        hidden, raw = np.split(data.units(plan.view, below, own), [block.start])

        width = block.stop - block.start
        centres = cluster_means(hidden[:, : width * self.rows_per_centre], width)
        apart = np.linalg.norm(centres - np.roll(centres, 1, axis=1), axis=0)
        least = MIN_DISTANCE * max(np.linalg.norm(centres, axis=0).mean(), 1)
        sharpness = 1 / float(self.reach * max(np.median(apart), least))
        neurons = Radial(centres, sharpness)
        outgoing, bias = self._solve(data, own, hidden, raw, neurons, centres)

        step = plan.before.step if plan.before else self.max_step / 2
        if len(held) >= MIN_JUDGES:
            held = held[:MAX_JUDGES]
            hidden, raw = np.split(data.units(plan.view, below, held), [block.start])
            change = outgoing.T.astype(raw.dtype) @ neurons.activations(hidden)
            judge = Judge(replace(data, held=[held]))
            kept, taken = judge.fit(
                [raw, change + (bias + data.constant)[:, None]]
            ).shares
            step = min(taken / max(kept, 1e-9), self.max_step)

        first = network.n_inputs + block.start
        weights[0, block] = sharpness
        weights[network.n_inputs : first, block] = centres
        weights[first:, outputs] = step * outgoing
        weights[0, outputs] += step * bias
        return [Ending(1, "solved", step)]

    def _solve(
        self,
        data: Data,
        rows: np.ndarray,
        hidden: np.ndarray,
        raw: np.ndarray,
        neurons: Radial,
        centres: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the outgoing weights, (width, n_outputs), and the change in the biases."""
        y, weight, slope = data.targets(rows), data.weights(rows), np.empty_like(raw)
        data.loss.gradient(raw, y, slope)
        # The outputs share their mean curvature, so that one factorisation serves all.
        curvature = data.loss.curvature(raw, y).mean(axis=0)
        curvature = (curvature + MIN_CURVATURE * curvature.mean()) * weight
        root = np.sqrt(curvature / curvature.mean())
        wanted = -slope * (weight / curvature * root)

        prior = neurons.activations(centres)
        # The activations are all alike. Without their common part the sums round less.
        level, width = prior.mean(axis=1, keepdims=True), len(prior)
        matrix, right = np.zeros((width + 1, width + 1)), np.zeros((width + 1, len(y)))
        for start in range(0, len(rows), TILE_ROWS):
            tile = slice(start, start + TILE_ROWS)
            design = np.vstack(
                [neurons.activations(hidden[:, tile]) - level, root[tile]]
            )
            design[:-1] *= root[tile]
            matrix += design @ design.T
            right += design @ wanted[:, tile].T
        matrix[:-1, :-1] += self.ridge * prior
        matrix[np.diag_indices_from(matrix)] *= 1 + JITTER
        factor, failed = linalg.lapack.dpotrf(matrix, lower=True)
        if failed:
            return np.zeros_like(right[:-1]), np.zeros_like(right[-1])
        solution = linalg.lapack.dpotrs(factor, right, lower=True)[0]
        return solution[:-1], solution[-1] - level[:, 0] @ solution[:-1]


def cluster_means(points: np.ndarray, n_centres: int) -> np.ndarray:
    """Return the means of clusters around the first points, by one step of k-means.

    Both arrays have a column per point. Every cluster also takes in the point nearest to
    it, so that no centre gives a single row away.
    """
    seeds, others = points[:, :n_centres], points[:, n_centres:]
    apart = Radial(seeds, 1.0).squares(others)
    clusters = np.r_[apart.argmin(axis=0), np.arange(n_centres)]
    joined = np.r_[np.arange(others.shape[1]), apart.argmin(axis=1)]
    members = sparse.csr_array((np.ones(len(joined), bool), (clusters, joined)))
    counts = 1 + np.diff(members.indptr)
    return (seeds + (members @ others.T).T) / counts.astype(points.dtype)

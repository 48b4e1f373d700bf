"""The default's update rule: AdamW with learnt scales, a preconditioner and vectors."""

import math
from typing import Any, cast

import numpy as np
from scipy.linalg import lapack

from .. import _tuning as tuning
from .levels import Levels
from .network import Network
from .objective import Objective
from .optimizers import Adam

# The steps rise over this many updates.
RISE_UPDATES = 10
# Decay and scales change slowly, so they are left to add up over this many updates.
SLOW_EVERY = 4
# The preconditioner works on this many units at a time, which threads can share.
PANEL_UNITS = 128
# The vectors' derivatives are measured over this many updates, and cut at this many times
# their usual size.
SQUARES_SPAN, MAX_DELTA = 20, 8.0


class ScaledAdam(Adam):
    """AdamW on weights that are products: of a free weight and of two learnt scales.

    One scale belongs to the input and one to its group, so an input that proves useful
    learns faster and the others fade away. Only the products are kept. The steps rise,
    hold and fall to zero.

    Parameters
    ----------
    steps : ndarray of shape (n_sources, n_units)
    n_networks : int
    fall : float
        The last part of the stage, over which the steps fall.
    decay : float
        Decoupled weight decay (Loshchilov and Hutter), per unit of step size.
    lasso : float
        The scale of every group falls by this much beside each step.
    groups : int ndarray of shape (n_given,) or None
        As in `Layout`. With None nothing is scaled.

    Attributes
    ----------
    scales : ndarray of shape (n_networks, n_groups + n_given)
    preconditioner : Preconditioner or None
    vector_rule : VectorRule or None
    """

    MEMORY = 0.99

    def __init__(
        self,
        steps: np.ndarray,
        n_networks: int,
        fall: float,
        decay: float,
        lasso: float,
        groups: np.ndarray | None,
    ) -> None:
        super().__init__(steps, n_networks)
        self.preconditioner: Preconditioner | None = None
        self.vector_rule: VectorRule | None = None
        self._fall, self._lasso = fall, lasso
        self._decay = steps * np.float32(decay * SLOW_EVERY)
        self._decay[0] = 0  # biases
        self._groups = np.zeros(1, int) if groups is None else groups
        self._n_groups = self._groups.max() + 1
        self.scales = np.ones((n_networks, self._n_groups + len(self._groups)), "f")
        # The step outweighs the lasso, so that useful scales hold.
        step = tuning.SCALE_STEP + tuning.LASSO_STEP * lasso
        scale_steps = np.full(self.scales.shape[1], step, "f")
        scale_steps[[0, self._n_groups]] = 0  # the constant
        self._scale_rule = Adam(scale_steps, n_networks)
        self._scale_rule.MEMORY = self.MEMORY**SLOW_EVERY
        self._scale_rule.MOMENTUM = self.MOMENTUM**SLOW_EVERY
        self._pull = np.zeros((n_networks, len(self._groups)), "f")
        self._unscaled = steps
        self.steps = np.repeat(steps[None], n_networks, axis=0)

    def keep(self, indices: np.ndarray) -> None:
        super().keep(indices)
        self.steps, self.scales = self.steps[indices], self.scales[indices]
        self._pull = self._pull[indices]
        self._scale_rule.keep(indices)
        if self.preconditioner:
            self.preconditioner.keep(indices)
        if self.vector_rule:
            self.vector_rule.keep(indices)

    def step(
        self, objective: Objective, gradient: np.ndarray, count: int, progress: float
    ) -> None:
        weights = objective.network.weights
        pace = min((count + 1) / RISE_UPDATES, 1, (1 - progress) / self._fall)
        inputs = np.s_[:, : len(self._groups)]
        if not count:
            self._scale_steps()
        # The gradient by the logarithm of each input's scale.
        self._pull += np.einsum("nsu,nsu->ns", gradient[inputs], weights[inputs])
        if self.preconditioner:
            if count % tuning.REFRESH_EVERY == 0:
                self.preconditioner.refresh(objective, self._products())
            self.preconditioner.update(self, objective, gradient, count, pace)
        else:
            self.update(weights, gradient, count, pace)
        if self.vector_rule:
            self.vector_rule.update(objective, count, pace)
        if (count + 1) % SLOW_EVERY == 0:
            factor = np.multiply(self._decay, -pace, gradient)
            factor += 1
            factor[inputs] *= self._rescale(count // SLOW_EVERY, pace)[..., None]
            weights *= factor

    def _products(self) -> np.ndarray:
        return self.scales[:, self._groups] * self.scales[:, self._n_groups :]

    def _scale_steps(self) -> np.ndarray:
        products = self._products()
        n_inputs = len(self._groups)
        steps = self.steps[:, :n_inputs]
        np.multiply(self._unscaled[:n_inputs], products[..., None], steps)
        return products

    def _rescale(self, count: int, pace: float) -> np.ndarray:
        """Update the scales, and return the factor by which each input's has grown."""
        before = self._products()
        by_group = [np.bincount(self._groups, pull) for pull in self._pull]
        gradient = np.hstack([by_group, self._pull], dtype="f") / self.scales
        self._pull.fill(0)
        self._scale_rule.update(self.scales, gradient, count, pace)
        self.scales[:, 1 : self._n_groups] -= self._lasso * pace
        np.maximum(self.scales, tuning.MIN_SCALE, out=self.scales)
        return self._scale_steps() / before


class Preconditioner:
    """Lets Adam work on whitened sources, which it learns from far faster.

    A cascade's sources are nested: inputs, and then block after block. So the leading rows
    of one Cholesky factor of their second moments whiten what any block reads.

    Parameters
    ----------
    network : Network
    n_given : int
        How many of the first inputs are whitened, beside the vectors and the neurons.
    """

    def __init__(self, network: Network, n_given: int) -> None:
        self._n_given = n_given
        self._sources = np.r_[:n_given, network.n_given : len(network.links)]
        size = len(self._sources)
        self._moments, self._inverses = np.zeros((2, len(network), size, size), "f")
        self._panels = [
            (
                slice(start, min(start + PANEL_UNITS, span.stop)),
                network.n_inputs + span.start,
            )
            for span in reversed(network.spans())
            for start in range(span.start, span.stop, PANEL_UNITS)
        ]

    def keep(self, indices: np.ndarray) -> None:
        self._moments, self._inverses = self._moments[indices], self._inverses[indices]

    def refresh(self, objective: Objective, scales: np.ndarray) -> None:
        """Take in the last batch. ``scales`` are those of each network's first inputs."""
        for index, moments in enumerate(self._moments):
            sources = objective.last_sources(index, self._n_given)
            memory = tuning.MOMENT_MEMORY * moments.any()
            moments += (1 - memory) * (sources @ sources.T / sources.shape[1] - moments)
            # The steps have these factors too, so that the update stays symmetric.
            factors = np.full(len(moments), tuning.INNER, "f")
            factors[: self._n_given] = scales[index, : self._n_given]
            scaled = moments * np.outer(factors, factors)
            scaled /= scaled.diagonal().mean() + 1e-30
            scaled[np.diag_indices_from(scaled)] += tuning.DAMPING
            factor, failed = lapack.spotrf(scaled, lower=True)
            if not failed:
                self._inverses[index] = lapack.strtri(factor, lower=True)[0] * factors

    def update(
        self,
        adam: Adam,
        objective: Objective,
        gradient: np.ndarray,
        count: int,
        pace: float,
    ) -> None:
        weights = objective.network.weights

        @np.errstate(all="ignore")
        def of_panel(panel: tuple[slice, int]) -> None:
            units, n_sources = panel
            n = np.searchsorted(self._sources, n_sources)
            rows, inverse = self._sources[:n], self._inverses[:, :n, :n]
            where = np.s_[:, :n_sources, units]
            change = gradient[where].copy()
            change[:, rows] = inverse @ change[:, rows]
            factor = pace * adam.normalise(change, count, where)
            mapped = inverse.swapaxes(1, 2) @ change[:, rows]
            change *= adam.steps[where]
            change[:, rows] = mapped * np.float32(tuning.WHITE_STEP)
            change *= factor
            weights[where] -= change

        list(objective.mapper(of_panel, self._panels))


class VectorRule:
    """Moves the vectors of the levels in a batch, at a cost that others do not add to.

    As in Adam, noise moves a common level no further than a rarer one. But no state is
    kept for each, so a rare level's step follows the size of its rows' errors.

    Parameters
    ----------
    n_networks : int
    mass : ndarray of shape (n_levels,)
        Each level's expected sum of squared amounts in a batch.
    decay : float
        As in `ScaledAdam`.
    every : int
        The updates over which the decay is left to add up.
    """

    def __init__(
        self, n_networks: int, mass: np.ndarray, decay: float, every: int
    ) -> None:
        self._squares = np.zeros(n_networks)
        self._steps = (tuning.VECTOR_STEP / np.sqrt(mass + tuning.VECTOR_PRIOR)).astype(
            "f"
        )
        self._decay, self._every = decay * tuning.VECTOR_STEP * every, every

    def keep(self, indices: np.ndarray) -> None:
        self._squares = self._squares[indices]

    def update(self, objective: Objective, count: int, pace: float) -> None:
        network: Any = objective.network
        width = network.vectors.shape[2]
        squares = np.square(objective.vector_deltas[0]).mean(axis=(1, 2))
        self._squares += (squares - self._squares) / min(count + 1, SQUARES_SPAN)
        factors = ((self._squares + 1e-30) ** -0.5).astype("f")[:, None, None]
        for tile, deltas in zip(objective.tiles, objective.vector_deltas, strict=True):
            entries = cast(Levels, tile.levels)
            cells, levels = entries.stacked(network, deltas.shape[1])
            deltas *= factors
            deltas.clip(-MAX_DELTA, MAX_DELTA, deltas)
            change = deltas.reshape(-1, width).take(cells, 0).T.copy()
            change *= entries.amounts * self._steps[entries.levels] * -pace
            places = levels * width + np.arange(width)[:, None]
            np.add.at(network.vectors.reshape(-1), places.ravel(), change.ravel())
        if (count + 1) % self._every == 0:
            network.vectors[:] *= math.exp(-self._decay * pace)

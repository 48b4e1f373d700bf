"""Train one small network by Levenberg-Marquardt, with a ridge set by the evidence.

The weights that leave one input share a ridge strength, which MacKay's evidence rule
re-estimates as training goes. That switches off inputs that do not matter.
"""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from .. import _tuning as tuning
from .data import Data, cut
from .kernel import Kernel, tile_rows
from .network import Network
from .objective import Mapper
from .solver import Job, Plan, Solver

MAX_RETRIES = 10
# A linear network needs about this many iterations.
LINEAR_ITERATIONS = 5
# Damping under which a weight does not move.
PINNING = 1e12


class LeastSquares:
    """A network's loss as a function of the vector of its weights that are in use."""

    def __init__(
        self, network: Network, data: Data, plan: Plan, rows: np.ndarray
    ) -> None:
        self.matrix = network.weights[0]
        used = network.links.copy()
        # A hidden neuron does not pick up an input that it does not read now.
        inputs = np.s_[1 : network.n_inputs, : network.n_hidden]
        used[inputs] &= self.matrix[inputs] != 0
        self.sources, self.units = used.nonzero()
        bounds = data.bounds(plan.design, network)
        self.bounds = (
            np.array(bounds)[:, used] if bounds else np.array([-np.inf, np.inf])
        )
        self._network, self._loss = network, data.loss
        size = len(self.sources)
        height = min(
            tile_rows(plan.n_rows, network.n_units), tile_rows(len(rows), 1 + size // 4)
        )
        self._kernel = Kernel(network, height)
        self._jacobian = np.empty((2, size, height), np.float32)
        self._curvature = np.empty((size, size), np.float32, "F")
        self._factor = np.empty((size, size), order="F")
        self._tiles = data.tiles(plan.design, cut([rows], height, len(rows)))
        self.n_values = np.count_nonzero(~np.isnan(data.targets(rows)))
        self._factors = np.ones((1, 1, 1))

    def groups(self) -> np.ndarray:
        """Number the weights by the ridge that they share. Output biases are 0."""
        n_inputs = self._network.n_inputs
        n_hidden = self._network.n_hidden
        to_output = self.units >= n_hidden
        groups = np.where(self.sources < n_inputs, self.sources, n_inputs + to_output)
        groups[(self.sources == 0) & ~to_output] = n_inputs + 2
        return groups

    def value(self, vector: np.ndarray) -> float:
        """Load ``vector`` into the network, and return the summed loss."""
        self.matrix[self.sources, self.units] = vector
        return float(np.sum(self._factors.ravel() * self._terms()))

    def balance(self) -> float:
        """Weigh the outputs by what the network leaves of each, and return the loss."""
        terms = self._terms()
        self._factors = self._loss.factors(terms)[:, None, None]
        return float(self._factors.ravel() @ terms)

    def _terms(self) -> np.ndarray:
        total: Any = 0.0
        for X, y, weight, _ in self._tiles:
            terms = self._loss.terms(self._kernel.forward(X).astype(float), y)
            total += (terms if weight is None else terms * weight).sum(axis=(1, 2))
        return total

    def linearise(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Return the Gauss-Newton matrix's lower half, the gradient and the noise."""
        kernel = self._kernel
        matrix = self._curvature
        jacobian, spare = self._jacobian
        matrix.fill(0)
        gradient = np.zeros(len(matrix))
        slope_sum = curvature_sum = 0.0
        for X, y, weight, _ in self._tiles:
            raw = kernel.forward(X)
            slope = np.empty_like(raw)
            self._loss.gradient(raw, y, slope)
            share = 1 if weight is None else weight
            curvature = self._loss.curvature(raw, y)
            slope *= self._factors
            curvature *= self._factors
            slope_sum += np.sum(share * slope**2 / self._factors)
            curvature_sum += np.sum(share * curvature / self._factors)
            values = np.vstack([X[0].T, kernel.units[: self._network.n_hidden, 0]])
            slope /= np.where(curvature, curvature, 1)
            for output, root in enumerate(np.sqrt(share * curvature)):
                kernel.raw_deltas.fill(0)
                kernel.raw_deltas[output] = root
                kernel.backward()
                kernel.deltas[:, 0].take(self.units, 0, jacobian, "wrap")
                jacobian *= values.take(self.sources, 0, spare, "wrap")
                blas.ssyrk(1, jacobian.T, 1, matrix, trans=1, lower=1, overwrite_c=1)
                gradient += jacobian @ (root * slope[output])[0]
        return matrix, gradient, slope_sum / curvature_sum

    def cholesky(self, diagonal: np.ndarray) -> np.ndarray | None:
        """Factorise the last Gauss-Newton matrix plus a diagonal, if it is definite."""
        self._factor[:] = self._curvature
        self._factor[np.diag_indices_from(self._factor)] += diagonal
        factor, failed = lapack.dpotrf(self._factor, lower=True, overwrite_a=True)
        return None if failed else factor


def _evidence_ridge(
    vector: np.ndarray, determined: np.ndarray, groups: np.ndarray, noise: float
) -> np.ndarray:
    """Return MacKay's ridge for each weight, with a weak pull to a common value."""
    counts = np.bincount(groups, determined)
    squares = np.bincount(groups, vector**2)
    common = squares[1:].sum() / (counts[1:].sum() + 1e-12) + 1e-12
    return (noise * (counts + 0.5) / (squares + 0.05 * common))[groups]


@dataclass(frozen=True, kw_only=True)
class Marquardt(Solver):
    """Makes up to ``length`` iterations. A ``weight_decay`` is a fixed ridge."""

    def train(
        self,
        job: Job,
        data: Data,
        deadline: float,
        until: float = 1.0,
        mapper: Mapper | None = None,
    ) -> None:
        job.n_epochs[0], job.stop[0] = self._iterate(job, data, deadline)
        job.done = True

    def work(self, network: Network, plan: Plan) -> float:
        n_iterations = plan.bound(
            self.length if network.n_hidden else LINEAR_ITERATIONS
        )
        size = float(np.count_nonzero(network.weights[0]) + network.links[:, -1].sum())
        return n_iterations * size**2 * (plan.n_rows * network.n_outputs + size)

    def _iterate(self, job: Job, data: Data, deadline: float) -> tuple[int, str]:
        network, plan, [rows] = job.network, job.plan, job.train_rows(data)
        problem = LeastSquares(network, data, plan, rows)
        max_iterations = plan.bound(self.length)
        groups = problem.groups()
        fixed = self.weight_decay
        low, high = problem.bounds
        vector = problem.matrix[problem.sources, problem.units].astype(float)
        ridge = np.where(
            groups > 0, tuning.FIRST_RIDGE if fixed is None else fixed, 0.0
        )
        n_values = problem.n_values
        every = tuning.EVIDENCE_EVERY if network.n_hidden else 1
        loss = problem.value(vector)
        damping = 1.0
        n_small = 0
        for iteration in range(1, max_iterations + 1):
            if data.loss.balances and (iteration == 1 or iteration % every == 0):
                loss = problem.balance()
            matrix, gradient, dispersion = problem.linearise()
            if iteration == 1 and fixed is None and network.n_hidden:
                ridge = np.minimum(ridge, 3 * dispersion)
            elif iteration > 1 and iteration % every == 0 and fixed is None:
                # The jitter covers the float32 rounding of the matrix.
                factor = problem.cholesky(ridge + 1e-7 * matrix.diagonal())
                if factor is not None:
                    inverse, _ = lapack.dtrtri(factor, lower=True, overwrite_c=True)
                    variance = np.einsum("ij,ij->j", inverse, inverse)
                    determined = (1 - ridge * variance).clip(0, 1)
                    noise = dispersion / max(1 - determined.sum() / n_values, 0.1)
                    wanted = _evidence_ridge(vector, determined, groups, noise)
                    ridge = wanted.clip(np.minimum(ridge / 10, noise), ridge * 10)

            gradient += ridge * vector
            before = loss + 0.5 * ridge @ vector**2
            # A weight that pushes against its bound has no part in the step.
            pinned = vector == np.where(gradient > 0, low, high)
            for _ in range(MAX_RETRIES):
                factor = problem.cholesky(ridge + damping + PINNING * pinned)
                if factor is not None:
                    step, _ = lapack.dpotrs(factor, gradient, lower=True)
                    step = step.clip(vector - high, vector - low)
                    loss = problem.value(vector - step)
                    gain = before - loss - 0.5 * ridge @ (vector - step) ** 2
                    if gain > 0:
                        break
                damping *= 4
            else:
                problem.value(vector)
                return iteration, "stalled"
            vector -= step
            # Nielsen's rule: trust the quadratic model as far as it predicted the gain.
            predicted = 0.5 * step @ (gradient + damping * step)
            damping *= max(0.2, 1 - (2 * min(gain / predicted, 1) - 1) ** 3)
            n_small = (
                n_small + 1
                if gain < tuning.MARQUARDT_TOLERANCE * n_values * dispersion
                else 0
            )
            if n_small == tuning.MARQUARDT_PATIENCE:
                return iteration, "stalled"
            if time.perf_counter() > deadline:
                return iteration, "max_time"
        return max_iterations, "max_epochs"

"""Check, train and convert the network on which a composite grows."""

from __future__ import annotations

import time
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_array

from ._engine.data import Data
from ._engine.descent import Plan
from ._engine.network import Network
from ._engine.stage import Job, run_jobs
from ._engine.variants import MA_TRUNK
from ._table import as_table_like

_LINKS = {
    "identity": "identity",
    "exp": "log",
    "logistic": "logit",
    "softmax": "softmax",
}
# A trunk that has seen this many times the rows given knows more than a stand-in can.
MAX_ROW_RATIO = 2.0
# With this many rows for each of its weights, a trunk is hardly flattered by them.
ROWS_PER_WEIGHT = 50


def check_estimator(estimator: Any, mlp_class: type, composite: Any) -> None:
    """Refuse a trunk that is no MLP, or that was trained on other columns."""
    frozen = isinstance(estimator, FrozenEstimator)
    mlp: Any = estimator.estimator if frozen else estimator
    if estimator is not None and not isinstance(mlp, mlp_class):
        raise TypeError(
            f"estimator must be an {mlp_class.__name__}, a fitted one inside "
            f"FrozenEstimator, or None; got {type(mlp).__name__}. Put any preprocessing "
            "in a Pipeline before the composite."
        )
    if not frozen:
        return
    if not hasattr(mlp, "coefs_"):
        raise ValueError("The MLP inside FrozenEstimator is not fitted.")
    if mlp.n_features_in_ != composite.n_features_in_:
        raise ValueError(
            f"X has {composite.n_features_in_} features, but the trunk was trained on "
            f"{mlp.n_features_in_}."
        )
    names = [list(getattr(m, "feature_names_in_", [])) for m in (mlp, composite)]
    if all(names) and names[0] != names[1]:
        raise ValueError(
            f"The trunk was trained on the feature names {names[0]}, but X has {names[1]}."
        )


def read_raw(X: Any) -> Any:
    """Return X as a pretrained MLP reads it."""
    try:
        raw = check_array(as_table_like(X), accept_sparse="csr", dtype=[float, "f"])
    except ValueError as error:
        raise ValueError(f"A frozen trunk needs complete, numeric X: {error}") from None
    return sparse.csr_array(raw) if sparse.issparse(raw) else raw


def rows_seen(mlp: Any) -> float:
    """Return the rows in an epoch of a fitted MLP, or 0 if its solver keeps no count."""
    return mlp.t_ / len(mlp.loss_curve_) if hasattr(mlp, "loss_curve_") else 0.0


def layered(
    coefs: list[np.ndarray],
    intercepts: list[np.ndarray],
    activation: str,
    n_inputs: int,
) -> Network:
    """Return layers as one float64 network, in which each block reads the one before."""
    widths = [len(bias) for bias in intercepts]
    weights = np.zeros((1, n_inputs + sum(widths[:-1]), sum(widths)))
    links = np.zeros(weights.shape[1:], bool)
    weights[0, 0], links[0] = np.concatenate(intercepts), True
    source, unit = 1, 0
    for coef in coefs:
        where = np.s_[source : source + coef.shape[0], unit : unit + coef.shape[1]]
        weights[0][where], links[where] = coef, True
        source, unit = n_inputs + unit, unit + coef.shape[1]
    return Network(weights, links, tuple((width, activation) for width in widths[:-1]))


def _single(network: Network) -> Network:
    return replace(network, weights=network.weights.astype(np.float32))


def train_ma_dnn(data: Data, rows: np.ndarray, seed: int, deadline: float) -> Network:
    """Train the DNN of Ma's Table 2, from PyTorch's default initial weights."""
    recipe, stream = MA_TRUNK, np.random.default_rng(seed)
    n_inputs = data.views["trunk"].shape[1]
    sizes = [n_inputs - 1, *recipe.widths, len(data.y)]
    layers = [
        stream.uniform(-1, 1, (1 + fan_in, width)) / max(fan_in, 1) ** 0.5
        for fan_in, width in zip(sizes, sizes[1:], strict=False)
    ]
    coefs, biases = [layer[1:] for layer in layers], [layer[0] for layer in layers]
    network = _single(layered(coefs, biases, recipe.activation, n_inputs))
    steps = network.links * np.float32(recipe.steps.initial)
    n_epochs = recipe.training_length
    plan = Plan(recipe, steps, False, n_epochs, n_epochs, len(rows))
    [[outcome]] = run_jobs(
        [Job(plan, network, [0], [stream])],
        replace(data, train=[rows, rows], held=[]),
        deadline - time.monotonic(),
    )
    return replace(network, weights=outcome.weights[None])


@dataclass
class Trainer:
    """Trains copies of an MLP on rows of the trunk view, and converts them.

    Attributes
    ----------
    mlp : MLPRegressor or MLPClassifier
    data : Data
    n_read : int or None
        The MLP reads this many inputs after the constant. None is all of them.
    scaling : ndarray of shape (2, n_outputs) or None
        The targets' centre and scale, if the MLP works in the user's units.
    seed : int
    """

    mlp: Any
    data: Data
    n_read: int | None
    scaling: np.ndarray | None
    seed: int

    def convert(self, mlp: Any) -> Network:
        """Return a copy of a fitted MLP whose outputs are the engine's raw scores."""
        data = self.data
        if (mlp.n_outputs_, _LINKS[mlp.out_activation_]) != (
            len(data.y),
            data.loss.link,
        ):
            raise ValueError(
                f"The trunk has {mlp.n_outputs_} {mlp.out_activation_} output(s), but y "
                f"and the loss need {len(data.y)} with a {data.loss.link} link."
            )
        n_inputs = data.views["trunk"].shape[1]
        network = layered(mlp.coefs_, mlp.intercepts_, mlp.activation, n_inputs)
        outputs = network.weights[0, :, network.n_hidden :]
        if self.scaling is not None and data.loss.link == "log":
            outputs[0] -= np.log(self.scaling[1])
        elif self.scaling is not None:
            outputs[0] -= self.scaling[0]
            outputs /= self.scaling[1]
        return network

    def train(self, rows: np.ndarray, quiet: bool) -> Network:
        """Train a clone of the MLP on ``rows``."""
        data, mlp = self.data, clone(self.mlp)
        if mlp.random_state is None:
            mlp.set_params(random_state=self.seed)
        X = data.views["trunk"][rows][:, 1:][:, : self.n_read]
        y = data.y[:, rows].T
        if self.scaling is not None:
            X, y = X.astype(float), y * self.scaling[1] + self.scaling[0]
        if data.loss.link == "softmax":
            y = y.argmax(axis=1)
        elif y.shape[1] == 1:
            y = y[:, 0]
        weight = data.weight[rows]
        with warnings.catch_warnings():
            if quiet:
                warnings.simplefilter("ignore", ConvergenceWarning)
                warnings.filterwarnings("ignore", "Got `batch_size`")
                mlp.set_params(verbose=False)
            # An MLP swallows Ctrl-C, and says so only in this warning.
            warnings.filterwarnings("error", "Training interrupted")
            try:
                mlp.fit(X, y, sample_weight=None if (weight == 1).all() else weight)
            except UserWarning as warning:
                if isinstance(warning.__context__, KeyboardInterrupt):
                    raise warning.__context__ from None
                raise
        return self.convert(mlp)

    def honest_starts(
        self, trunk: Network, row_ratio: float, deadline: float
    ) -> Network:
        """Return, for each fold, a trunk that its held-out rows do not flatter.

        A trunk that was trained on those rows would win any comparison on them. It is
        then stood in for by clones that were each trained without one fold.
        ``row_ratio`` is the trunk's training rows over the rows given.
        """
        data = self.data
        folds = data.train[:-1]
        own = _single(trunk).take([0] * len(folds))
        lacks_class = (
            data.loss.classifies and (np.ptp(data.y[:, folds[0]], axis=1) == 0).any()
        )
        if (
            len(folds[0]) == len(data.train[-1])
            or row_ratio > MAX_ROW_RATIO
            or len(folds[0]) > ROWS_PER_WEIGHT * trunk.links.sum()
            or lacks_class
        ):
            return own
        weights = []
        for rows in folds:
            if time.monotonic() > deadline:
                return own
            weights.append(_single(self.train(rows, quiet=True)).weights[0])
        stand_ins = replace(own, weights=np.stack(weights))
        # A pretrained trunk that does no better than its stand-ins is not flattered.
        pretrained = self.n_read is not None
        return (
            own if pretrained and self._loss(own) > self._loss(stand_ins) else stand_ins
        )

    def _loss(self, networks: Network) -> float:
        return sum(
            self.data.mean_loss(
                self.data.raw("trunk", networks.take([fold]), rows), rows
            )
            for fold, rows in enumerate(self.data.held)
        )

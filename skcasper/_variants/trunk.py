"""Check, train and convert the network on which a composite grows."""

import time
import warnings
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator

from .._data.targets import Quantities, Target
from .._engine.data import Data
from .._engine.losses import INVERSE_LINKS
from .._engine.network import Network
from .._table.schema import Schema

_LINKS = {
    "identity": "identity",
    "exp": "log",
    "logistic": "logit",
    "softmax": "softmax",
}
# A pretrained trunk has learnt the rows at hand if it is about as close to a clone that
# has as other such clones are. One from elsewhere is much further off.
MAX_UNLIKENESS = 1.5
# With this many rows per weight, a trunk fits them hardly better than new ones.
ROWS_PER_WEIGHT = 50


@dataclass(frozen=True)
class Trunk:
    """The user's ``estimator``.

    Attributes
    ----------
    mlp : MLPRegressor or MLPClassifier
    given : bool
        False if it is a default one, in place of None.
    frozen : bool
        Whether it is trained already. It then works in the user's units.
    """

    mlp: Any
    given: bool
    frozen: bool

    @classmethod
    def of(cls, estimator: Any, mlp_class: type) -> Trunk:
        if estimator is None:
            return cls(mlp_class(), given=False, frozen=False)
        frozen = isinstance(estimator, FrozenEstimator)
        mlp = estimator.estimator if frozen else estimator
        if not isinstance(mlp, mlp_class):
            raise TypeError(
                f"estimator must be an {mlp_class.__name__}, a fitted one inside "
                f"FrozenEstimator, or None; got {type(mlp).__name__}. Put any "
                "preprocessing in a Pipeline before the composite."
            )
        if frozen and not hasattr(mlp, "coefs_"):
            raise ValueError("The MLP inside FrozenEstimator is not fitted.")
        return cls(mlp, given=True, frozen=frozen)

    @property
    def n_read(self) -> int | None:
        """How many inputs after the constant the MLP reads. None is all of them."""
        return self.mlp.n_features_in_ if self.frozen else None

    def check(self, schema: Schema) -> None:
        """Refuse columns other than those on which the MLP was trained."""
        if not self.frozen:
            return
        if self.n_read != len(schema.names):
            raise ValueError(
                f"X has {len(schema.names)} features, but the trunk was trained on "
                f"{self.n_read}."
            )
        names = list(getattr(self.mlp, "feature_names_in_", schema.names))
        if schema.named and names != list(schema.names):
            raise ValueError(
                f"The trunk was trained on the feature names {names}, but X has "
                f"{list(schema.names)}."
            )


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
    weights[0, 0] = np.concatenate(intercepts)
    links[0] = True
    source, unit = 1, 0
    for coef in coefs:
        where = np.s_[source : source + coef.shape[0], unit : unit + coef.shape[1]]
        weights[0][where], links[where] = coef, True
        source, unit = n_inputs + unit, unit + coef.shape[1]
    return Network(weights, links, tuple((width, activation) for width in widths[:-1]))


@dataclass
class Trainer:
    """Trains copies of a trunk's MLP on rows of the trunk design, and converts them."""

    trunk: Trunk
    data: Data
    target: Target
    seed: int

    @property
    def _units(self) -> Quantities | None:
        """The targets' scaling, if the MLP works in the user's units instead."""
        unscaled = self.trunk.frozen and isinstance(self.target, Quantities)
        return cast(Quantities, self.target) if unscaled else None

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
        n_inputs = data.designs["trunk"].shape[1]
        network = layered(mlp.coefs_, mlp.intercepts_, mlp.activation, n_inputs)
        outputs = network.weights[0, :, network.n_hidden :]
        if self._units and data.loss.link == "log":
            outputs[0] -= np.log(self._units.scale)
        elif self._units:
            outputs[0] -= self._units.centre
            outputs /= self._units.scale
        return network

    def train(self, rows: np.ndarray, quiet: bool) -> Network:
        """Train a clone of the MLP on ``rows``."""
        data, mlp = self.data, clone(self.trunk.mlp)
        if not self.trunk.given and data.loss.link == "log":
            mlp.set_params(loss="poisson")
        if mlp.random_state is None:
            mlp.set_params(random_state=self.seed)
        y = data.targets(rows).T
        # An MLP takes no gaps. The cascade, which does, corrects what this costs.
        y = np.where(
            np.isnan(y), INVERSE_LINKS[data.loss.link](data.constant), y
        ).astype(y.dtype)
        weight = data.weights(rows)
        if data.loss.classifies and not np.ptp(y, axis=0).all():
            # An MLP has outputs only for the classes that it is shown, if with no weight.
            shown = np.eye(y.shape[1]) if data.loss.link == "softmax" else np.c_[[0, 1]]
            shown = np.broadcast_to(shown, (len(shown), y.shape[1])).repeat(2, axis=0)
            rows = np.r_[rows, np.resize(rows, len(shown))]
            y = np.r_[y, shown]
            weight = np.r_[weight, np.zeros(len(shown))]
        X = data.inputs("trunk", rows)[:, 1:][:, : self.trunk.n_read]
        if self._units:
            X = X.astype(float)
            y = y * self._units.scale + self._units.centre
        if data.loss.link == "softmax":
            y = y.argmax(axis=1)
        elif y.shape[1] == 1:
            y = y[:, 0]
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
        self, trunk: Network, rows: np.ndarray, deadline: float
    ) -> Network:
        """Return, for each fold, a trunk that has not learnt the fold's held-out rows.

        One that has would win any comparison on them. It is then stood in for by clones
        that were each trained without one fold. It may have learnt ``rows``.
        """
        data = self.data
        folds = data.train[:-1]
        own = trunk.astype(np.float32).take([0] * len(folds))
        if (
            not any(np.isin(held, rows).any() for held in data.val)
            or len(folds[0]) > ROWS_PER_WEIGHT * trunk.links.sum()
        ):
            return own
        weights = []
        for fold, some in enumerate(folds):
            if time.perf_counter() > deadline:
                return own
            weights.append(self.train(data.seen_by(fold, some), quiet=True).weights[0])
        stand_ins = replace(own, weights=np.stack(weights)).astype(np.float32)
        return (
            own
            if self.trunk.frozen and not self._has_learnt(own, stand_ins)
            else stand_ins
        )

    def _has_learnt(self, trunks: Network, stand_ins: Network) -> bool:
        """Say whether a pretrained trunk fits these rows as if it had trained on them."""
        data, (*folds, rows) = self.data, self.data.train
        twin = self.train(rows, quiet=True).astype(np.float32)

        def distance(networks: Network) -> float:
            total = 0.0
            link = INVERSE_LINKS[data.loss.link]
            for network, some in zip(networks.each(), folds, strict=True):
                ours, twins = (
                    link(data.raw("trunk", n, some)) for n in (network, twin)
                )
                total += np.square(ours - twins, dtype=float).sum()
            return total

        return distance(trunks) <= MAX_UNLIKENESS * distance(stand_ins)

"""Cascades that grow on a trained network, the trunk."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.utils import Tags

from . import _rows, _trunk
from ._base import BaseCasper
from ._classifier import CasperClassifier
from ._docs import fill_docstring
from ._engine import variants
from ._engine.data import Data
from ._engine.growth import Growth, Incumbent
from ._engine.insertion import Layout
from ._engine.network import Network
from ._engine.recipes import Variant
from ._engine.variants import Shape
from ._preparation import Sample
from ._regressor import CasperRegressor
from ._table import Table


class CompositeMixin(BaseCasper):
    """Supplies a trunk to the first branch, and makes it the model to beat."""

    _variants = ("auto", "ma")
    _mlp_class: type
    estimator: Any

    @property
    def _frozen(self) -> Any:
        """The pretrained MLP, or None if the trunk is trained here."""
        frozen = isinstance(self.estimator, FrozenEstimator)
        return self.estimator.estimator if frozen else None

    def _read_table(
        self, X: Any, categorical: np.ndarray | None
    ) -> tuple[Table, np.ndarray]:
        first = categorical is None
        table, categorical = super()._read_table(X, categorical)
        if first:
            _trunk.check_estimator(self.estimator, self._mlp_class, self)
        if self._reads_raw():
            table = table._replace(raw=_trunk.read_raw(X))
        return table, categorical

    def _reads_raw(self) -> bool:
        encoding = self._state.get("encoding")
        return encoding["raw"] if encoding else self._frozen is not None

    def _variant(self, shape: Shape) -> Variant:
        if self.variant == "auto":
            return variants.auto_composite(shape)
        return super()._variant(shape)

    def _start(
        self, variant: Variant, data: Data, samples: list[Sample], deadline: float
    ) -> Growth:
        if variant.blend and self.early_stopping and not data.held:
            # Too few rows to hold any out, so nothing could show a gain over the trunk.
            variant = replace(
                variant, recipes=(replace(variant.recipes[0], max_hidden=0),)
            )
        state, branches = self._state, self._branches(variant)
        trunk_rows = data.train[-1]
        if self.variant == "ma" and self._frozen is None:
            # Ma, section 2.2: two thirds of each class train the DNN, the rest the cascade.
            strata = _rows.strata(data.y[:, trunk_rows], data.loss)
            third = _rows.deal(strata, 3, data.loss.classifies) == 2
            if third.any():
                data = replace(data, train=[trunk_rows[third]] * len(data.train))
                trunk_rows = trunk_rows[~third]

        if branches[0].earlier:
            trunk = Network(**state["models"][0]["members"][0]["network"])
            starts = branches[0].earlier[0].network
        else:
            trunk, starts = self._make_trunks(
                data, trunk_rows, len(samples[0].y), deadline
            )
        n_raw = self.n_features_in_ if self._reads_raw() else 0
        branches[0].trunk = starts
        branches[0].layout = Layout(trunk.n_inputs, trunk.n_hidden, n_raw)
        held_raws = [
            data.raw("trunk", starts.take([fold]), rows)
            for fold, rows in enumerate(data.held)
        ]
        return Growth(variant, branches, data, deadline, Incumbent(trunk, held_raws))

    def _make_trunks(
        self, data: Data, rows: np.ndarray, n_given: int, deadline: float
    ) -> tuple[Network, Network]:
        """Return the trunk, and the network from which each fold grows."""
        if data.views["trunk"].shape[1] == 1:
            raise ValueError(
                f"Every column of X is constant over its {n_given} sample(s), so no "
                "trunk can be trained."
            )
        seed, frozen = self._state["seed"], self._frozen
        scaling = self._state.get("scaling") if frozen is not None else None
        mlp = frozen if frozen is not None else self.estimator
        if mlp is None:
            poisson = {"loss": "poisson"} if data.loss.link == "log" else {}
            mlp = self._mlp_class(**poisson)
        n_read = self.n_features_in_ if frozen is not None else None
        trainer = _trunk.Trainer(mlp, data, n_read, scaling, seed)
        if frozen is not None:
            trunk = trainer.convert(frozen)
        elif self.estimator is None and self.variant == "ma":
            trunk = _trunk.train_ma_dnn(data, rows, seed, deadline)
        else:
            trunk = trainer.train(rows, quiet=self.estimator is None)
        n_seen = n_given if frozen is None else _trunk.rows_seen(frozen)
        return trunk, trainer.honest_starts(trunk, n_seen / n_given, deadline)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._frozen is None
        return tags


@fill_docstring
class CompositeCasperRegressor(CompositeMixin, CasperRegressor):
    """A cascade grown on a trained multilayer perceptron, for regression.

    The first item of ``staged_predict`` is the trunk's own prediction. By default it
    stays the model unless held-out rows show a gain.

    Parameters
    ----------
    {composite}
    {growth}
    {loss}
    {control}

    Attributes
    ----------
    {attributes}
    {regressor_attributes}
    """

    _mlp_class = MLPRegressor

    def __init__(
        self,
        estimator: Any = None,
        variant: str = "auto",
        *,
        connect: bool | str = "auto",
        trunk_step: float | str = "auto",
        weight_decay: float | str = "auto",
        training_length: int | str = "auto",
        max_hidden: int | str = "auto",
        pool_size: int | str = "auto",
        n_networks: int | str = "auto",
        activation: str = "auto",
        loss: str = "squared_error",
        quantile: float | None = None,
        categorical_features: Any = "from_dtype",
        scale: bool = True,
        early_stopping: bool = True,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


@fill_docstring
class CompositeCasperClassifier(CompositeMixin, CasperClassifier):
    """A cascade grown on a trained multilayer perceptron, for classification.

    The first item of ``staged_predict`` is the trunk's own prediction. By default it
    stays the model unless held-out rows show a gain.

    Parameters
    ----------
    {composite}
    {growth}
    {class_weight}
    {control}

    Attributes
    ----------
    {attributes}
    {classifier_attributes}
    """

    _mlp_class = MLPClassifier

    def __init__(
        self,
        estimator: Any = None,
        variant: str = "auto",
        *,
        connect: bool | str = "auto",
        trunk_step: float | str = "auto",
        weight_decay: float | str = "auto",
        training_length: int | str = "auto",
        max_hidden: int | str = "auto",
        pool_size: int | str = "auto",
        n_networks: int | str = "auto",
        activation: str = "auto",
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        scale: bool = True,
        early_stopping: bool = True,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def _fit_targets(self, sample: Sample) -> None:
        mlp, y = self._frozen, sample.y
        if mlp is None or y.ndim == 2:
            super()._fit_targets(sample)
            if self.variant == "ma" and self.estimator is None and y.ndim == 1:
                self._state["link"] = "softmax"  # the paper's DNN has a logit per class
            return
        # The trunk may know classes that these rows lack.
        self.classes_ = mlp.classes_.copy()
        link = "softmax" if len(self.classes_) > 2 else "logit"
        learnt = np.arange(len(self.classes_))
        self._state.update(multilabel=None, learnt=learnt, link=link)

"""What the two composites add to the plain estimators."""

from dataclasses import replace
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.utils import Tags

from .._data.tasks import Classification, Regression
from .._variants.base import Settings, Variant
from .._variants.composite import AutoComposite
from .._variants.ma import Ma
from .._variants.trunk import Trunk
from .base import BaseCasper
from .classification import BaseClassifier
from .params import check_choice
from .regression import BaseRegressor


class WithTrunk(BaseCasper):
    estimator: Any
    _mlp_class: type

    def _trunk(self) -> Trunk:
        return Trunk.of(self.estimator, self._mlp_class)

    def _variant(self, settings: Settings) -> Variant:
        check_choice("variant", self.variant, ["auto", "ma"])
        return (AutoComposite if self.variant == "auto" else Ma)(
            settings, self._trunk()
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = not isinstance(self.estimator, FrozenEstimator)
        return tags


class RegressorWithTrunk(WithTrunk, BaseRegressor):
    _mlp_class = MLPRegressor

    def _task(self) -> Regression:
        # A frozen trunk may know of larger targets than these rows have.
        return replace(super()._task(), bounded=not self._trunk().frozen)


class ClassifierWithTrunk(WithTrunk, BaseClassifier):
    _mlp_class = MLPClassifier

    def _task(self) -> Classification:
        trunk = self._trunk()
        return Classification(
            self.class_weight,
            # A frozen trunk may know classes that these rows lack.
            classes=trunk.mlp.classes_ if trunk.frozen else None,
            # The DNN of Ma's paper has a logit per class.
            softmax=self.variant == "ma" and not trunk.given,
        )

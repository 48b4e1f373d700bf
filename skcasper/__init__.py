"""Cascade neural networks that size themselves, as scikit-learn estimators."""

from ._classifier import CasperClassifier
from ._composite import CompositeCasperClassifier, CompositeCasperRegressor
from ._regressor import CasperRegressor

__version__ = "0.1.0"

__all__ = [
    "CasperClassifier",
    "CasperRegressor",
    "CompositeCasperClassifier",
    "CompositeCasperRegressor",
]

# A stored model then names its class by the public path, which no refactoring changes.
for _name in __all__:
    globals()[_name].__module__ = __name__

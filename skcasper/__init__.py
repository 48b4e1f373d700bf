"""Cascade neural networks that size themselves, as scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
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

# The estimators are imported on first use. A worker process needs only the engine, and
# would take three times as long to start with scikit-learn.
_MODULES = {
    "CasperClassifier": "._classifier",
    "CasperRegressor": "._regressor",
    "CompositeCasperClassifier": "._composite",
    "CompositeCasperRegressor": "._composite",
}


def __getattr__(name: str) -> type:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    cls = globals()[name] = getattr(import_module(_MODULES[name], __name__), name)
    # A stored model then names its class by the public path, which no refactoring changes.
    cls.__module__ = __name__
    return cls


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

"""The default with one mechanism taken out at a time."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any
from unittest import mock

import numpy as np

from skcasper import CasperClassifier, _tuning
from skcasper._variants.auto import Auto, wide

# The tuned numbers that turn each mechanism off.
ABLATIONS: dict[str, dict[str, Any]] = {
    "no smooth branch": {},
    "no vectors": {"MIN_VECTOR_ROWS": np.inf},
    "no scales": {"SCALE_STEP": 0.0, "LASSO": 0.0, "SCALE_POWER": 0.0},
    "no lasso": {"LASSO": 0.0},
    "fixed decay": {"MIN_DECAY": 0.3, "NOISE_DECAY": 0.0},
    "no best epoch": {"CLEAN": np.inf},
    "no bins": {"BIN_HEIGHT": 0.0},
    "no label smoothing": {"LABEL_SMOOTHING": 0.0},
    "no refit": {"REFIT_LENGTH": 0.0},
}


def ablated(name: str) -> AbstractContextManager[Any]:
    """Return a context in which fits go without a mechanism, if ``name`` is that of one."""
    if name not in ABLATIONS:
        return nullcontext()
    if name == "no smooth branch":
        return mock.patch.object(Auto, "all_recipes", lambda self, shape: [wide(shape)])
    return mock.patch.multiple(_tuning, **ABLATIONS[name])


def irrelevant_columns() -> None:
    """Show the lasso on the scales on what it is for: XOR among columns of noise."""
    X = np.random.default_rng(0).standard_normal((3000, 52))
    y = X[:, 0] * X[:, 1] > 0
    for name, n_columns in (("all", 2), ("all", 52), ("no lasso", 52)):
        with ablated(name):
            model = CasperClassifier(random_state=0).fit(X[:600, :n_columns], y[:600])
        error = 1 - model.score(X[600:, :n_columns], y[600:])
        print(f"XOR in {n_columns} columns, {name}: error rate {error:.3f}")

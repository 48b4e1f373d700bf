"""The labels of a table's columns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np


@dataclass(frozen=True)
class Header:
    """The columns that X had at ``fit``.

    Attributes
    ----------
    names : tuple of str
    named : bool
        Whether these are X's own, and not "x0", "x1" and so on.
    labels : tuple of str
        The spelling of a frame's labels, if they are not strings.
    """

    names: tuple[str, ...]
    named: bool
    labels: tuple[str, ...] = ()

    @classmethod
    def of(cls, X: Any) -> Header:
        if isinstance(X, nw.DataFrame) and all(type(c) is str for c in X.columns):
            return cls(tuple(X.columns), True)
        return cls(tuple(f"x{j}" for j in range(X.shape[1])), False, _labels(X))

    @cached_property
    def attributes(self) -> dict[str, Any]:
        """The attributes by which scikit-learn knows an estimator's columns."""
        names = (
            {"feature_names_in_": np.array(self.names, object)} if self.named else {}
        )
        return {"n_features_in_": len(self.names)} | names

    def check(self, X: Any) -> None:
        """Refuse columns in another order, which scikit-learn does only for strings."""
        places = {label: j for j, label in enumerate(self.labels or self.names)}
        for j, label in enumerate(_labels(X)):
            if places.get(label, j) != j:
                raise ValueError(
                    "The columns must be in the same order as they were in fit, but "
                    f"column {label} has moved from position {places[label]} to {j}."
                )

    def mask(self, chosen: Any) -> np.ndarray:
        """Return a mask of the columns that ``categorical_features`` names."""
        mask = np.zeros(len(self.names), bool)
        if chosen is None or isinstance(chosen, str):
            return mask
        chosen = np.asarray(chosen)
        if chosen.dtype.kind in "OU":
            names = self.names if self.named else ()
            if unknown := [name for name in chosen.tolist() if name not in names]:
                raise ValueError(
                    f"categorical_features names {unknown}, which X lacks."
                )
            chosen = np.array([names.index(name) for name in chosen], int)
        if chosen.dtype.kind == "b" and chosen.shape == mask.shape:
            return chosen
        valid = (
            chosen.dtype.kind in "iu" and ((chosen >= 0) & (chosen < len(mask))).all()
        )
        if chosen.ndim != 1 or (chosen.size and not valid):
            raise ValueError(
                "categorical_features must be column names, indices from 0 to "
                f"{len(mask) - 1} or a mask of length {len(mask)}, got {chosen.tolist()}."
            )
        mask[chosen.astype(int)] = True
        return mask


def _labels(X: Any) -> tuple[str, ...]:
    labels = X.columns if isinstance(X, nw.DataFrame) else ()
    return tuple(
        str(tuple(map(str, label)) if isinstance(label, tuple) else label)
        for label in labels
    )

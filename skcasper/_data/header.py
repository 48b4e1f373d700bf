"""The labels of a table's columns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data


class CasperEstimator(BaseEstimator):
    """Holds column names for scikit-learn's check, whose messages name this class."""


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
        holder = CasperEstimator()
        validate_data(holder, nw.to_native(X, pass_through=True), skip_check_array=True)
        if hasattr(holder, "feature_names_in_"):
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
        """Refuse other columns, or these in another order."""
        # Looking for column names would take a fifth of the time to predict one row.
        if (
            not self.named
            and isinstance(X, np.ndarray)
            and X.shape[1] == len(self.names)
        ):
            return
        holder = CasperEstimator()
        native = nw.to_native(X, pass_through=True)
        holder.__dict__ = dict(self.attributes)
        validate_data(holder, native, reset=False, skip_check_array=True)
        # That compares labels only if they are strings on both sides.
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

"""The steps from the arguments of ``fit`` to what the engine takes."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from . import _encoding, _numeric, _rows
from ._categorical import warn_if_unknown
from ._engine import variants
from ._engine.data import Data
from ._engine.losses import Loss
from ._engine.recipes import Variant
from ._engine.variants import Shape
from ._params import apply_params, is_auto, limit_memory
from ._table import Table, as_table_like, find_categorical, read_table

_WHITENING_ROWS = 20_000


class Sample(NamedTuple):
    """Checked training or validation rows, with y in the user's terms."""

    table: Table
    y: np.ndarray
    weight: np.ndarray


class Preparation(BaseEstimator):
    """Checks, encodes and splits rows. Subclasses say how targets are treated."""

    _n_ramps: int
    _state: dict[str, Any]

    variant: str
    max_hidden: int | str
    categorical_features: Any
    scale: bool
    early_stopping: bool
    warm_start: bool
    random_state: Any

    def _unfitted(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if not (name.endswith("_") or name == "_state")
        }

    def _read(
        self, X: Any, y: Any, weight: Any, X_val: Any, y_val: Any, weight_val: Any
    ) -> list[Sample]:
        """Check the training rows and any validation rows, and learn their encoding."""
        if (X_val is None) != (y_val is None) or (
            X_val is None and weight_val is not None
        ):
            raise ValueError("X_val and y_val must be given together.")
        if X_val is not None and not self.early_stopping:
            raise ValueError("X_val chooses the size, which needs early_stopping=True.")
        warm = self.warm_start and hasattr(self, "_state")
        if warm:
            self._check_warm_start()
            self._state = dict(self._state)
            categorical = self._state["encoding"]["categorical"]
        else:
            self.__dict__ = self._unfitted()
            self._state = {"seed": _draw_seed(self.random_state), "branches": {}}
            categorical = None

        table, categorical = self._read_table(X, categorical)
        samples = [self._sample(table, y, weight, "")]
        if not warm:
            self._fit_targets(samples[0])
        if X_val is not None:
            table, _ = self._read_table(X_val, categorical)
            samples.append(self._sample(table, y_val, weight_val, "_val"))
        samples = self._weigh_classes(samples)
        if not warm:
            self._state["encoding"] = _encoding.fit_encoding(
                samples[0].table,
                samples[0].weight,
                categorical,
                self._names(),
                bool(self.scale),
                self._n_ramps if self.variant == "auto" else 0,
            )
        encoding = self._state["encoding"]
        for sample in samples:
            warn_if_unknown(encoding["categories"], sample.table.categories)
        if X_val is not None:
            _warn_if_far(encoding["numeric"], table)
        return samples

    def _check_warm_start(self) -> None:
        for name, before in self._state["params"].items():
            if (now := getattr(self, name)) != before:
                raise ValueError(
                    f"{name} cannot change on a warm start, but it was {before!r} and is "
                    f"{now!r}. Fit with warm_start=False."
                )
        if not is_auto(self.max_hidden) and self.max_hidden < self.n_hidden_.max():
            raise ValueError(
                f"max_hidden={self.max_hidden} is a total, and the networks have "
                f"{self.n_hidden_.max()} hidden neurons already. Raise it, or fit with "
                "warm_start=False."
            )

    def _read_table(
        self, X: Any, categorical: np.ndarray | None
    ) -> tuple[Table, np.ndarray]:
        """Check X. Without a mask of categorical columns, X is the one that sets it."""
        X = as_table_like(X)
        # Looking for column names would take a fifth of the time to predict one row.
        nameless = isinstance(X, np.ndarray) and not hasattr(self, "feature_names_in_")
        if categorical is None or not nameless or X.shape[1] != len(categorical):
            validate_data(self, X, reset=categorical is None, skip_check_array=True)
        if categorical is None:
            categorical = find_categorical(X, self.categorical_features)
        return read_table(X, categorical, self._name), categorical

    def _name(self, column: int) -> str:
        if hasattr(self, "feature_names_in_"):
            return self.feature_names_in_[column]
        return f"x{column}"

    def _names(self) -> list[str]:
        return list(map(self._name, range(self.n_features_in_)))

    def _sample(self, table: Table, y: Any, weight: Any, suffix: str) -> Sample:
        y = self._check_targets(y, f"y{suffix}")
        if len(y) != table.n_rows:
            raise ValueError(
                f"Found inconsistent numbers of samples: X{suffix} has {table.n_rows} "
                f"rows and y{suffix} has {len(y)}."
            )
        weight = _rows.check_weight(weight, len(y), f"sample_weight{suffix}")
        return Sample(table, y, weight)

    def _prepare(self, samples: list[Sample]) -> tuple[Variant, Data, np.ndarray]:
        """Encode and split the rows, and settle the variant's constants for them.

        The array holds, for each row of the last sample, the row of the data that stands
        for it: itself, or a copy with which it was merged.
        """
        state, (train, *validation) = self._state, samples
        encoding, loss = state["encoding"], self._loss()
        names = ("y", "y_val")
        y = np.hstack(
            [self._encode_targets(*pair) for pair in zip(samples, names, strict=False)]
        )
        rows, merged, twins = _rows.order_rows(
            encoding, train.table, y[:, : len(train.y)], train.weight, state["seed"]
        )
        shape = _shape(encoding, train.table, rows, len(y), loss)
        params = self.get_params(deep=False)
        if state["branches"]:  # a warm start
            params["n_networks"] = len(self.n_hidden_)
        variant = limit_memory(
            apply_params(self._variant(shape), params), shape, params
        )

        # The published algorithms sum the error, so there a weight is a count.
        weight = np.ones(y.shape[1], np.float32)
        weight[rows] = merged / merged.mean() if variant.blend else merged
        val_rows = None
        if validation:
            val_weight = validation[0].weight
            twins = np.arange(len(train.y), len(weight))
            val_rows = twins[val_weight > 0]
            weight[len(train.y) :] = val_weight / val_weight.mean()
        folds, held = self._split(rows, y, loss, variant.n_networks, val_rows)
        # Branches are weighed on held-out rows, and one network is the quick setting.
        if not held or variant.n_networks == 1:
            variant = replace(variant, recipes=variant.recipes[:1])

        views = {recipe.view for recipe in variant.recipes}
        if "white" in views and self.scale and not state["branches"]:
            numeric, some = encoding["numeric"], rows[:_WHITENING_ROWS]
            values = _encoding.dense_columns(
                train.table.numbers[some], numeric["columns"]
            )
            numeric["whitening"] = _numeric.fit_whitening(
                _numeric.standardise(numeric, values), merged[:_WHITENING_ROWS]
            )
        matrices = _encoding.encode(encoding, [s.table for s in samples], views)
        return variant, Data(matrices, y, weight, loss, [*folds, rows], held), twins

    def _variant(self, shape: Shape) -> Variant:
        if self.variant == "auto":
            return variants.auto(shape)
        return Variant((variants.PUBLISHED[self.variant],))

    def _split(
        self,
        rows: np.ndarray,
        y: np.ndarray,
        loss: Loss,
        n_networks: int,
        val_rows: np.ndarray | None,
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Return the rows on which each network trains, and those that judge it."""
        if val_rows is not None:
            return [rows] * n_networks, [val_rows] * n_networks
        # Ma's variant stops by rules of its own.
        if not self.early_stopping or self.variant == "ma":
            return [rows] * n_networks, []
        return _rows.hold_out(
            rows, _rows.strata(y[:, rows], loss), n_networks, loss.classifies
        )

    def _check_targets(self, y: Any, name: str) -> np.ndarray:
        raise NotImplementedError

    def _fit_targets(self, sample: Sample) -> None:
        """Learn the targets' classes or scale."""
        raise NotImplementedError

    def _weigh_classes(self, samples: list[Sample]) -> list[Sample]:
        return samples

    def _encode_targets(self, sample: Sample, name: str) -> np.ndarray:
        """Return float32 targets of shape (n_outputs, n_rows)."""
        raise NotImplementedError

    def _loss(self) -> Loss:
        raise NotImplementedError


def _draw_seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    try:
        return int(check_random_state(random_state).randint(2**31, dtype=np.int64))
    except ValueError as error:
        raise ValueError(f"random_state is not valid: {error}") from None


def _shape(
    encoding: dict[str, Any], table: Table, rows: np.ndarray, n_outputs: int, loss: Loss
) -> Shape:
    n_inputs = n_values = _encoding.n_plain(encoding)
    if encoding["sparse"]:
        _, views = next(
            _encoding.encode_tiles(encoding, table.take(rows[:500]), ["plain"])
        )
        n_values = min(views["plain"].nnz // views["plain"].shape[0], n_inputs - 1)
    return Shape(len(rows), n_inputs, n_values, n_outputs, loss.classifies)


def _warn_if_far(numeric: dict[str, Any], table: Table) -> None:
    values = _encoding.dense_columns(table.numbers[:1000], numeric["columns"])
    outside = (values < numeric["low"]) | (values > numeric["high"])
    if outside.size > 1 and outside.mean() > 0.5:
        warnings.warn(
            "Most values of X_val lie far outside the range of X. In a Pipeline, pass "
            "transform_input=['X_val'] so that both go through the same steps.",
            UserWarning,
            stacklevel=5,
        )

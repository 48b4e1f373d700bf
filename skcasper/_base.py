"""The steps of fitting and predicting that all four estimators share."""

from __future__ import annotations

import copy
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _encoding, _numeric, _report, _rows
from ._engine import variants
from ._engine.branch import Branch, Stage
from ._engine.data import Data
from ._engine.growth import Growth
from ._engine.insertion import Layout
from ._engine.losses import Loss
from ._engine.predictor import predict_raw
from ._engine.recipes import Variant
from ._engine.threads import single_threaded
from ._engine.variants import Shape
from ._engine.workers import workers
from ._params import apply_params, check_params, is_auto, limit_memory
from ._table import Table, as_table_like, find_categorical, read_table

# Raise this with any change to the layout of ``_state``, and migrate in __setstate__.
FORMAT_VERSION = 1
# Parameters that earlier stages depend on, so that a warm start may not change them.
_FIXED_WHEN_WARM = (
    "variant",
    "n_networks",
    "loss",
    "quantile",
    "scale",
    "early_stopping",
)
_WHITENING_ROWS = 20_000
_PREDICT_ROWS = 240


class Sample(NamedTuple):
    """Checked training or validation rows, with y in the user's terms."""

    table: Table
    y: np.ndarray
    weight: np.ndarray


class BaseCasper(CallbackSupportMixin, BaseEstimator):
    """A cascade network estimator, less what is particular to its targets.

    All that is learnt lies in the public attributes and in ``_state``, a dict of arrays
    and built-ins, so a stored model names no class but the estimator's.
    """

    __metadata_request__fit = {"X_val": True, "y_val": True, "sample_weight_val": True}  # noqa: RUF012

    _variants: tuple[str, ...] = ("auto", "casper", "s_casper", "sp_casper")
    _n_ramps: int
    _state: dict[str, Any]

    variant: str
    max_hidden: int | str
    categorical_features: Any
    scale: bool
    early_stopping: bool
    max_time: float | None
    warm_start: bool
    n_jobs: int | None
    random_state: Any
    verbose: int

    def _store(self, params: dict[str, Any]) -> None:
        """Set the arguments of ``__init__``, given its ``locals()``, as attributes."""
        for name, value in params.items():
            if name != "self":
                setattr(self, name, value)

    @with_callbacks
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Grow the networks.

        A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            Training rows. Values may be missing, and columns may be categorical.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. A row of weight 0 is ignored.
        X_val : {array-like, sparse matrix, data frame}, default=None
            Rows on which to choose the size, in place of random folds of ``X``. They
            are never trained on. Pass them if rows are ordered in time or grouped.
        y_val : array-like, default=None
            Targets of ``X_val``.
        sample_weight_val : array-like, default=None
            Weights of ``X_val``.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        started = time.monotonic()
        check_params(self.get_params(deep=False), self._variants)
        draft = copy.copy(self)
        with single_threaded():
            samples = draft._read(X, y, sample_weight, X_val, y_val, sample_weight_val)
            variant, data = draft._prepare(samples)
            limit = np.inf if self.max_time is None else self.max_time
            growth = draft._start(variant, data, samples, started + limit)

            def fitted() -> dict[str, Any]:
                return draft._results(growth, samples)

            def report(context: Any, state: Any) -> bool:
                return context.call_on_fit_task_end(
                    estimator=self,
                    X=X,
                    y=y,
                    metadata=metadata,
                    reconstruction_attributes=state,
                )

            metadata = {} if sample_weight is None else {"sample_weight": sample_weight}
            root = self._init_callback_context(max_subtasks=growth.max_stages)
            root.call_on_fit_task_begin(estimator=self, X=X, y=y, metadata=metadata)
            with workers(data, self.n_jobs) as run:
                while not growth.done:
                    task = root.subcontext(task_name="stage")
                    task.call_on_fit_task_begin(
                        estimator=self, X=X, y=y, metadata=metadata
                    )
                    growth.grow(run)
                    if self.verbose:
                        print(_report.stage_line(growth, time.monotonic() - started))
                    if report(task, fitted):
                        break
                else:
                    growth.refit(run)
            results = fitted()
        report(root, results)
        self.__dict__ = self._unfitted() | results
        return self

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
        warm = self.warm_start and self.__sklearn_is_fitted__()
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
        if X_val is not None:
            _warn_if_far(self._state["encoding"]["numeric"], table)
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
        validate_data(self, X, reset=categorical is None, skip_check_array=True)
        if categorical is None:
            categorical = find_categorical(X, self.categorical_features)
        return read_table(X, categorical, self._names()), categorical

    def _names(self) -> list[str]:
        if hasattr(self, "feature_names_in_"):
            return self.feature_names_in_.tolist()
        return [f"x{j}" for j in range(self.n_features_in_)]

    def _sample(self, table: Table, y: Any, weight: Any, suffix: str) -> Sample:
        y = self._check_targets(y, f"y{suffix}")
        if len(y) != table.n_rows:
            raise ValueError(
                f"Found inconsistent numbers of samples: X{suffix} has {table.n_rows} "
                f"rows and y{suffix} has {len(y)}."
            )
        weight = _rows.check_weight(weight, len(y), f"sample_weight{suffix}")
        return Sample(table, y, weight)

    def _prepare(self, samples: list[Sample]) -> tuple[Variant, Data]:
        """Encode and split the rows, and settle the variant's constants for them."""
        state, (train, *validation) = self._state, samples
        encoding, loss = state["encoding"], self._loss()
        names = ("y", "y_val")
        y = np.hstack(
            [self._encode_targets(*pair) for pair in zip(samples, names, strict=False)]
        )
        rows, merged = _rows.order_rows(
            encoding, train.table, y[:, : len(train.y)], train.weight, state["seed"]
        )
        shape = _shape(encoding, train.table, rows, len(y), loss)
        params = self.get_params(deep=False)
        variant = limit_memory(
            apply_params(self._variant(shape), params), shape, params
        )

        # The published algorithms sum the error, so there a weight is a count.
        weight = np.ones(y.shape[1], np.float32)
        weight[rows] = merged / merged.mean() if variant.blend else merged
        val_rows = None
        if validation:
            val_weight = validation[0].weight
            val_rows = len(train.y) + np.flatnonzero(val_weight)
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
        return variant, Data(matrices, y, weight, loss, [*folds, rows], held)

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

    def _start(
        self, variant: Variant, data: Data, samples: list[Sample], deadline: float
    ) -> Growth:
        """Return growth that is ready for its first stage."""
        return Growth(variant, self._branches(variant), data, deadline)

    def _branches(self, variant: Variant) -> list[Branch]:
        state = self._state
        return [
            Branch(
                recipe,
                Layout(_encoding.n_plain(state["encoding"])),
                seed=(state["seed"], number),
                earlier=list(
                    map(Stage.from_dict, state["branches"].get(recipe.name, []))
                ),
            )
            for number, recipe in enumerate(variant.recipes)
        ]

    def _results(self, growth: Growth, samples: list[Sample]) -> dict[str, Any]:
        """Return the fitted attributes of the best model so far."""
        branches = growth.branches
        if not np.isfinite(branches[0].stages[0].train_loss).all():
            raise ValueError(
                "Training overflowed on the large values in X, y or sample_weight. "
                "Rescale them, or use scale=True."
            )
        params = self.get_params(deep=False)
        results = {
            name: value
            for name, value in vars(self).items()
            if name in ("n_features_in_", "feature_names_in_", "classes_", "n_outputs_")
        }
        results["n_hidden_"] = np.full(growth.variant.n_networks, growth.n_hidden)
        results["n_iter_"] = growth.n_refit_epochs + sum(
            stage.n_spent for branch in branches for stage in branch.stages
        )
        results["history_"] = _report.history(growth)
        results["stop_reason_"] = {
            b.recipe.name: b.ended or "callback" for b in branches
        }
        results["_state"] = self._state | {
            "params": {
                name: params[name] for name in _FIXED_WHEN_WARM if name in params
            },
            "models": list(growth.models),
            "branches": {
                b.recipe.name: [stage.to_dict() for stage in b.stages] for b in branches
            },
        }
        if growth.judge and growth.held_raw is not None:
            sample = samples[-1]
            rows = growth.judge.rows - sum(len(other.y) for other in samples[:-1])
            results |= self._score_held_out(growth.held_raw.T, rows, sample)
        return results

    def _staged(
        self, X: Any, decode: Any, stages: slice = np.s_[:]
    ) -> Iterator[np.ndarray]:
        """Yield each stage's raw scores, passed through ``decode`` a tile at a time."""
        check_is_fitted(self)
        encoding = self._state["encoding"]
        table, _ = self._read_table(X, encoding["categorical"])
        height = 20 * _PREDICT_ROWS if encoding["sparse"] else _PREDICT_ROWS
        for model in self._state["models"][stages]:
            views = {member["view"] for member in model["members"]}
            tiles = _encoding.encode_tiles(encoding, table, views, height)
            start = 0
            with single_threaded(), np.errstate(over="ignore", invalid="ignore"):
                for raw in predict_raw(model, tiles):
                    if not np.isfinite(raw).all():
                        raise ValueError(
                            "The network overflowed on the large values in X."
                        )
                    part = decode(raw.T)
                    if not start:
                        out = np.empty((table.n_rows, *part.shape[1:]), part.dtype)
                    out[start : start + len(part)] = part
                    start += len(part)
            yield out

    def _predict(self, X: Any, decode: Any) -> np.ndarray:
        return next(self._staged(X, decode, np.s_[-1:]))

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

    def _score_held_out(
        self, raw: np.ndarray, rows: np.ndarray, sample: Sample
    ) -> dict[str, Any]:
        """Return the ``oob_`` attributes, given raw scores for some rows of a sample."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_state")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (version := state.pop("_format_version")) > FORMAT_VERSION:
            raise ValueError(
                f"This model was stored in format version {version} by a newer skcasper. "
                f"This one reads versions up to {FORMAT_VERSION}: upgrade skcasper."
            )
        super().__setstate__(state)


def _draw_seed(random_state: Any) -> int:
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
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

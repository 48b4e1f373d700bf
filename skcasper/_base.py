"""Fitting, predicting and storing, as all four estimators share them."""

from __future__ import annotations

import copy
import time
from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from . import _encoding, _report
from ._categorical import warn_if_unknown
from ._engine.branch import Branch, Stage
from ._engine.data import Data
from ._engine.growth import Growth
from ._engine.insertion import Layout
from ._engine.predictor import predict_raw
from ._engine.recipes import Variant
from ._engine.threads import single_threaded
from ._engine.workers import workers
from ._params import check_params
from ._preparation import Preparation, Sample
from ._table import as_table_like, row_chunks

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
# New rows are checked, and then passed through the networks, this many at a time.
_READ_ROWS, _TILE_ROWS = 9600, 480


class BaseCasper(CallbackSupportMixin, Preparation):
    """A cascade network estimator, less what is particular to its targets.

    All that is learnt lies in the public attributes and in ``_state``, a dict of arrays
    and built-ins, so a stored model names no class but the estimator's.
    """

    __metadata_request__fit = {"X_val": True, "y_val": True, "sample_weight_val": True}  # noqa: RUF012

    _variants: tuple[str, ...] = ("auto", "casper", "s_casper", "sp_casper")

    max_time: float | None
    n_jobs: int | None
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
            Rows on which to choose the size and weigh the branches, in place of random
            folds of ``X``. No network trains on them. Pass them if rows are ordered in
            time or grouped.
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
            variant, data, twins = draft._prepare(samples)
            limit = np.inf if self.max_time is None else self.max_time
            growth = draft._start(variant, data, samples, started + limit)

            task = {"estimator": self, "X": X, "y": y}
            if sample_weight is not None:
                task["metadata"] = {"sample_weight": sample_weight}
            fitted = partial(draft._results, growth, samples[-1], twins)
            root = self._init_callback_context(max_subtasks=growth.max_stages)
            root.call_on_fit_task_begin(**task)
            with workers(data, self.n_jobs) as run:
                while not growth.done:
                    stage = root.subcontext(task_name="stage")
                    stage.call_on_fit_task_begin(**task)
                    growth.grow(run)
                    if self.verbose:
                        print(_report.stage_line(growth, time.monotonic() - started))
                    if stage.call_on_fit_task_end(
                        **task, reconstruction_attributes=fitted
                    ):
                        break
                else:
                    growth.refit(run)
            results = fitted()
        root.call_on_fit_task_end(**task, reconstruction_attributes=results)
        self.__dict__ = self._unfitted() | results
        return self

    def _start(
        self, variant: Variant, data: Data, samples: list[Sample], deadline: float
    ) -> Growth:
        """Return growth that is ready for its first stage."""
        return Growth(variant, self._branches(variant), data, deadline)

    def _branches(self, variant: Variant) -> list[Branch]:
        state, encoding = self._state, self._state["encoding"]
        layout = Layout(
            _encoding.n_plain(encoding), groups=_encoding.input_groups(encoding)
        )
        return [
            Branch(
                recipe,
                layout,
                seed=(state["seed"], number),
                earlier=list(
                    map(Stage.from_dict, state["branches"].get(recipe.name, []))
                ),
            )
            for number, recipe in enumerate(variant.recipes)
        ]

    def _results(
        self, growth: Growth, judged: Sample, twins: np.ndarray
    ) -> dict[str, Any]:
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
            place = np.full(len(growth.data.weight), -1)
            place[growth.judge.rows] = np.arange(len(growth.judge.rows))
            (rows,) = np.nonzero(place[twins] >= 0)
            raw = growth.held_raw.T[place[twins[rows]]]
            results |= self._score_held_out(raw, rows, judged)
        return results

    def _staged(
        self, X: Any, decode: Any, stages: slice = np.s_[:]
    ) -> Iterator[np.ndarray]:
        """Yield each stage's raw scores, passed through ``decode`` a tile at a time."""
        check_is_fitted(self)
        X = as_table_like(X)
        for model in self._state["models"][stages]:
            start = 0
            with single_threaded(), np.errstate(over="ignore", invalid="ignore"):
                for tile in self._tiles(X, {m["view"] for m in model["members"]}):
                    raw = predict_raw(model, *tile)
                    if not np.isfinite(raw).all():
                        raise ValueError(
                            "The network overflowed on the large values in X."
                        )
                    part = decode(raw)
                    if not start:
                        out = np.empty((X.shape[0], *part.shape[1:]), part.dtype)
                    out[start : start + len(part)] = part
                    start += len(part)
            yield out

    def _tiles(self, X: Any, views: set[str]) -> Iterator[tuple[int, dict[str, Any]]]:
        """Check and encode new rows, in memory that does not grow with their number."""
        encoding = self._state["encoding"]
        height = _READ_ROWS // 2 if encoding["sparse"] else _TILE_ROWS
        for number, chunk in enumerate(row_chunks(X, _READ_ROWS)):
            table, _ = self._read_table(chunk, encoding["categorical"])
            if not number:
                warn_if_unknown(encoding["categories"], table.categories)
            yield from _encoding.encode_tiles(encoding, table, views, height)

    def _predict(self, X: Any, decode: Any) -> np.ndarray:
        return next(self._staged(X, decode, np.s_[-1:]))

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

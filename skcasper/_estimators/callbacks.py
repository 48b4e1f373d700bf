"""Tell scikit-learn's callbacks how a fit goes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._data.reading import Given
from .._fit.concluding import Fitted


class Callbacks:
    """The `Watcher` of one fit: a task for the whole, and one below it for each stage."""

    def __init__(
        self,
        estimator: Any,
        given: Given,
        attributes: Callable[[Fitted], dict[str, Any]],
    ) -> None:
        self._estimator, self._attributes = estimator, attributes
        self._task = {"estimator": estimator, "X": given.X, "y": given.y}
        if given.weight is not None:
            self._task["metadata"] = {"sample_weight": given.weight}

    def begin(self, max_stages: int) -> None:
        self._root = self._estimator._init_callback_context(max_subtasks=max_stages)
        self._root.call_on_fit_task_begin(**self._task)

    def begin_stage(self) -> None:
        self._stage = self._root.subcontext(task_name="stage")
        self._stage.call_on_fit_task_begin(**self._task)

    def end_stage(self, fitted: Callable[[], Fitted]) -> bool:
        return self._stage.call_on_fit_task_end(
            **self._task, reconstruction_attributes=lambda: self._attributes(fitted())
        )

    def end(self) -> None:
        """Announce that the estimator is fitted."""
        self._root.call_on_fit_task_end(**self._task, reconstruction_attributes={})

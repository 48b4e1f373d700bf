"""Tell scikit-learn's callbacks how a fit goes."""

from collections.abc import Callable
from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, process_routing

from .._fit.arguments import Given
from .._fit.finalising import Fitted
from .._fit.pipeline import Watcher


class Callbacks(Watcher):
    """Has a task for the whole of one fit, and one below it for each stage."""

    def __init__(
        self,
        estimator: Any,
        given: list[Given],
        attributes: Callable[[Fitted], dict[str, Any]],
        method: str = "fit",
    ) -> None:
        self._estimator, self._attributes = estimator, attributes
        task = {"estimator": estimator, "X": given[0].X, "y": given[0].y}
        self._begun, self._ended = (
            task | {"metadata": metadata}
            for metadata in _metadata(estimator, given, method)
        )

    def begin(self, max_stages: int) -> None:
        self._root = self._estimator._init_callback_context(max_subtasks=max_stages)
        self._root.call_on_fit_task_begin(**self._begun)

    def begin_stage(self, n_rounds: int) -> None:
        n_subtasks = n_rounds if n_rounds > 1 else 0
        self._stage = self._root.subcontext(task_name="stage", max_subtasks=n_subtasks)
        self._stage.call_on_fit_task_begin(**self._begun)

    def end_round(self) -> None:
        """Announce a part of a long stage, which has no fitted estimator."""
        part = self._stage.subcontext(task_name="round")
        part.call_on_fit_task_begin(**self._begun)
        part.call_on_fit_task_end(**self._ended)

    def end_stage(self, fitted: Callable[[], Fitted]) -> bool:
        return self._stage.call_on_fit_task_end(
            **self._ended, reconstruction_attributes=lambda: self._attributes(fitted())
        )

    def end(self) -> None:
        """Announce that the estimator is fitted."""
        self._root.call_on_fit_task_end(**self._ended, reconstruction_attributes={})


def _metadata(estimator: Any, given: list[Given], method: str) -> list[dict[str, Any]]:
    """Return the metadata for the hooks at the beginning and at the end of a task."""
    passed = {f"sample_weight{rows.suffix}": rows.weight for rows in given}
    for rows in given[1:]:
        passed |= {"X_val": rows.X, "y_val": rows.y}
    passed = {name: value for name, value in passed.items() if value is not None}
    # An estimator with callbacks is a router to them.
    if get_config()["enable_metadata_routing"] and isinstance(
        estimator.get_metadata_routing(), MetadataRouter
    ):
        routed = process_routing(estimator, method, **passed).callback
        return [routed["on_fit_task_begin"], routed["on_fit_task_end"]]
    return [{name: passed[name] for name in passed.keys() & {"sample_weight"}}] * 2

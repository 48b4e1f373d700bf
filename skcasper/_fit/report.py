"""What a fit tells its user about growth."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.utils import gen_batches

from .._encoding.encoder import TILE_ROWS
from .._engine.growth import Growth


class HeldOut(NamedTuple):
    """The raw scores, of shape (len(rows), n_outputs), of some of ``n_rows`` rows."""

    n_rows: int
    rows: np.ndarray
    raw: np.ndarray
    score: float

    def decoded(self, decode: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Return a prediction for every row, which is NaN if none held it out."""
        full = np.full((self.n_rows, *decode(self.raw[:1]).shape[1:]), np.nan)
        for some in gen_batches(len(self.rows), TILE_ROWS):
            full[self.rows[some]] = decode(self.raw[some])
        return full


class Report(NamedTuple):
    """The estimators' attributes, and whether the model is a new one."""

    n_hidden: np.ndarray
    n_iter: int
    history: dict[str, np.ndarray]
    stop_reason: dict[str, str]
    held_out: HeldOut | None
    learnt: bool


def report(growth: Growth, held_out: HeldOut | None, learnt: bool) -> Report:
    n_networks = growth.branches[0].data.n_networks
    return Report(
        np.full(n_networks, growth.ensembles[-1].n_grown),
        growth.n_epochs,
        _history(growth),
        {branch.recipe.name: branch.ended or "callback" for branch in growth.branches},
        held_out,
        learnt,
    )


def _history(growth: Growth) -> dict[str, np.ndarray]:
    """Return the columns of ``history_``: a row per branch, stage and network."""
    selection = growth.selection
    rows = [
        {
            "branch": branch.recipe.name,
            "stage": number,
            "network": index,
            "n_hidden": branch.sizes[number],
            "n_epochs": stage.n_epochs[index],
            "train_loss": stage.train_loss[index],
            "val_loss": stage.val_loss[index],
            "stop": stage.stop[index],
            "selected": branch in selection.used and number == selection.best[branch],
        }
        for branch in growth.branches
        for number, stage in enumerate(branch.stages)
        for index in range(len(stage.network))
    ]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def stage_line(growth: Growth, seconds: float) -> str:
    """Describe the stage that has just ended."""
    number = len(growth.ensembles) - 1
    parts = []
    for branch in growth.branches:
        if len(branch.stages) > number:
            stage = branch.stages[-1]
            text = f"{branch.recipe.name}: {branch.sizes[number]} hidden"
            text += f", train loss {np.mean(stage.train_loss):.4g}"
            if branch.data.val:
                text += f", held-out {np.mean(stage.val_loss):.4g}"
            parts.append(text + (f" (ends: {branch.ended})" if branch.ended else ""))
    return f"[stage {number}, {seconds:.1f} s] " + " | ".join(parts)

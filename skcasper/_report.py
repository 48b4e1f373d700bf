"""What a fit tells its user about growth."""

from __future__ import annotations

import numpy as np

from ._engine.growth import Growth


def history(growth: Growth) -> dict[str, np.ndarray]:
    """Return the columns of ``history_``: a row per branch, stage and network."""
    used = {member["name"] for member in growth.models[-1]["members"]}
    rows = [
        {
            "branch": branch.recipe.name,
            "stage": number,
            "network": index,
            "n_hidden": branch.n_hidden(number),
            "n_epochs": stage.n_epochs[index],
            "train_loss": stage.train_loss[index],
            "val_loss": stage.held_loss[index],
            "stop": stage.stop[index],
            "selected": number == branch.best and branch.recipe.name in used,
        }
        for branch in growth.branches
        for number, stage in enumerate(branch.stages)
        for index in range(len(stage.network))
    ]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def stage_line(growth: Growth, seconds: float) -> str:
    """Describe the stage that has just ended."""
    number, parts = len(growth.models) - 1, []
    for branch in growth.branches:
        if len(branch.stages) > number:
            stage = branch.stages[-1]
            text = f"{branch.recipe.name}: {branch.n_hidden(number)} hidden"
            text += f", train loss {np.mean(stage.train_loss):.4g}"
            if growth.judge:
                text += f", held-out {np.mean(stage.held_loss):.4g}"
            parts.append(text + (f" (ends: {branch.ended})" if branch.ended else ""))
    return f"[stage {number}, {seconds:.1f} s] " + " | ".join(parts)

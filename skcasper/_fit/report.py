"""What a fit tells its user about growth."""

import numpy as np

from .._engine.growth import Growth


def history(growth: Growth) -> dict[str, np.ndarray]:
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

"""The default: up to two branches, sized to the table and blended."""

from __future__ import annotations

from dataclasses import replace
from typing import cast

import numpy as np

from .. import _tuning as tuning
from .._engine.annealed import Annealed
from .._engine.branch import Branch, Recipe
from .._engine.descent import Steps
from .._engine.insertion import Blocks, Silent
from .._engine.marquardt import Marquardt
from .._engine.selection import Baseline, Blended, Selection
from .base import Shape, Variant
from .resuming import Previous


class Auto(Variant):
    relative_weights = calibrates = detailed = True

    def n_networks(self, n_rows: int) -> int:
        return self.settings.n_networks or (4 if n_rows <= tuning.MEDIUM else 2)

    def own_recipes(self, shape: Shape) -> list[Recipe]:
        # Branches are weighed on held-out rows, and one network is the quick setting.
        recipes = self.all_recipes(shape)
        return (
            recipes if shape.judged and self.settings.n_networks != 1 else recipes[:1]
        )

    def all_recipes(self, shape: Shape) -> list[Recipe]:
        # On these the smooth branch would double the time and add next to nothing.
        alone = shape.sparse or shape.n_outputs > tuning.MANY_OUTPUTS
        if alone or (is_mixed(shape) and shape.n_rows > tuning.MARQUARDT_ROWS):
            return [wide(shape)]
        return [wide(shape), smooth(shape)]

    def update_recipes(
        self, recipes: list[Recipe], shape: Shape, earlier: Previous
    ) -> list[Recipe]:
        """Let new networks compete with those that go on, which take smaller steps."""
        new = [recipe for recipe in recipes if recipe.design != "trunk"]
        if not earlier.leader:
            return new or recipes
        [resumed] = super().update_recipes(recipes, shape, earlier)
        solver = cast(Annealed, resumed.solver)
        pace = np.clip(
            (shape.n_rows / max(earlier.n_rows, 1)) ** 0.5, tuning.MIN_PACE, 1
        )
        solver = replace(
            solver, steps=solver.steps._replace(old=solver.steps.old * pace)
        )
        resumed = replace(resumed, name="resumed", solver=solver)
        if earlier.thorough:
            return [resumed, *new]
        brief = replace(
            solver, length=self.settings.training_length or tuning.STREAM_EPOCHS
        )
        return [replace(resumed, solver=brief)]

    def selection(self, branches: list[Branch], baseline: Baseline | None) -> Selection:
        if not branches[0].data.val:
            return Selection(branches, baseline)
        return Blended(branches, baseline, self.settings.max_hidden or np.inf)


def is_mixed(shape: Shape) -> bool:
    """Say whether most of many inputs come from categories, dates and text."""
    return shape.n_inputs > max(2 * shape.n_numbers, tuning.FEW_INPUTS)


def annealed(shape: Shape) -> Annealed:
    """Return the solver of the wide branch."""
    n_rows = shape.n_rows
    # An update touches every weight, so a sparse table needs more rows to pay for it.
    sparsity = shape.n_inputs / max(shape.n_values, 1)
    batch_size = int(
        max(
            min(tuning.BATCH_FACTOR * n_rows**0.5, tuning.MAX_BATCH),
            tuning.MIN_BATCH,
            2 * sparsity,
        )
    )
    # A stage visits more rows on a longer table, but far from proportionally more.
    visits = min(n_rows, (n_rows * tuning.TUNED_ROWS) ** 0.5)
    visits = max(visits, n_rows / tuning.MIN_EPOCH_PART, tuning.MIN_EPOCH_ROWS)
    visits *= tuning.EPOCHS
    visits = max(visits, tuning.MIN_UPDATES * min(batch_size, n_rows))
    # The more rows, the less regularisation and the noise of large steps can help.
    damping = min(tuning.TUNED_ROWS / n_rows, 1) ** 0.2
    pull = min(tuning.REGULARISED_ROWS / n_rows, 1) ** 0.5
    crowding = shape.n_values / n_rows
    step = tuning.STEP
    return Annealed(
        length=min(max(round(visits / n_rows), 1), tuning.MAX_EPOCHS),
        steps=Steps(tuning.LINEAR_STEP, step, step * damping, step, inner=tuning.INNER),
        batch_size=batch_size,
        # Among many inputs the validation loss stalls until the lasso has faded most out.
        patience=max(tuning.PATIENCE, min(crowding, 1)),
        smoothing=tuning.LABEL_SMOOTHING if shape.classifies else 0.0,
        decay=pull,
        lasso=min(tuning.LASSO * crowding, tuning.MAX_LASSO),
    )


def wide(shape: Shape) -> Recipe:
    """Suits steps, kinks and local structure."""
    cheap = (
        shape.n_rows <= tuning.SHORT
        and shape.n_rows * shape.n_values <= tuning.FEW_VALUES
    )
    gains = cheap or tuning.MEDIUM < shape.n_rows <= tuning.LONG
    # Parity and its like are not what holds a mixed table back, nor a very long one.
    crosses = not is_mixed(shape) and shape.n_rows <= tuning.LONG
    max_hidden = sum(tuning.WIDTHS) if gains or crosses else tuning.WIDTHS[0]
    max_weights = min(
        tuning.MAX_WEIGHTS, tuning.WEIGHTS_PER_VALUE * shape.n_rows * shape.n_values
    )
    return Recipe(
        name="wide",
        design="knots",
        blocks=Blocks(
            "relu",
            Silent(1.0, tuning.START_BIAS, tuning.INNER),
            widths=tuning.WIDTHS,
            depth=2,
        ),
        solver=annealed(shape),
        max_hidden=max(
            min(max_hidden, max_weights // shape.n_inputs), tuning.MIN_HIDDEN
        ),
        patience=int(gains),
        plateau=6,
        refit="if useful",
    )


def smooth(shape: Shape) -> Recipe:
    """Suits smooth relations with little noise, and nearly collinear inputs."""
    recipe = replace(wide(shape), name="smooth", design="white")
    n_linear = shape.n_inputs * shape.n_outputs
    # Levenberg-Marquardt could afford only a small sample of a long table.
    if (
        shape.classifies
        or n_linear > tuning.MAX_LINEAR
        or shape.n_rows > tuning.MARQUARDT_ROWS
    ):
        blocks = replace(recipe.blocks, activation="tanh")
        return replace(
            recipe, blocks=blocks, max_hidden=min(recipe.max_hidden, tuning.WIDTHS[0])
        )
    max_rows = int(tuning.TUNED_ROWS * max(shape.n_rows / tuning.TUNED_ROWS, 1) ** 0.25)
    affordable = int((tuning.MAX_COST / min(shape.n_rows, max_rows)) ** 0.5)
    max_weights = min(max(shape.n_rows, tuning.MIN_WEIGHTS), affordable)
    return replace(
        recipe,
        blocks=Blocks(
            "tanh",
            Silent(0.5, tuning.START_BIAS, tuning.INNER, tuning.MAX_NEW_WEIGHTS),
            tuning.SMOOTH_WIDTHS,
        ),
        solver=Marquardt(length=tuning.MARQUARDT_ITERATIONS, max_rows=max_rows),
        # On a mixed table only its linear network, which is exact, is worth the time.
        max_hidden=0 if is_mixed(shape) else tuning.SMOOTH_HIDDEN,
        patience=1,
        plateau=3,
        max_weights=max_weights
        + min(tuning.WEIGHTS_PER_INPUT * shape.n_inputs, tuning.MAX_INPUT_WEIGHTS),
    )

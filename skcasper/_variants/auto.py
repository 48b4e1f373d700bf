"""The default: up to two branches, sized to the table and blended."""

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

# No rule of growth asks for more, and the weights would hardly fit in memory.
MAX_DOUBLINGS = 6


class Auto(Variant):
    relative_weights = calibrates = detailed = True

    def n_networks(self, n_rows: int) -> int:
        return self.settings.n_networks or (
            4 if n_rows <= tuning.FOUR_NETWORK_ROWS else 2
        )

    def min_folds(self, n_rows: int) -> int:
        if self.settings.n_networks:
            return 0
        return max(tuning.MIN_FOLDS, int(n_rows**0.5 / tuning.FOLD_FACTOR))

    def own_recipes(self, shape: Shape) -> list[Recipe]:
        # Branches are weighed on held-out rows, and one network is the quick setting.
        recipes = self.all_recipes(shape)
        if not shape.validated:  # nothing could say when growth should end
            first = recipes[0]
            recipes = [
                replace(first, max_hidden=min(first.blocks.widths[0], first.max_hidden))
            ]
        return (
            recipes
            if shape.validated and self.settings.n_networks != 1
            else recipes[:1]
        )

    def all_recipes(self, shape: Shape) -> list[Recipe]:
        return [wide(shape)] if shape.sparse else [wide(shape), smooth(shape)]

    def update_recipes(
        self, recipes: list[Recipe], shape: Shape, previous: Previous
    ) -> list[Recipe]:
        """Let new networks compete with those that go on, which take smaller steps."""
        new = [recipe for recipe in recipes if recipe.design != "trunk"]
        if not previous.main_member:
            return new or recipes
        [resumed] = super().update_recipes(recipes, shape, previous)
        solver = cast(Annealed, resumed.solver)
        pace = np.clip(
            (shape.n_rows / max(previous.n_rows, 1)) ** 0.5, tuning.MIN_PACE, 1
        )
        solver = replace(
            solver, steps=solver.steps._replace(old=solver.steps.old * pace)
        )
        resumed = replace(resumed, name="resumed", solver=solver)
        if previous.thorough:
            return [resumed, *new]
        brief = replace(
            solver, length=self.settings.training_length or tuning.STREAM_EPOCHS
        )
        return [replace(resumed, solver=brief)]

    def selection(self, branches: list[Branch], baseline: Baseline | None) -> Selection:
        if not branches[0].data.val:
            return Selection(branches, baseline)
        return Blended(branches, baseline, self.settings.max_hidden or np.inf)


def numeric_share(shape: Shape) -> float:
    """Return 1 for a table of numbers, and less the more inputs come from other columns.

    Such tables are seldom smooth, and seldom held back by a plateau.
    """
    return min((2 * shape.n_numbers + tuning.FEW_INPUTS) / shape.n_inputs / 1.5, 1)


def annealed(shape: Shape) -> Annealed:
    """Return the solver of the wide branch."""
    n_rows = shape.n_rows
    # An update touches every weight, so a sparse table needs more rows to pay for it.
    sparsity = shape.n_inputs / max(shape.n_values, 1)
    batch_size = np.clip(tuning.BATCH_FACTOR * n_rows**0.5, *tuning.BATCH_BOUNDS)
    batch_size = int(max(batch_size, 2 * sparsity))
    # A stage visits more rows on a longer table, but far from proportionally more.
    visits = min(n_rows, (n_rows * tuning.TUNED_ROWS) ** 0.5)
    visits = max(visits, n_rows / tuning.MIN_EPOCH_PART, tuning.MIN_EPOCH_ROWS)
    visits = max(visits * tuning.EPOCHS, tuning.MIN_UPDATES * min(batch_size, n_rows))
    # The more rows, the less regularisation and the noise of large steps can help.
    outgoing = tuning.STEP * min(tuning.TUNED_ROWS / n_rows, 1) ** 0.2
    crowding = shape.n_inputs / n_rows
    return Annealed(
        length=min(visits / n_rows, tuning.MAX_EPOCHS),
        steps=Steps(
            tuning.LINEAR_STEP, tuning.STEP, outgoing, tuning.STEP, inner=tuning.INNER
        ),
        batch_size=batch_size,
        # Among many inputs the validation loss stalls until the lasso has faded most out.
        patience=max(tuning.PATIENCE, min(shape.n_values / n_rows, 1)),
        smoothing=tuning.LABEL_SMOOTHING if shape.classifies else 0.0,
        decay=min(tuning.REGULARISED_ROWS / n_rows, 1) ** tuning.DECAY_POWER,
        lasso=min(tuning.LASSO * crowding, tuning.MAX_LASSO),
        plateau_updates=tuning.PLATEAU_UPDATES * numeric_share(shape) ** 2,
    )


def wide(shape: Shape) -> Recipe:
    """Suits steps, kinks and categories. Each stage doubles its neurons and its epochs."""
    # On very many inputs the first block is narrower, for the sake of time and of noise.
    n_weights = tuning.WEIGHTS_PER_VALUE * shape.n_rows * shape.n_values
    affordable = min(n_weights, tuning.MAX_FIRST_WEIGHTS) // shape.n_inputs
    first = int(np.clip(affordable, *tuning.FIRST_WIDTHS))
    widths = first, *(first * 2**doublings for doublings in range(MAX_DOUBLINGS))
    start, solver = Silent(1.0, tuning.START_BIAS, tuning.INNER), annealed(shape)
    # A further stage on a plateau is of use only if it may train longer than the first.
    n_updates = solver.length * shape.n_rows / min(solver.batch_size or 1, shape.n_rows)
    return Recipe(
        name="wide",
        design="knots",
        blocks=Blocks("relu", start, widths, depth=2),
        solver=solver,
        max_hidden=sum(widths),
        patience=1,
        plateau=2 if solver.plateau_updates > n_updates else 1,
        refit="if useful",
        stretch=tuning.STRETCH,
    )


def smooth(shape: Shape) -> Recipe:
    """Suits smooth relations with little noise, and nearly collinear inputs."""
    recipe = replace(wide(shape), name="smooth", design="white")
    # An iteration of Levenberg-Marquardt costs rows * outputs * weights ** 2.
    too_costly = shape.n_inputs * shape.n_outputs**1.5 > tuning.MAX_MARQUARDT_LINEAR
    if shape.classifies or too_costly:
        # Most of its use is on short tables, so it spends less on the rows of a long one.
        solver = annealed(shape)
        part = min(tuning.REGULARISED_ROWS / shape.n_rows, 1) ** tuning.SMOOTH_POWER
        solver = replace(solver, length=solver.length * part)
        return replace(
            recipe,
            blocks=replace(recipe.blocks, activation="tanh"),
            solver=solver,
            plateau=1,
        )
    max_rows = int(tuning.TUNED_ROWS * max(shape.n_rows / tuning.TUNED_ROWS, 1) ** 0.25)
    affordable = (tuning.MARQUARDT_COST / min(shape.n_rows, max_rows)) ** 0.5
    max_weights = min(max(shape.n_rows, tuning.MIN_MARQUARDT_WEIGHTS), affordable)
    max_weights += min(
        tuning.WEIGHTS_PER_INPUT * shape.n_inputs, tuning.MAX_INPUT_WEIGHTS
    )
    start = Silent(0.5, tuning.START_BIAS, tuning.INNER, tuning.MAX_NEW_WEIGHTS)
    return replace(
        recipe,
        blocks=Blocks("tanh", start, tuning.SMOOTH_WIDTHS),
        solver=Marquardt(length=tuning.MARQUARDT_ITERATIONS, max_rows=max_rows),
        max_hidden=int(max_weights),
        plateau=3,
        stretch=1.0,
        max_weights=int(max_weights * numeric_share(shape) ** 2),
    )

"""The default: up to two branches, sized to the table and blended."""

from __future__ import annotations

from dataclasses import replace
from typing import cast

import numpy as np

from .._engine.branch import Branch
from .._engine.insertion import Blocks, Silent
from .._engine.recipes import Recipe
from .._engine.selection import Blended, Blending, Incumbent, Selection
from .._engine.solvers.annealed import Annealed, Shrinkage
from .._engine.solvers.descent import Steps
from .._engine.solvers.marquardt import Marquardt
from .._engine.solvers.optimizers import Scaling
from .base import CRITERIA, Shape, Variant
from .resuming import Earlier

# On more rows than MEDIUM, two networks that train longer do as well as four. On more than
# LONG, smaller ones have to do.
MEDIUM, LONG = 8000, 100_000
# Step sizes and penalties were tuned on this many rows, and are scaled from there.
TUNED_ROWS = 3000
# The mean of the networks gains more from a stage than each does on its own fold.
MIN_GAIN = 0.002
# A gain of under a fifth is a plateau, unless it is this many standard errors: then the
# signal is merely weak.
PLATEAU, WEAK_EVIDENCE = 0.8, 3.5
BLENDING = Blending(min_part=0.08, max_lag=1.1)

# Weights between hidden neurons start and move on this scale, as many of them act together.
INNER = 0.45
START = Silent(gain=1.0, bias=0.5, inner=INNER)
STEPS = Steps(initial=0.04, incoming=0.01, outgoing=0.01, old=0.01, inner=INNER)
LABEL_SMOOTHING = 0.03
# A batch has this many times the root of the rows, within bounds.
BATCH_FACTOR, MIN_BATCH, MAX_BATCH = 2.5, 96, 1000
# The epochs of a stage on TUNED_ROWS, and the most on a shorter table.
EPOCHS, MAX_EPOCHS = 42, 130
# Each of those epochs counts as at least this many rows, and this part of the table.
MIN_EPOCH_ROWS, MIN_EPOCH_PART = 800, 10
# Bounds on stages and networks, which only very wide tables meet.
MIN_UPDATES, MAX_WEIGHTS, WEIGHTS_PER_VALUE = 150, 400_000, 8

# The neurons of the wide branch's stages. Unless it crosses a plateau, the second is worth
# its time only on up to SHORT rows and FEW_VALUES, or from MEDIUM to LONG rows.
WIDTHS, MIN_HIDDEN, SHORT = (128, 64), 8, 1500
FEW_VALUES = 40_000
FEW_INPUTS, MANY_OUTPUTS = 16, 100
# The more inputs per row, the more of them fit noise: the lasso on the scales is this many
# times that ratio, up to a bound. The scales' step rises with it, so that useful ones hold.
LASSO, MAX_LASSO, LASSO_STEP = 0.5, 0.055, 2
# Shrinkage fades on more rows than this.
REGULARISED_ROWS = 12_000
ANNEALED = Annealed(
    length=EPOCHS,
    steps=STEPS,
    scaling=Scaling(step=0.1, pull=0.0, power=0.25, lowest=0.2, highest=3.0),
    shrinkage=Shrinkage(least=0.05, slope=5.0, most=2.0),
    noisy=0.3,
    clean=0.1,
    fall=0.6,
    memory=0.07,
    patience=0.17,
    linear_speedup=10,
    plateau_updates=1500,
    plateau_length=3,
    refit_length=0.5,
)

# An iteration of Levenberg-Marquardt costs rows times outputs times the square of the
# weights. These bound the linear weights, that cost and the weights of a new block.
MAX_LINEAR, MAX_COST, MAX_NEW_WEIGHTS = 1200, 7e8, 128
# Its networks may have as many weights as rows, or this many, and some more per input.
MIN_WEIGHTS, WEIGHTS_PER_INPUT, MAX_INPUT_WEIGHTS = 400, 4, 150
MARQUARDT = Marquardt(
    length=30, first_ridge=0.1, evidence_every=3, tolerance=3e-3, patience=3
)
MARQUARDT_ROWS, SMOOTH_HIDDEN = 50_000, 32
SMOOTH_BLOCKS = Blocks(
    "tanh", replace(START, gain=0.5, max_weights=MAX_NEW_WEIGHTS), widths=(4, 4, 4, 8)
)
# Networks that go on shorten their steps by the root of the new rows' share, down to this.
# In a long stream they make this many passes over each sample.
MIN_PACE, STREAM_EPOCHS = 0.1, 2


class Auto(Variant):
    relative_weights = calibrates = detailed = True

    def n_networks(self, n_rows: int) -> int:
        return self.settings.n_networks or (4 if n_rows <= MEDIUM else 2)

    def own_recipes(self, shape: Shape) -> list[Recipe]:
        # Branches are weighed on held-out rows, and one network is the quick setting.
        recipes = self.all_recipes(shape)
        return (
            recipes if shape.judged and self.settings.n_networks != 1 else recipes[:1]
        )

    def all_recipes(self, shape: Shape) -> list[Recipe]:
        # On these the smooth branch would double the time and add next to nothing.
        alone = shape.sparse or shape.n_outputs > MANY_OUTPUTS
        if alone or (is_mixed(shape) and shape.n_rows > MARQUARDT_ROWS):
            return [wide(shape)]
        return [wide(shape), smooth(shape)]

    def update_recipes(
        self, recipes: list[Recipe], shape: Shape, earlier: Earlier
    ) -> list[Recipe]:
        """Let new networks compete with those that go on, which take smaller steps."""
        new = [recipe for recipe in recipes if recipe.design != "trunk"]
        if not earlier.leader:
            return new or recipes
        [resumed] = super().update_recipes(recipes, shape, earlier)
        solver = cast(Annealed, resumed.solver)
        pace = np.clip((shape.n_rows / max(earlier.n_rows, 1)) ** 0.5, MIN_PACE, 1)
        solver = replace(
            solver, steps=solver.steps._replace(old=solver.steps.old * pace)
        )
        resumed = replace(resumed, name="resumed", solver=solver)
        if earlier.thorough:
            return [resumed, *new]
        brief = replace(solver, length=self.settings.training_length or STREAM_EPOCHS)
        return [replace(resumed, solver=brief)]

    def selection(
        self, branches: list[Branch], incumbent: Incumbent | None
    ) -> Selection:
        if not branches[0].data.held:
            return Selection(branches, incumbent)
        blending = replace(BLENDING, max_hidden=self.settings.max_hidden or np.inf)
        return Blended(
            branches,
            incumbent,
            replace(
                CRITERIA, min_gain=MIN_GAIN, plateau=PLATEAU, evidence=WEAK_EVIDENCE
            ),
            blending,
        )


def is_mixed(shape: Shape) -> bool:
    """Say whether most of many inputs come from categories, dates and text."""
    return shape.n_inputs > max(2 * shape.n_numbers, FEW_INPUTS)


def annealed(shape: Shape) -> Annealed:
    """Return the solver of the wide branch."""
    n_rows = shape.n_rows
    # An update touches every weight, so a sparse table needs more rows to pay for it.
    sparsity = shape.n_inputs / max(shape.n_values, 1)
    batch_size = int(
        max(min(BATCH_FACTOR * n_rows**0.5, MAX_BATCH), MIN_BATCH, 2 * sparsity)
    )
    # A stage visits more rows on a longer table, but far from proportionally more.
    visits = min(n_rows, (n_rows * TUNED_ROWS) ** 0.5)
    visits = max(visits, n_rows / MIN_EPOCH_PART, MIN_EPOCH_ROWS)
    visits *= EPOCHS
    visits = max(visits, MIN_UPDATES * min(batch_size, n_rows))
    # The more rows, the less regularisation and the noise of large steps can help.
    damping = min(TUNED_ROWS / n_rows, 1) ** 0.2
    pull = min(REGULARISED_ROWS / n_rows, 1) ** 0.5
    scaling = ANNEALED.scaling
    crowding = shape.n_values / n_rows
    lasso = min(LASSO * crowding, MAX_LASSO)
    return replace(
        ANNEALED,
        length=min(max(round(visits / n_rows), 1), MAX_EPOCHS),
        steps=STEPS._replace(outgoing=STEPS.outgoing * damping),
        batch_size=batch_size,
        # Among many inputs the held-out loss stalls until the lasso has faded most out.
        patience=max(ANNEALED.patience, min(crowding, 1)),
        smoothing=LABEL_SMOOTHING if shape.classifies else 0.0,
        shrinkage=ANNEALED.shrinkage.times(pull),
        scaling=replace(scaling, pull=lasso, step=scaling.step + LASSO_STEP * lasso),
    )


def wide(shape: Shape) -> Recipe:
    """Suits steps, kinks and local structure."""
    cheap = shape.n_rows <= SHORT and shape.n_rows * shape.n_values <= FEW_VALUES
    gains = cheap or MEDIUM < shape.n_rows <= LONG
    # Parity and its like are not what holds a mixed table back, nor a very long one.
    crosses = not is_mixed(shape) and shape.n_rows <= LONG
    max_hidden = sum(WIDTHS) if gains or crosses else WIDTHS[0]
    max_weights = min(MAX_WEIGHTS, WEIGHTS_PER_VALUE * shape.n_rows * shape.n_values)
    return Recipe(
        name="wide",
        design="knots",
        blocks=Blocks("relu", START, widths=WIDTHS, depth=2),
        solver=annealed(shape),
        max_hidden=max(min(max_hidden, max_weights // shape.n_inputs), MIN_HIDDEN),
        patience=int(gains),
        plateau=6,
        refit="if useful",
    )


def smooth(shape: Shape) -> Recipe:
    """Suits smooth relations with little noise, and nearly collinear inputs."""
    recipe = replace(wide(shape), name="smooth", design="white")
    n_linear = shape.n_inputs * shape.n_outputs
    # Levenberg-Marquardt could afford only a small sample of a long table.
    if shape.classifies or n_linear > MAX_LINEAR or shape.n_rows > MARQUARDT_ROWS:
        blocks = replace(recipe.blocks, activation="tanh")
        return replace(
            recipe, blocks=blocks, max_hidden=min(recipe.max_hidden, WIDTHS[0])
        )
    max_rows = int(TUNED_ROWS * max(shape.n_rows / TUNED_ROWS, 1) ** 0.25)
    affordable = int((MAX_COST / min(shape.n_rows, max_rows)) ** 0.5)
    max_weights = min(max(shape.n_rows, MIN_WEIGHTS), affordable)
    return replace(
        recipe,
        blocks=SMOOTH_BLOCKS,
        solver=replace(MARQUARDT, max_rows=max_rows),
        # On a mixed table only its linear network, which is exact, is worth the time.
        max_hidden=0 if is_mixed(shape) else SMOOTH_HIDDEN,
        patience=1,
        plateau=3,
        max_weights=max_weights
        + min(WEIGHTS_PER_INPUT * shape.n_inputs, MAX_INPUT_WEIGHTS),
    )

"""The published variants, and the default that is sized to the table."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from .optimizers import Shrinkage
from .recipes import Recipe, Rule, Steps, Variant

CASPER = Recipe(
    name="casper",
    view="plain",
    activation="sigmoid",
    optimizer="rprop",
    steps=Steps(initial=0.2, incoming=0.2, outgoing=0.005, old=0.001),
    training_length=7,
    max_hidden=30,
    n_start=1,
    start="treadgold",
    rule=Rule("rms", max_checks=100, base=15, per_neuron=True),
    weight_decay=5e-4,
)
# The paper sets D per data set. This is its value for noisy data.
S_CASPER = replace(
    CASPER,
    name="s_casper",
    optimizer="sarprop",
    training_length=200,
    n_start=0,
    rule=Rule("rms", max_checks=100),
    weight_decay=1e-3,
)
SP_CASPER = replace(S_CASPER, name="sp_casper", pool_size=8)

# Ma, Table 3. Of the last 100 states, the 15th is 85 epochs before the newest.
MA = Recipe(
    name="ma",
    view="trunk",
    activation="leaky_relu",
    optimizer="rmsprop",
    steps=Steps(initial=0.0, incoming=0.2, outgoing=0.05, old=0.001, trunk=0.001),
    training_length=5,
    max_hidden=15,
    start="ma",
    rule=Rule("drop", max_checks=31, base=15, per_neuron=True),
    batch_size=80,
    max_epochs=5000,
    rewind=85,
)
# Ma, Table 2. Here the widths are those of the DNN's layers.
MA_TRUNK = Recipe(
    name="dnn",
    view="trunk",
    activation="leaky_relu",
    optimizer="adam",
    steps=Steps(initial=0.2, incoming=0.0, outgoing=0.0, old=0.0),
    training_length=2000,
    max_hidden=244,
    widths=(120, 120, 4),
    start="ma",
)

# Bounds on the default's stages and networks, which only very wide tables meet.
MIN_UPDATES, MAX_WEIGHTS = 150, 400_000
# On more rows than the first, two networks that train longer do as well as four. On more
# than the second, smaller ones have to do.
MEDIUM, LONG = 8000, 100_000

PUBLISHED = {recipe.name: recipe for recipe in (CASPER, S_CASPER, SP_CASPER, MA)}


class Shape(NamedTuple):
    """What the default needs to know about a table.

    ``n_values`` is the number of inputs that one row stores: fewer than ``n_inputs``
    if the table is sparse.
    """

    n_rows: int
    n_inputs: int
    n_values: int
    n_outputs: int
    classifies: bool

    @property
    def sparse(self) -> bool:
        return self.n_values < self.n_inputs


def auto(shape: Shape) -> Variant:
    """Return the default: two or three branches that suit different tables."""
    n_networks = 4 if shape.n_rows <= MEDIUM else 2
    recipes = [_wide(shape)]
    if not shape.sparse:
        recipes.append(_smooth(shape))
    if shape.n_inputs > max(12, shape.n_rows / 2000):
        recipes.append(_selective(shape))
    return Variant(tuple(recipes), n_networks, blend=True)


def auto_composite(shape: Shape) -> Variant:
    """Return the default's branches, after one that grows on a trunk."""
    variant = auto(shape)
    wide = variant.recipes[0]
    graft = replace(
        wide,
        name="graft",
        view="trunk",
        steps=wide.steps._replace(initial=0.0, trunk=0.002),
        max_hidden=wide.max_hidden // 2,
        shrinkage=Shrinkage(wide.shrinkage.weights),
        connect=True,
    )
    return replace(variant, recipes=(graft, *variant.recipes))


def _wide(shape: Shape) -> Recipe:
    """Suits steps, kinks and local structure."""
    n_rows = shape.n_rows
    # An update touches every weight, so a sparse table needs more rows to pay for it.
    sparsity = shape.n_inputs / max(shape.n_values, 1)
    batch_size = int(max(min(3.5 * n_rows**0.5, 1000), 96, 2 * sparsity))
    # A stage visits more rows on a longer table, but far from proportionally more.
    visits = max(min(n_rows, (n_rows * 3000) ** 0.5), n_rows / 13, 800)
    visits *= 40 if n_rows > MEDIUM else 22 if shape.classifies else 20
    visits = max(visits, MIN_UPDATES * min(batch_size, n_rows))
    # The more rows, the less regularisation and the noise of large steps can help.
    damping, pull = min(3000 / n_rows, 1) ** 0.2, min(12_000 / n_rows, 1) ** 0.5
    max_hidden = 192 if MEDIUM < n_rows <= LONG else 128
    max_weights = min(MAX_WEIGHTS, 8 * n_rows * shape.n_values)
    return Recipe(
        name="wide",
        view="knots",
        activation="relu",
        optimizer="annealed",
        steps=Steps(initial=0.05, incoming=0.02, outgoing=0.012 * damping, old=0.012),
        training_length=min(max(round(visits / n_rows), 1), 200),
        max_hidden=max(min(max_hidden, max_weights // shape.n_inputs), 8),
        widths=(64,),
        patience=1,
        plateau=6,
        refit_length=2 if n_rows > MEDIUM else 1,
        batch_size=batch_size,
        shrinkage=Shrinkage(weights=0.15 * pull, inputs=0.05 * pull),
        smoothing=0.05 if shape.classifies else 0.0,
    )


def _selective(shape: Shape) -> Recipe:
    """Suits tables in which few of the columns matter."""
    wide = _wide(shape)
    pull = min(3000 / shape.n_rows, 1) ** 0.5
    # The more columns, the more of them are likely to be noise.
    harshness = min(max(0.03 * shape.n_inputs, 1), 4)
    return replace(
        wide,
        name="selective",
        max_hidden=min(64, wide.max_hidden),
        widths=(16, 16, 32),
        shrinkage=Shrinkage(weights=0.05 * pull, inputs=harshness * pull),
    )


def _smooth(shape: Shape) -> Recipe:
    """Suits smooth relations with little noise, and nearly collinear inputs."""
    wide = _wide(shape)
    smooth = replace(wide, name="smooth", view="white", activation="tanh")
    n_linear = shape.n_inputs * shape.n_outputs
    # Levenberg-Marquardt could afford only a small sample of a long table.
    if shape.classifies or n_linear > 1200 or shape.n_rows > LONG / 2:
        return smooth
    # An iteration costs rows times outputs times the square of the weights.
    max_rows = int(3000 * max(shape.n_rows / 3000, 1) ** 0.25)
    affordable = int((7e8 / min(shape.n_rows, max_rows)) ** 0.5)
    max_weights = min(max(shape.n_rows, 400), affordable)
    return replace(
        smooth,
        optimizer="marquardt",
        training_length=30,
        max_hidden=32,
        widths=(4, 4, 4, 8),
        gain=0.5,
        plateau=3,
        refit_length=1,
        batch_size=None,
        max_rows=max_rows,
        max_weights=max_weights + min(4 * shape.n_inputs, 150),
    )

"""CasPer, S_CasPer and SP_CasPer, with the constants of Treadgold and Gedeon."""

from dataclasses import replace

from .._engine.branch import Recipe
from .._engine.descent import Steps
from .._engine.insertion import Blocks, Uniform
from .._engine.published import ProgressiveRprop, ProgressiveSarprop
from .base import Settings, Shape, Variant

STEPS = Steps(initial=0.2, incoming=0.2, outgoing=0.005, old=0.001)
MIN_FALL = 0.01
# Not in the paper: a bound on every stage, and when growth ends if rows are held out.
MAX_CHECKS, PATIENCE, PLATEAU = 100, 8, 30

CASPER = Recipe(
    name="casper",
    design="plain",
    blocks=Blocks("sigmoid", Uniform(initial=0.7, block=0.1), n_initial=1),
    solver=ProgressiveRprop(
        length=7,
        weight_decay=5e-4,
        steps=STEPS,
        max_checks=MAX_CHECKS,
        min_fall=MIN_FALL,
        base=15,
    ),
    max_hidden=30,
    patience=PATIENCE,
    plateau=PLATEAU,
)
S_CASPER = replace(
    CASPER,
    name="s_casper",
    blocks=replace(CASPER.blocks, n_initial=0),
    # The paper sets D per data set. This is its value for noisy data.
    solver=ProgressiveSarprop(
        length=200,
        weight_decay=1e-3,
        steps=STEPS,
        max_checks=MAX_CHECKS,
        min_fall=MIN_FALL,
    ),
)
SP_CASPER = replace(S_CASPER, name="sp_casper", pool_size=8)

PUBLISHED = {recipe.name: recipe for recipe in (CASPER, S_CASPER, SP_CASPER)}


class Published(Variant):
    """One branch of single neurons."""

    def __init__(self, settings: Settings, name: str) -> None:
        super().__init__(settings)
        self._recipe = PUBLISHED[name]

    def own_recipes(self, shape: Shape) -> list[Recipe]:
        return [self._recipe]

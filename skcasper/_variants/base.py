"""What a fit asks of a variant."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .._data.targets import Target
from .._engine.branch import Branch, Recipe
from .._engine.data import Data
from .._engine.insertion import Layout
from .._engine.selection import Baseline, BestStage, Selection
from .._limits import MAX_BYTES
from .._model import Checkpoint
from .._table.schema import Schema
from .resuming import Previous

# One network of this size is past the limit on memory already.
MAX_HIDDEN = 40_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The parameters that steer a fit, under their public names. None stands for "auto"."""

    weight_decay: float | None = None
    training_length: int | None = None
    max_hidden: int | None = None
    pool_size: int | None = None
    n_networks: int | None = None
    activation: str | None = None
    connect: bool | None = None
    trunk_step: float | None = None
    cv: Any = None
    categorical_features: Any = "from_dtype"
    monotonic_cst: Any = None
    scale: bool = True
    early_stopping: bool = True
    max_time: float | None = None
    warm_start: bool = False
    n_jobs: int | None = None
    verbose: int = 0


class Shape(NamedTuple):
    """What a variant may size itself to.

    ``n_values`` is the number of inputs that one row stores: fewer than ``n_inputs``
    if the table is sparse. ``validated`` says whether any rows are held out, and
    ``n_numbers`` counts the columns that are read as numbers.
    """

    n_rows: int
    n_inputs: int
    n_values: int
    n_outputs: int
    classifies: bool
    n_networks: int
    validated: bool
    n_numbers: int

    @property
    def sparse(self) -> bool:
        return self.n_values < self.n_inputs


@dataclass(frozen=True)
class Problem:
    """All that growth starts from.

    Attributes
    ----------
    data : Data
    layouts : dict of str to Layout
        One for each design.
    target : Quantities or Classes
    n_given : int
        The rows of X.
    checkpoint : Checkpoint
        It has the seed and, on a warm start, any stages that need not train again.
    """

    data: Data
    layouts: dict[str, Layout]
    target: Target
    n_given: int
    checkpoint: Checkpoint


class Variant(ABC):
    """An algorithm for one fit, with the user's explicit parameters laid over its own."""

    # Whether only the ratios of weights matter. Otherwise a weight is a count.
    relative_weights: ClassVar[bool] = False
    # Whether the final model's shares are checked on its training rows.
    calibrates: ClassVar[bool] = False
    # Whether it has the default's encodings, and weighs outputs by their noise.
    detailed: ClassVar[bool] = False

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.started = time.perf_counter()
        limit = np.inf if settings.max_time is None else settings.max_time
        self.deadline = self.started + limit

    @property
    def identity(self) -> Any:
        """All but the data that decides how a stage turns out."""
        free = dict.fromkeys(["max_hidden", "max_time", "n_jobs", "verbose", "cv"])
        return type(self).__name__, vars(self.settings) | free

    @property
    def holds_out(self) -> bool:
        """Whether rows are set aside to choose the size, if the user gives none."""
        return self.settings.early_stopping

    def n_networks(self, n_rows: int) -> int:
        return self.settings.n_networks or 1

    def min_folds(self, n_rows: int) -> int:
        """Return the fewest folds. Those beyond one for each network are never held out."""
        return 0

    @property
    def reads_untouched(self) -> bool:
        """Whether a network reads the columns of X as they are."""
        return False

    def check(self, schema: Schema) -> None:  # noqa: B027
        """Refuse columns that the variant cannot work with."""

    def recipes(self, shape: Shape) -> list[Recipe]:
        """Return a recipe per branch, or refuse a fit that is too large."""
        recipes = [self._override(recipe) for recipe in self.own_recipes(shape)]
        return [self._limit_memory(recipe, shape, len(recipes)) for recipe in recipes]

    @abstractmethod
    def own_recipes(self, shape: Shape) -> list[Recipe]:
        """Return the recipes as they are when every parameter is "auto"."""

    def start(self, problem: Problem, recipes: list[Recipe]) -> Selection:
        """Return the branches, ready for their first stage, under their selection rule."""
        return self.selection(self.branches(problem, recipes), None)

    def update_recipes(
        self, recipes: list[Recipe], shape: Shape, previous: Previous
    ) -> list[Recipe]:
        """Return the recipes for going on from a model. The first is that model's."""
        return (
            [replace(recipes[0], design=previous.main_member.design)]
            if previous.main_member
            else recipes
        )

    def resume(
        self,
        problem: Problem,
        recipes: list[Recipe],
        previous: Previous,
        baseline: Baseline,
    ) -> Selection:
        """Like `start`, for the result of `update_recipes`."""
        data = problem.data
        branches = self.branches(problem, recipes if data.val else recipes[:1])
        # With too few new rows to hold any out, nothing could show a gain.
        grows = bool(data.val) or not self.holds_out
        if previous.main_member:
            branches[0] = previous.branch(
                recipes[0], data, problem.checkpoint.seed, grows
            )
        elif not grows:
            branches = self.branches(problem, [replace(recipes[0], max_hidden=0)])
        return self.selection(branches, baseline)

    def branches(
        self, problem: Problem, recipes: list[Recipe], kind: type[Branch] = Branch
    ) -> list[Branch]:
        return [
            kind(
                recipe,
                problem.data,
                problem.layouts[recipe.design],
                seed=(problem.checkpoint.seed, number),
                earlier=problem.checkpoint.stages.get(recipe.name, ()),
            )
            for number, recipe in enumerate(recipes)
        ]

    def selection(self, branches: list[Branch], baseline: Baseline | None) -> Selection:
        if branches[0].data.val:
            return BestStage(branches, baseline)
        return Selection(branches, baseline)

    def _override(self, recipe: Recipe) -> Recipe:
        settings = self.settings
        return with_given(
            recipe,
            blocks=with_given(recipe.blocks, activation=settings.activation),
            solver=with_given(
                recipe.solver,
                length=settings.training_length,
                weight_decay=settings.weight_decay,
            ),
            pool_size=settings.pool_size,
            max_hidden=settings.max_hidden and min(settings.max_hidden, MAX_HIDDEN),
        )

    def _limit_memory(self, recipe: Recipe, shape: Shape, n_branches: int) -> Recipe:
        """Refuse a fit whose weights cannot be kept, unless growth may stop in time."""
        sizes = np.array(recipe.sizes(), float)
        matrices = 4.0 * (shape.n_inputs + sizes) * (shape.n_outputs + sizes)
        # Every stage is kept, and the newest has a pool and an optimiser's state.
        needed = matrices.cumsum() + matrices * (3.0 * recipe.pool_size + 2)
        n_fitting = np.count_nonzero(
            needed * shape.n_networks * n_branches <= MAX_BYTES
        )
        if n_fitting == len(sizes):
            return recipe
        if n_fitting > 1 and self.settings.early_stopping:
            return replace(recipe, max_hidden=int(sizes[n_fitting - 1]))
        raise ValueError(
            f"The weights would need more memory than the limit of {MAX_BYTES >> 30} GiB: "
            f"max_hidden={self.settings.max_hidden or recipe.max_hidden}, "
            f"n_networks={shape.n_networks} and pool_size={recipe.pool_size}, on "
            f"{shape.n_inputs - 1} inputs and {shape.n_outputs} outputs. Lower one."
        )


def with_given(options: Any, **changes: Any) -> Any:
    """Return a copy of a dataclass, with those changes that are not None."""
    return replace(options, **{k: v for k, v in changes.items() if v is not None})

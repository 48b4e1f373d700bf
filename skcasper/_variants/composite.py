"""Variants whose first branch grows on a trained network, the trunk."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from .. import _tuning as tuning
from .._engine.branch import Branch, Recipe
from .._engine.ensemble import Ensemble, Member
from .._engine.insertion import Layout
from .._engine.network import Network
from .._engine.selection import Baseline, Selection
from .._table.schema import Schema
from .auto import Auto, annealed, wide
from .base import Problem, Settings, Shape, Variant, with_given
from .trunk import Trainer, Trunk

TRUNK_STEP = 0.002
# The graft has no learnt scales to speed up its new weights.
GRAFT_STEP = 0.02
# More than this would wear the trunk away.
GRAFT_DECAY = 0.3


class Composite(Variant):
    """Supplies a trunk to the first branch, and makes it the first model."""

    min_evidence: ClassVar[float] = tuning.MIN_EVIDENCE

    def __init__(self, settings: Settings, trunk: Trunk) -> None:
        super().__init__(settings)
        self.trunk = trunk
        given = settings.monotonic_cst
        if np.any(list(given.values()) if isinstance(given, Mapping) else given):
            raise ValueError(
                "monotonic_cst cannot hold in a composite, whose trunk is an MLP that "
                "may rise and fall. Use CasperRegressor or CasperClassifier."
            )

    @property
    def identity(self) -> Any:
        return super().identity, self.trunk

    @property
    def reads_untouched(self) -> bool:
        return self.trunk.frozen

    def check(self, schema: Schema) -> None:
        self.trunk.check(schema)

    def train_trunk(
        self, problem: Problem, trainer: Trainer, rows: np.ndarray
    ) -> Network:
        return trainer.train(rows, quiet=not self.trunk.given)

    def graft(
        self, problem: Problem, branches: list[Branch], rows: np.ndarray
    ) -> Selection:
        """Start the first branch from a trunk, which trains on ``rows`` unless frozen."""
        data, first = problem.data, branches[0]
        if data.designs["trunk"].shape[1] == 1:
            raise ValueError(
                f"Every column of X is constant over its {problem.n_given} sample(s), so "
                "no trunk can be trained."
            )
        if problem.checkpoint.first and first.earlier:
            network = problem.checkpoint.first.members[0].network
            starts = first.earlier[0].network
        else:
            trainer = Trainer(self.trunk, data, problem.target, problem.checkpoint.seed)
            if self.trunk.frozen:
                network = trainer.convert(self.trunk.mlp)
            else:
                network = self.train_trunk(problem, trainer, rows)
            starts = trainer.honest_starts(network, rows, self.deadline)
        first.trunk = starts
        first.layout = Layout(
            network.n_inputs, network.n_hidden, self.trunk.n_read or 0
        )
        val_raws = [
            data.raw("trunk", starts.take([fold]), data.seen_by(fold, held))
            for fold, held in enumerate(data.val)
        ]
        member = Member("trunk", "trunk", network, n_trunk=network.n_hidden)
        ensemble = Ensemble((member,), np.zeros(len(data.y)))
        return self.selection(
            branches, Baseline(ensemble, [val_raws], self.min_evidence)
        )


class AutoComposite(Composite, Auto):
    """The default's branches, after one that grows on the trunk."""

    def all_recipes(self, shape: Shape) -> list[Recipe]:
        recipe = wide(shape)
        solver = annealed(shape)
        step = self.settings.trunk_step
        steps = solver.steps._replace(
            initial=0.0, incoming=GRAFT_STEP, trunk=TRUNK_STEP if step is None else step
        )
        blocks = replace(recipe.blocks, connect=True)
        graft = replace(
            recipe,
            name="graft",
            design="trunk",
            blocks=with_given(blocks, connect=self.settings.connect),
            solver=replace(solver, steps=steps, max_decay=GRAFT_DECAY, smoothing=0.0),
            max_hidden=recipe.blocks.widths[0] // 2,
        )
        return [graft, *super().all_recipes(shape)]

    def start(self, problem: Problem, recipes: list[Recipe]) -> Selection:
        if self.settings.early_stopping and not problem.data.val:
            # Too few rows to hold any out, so nothing could show a gain over the trunk.
            recipes = [replace(recipes[0], max_hidden=0)]
        return self.graft(
            problem, self.branches(problem, recipes), problem.data.train[-1]
        )

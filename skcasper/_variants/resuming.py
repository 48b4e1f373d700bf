"""Go on from a model that has learnt from rows which are no longer at hand."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .. import _tuning as tuning
from .._data.targets import Target
from .._engine.branch import Branch, Recipe
from .._engine.data import Data
from .._engine.ensemble import Ensemble, Member
from .._engine.insertion import Layout
from .._engine.network import Network
from .._engine.selection import Baseline
from .._engine.solver import Job
from .._model import Model
from .._table.schema import Schema
from .._table.table import Table


@dataclass(frozen=True)
class Previous:
    """The model to beat, and to go on from.

    Attributes
    ----------
    model : Model
        It has one stage, the new schema and target, and names that no new step has.
    unseen : bool ndarray of shape (n_rows,)
        The real training rows that it has not learnt.
    n_rows : int
        The rows that it has learnt.
    n_rehearsed : int
        How many of the last training rows are made up, and have its predictions as targets.
    thorough : bool
        Whether new networks should compete with it too.
    """

    model: Model[Any]
    unseen: np.ndarray
    n_rows: int
    n_rehearsed: int = 0
    thorough: bool = True

    @property
    def eligible(self) -> np.ndarray:
        """A mask of the rows that may validate."""
        return np.r_[self.unseen, np.full(self.n_rehearsed, self.unseen.any())]

    @staticmethod
    def adapted(model: Model[Any], schema: Schema, target: Target) -> Model[Any]:
        """Return a model's last stage in the form that the attribute ``model`` needs."""
        ensemble = model.stages[-1]
        matrix, shift = target.embedding(model.target)
        used = model.encoder.only(ensemble.designs)
        encoder, designs = used.renamed("earlier")
        members = tuple(
            replace(
                member,
                design=designs[member.design],
                network=_mapped(member.network, matrix),
            )
            for member in ensemble.members
        )
        stage = Ensemble(members, ensemble.offset @ matrix + shift)
        adapted: Model[Any] = Model(schema, encoder, target, (stage,))
        if shift.any() or not np.array_equal(matrix, np.eye(len(matrix))):
            return adapted
        names = dict(zip(used.steps, encoder.steps, strict=True))
        return replace(
            adapted,
            summary=model.summary.renamed(names),
            uncertainty=model.uncertainty,
        )

    @property
    def ensemble(self) -> Ensemble:
        return self.model.stages[0]

    @cached_property
    def main_member(self) -> Member | None:
        """The member whose training goes on: that of the largest share."""
        if not self.ensemble.members:
            return None
        member = max(self.ensemble.members, key=lambda member: member.share)
        return replace(member, network=member.network.astype(np.float32))

    def branch(self, recipe: Recipe, data: Data, seed: int, grows: bool) -> Branch:
        """Return the branch that goes on from the main member."""
        main = self.main_member
        encoder = self.model.encoder
        schema = self.model.schema
        assert main
        layout = encoder.layout(main.design)
        if main.n_trunk:
            n_own = len(schema.names) * schema.complete
            layout = Layout(main.network.n_inputs, main.n_trunk, n_own)
        starts = main.network.take(np.arange(data.n_networks) % len(main.network))
        recipe = replace(
            recipe,
            blocks=replace(recipe.blocks, n_initial=main.n_grown),
            max_hidden=max(recipe.max_hidden, main.n_grown),
        )
        return Resumed(recipe, data, layout, (seed, self.n_rows), starts, grows=grows)

    def baseline(self, table: Table, val: list[np.ndarray], first: int) -> Baseline:
        """Score the held-out rows, which ``table`` has, numbered from ``first``."""
        zeros = np.zeros_like(self.ensemble.offset)
        alone = (
            Ensemble((replace(m, share=1.0),), zeros) for m in self.ensemble.members
        )
        models = [replace(self.model, stages=(ensemble,)) for ensemble in alone]
        raws = [[model.raw(table, rows - first).T for rows in val] for model in models]
        few = sum(map(len, val)) < tuning.ENOUGH_ROWS
        return Baseline(self.ensemble, raws, tuning.MIN_EVIDENCE * few)


@dataclass(eq=False)
class Resumed(Branch):
    """A branch that starts from trained networks, and trains them before it inserts."""

    grows: bool = True

    @cached_property
    def sizes(self) -> list[int]:
        sizes = self.recipe.sizes()
        return sizes[:1] + sizes if self.grows else sizes[:1]

    def insertion_job(self, number: int, **context: Any) -> Job:
        if number > 1:
            return super().insertion_job(number, **context)
        folds = list(range(self.data.n_networks))
        network = self.stages[0].network
        return self._job(network, folds, self._streams(folds, 2), "refit", **context)


def _mapped(network: Network, matrix: np.ndarray) -> Network:
    """Return the networks with their outputs multiplied by a matrix."""
    n_hidden, dtype = network.n_hidden, network.weights.dtype
    outgoing = (network.weights[..., n_hidden:] @ matrix).astype(dtype)
    links = network.links[:, -1:].repeat(matrix.shape[1], axis=1)
    weights = np.concatenate([network.weights[..., :n_hidden], outgoing], axis=2)
    links = np.hstack([network.links[:, :n_hidden], links])
    return replace(network, weights=weights, links=links)

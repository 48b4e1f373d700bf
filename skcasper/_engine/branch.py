"""One recipe's networks as they grow: plan a stage, then keep its best candidates."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .data import Data
from .descent import Plan
from .insertion import Layout, initial_network, insert, n_read, step_sizes
from .network import Network
from .recipes import Recipe
from .stage import Job, Outcome

# On a plateau a stage makes at least this many updates of mini-batch training.
PLATEAU_UPDATES = 1500


@dataclass
class Stage:
    """A branch's networks after one stage. Each list has an entry per network."""

    network: Network
    n_epochs: list[int]
    stop: list[str]
    train_loss: list[float]
    held_loss: list[float]
    # Epochs of all candidates, not only of those that were kept.
    n_spent: int
    # Whether a fit with a higher limit on size or time would have done the same.
    reusable: bool

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"network": vars(self.network)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Stage:
        return replace(cls(**stored), network=Network(**stored["network"]))


@dataclass(eq=False)
class Branch:
    """A network per fold, all grown by one recipe.

    Attributes
    ----------
    recipe : Recipe
    layout : Layout
    seed : tuple of int
    trunk : Network or None
        Trained networks to start from, one per fold.
    earlier : list of Stage
        The stages of a previous fit, which a warm start does not train again.
    stages : list of Stage
    best : int
        The stage that the model uses.
    held_losses : list of float
        The out-of-fold loss of each stage.
    held_raw : ndarray of shape (n_outputs, n_held) or None
        The out-of-fold raw scores of the best stage.
    ended : str or None
        Why growth ended.
    """

    recipe: Recipe
    layout: Layout
    seed: tuple[int, ...]
    trunk: Network | None = None
    earlier: list[Stage] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)
    best: int = 0
    held_losses: list[float] = field(default_factory=list)
    held_raw: np.ndarray | None = None
    ended: str | None = None

    def n_hidden(self, stage: int) -> int:
        """Return the hidden neurons grown by ``stage``, without a trunk's."""
        return self.stages[stage].network.n_hidden - self.layout.n_trunk

    def next_job(self, data: Data, plateau: bool) -> Job:
        """Return the candidates of the next stage, ready to train."""
        recipe, number, sizes = self.recipe, len(self.stages), self.recipe.sizes()
        folds = list(range(len(data.train) - 1))
        if known := self._known() or (None if number else self.trunk):
            plan = self._plan(known, data, folds, inserted=False)
            return Job(replace(plan, max_epochs=0), known, folds, self._streams(folds))
        if not number:
            streams = self._streams(folds)
            n_inputs = data.views[recipe.view].shape[1]
            network = initial_network(n_inputs, data.constant, recipe, streams)
            plan = self._plan(network, data, folds, inserted=False)
            return Job(plan, network, folds, streams)

        folds = [fold for fold in folds for _ in range(recipe.pool_size)]
        streams = self._streams(folds)
        width = sizes[number] - sizes[number - 1]
        pool = self.stages[-1].network.take(folds)
        network = insert(pool, width, recipe, self.layout, streams)
        plan = self._plan(network, data, folds, inserted=True, plateau=plateau)
        if recipe.max_epochs:
            left = recipe.max_epochs - self._n_epochs()
            plan = replace(plan, max_epochs=min(plan.max_epochs, left))
        if number == len(sizes) - 1:
            plan = replace(plan, rewind=recipe.rewind)
        return Job(plan, network, folds, streams)

    def refit_job(self, data: Data, plateau: bool) -> Job:
        """Return the best stage's networks, set to go on training on every row."""
        network = self.stages[self.best].network
        folds = [-1] * len(network)
        plan = self._plan(network, data, folds, inserted=False, plateau=plateau)
        n_epochs = plan.max_epochs * self.recipe.refit_length
        plan = replace(plan, period=n_epochs, max_epochs=n_epochs)
        return Job(plan, network, folds, self._streams(folds, refit=True))

    def add_stage(self, job: Job, outcomes: list[Outcome], data: Data) -> list[Outcome]:
        """Keep each fold's candidate of lowest training loss, and return those."""
        size = len(outcomes) // (len(data.train) - 1)
        kept = [
            min(outcomes[first : first + size], key=_rank)
            for first in range(0, len(outcomes), size)
        ]
        stage = Stage(
            network=replace(job.network, weights=np.stack([k.weights for k in kept])),
            n_epochs=[outcome.n_epochs for outcome in kept],
            stop=[outcome.stop for outcome in kept],
            train_loss=[outcome.train_loss for outcome in kept],
            held_loss=[
                np.nan
                if k.held_raw is None
                else data.mean_loss(k.held_raw, data.held[i])
                for i, k in enumerate(kept)
            ],
            n_spent=sum(outcome.n_epochs for outcome in outcomes),
            reusable=not job.plan.rewind
            and all(o.stop != "max_time" for o in outcomes),
        )
        if self._known():
            old = self.earlier[len(self.stages)]
            stage = replace(old, train_loss=stage.train_loss, held_loss=stage.held_loss)
        else:
            self.earlier = []
        self.stages.append(stage)
        self.ended = self._limit()
        return kept

    def _known(self) -> Network | None:
        """Return the next stage's networks, if an earlier fit has trained them."""
        number = len(self.stages)
        if number >= len(self.earlier) or not self.earlier[number].reusable:
            return None
        network = self.earlier[number].network
        planned = self.recipe.sizes()[number] + self.layout.n_trunk
        return network if network.n_hidden == planned else None

    def _limit(self) -> str | None:
        """Name the bound, if any, that forbids another stage."""
        recipe, last, sizes = self.recipe, self.stages[-1], self.recipe.sizes()
        if not np.isfinite(last.train_loss).all():
            return "non_finite"
        if len(self.stages) == len(sizes):
            return "max_hidden"
        if recipe.max_epochs and self._n_epochs() >= recipe.max_epochs:
            return "max_epochs"
        width = sizes[len(self.stages)] - sizes[len(self.stages) - 1]
        network = last.network
        n_new = width * (n_read(network, width, recipe) + network.n_hidden)
        n_weights = np.count_nonzero(network.weights[0]) + n_new
        if n_weights * network.n_outputs**0.5 > (recipe.max_weights or np.inf):
            return "max_weights"
        return None

    def _n_epochs(self) -> int:
        return sum(max(stage.n_epochs) for stage in self.stages)

    def _streams(
        self, folds: list[int], refit: bool = False
    ) -> list[np.random.Generator]:
        # Keyed by position, so that neither n_jobs nor a warm start changes a draw.
        stage = 0 if refit else 1 + len(self.stages)
        return [
            np.random.default_rng([*self.seed, stage, i]) for i in range(len(folds))
        ]

    def _plan(
        self,
        network: Network,
        data: Data,
        folds: list[int],
        inserted: bool,
        plateau: bool = False,
    ) -> Plan:
        recipe = self.recipe
        n_rows = max(len(data.train[fold]) for fold in folds)
        n_rows = min(n_rows, recipe.max_rows or n_rows)
        n_hidden = network.n_hidden - self.layout.n_trunk
        period = recipe.rule.period(recipe.training_length, n_hidden)
        steps = step_sizes(network, recipe, self.layout, inserted)
        plan = Plan(
            recipe, steps, inserted, period, period, n_rows, groups=self.layout.groups
        )
        if recipe.optimizer == "annealed" and not n_hidden:
            period = -(-period // 3)
        elif recipe.optimizer == "annealed" and plateau:
            period = max(period, min(PLATEAU_UPDATES // plan.n_batches, 8 * period))
        return replace(plan, period=period, max_epochs=period * recipe.rule.max_checks)


def _rank(outcome: Outcome) -> float:
    return outcome.train_loss if np.isfinite(outcome.train_loss) else np.inf

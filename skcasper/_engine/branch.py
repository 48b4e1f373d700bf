"""One recipe's networks as they grow: plan a stage, then keep its best candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from .data import Data
from .insertion import Blocks, Layout
from .network import Network
from .solver import Job, Plan, Solver
from .workers import Outcome


@dataclass(frozen=True)
class Recipe:
    """What a branch reads, what it inserts, how it trains and how far it may grow.

    Attributes
    ----------
    name : str
    design : str
        The encoding of the table that the branch reads.
    blocks : Blocks
    solver : Solver
    max_hidden : int
    patience : int
        Growth ends after this many stages in a row without a held-out gain. With 0
        it goes past the first block only on a plateau.
    plateau : int
        The last stage up to which growth goes on although nothing has been learnt.
    pool_size : int
    refit : {"never", "if useful", "always"}
        Whether the chosen networks finally learn the rows that they held out. The solver
        says what is useful.
    max_weights : int or None
        Growth ends before a network would have more links than this.
    stretch : float
        Each stage with neurons may train this many times as long as the one before.
    """

    name: str
    design: str
    blocks: Blocks
    solver: Solver
    max_hidden: int
    patience: int
    plateau: int
    pool_size: int = 1
    refit: Literal["never", "if useful", "always"] = "never"
    max_weights: int | None = None
    stretch: float = 1.0

    def sizes(self) -> list[int]:
        """Return the number of hidden neurons at each stage."""
        widths = self.blocks.widths
        sizes = [min(self.blocks.n_initial, self.max_hidden)]
        while sizes[-1] < self.max_hidden:
            width = widths[min(len(sizes), len(widths)) - 1]
            sizes.append(min(sizes[-1] + width, self.max_hidden))
        return sizes


@dataclass(frozen=True)
class Stage:
    """A branch's networks after one stage. Each list has an entry per network."""

    network: Network
    n_epochs: list[int]
    stop: list[str]
    train_loss: list[float]
    val_loss: list[float]
    # Epochs of all candidates, not only of those that were kept.
    n_spent: int

    @property
    def overfitted(self) -> bool:
        """Whether most of the networks stopped because their held-out loss rose."""
        return 2 * self.stop.count("overfit") > len(self.stop)


@dataclass(eq=False)
class Branch:
    """A network per fold, all grown by one recipe.

    Attributes
    ----------
    recipe : Recipe
    data : Data
    layout : Layout
    seed : tuple of int
    trunk : Network or None
        Trained networks to start from, one per fold.
    earlier : sequence of Stage
        The stages of a previous fit, which a warm start does not train again.
    stages : list of Stage
    ended : str or None
        Why growth ended.
    """

    recipe: Recipe
    data: Data
    layout: Layout
    seed: tuple[int, ...]
    trunk: Network | None = None
    earlier: Sequence[Stage] = ()
    stages: list[Stage] = field(default_factory=list)
    ended: str | None = None

    @cached_property
    def sizes(self) -> list[int]:
        """The hidden neurons grown by each stage, without a trunk's."""
        return self.recipe.sizes()

    def next_job(self, **context: Any) -> Job:
        """Return the candidates of the next stage, ready to train."""
        number = len(self.stages)
        folds = list(range(self.data.n_networks))
        if known := self._known() or (None if number else self.trunk):
            return self._job(
                known, folds, self._streams(folds, 0), "initial", max_epochs=0
            )
        if number:
            return self.insertion_job(number, **context)
        streams = self._streams(folds, 1)
        n_inputs = self.data.designs[self.recipe.design].shape[1]
        network = self.recipe.blocks.initial_network(
            n_inputs, self.sizes[0], self.data.constant, streams
        )
        return self._job(network, folds, streams, "initial")

    def insertion_job(self, number: int, **context: Any) -> Job:
        """Return the pools of stage ``number``: the stage before, with a new block."""
        folds = np.arange(self.data.n_networks).repeat(self.recipe.pool_size).tolist()
        streams = self._streams(folds, 1 + number)
        pool = self.stages[number - 1].network.take(folds)
        width = self.sizes[number] - self.sizes[number - 1]
        network = self.recipe.blocks.insert(pool, width, self.layout, streams)
        stretch = self.recipe.stretch ** (number - 1)
        return self._job(
            network, folds, streams, "inserted", stretch=stretch, **context
        )

    def refit_job(self, number: int, **context: Any) -> Job | None:
        """Return the last training, if any, of the stage that the model uses."""
        is_trunk = self.trunk is not None and not number
        if self.recipe.refit == "never" or is_trunk or not self._has_folds:
            return None
        stage = self.stages[number]
        folds = [-1] * self.data.n_networks
        streams = self._streams(folds, 0)
        context |= {
            "epochs_before": round(np.mean(stage.n_epochs)),
            "stretch": self.recipe.stretch ** (number - 1),
            "unlearnt": 1 - len(self.data.train[-2]) / len(self.data.train[-1]),
            "overfitted": stage.overfitted,
            "required": self.recipe.refit == "always",
        }
        return self._job(stage.network, folds, streams, "refit", **context)

    @property
    def _has_folds(self) -> bool:
        return len(self.data.train[0]) < len(self.data.train[-1])

    def winners(
        self, job: Job, outcomes: list[Outcome]
    ) -> tuple[Network, list[Outcome]]:
        """Return each pool's candidate of lowest training loss, stacked and as a list."""
        size = len(outcomes) // self.data.n_networks
        kept = [
            min(outcomes[first : first + size], key=_rank)
            for first in range(0, len(outcomes), size)
        ]
        return Network.stacked([outcome.network for outcome in kept]), kept

    def add_stage(self, job: Job, outcomes: list[Outcome]) -> list[np.ndarray]:
        """Record a stage, and return its networks' raw scores on their held-out rows."""
        network, kept = self.winners(job, outcomes)
        raws = [outcome.val_raw for outcome in kept if outcome.val_raw is not None]
        stage = Stage(
            network=network,
            n_epochs=[outcome.n_epochs for outcome in kept],
            stop=[outcome.stop for outcome in kept],
            train_loss=[outcome.train_loss for outcome in kept],
            val_loss=list(map(self.data.mean_loss, raws, self.data.val, strict=False))
            or [np.nan] * len(kept),
            n_spent=sum(outcome.n_epochs for outcome in outcomes),
        )
        if self._known():
            old = self.earlier[len(self.stages)]
            stage = replace(old, train_loss=stage.train_loss, val_loss=stage.val_loss)
        else:
            self.earlier = ()
        self.stages.append(stage)
        self.ended = self.limit()
        return raws

    def limit(self) -> str | None:
        """Name the bound, if any, that forbids another stage."""
        number = len(self.stages)
        last = self.stages[-1]
        if not np.isfinite(last.train_loss).all():
            return "non_finite"
        if number == len(self.sizes):
            return "max_hidden"
        width = self.sizes[number] - self.sizes[number - 1]
        network = last.network
        n_read = self.recipe.blocks.start.n_read(network, width) + network.n_hidden
        n_weights = np.count_nonzero(network.weights[0]) + width * n_read
        if n_weights * network.n_outputs**0.5 > (self.recipe.max_weights or np.inf):
            return "max_weights"
        return None

    def _known(self) -> Network | None:
        """Return the next stage's networks, if an earlier fit has trained them in full."""
        number = len(self.stages)
        if number >= len(self.earlier) or "max_time" in self.earlier[number].stop:
            return None
        network = self.earlier[number].network
        planned = self.sizes[number] + self.layout.n_trunk
        return network if network.n_hidden == planned else None

    def _streams(self, folds: list[int], key: int) -> list[np.random.Generator]:
        # Keyed by position, so that neither n_jobs nor a warm start changes a draw.
        return [np.random.default_rng([*self.seed, key, i]) for i in range(len(folds))]

    def _job(
        self,
        network: Network,
        folds: list[int],
        streams: list[np.random.Generator],
        phase: Any,
        **context: Any,
    ) -> Job:
        solver = self.recipe.solver
        n_rows = max(len(self.data.train[fold]) for fold in folds)
        n_rows = min(n_rows, solver.max_rows or n_rows)
        plan = Plan(self.recipe.design, self.layout, phase, n_rows, **context)
        return Job(solver, plan, network, folds, streams)


def _rank(outcome: Outcome) -> float:
    return outcome.train_loss if np.isfinite(outcome.train_loss) else np.inf

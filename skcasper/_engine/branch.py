"""One recipe's networks as they grow: plan a stage, then keep its best candidates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from .data import Data
from .insertion import Layout
from .network import Network
from .radial import RADIAL
from .recipes import Recipe
from .solvers.base import Ending, Plan, Solver
from .stage import Job, Outcome

# A cap needs this many rows for each of its neurons, and is not worth having with fewer.
ROWS_PER_RADIAL, MIN_RADIAL = 2, 16


@dataclass(frozen=True)
class Stage:
    """A branch's networks after one stage. Each list has an entry per network."""

    network: Network
    n_epochs: list[int]
    stop: list[str]
    train_loss: list[float]
    held_loss: list[float]
    # Epochs of all candidates, not only of those that were kept.
    n_spent: int
    step: float = 1.0

    @property
    def overfitted(self) -> bool:
        """Whether most of the networks stopped because their held-out loss rose."""
        return 2 * self.stop.count("overfit") > len(self.stop)

    @property
    def ending(self) -> Ending:
        """How the networks ended, on average."""
        stop = "overfit" if self.overfitted else self.stop[0]
        return Ending(round(np.mean(self.n_epochs)), stop, self.step)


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
    capped : tuple of (int, str), or None
        The stage that the recipe's cap goes on, and why no other block did.
    """

    recipe: Recipe
    data: Data
    layout: Layout
    seed: tuple[int, ...]
    trunk: Network | None = None
    earlier: Sequence[Stage] = ()
    stages: list[Stage] = field(default_factory=list)
    ended: str | None = None
    capped: tuple[int, str] | None = None

    @cached_property
    def sizes(self) -> list[int]:
        """The hidden neurons grown by each stage, without a trunk's."""
        return self.recipe.sizes()

    def n_grown(self, number: int) -> int:
        return self.stages[number].network.n_hidden - self.layout.n_trunk

    def next_job(self, **occasion: Any) -> Job:
        """Return the candidates of the next stage, ready to train."""
        number, folds = len(self.stages), list(range(self.data.n_networks))
        if self.capped:
            return self._cap_job(self.stages[self.capped[0]].network, folds, "inserted")
        if known := self._known() or (None if number else self.trunk):
            return self._job(
                known, folds, self._streams(folds, 0), "initial", max_epochs=0
            )
        if number:
            return self.insertion_job(number, **occasion)
        streams = self._streams(folds, 1)
        n_inputs = self.data.views[self.recipe.view].shape[1]
        network = self.recipe.blocks.initial_network(
            n_inputs, self.sizes[0], self.data.constant, streams
        )
        return self._job(network, folds, streams, "initial")

    def insertion_job(self, number: int, **occasion: Any) -> Job:
        """Return the pools of stage ``number``: the stage before, with a new block."""
        folds = np.arange(self.data.n_networks).repeat(self.recipe.pool_size).tolist()
        streams = self._streams(folds, 1 + number)
        pool = self.stages[number - 1].network.take(folds)
        width = self.sizes[number] - self.sizes[number - 1]
        network = self.recipe.blocks.insert(pool, width, self.layout, streams)
        return self._job(network, folds, streams, "inserted", **occasion)

    def closing_job(self, number: int, **occasion: Any) -> Job | None:
        """Return the last training, if any, of the stage that the model uses.

        It leaves out a cap, which `closing_cap_job` puts back.
        """
        is_trunk = self.trunk is not None and not number
        if not self.recipe.refit or is_trunk or not self._has_folds:
            return None
        stage = self.stages[self.below_cap(number)]
        folds = [-1] * self.data.n_networks
        streams, before = self._streams(folds, 0), stage.ending
        return self._job(
            stage.network, folds, streams, "refit", before=before, **occasion
        )

    def closing_cap_job(self, number: int, network: Network) -> Job | None:
        """Return the solving of stage ``number``'s cap on all rows, if it has one."""
        if self.below_cap(number) == number:
            return None
        folds, before = [-1] * len(network), self.stages[number].ending
        return self._cap_job(network, folds, "refit", before=before)

    def below_cap(self, number: int) -> int:
        """Return the stage that this one's cap stands on, or without a cap this one."""
        is_cap = self.capped and self.ended and number == len(self.stages) - 1
        return self.capped[0] if self.capped and is_cap else number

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
        return replace(job.network, weights=np.stack([k.weights for k in kept])), kept

    def add_stage(self, job: Job, outcomes: list[Outcome]) -> list[np.ndarray]:
        """Record a stage, and return its networks' raw scores on their held-out rows."""
        network, kept = self.winners(job, outcomes)
        raws = [outcome.held_raw for outcome in kept if outcome.held_raw is not None]
        stage = Stage(
            network=network,
            n_epochs=[outcome.n_epochs for outcome in kept],
            stop=[outcome.stop for outcome in kept],
            train_loss=[outcome.train_loss for outcome in kept],
            held_loss=list(map(self.data.mean_loss, raws, self.data.held))
            or [np.nan] * len(kept),
            n_spent=sum(outcome.n_epochs for outcome in outcomes),
            step=float(np.mean([outcome.step for outcome in kept])),
        )
        if self._known():
            old = self.earlier[len(self.stages)]
            stage = replace(old, train_loss=stage.train_loss, held_loss=stage.held_loss)
        else:
            self.earlier = ()
        self.stages.append(stage)
        self.ended = self.limit()
        return raws

    def limit(self) -> str | None:
        """Name the bound, if any, that forbids another stage."""
        number, last = len(self.stages), self.stages[-1]
        if not np.isfinite(last.train_loss).all():
            return "non_finite"
        if self.capped:
            return self.capped[1]
        if number == len(self.sizes):
            return "max_hidden"
        width, network = self.sizes[number] - self.sizes[number - 1], last.network
        n_read = self.recipe.blocks.start.n_read(network, width) + network.n_hidden
        n_weights = np.count_nonzero(network.weights[0]) + width * n_read
        if n_weights * network.n_outputs**0.5 > (self.recipe.max_weights or np.inf):
            return "max_weights"
        return None

    def end(self, reason: str | None, best: int | None) -> None:
        """End growth if there is a reason, unless a cap on stage ``best`` comes first."""
        self.ended = reason
        if self.capped or best is None:
            return
        best = min(max(best, 1), len(self.stages) - 1)
        due = reason in ("max_hidden", "max_weights", "no_gain")
        if reason and due and self._cap_width(self.stages[best].network):
            self.ended, self.capped = None, (best, reason)

    def _cap_width(self, network: Network) -> int:
        cap = self.recipe.cap
        if not (cap and network.n_hidden and self.data.held):
            return 0
        n_rows = min(len(rows) for rows in self.data.train)
        width = min(cap.width, n_rows // ROWS_PER_RADIAL)
        width = (
            min(width, cap.max_hidden - network.n_hidden) if cap.max_hidden else width
        )
        return width if width >= MIN_RADIAL else 0

    def _cap_job(
        self, network: Network, folds: list[int], phase: str, **occasion: Any
    ) -> Job:
        assert self.recipe.cap
        reads = np.arange(len(network.links)) >= network.n_inputs
        reads[0] = True
        network = network.add_block(self._cap_width(network), RADIAL, reads)
        streams, solver = (
            self._streams(folds, len(self.sizes) + 1),
            self.recipe.cap.solver,
        )
        return self._job(network, folds, streams, phase, solver, **occasion)

    def _known(self) -> Network | None:
        """Return the next stage's networks, if an earlier fit has trained them in full."""
        number = len(self.stages)
        if self.capped or number >= len(self.earlier):
            return None
        if {"max_time", "solved"} & set(self.earlier[number].stop):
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
        solver: Solver | None = None,
        **occasion: Any,
    ) -> Job:
        solver = solver or self.recipe.solver
        n_rows = max(len(self.data.train[fold]) for fold in folds)
        n_rows = min(n_rows, solver.max_rows or n_rows)
        plan = Plan(self.recipe.view, self.layout, phase, n_rows, **occasion)
        return Job(solver, plan, network, folds, streams)


def _rank(outcome: Outcome) -> float:
    return outcome.train_loss if np.isfinite(outcome.train_loss) else np.inf

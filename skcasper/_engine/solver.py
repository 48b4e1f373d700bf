"""What growth asks of a solver: to train the candidates of one stage."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from .data import Data
from .insertion import Layout
from .network import Network


@dataclass(frozen=True)
class Plan:
    """The context in which some networks train.

    Attributes
    ----------
    design : str
        The entry of ``Data.designs`` that they read.
    layout : Layout
    phase : {"initial", "inserted", "refit"}
        Whether they are a branch's first, have a new last block, or are the chosen ones
        and now learn every row.
    n_rows : int
        Rows in an epoch. It is the same for every network, so that tiles, and with
        them rounding, do not depend on which networks share a stack.
    plateau : bool
        Whether nothing has been learnt yet, so that a longer stage may pay.
    noise : float
        The branch's loss so far, on any validation rows, as a share of a constant model's.
        It is 0 where that says nothing about the noise.
    epochs_before, overfitted : int or None, bool
        For a refit, how the stage that was chosen ended, on average.
    required : bool
        Whether a refit must train, as some rows may be in no fold's training.
    max_epochs : int or None
        A bound below the solver's own. With 0 the networks are only measured.
    """

    design: str
    layout: Layout
    phase: Literal["initial", "inserted", "refit"]
    n_rows: int
    plateau: bool = False
    noise: float = 0.0
    epochs_before: int | None = None
    overfitted: bool = False
    required: bool = False
    max_epochs: int | None = None

    def bound(self, n_epochs: int) -> int:
        return n_epochs if self.max_epochs is None else min(n_epochs, self.max_epochs)


@dataclass
class Job:
    """A stack of candidates that train under one plan, and how far each has come.

    Attributes
    ----------
    solver : Solver
    plan : Plan
    network : Network
    folds : list of int
        For each candidate, its entry in ``Data.train`` and ``Data.val``.
    streams : list of Generator
    n_epochs : int ndarray
    stop : object ndarray
        Each is "stalled", "overfit", "max_epochs", "max_time" or "untrained".
    """

    solver: Solver
    plan: Plan
    network: Network
    folds: list[int]
    streams: list[np.random.Generator]

    def __post_init__(self) -> None:
        self.n_epochs = np.zeros(len(self.folds), int)
        self.stop = np.full(len(self.folds), "untrained", object)

    def take(self, indices: Sequence[int]) -> Job:
        """Return a job with copies of the candidates at ``indices``."""
        return replace(
            self,
            network=self.network.take(indices),
            folds=[self.folds[index] for index in indices],
            streams=[self.streams[index] for index in indices],
        )

    def train_rows(self, data: Data) -> list[np.ndarray]:
        return [data.seen_by(i, data.train[i][: self.plan.n_rows]) for i in self.folds]

    def val_rows(self, data: Data) -> list[np.ndarray]:
        """Return each candidate's validation rows, or an empty list if they have none."""
        return [data.seen_by(i, data.val[i]) for i in self.folds if data.val and i >= 0]


@dataclass(frozen=True, kw_only=True)
class Solver(ABC):
    """The options that every solver reads, and the training of one stage.

    Attributes
    ----------
    length : int
        The paper's L, which sets how long a stage is.
    weight_decay : float or None
        The paper's D. None leaves regularisation to the solver.
    max_rows : int or None
        The most rows that an epoch visits.
    """

    length: int
    weight_decay: float | None = None
    max_rows: int | None = None

    @abstractmethod
    def train(self, job: Job, data: Data, deadline: float) -> None:
        """Train a job's networks in place, and note in it how each ended."""

    def stack_size(self, network: Network, plan: Plan) -> int:
        """Return how many networks on dense inputs are best trained in one call."""
        return 1

    def n_measured(self, plan: Plan) -> int:
        """Return on how many of its rows a network's training loss is measured."""
        return plan.n_rows

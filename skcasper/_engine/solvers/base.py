"""What growth asks of a solver."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..data import Data
from ..insertion import Layout
from ..network import Network


@dataclass(frozen=True)
class Plan:
    """The occasion on which some networks train.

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
        The branch's loss so far, on any held-out rows, as a share of a constant model's.
        It is 0 where that says nothing about the noise.
    before : Ending or None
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
    before: Ending | None = None
    required: bool = False
    max_epochs: int | None = None

    def bound(self, n_epochs: int) -> int:
        return n_epochs if self.max_epochs is None else min(n_epochs, self.max_epochs)


class Rows(NamedTuple):
    """The rows that one network trains on, and any that it holds out."""

    train: np.ndarray
    held: np.ndarray = np.empty(0, int)


class Ending(NamedTuple):
    """How long one network trained, and why it stopped."""

    n_epochs: int
    stop: str  # "stalled", "overfit", "max_epochs", "max_time" or "untrained"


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
    def train(
        self,
        network: Network,
        data: Data,
        plan: Plan,
        rows: Sequence[Rows],
        streams: Sequence[np.random.Generator],
        deadline: float,
    ) -> list[Ending]:
        """Train a stack in place, each network on its own rows and random stream."""

    def stack_size(self, network: Network, plan: Plan) -> int:
        """Return how many networks on dense inputs are best trained in one call."""
        return 1

    def n_measured(self, plan: Plan) -> int:
        """Return on how many of its rows a network's training loss is measured."""
        return plan.n_rows

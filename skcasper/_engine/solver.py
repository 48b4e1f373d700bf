"""What growth asks of a solver: to train the candidates of one stage."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np

from .data import Data
from .insertion import Layout
from .network import Network
from .objective import Mapper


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
    stretch : float
        How many times longer than the first with neurons this stage may be.
    plateau : bool
        Whether nothing has been learnt yet, so that a longer stage may pay.
    noise : float
        The branch's loss so far, on any validation rows, as a share of a constant model's.
        It is 0 where that says nothing about the noise.
    epochs_before, overfitted : int or None, bool
        For a refit, how the stage that was chosen ended, on average.
    unlearnt : float
        For a refit, the share of the rows that each network has not learnt yet.
    required : bool
        Whether a refit must train, as some rows may be in no fold's training.
    max_epochs : int or None
        A bound below the solver's own. With 0 the networks are only measured.
    """

    design: str
    layout: Layout
    phase: Literal["initial", "inserted", "refit"]
    n_rows: int
    stretch: float = 1.0
    plateau: bool = False
    noise: float = 0.0
    epochs_before: int | None = None
    overfitted: bool = False
    unlearnt: float = 0.0
    required: bool = False
    max_epochs: int | None = None

    def bound(self, n_epochs: float) -> int:
        most = np.inf if self.max_epochs is None else self.max_epochs
        return int(min(n_epochs, most))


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
    state : object or None
        All that the solver needs to go on, in any process, while the job is unfinished.
    done : bool
    seconds : float
        The time that it has trained.
    """

    solver: Solver
    plan: Plan
    network: Network
    folds: list[int]
    streams: list[np.random.Generator]

    def __post_init__(self) -> None:
        self.n_epochs = np.zeros(len(self.folds), int)
        self.stop = np.full(len(self.folds), "untrained", object)
        self.state: Any = None
        self.done, self.seconds = self.plan.max_epochs == 0, 0.0

    @property
    def work(self) -> float:
        """About how many multiplications all of its training takes."""
        return len(self.network) * self.solver.work(self.network, self.plan)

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

    # Whether a stage is as long as `work` says, and can be paused.
    pauses: ClassVar[bool] = False

    length: float
    weight_decay: float | None = None
    max_rows: int | None = None

    @abstractmethod
    def train(
        self,
        job: Job,
        data: Data,
        deadline: float,
        until: float = 1.0,
        mapper: Mapper | None = None,
    ) -> None:
        """Train a job's networks in place, and note in it how each ended.

        The solver may pause once the part ``until`` of the stage is done, and may share
        its work out through ``mapper``. Neither changes the result.
        """

    @abstractmethod
    def work(self, network: Network, plan: Plan) -> float:
        """Return about how many multiplications one network's training takes."""

    def stack_size(self, network: Network, plan: Plan) -> int:
        """Return how many networks on dense inputs are best trained in one call."""
        return 1

    def least_loss(self, data: Data) -> float:
        """Return the mean loss of a network that has learnt its rows perfectly."""
        return 0.0

    def n_measured(self, plan: Plan) -> int:
        """Return on how many of its rows a network's training loss is measured."""
        return plan.n_rows

"""The solvers of the two papers."""

from dataclasses import dataclass

import numpy as np

from .data import Data
from .descent import Descent
from .insertion import newest_group
from .network import Network
from .optimizers import Adam, Optimizer, Rmsprop, Rprop, Sarprop
from .solver import Job, Plan


def _n_grown(network: Network, plan: Plan) -> int:
    return network.n_hidden - plan.layout.n_trunk


@dataclass(frozen=True, kw_only=True)
class ProgressiveRprop(Descent):
    """CasPer's training (Treadgold and Gedeon, section 2).

    Progress is checked every ``base + length * n_hidden`` epochs, and the stage ends when
    the RMS error has fallen by less than the share ``min_fall``.
    """

    min_fall: float
    base: int = 0

    def optimizer(self, job: Job, data: Data) -> Optimizer:
        return Rprop(self.step_sizes(job), len(job.network))

    def period(self, network: Network, plan: Plan) -> float:
        return self.base + self.length * _n_grown(network, plan)

    def stalled(self, before: np.ndarray, now: np.ndarray) -> np.ndarray:
        return now >= (1 - self.min_fall) ** 2 * before


@dataclass(frozen=True, kw_only=True)
class ProgressiveSarprop(ProgressiveRprop):
    """S_CasPer's training (section 3): SARPROP for the new neuron, and a fixed period."""

    def optimizer(self, job: Job, data: Data) -> Optimizer:
        if job.plan.phase != "inserted":
            return super().optimizer(job, data)
        return Sarprop(self.step_sizes(job), newest_group(job.network), job.streams)

    def period(self, network: Network, plan: Plan) -> float:
        return self.length


@dataclass(frozen=True, kw_only=True)
class ProgressiveRmsprop(Descent):
    """The training of Ma's cascade (Table 3).

    Progress is checked every ``base + length * n_hidden`` epochs, and the stage ends when
    the loss has fallen, but by less than ``min_drop``.
    """

    base: int
    min_drop: float

    def optimizer(self, job: Job, data: Data) -> Optimizer:
        return Rmsprop(self.step_sizes(job), len(job.network))

    def period(self, network: Network, plan: Plan) -> float:
        return self.base + self.length * _n_grown(network, plan)

    def stalled(self, before: np.ndarray, now: np.ndarray) -> np.ndarray:
        return (now < before) & (before - now < self.min_drop)


@dataclass(frozen=True, kw_only=True)
class PlainAdam(Descent):
    """The training of Ma's DNN (Table 2): ``length`` epochs at constant steps."""

    def optimizer(self, job: Job, data: Data) -> Optimizer:
        return Adam(self.step_sizes(job), len(job.network))

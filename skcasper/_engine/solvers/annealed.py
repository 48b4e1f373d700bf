"""Mini-batch Adam whose steps are annealed over a stage of known length."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..network import Network
from .base import Plan
from .descent import Descent
from .optimizers import AnnealedAdam, Optimizer, Shrinkage


@dataclass(frozen=True, kw_only=True)
class Annealed(Descent):
    """Trains for ``length`` epochs, or for a multiple of that on some occasions.

    Attributes
    ----------
    shrinkage : Shrinkage
    linear_speedup : int
        A network without hidden neurons trains this many times more briefly.
    plateau_updates, plateau_length : int
        On a plateau a stage is stretched to this many updates, but at most this many times.
    refit_length : int
        The final training on all rows is as long as this many stages.
    """

    shrinkage: Shrinkage
    linear_speedup: int
    plateau_updates: int
    plateau_length: int
    refit_length: int

    def period(self, network: Network, plan: Plan) -> int:
        n_epochs = self.length
        if network.n_hidden == plan.layout.n_trunk:
            n_epochs = -(-n_epochs // self.linear_speedup)
        elif plan.plateau:
            wanted = self.plateau_updates // self.batching(network, plan).n_batches
            n_epochs = max(n_epochs, min(wanted, self.plateau_length * n_epochs))
        return n_epochs * (self.refit_length if plan.phase == "refit" else 1)

    def optimizer(
        self, network: Network, plan: Plan, streams: Sequence[np.random.Generator]
    ) -> Optimizer:
        n_epochs = plan.bound(self.period(network, plan))
        return AnnealedAdam(
            self.steps.per_weight(network, plan),
            len(network),
            n_epochs * self.batching(network, plan).n_batches,
            plan.layout.groups,
            self.shrinkage,
        )

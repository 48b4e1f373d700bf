"""Weighted networks whose raw scores add up to a prediction."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .kernel import Kernel
from .levels import Levels
from .network import Network


@dataclass(frozen=True)
class Member:
    """A branch's stack of networks, whose raw scores are averaged.

    Attributes
    ----------
    name : str
    design : str
    network : Network
    share : float
    n_trunk : int
        The first hidden neurons, which were not grown but came with a trunk.
    """

    name: str
    design: str
    network: Network
    share: float = 1.0
    n_trunk: int = 0

    @property
    def n_grown(self) -> int:
        return self.network.n_hidden - self.n_trunk


@dataclass(frozen=True)
class Ensemble:
    """The raw score ``offset + sum(share * member)``; ``offset`` is (n_outputs,)."""

    members: tuple[Member, ...]
    offset: np.ndarray

    @property
    def designs(self) -> set[str]:
        return {member.design for member in self.members}

    @property
    def n_grown(self) -> int:
        return sum(member.n_grown for member in self.members)


class Scorer:
    """The buffers for passing tiles through an ensemble, for one thread at a time."""

    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble = ensemble
        self._fitted_to: tuple[int, Any] | None = None
        self._kernels: list[Kernel] = []

    def raw(
        self, n_rows: int, designs: dict[str, Any], levels: dict[str, Any]
    ) -> np.ndarray:
        """Return float64 raw scores, of shape (n_rows, n_outputs), for one tile.

        The arithmetic has the precision of the designs.
        """
        raw = np.repeat(self.ensemble.offset[:, None], n_rows, axis=1)
        for member, kernel in self._members(n_rows, designs):
            own = Levels.of(levels[member.design]) if member.design in levels else None
            scores = kernel.forward(designs[member.design], own)
            raw += scores.sum(axis=1, dtype=float) * (member.share / scores.shape[1])
        refuse_overflow(raw)
        return raw.T

    def moments(
        self, n_rows: int, designs: dict[str, Any], levels: dict[str, Any]
    ) -> np.ndarray:
        """Return the result of `raw` and its variance among the networks, on axis 1."""
        raw = self.raw(n_rows, designs, levels)
        variance = np.zeros_like(raw)
        for member, kernel in self._members(n_rows, designs):
            if len(member.network) > 1:
                variance += member.share**2 * kernel.raw.var(1, float, ddof=1).T
        return np.stack([raw, variance], axis=1)

    def _members(
        self, n_rows: int, designs: dict[str, Any]
    ) -> Iterator[tuple[Member, Kernel]]:
        members = self.ensemble.members
        dtype: Any = designs[members[0].design].dtype if members else None
        if (n_rows, dtype) != self._fitted_to:
            self._kernels = [Kernel(m.network.astype(dtype), n_rows) for m in members]
            self._fitted_to = n_rows, dtype
        return zip(members, self._kernels, strict=True)


def refuse_overflow(raw: np.ndarray) -> None:
    if not np.isfinite(raw).all():
        raise ValueError("The network overflowed on the large values in X.")

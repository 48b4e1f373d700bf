"""Weighted networks whose raw scores add up to a prediction."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .kernel import Kernel
from .network import Network

# BLAS rounds a row of a large product according to its place, which shows in float32. In
# products of 16 rows, all rows take one path, so a prediction ignores its batch.
STRIP = 16


@dataclass(frozen=True)
class Member:
    """A branch's stack of networks, whose raw scores are averaged.

    Attributes
    ----------
    name : str
    view : str
    network : Network
    share : float
    n_trunk : int
        The first hidden neurons, which were not grown but came with a trunk.
    """

    name: str
    view: str
    network: Network
    share: float = 1.0
    n_trunk: int = 0

    @property
    def n_grown(self) -> int:
        return self.network.n_hidden - self.n_trunk


@dataclass(frozen=True)
class Committee:
    """The raw score ``offset + sum(share * member)``; ``offset`` is (n_outputs,)."""

    members: tuple[Member, ...]
    offset: np.ndarray

    @property
    def views(self) -> set[str]:
        return {member.view for member in self.members}

    @property
    def n_grown(self) -> int:
        return sum(member.n_grown for member in self.members)


class Scorer:
    """The buffers for passing tiles through a committee, for one thread at a time."""

    def __init__(self, committee: Committee) -> None:
        self.committee = committee
        self._height = 0
        self._kernels: list[Kernel] = []

    def raw(self, n_rows: int, views: dict[str, Any]) -> np.ndarray:
        """Return float64 raw scores, of shape (n_rows, n_outputs), for one tile."""
        members, height = self.committee.members, n_rows + -n_rows % STRIP
        if height != self._height:
            self._kernels = [
                Kernel(member.network, height, STRIP) for member in members
            ]
            self._height = height
        raw = np.repeat(self.committee.offset[:, None], height, axis=1)
        for member, kernel in zip(members, self._kernels, strict=True):
            scores = kernel.forward(_fill(views[member.view], height, kernel.raw.dtype))
            raw += scores.sum(axis=1, dtype=float) * (member.share / scores.shape[1])
        return raw.T[:n_rows]


def _fill(X: Any, height: int, dtype: np.dtype) -> Any:
    """Return a tile with ``height`` rows, of which any new ones are zero."""
    if not isinstance(X, np.ndarray):
        X.resize(height, X.shape[1])
    elif len(X) < height or X.dtype != dtype:
        given, X = X, np.zeros((height, X.shape[1]), dtype, "F")
        X[: len(given)] = given
    return X

"""Bounds on the weights under which every output is monotonic in some inputs.

Each source has a *sign*: it rises (1), falls (-1) or stays (0) when a constrained column
moves in its direction. Activations never fall, so a unit keeps its own sign as long as each
weight from a signed source agrees with both signs. The outputs have the sign 1.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .network import Network

# The sign of an input that may go either way, and so must not be read.
MUTED = 2
# Hidden neurons take these signs in turn. With ReLU, those that rise add convex shapes and
# those that fall add concave ones. Those that stay are free in all other columns.
HIDDEN_SIGNS = (1, -1, 0)


class Bounds(NamedTuple):
    """Each weight's bounds, of shape (n_sources, n_units): zero or infinite."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, network: Network, input_signs: np.ndarray) -> Bounds:
        hidden = np.resize(HIDDEN_SIGNS, network.n_hidden)
        sources = np.r_[input_signs, hidden][:, None]
        agreed = sources * np.r_[hidden, np.ones(network.n_outputs)]
        low, high = (
            np.where((sources == 0) | (agreed == side), side * np.inf, 0).astype("f")
            for side in (-1, 1)
        )
        return cls(low, high)

    def clip(self, weights: np.ndarray) -> None:
        """Move weights into their bounds, in place."""
        np.maximum(weights, self.low, out=weights)
        np.minimum(weights, self.high, out=weights)

    def reflect(self, weights: np.ndarray) -> None:
        """Like `clip`, but keep the size of a weight that only has the wrong sign."""
        weights[(weights < self.low) | (weights > self.high)] *= -1
        self.clip(weights)

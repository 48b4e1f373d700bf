"""Radial neurons, which answer to the distance from a centre."""

from __future__ import annotations

import numpy as np

RADIAL = "radial"
# Rounds off a neuron's peak, so that it has a derivative everywhere.
TIP = 1e-3


class Radial:
    """Neurons that emit ``exp(-sqrt(sharpness**2 * |point - centre|**2 + TIP))``.

    Parameters
    ----------
    centres : ndarray of shape (..., n_dimensions, width)
    sharpness : float or ndarray of shape (..., 1, width)
    """

    def __init__(self, centres: np.ndarray, sharpness: float | np.ndarray) -> None:
        # One product gives |c|^2 + |p|^2 - 2 c.p, which saves passes over its result.
        own = _squares(centres)
        terms = np.concatenate([-2 * centres, own, np.ones_like(own)], axis=-2)
        terms *= np.square(sharpness)
        terms[..., -2, :] += TIP
        self._terms = terms.swapaxes(-1, -2)

    def squares(self, points: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Return what is under the root, in the shapes of `activations`."""
        own = _squares(points)
        terms = np.concatenate([points, np.ones_like(own), own], axis=-2)
        out = np.matmul(self._terms, terms, out)
        return np.abs(out, out)

    def activations(
        self, points: np.ndarray, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the shape (..., width, n_points), given (..., n_dimensions, n_points)."""
        out = self.squares(points, out)
        np.sqrt(out, out)
        return np.exp(np.negative(out, out), out)


def _squares(columns: np.ndarray) -> np.ndarray:
    return np.einsum("...dn,...dn->...n", columns, columns)[..., None, :]

"""A regressor's intervals and standard deviations."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.targets import Quantities
from .._encoding.encoder import Encoder, parts_of
from .._engine.losses import INVERSE_LINKS
from .._table.table import Table
from .edges import Edge, variance_beyond
from .noise import Noise
from .regions import Regions
from .unknown import Unknowns

INPUTS = "inputs of the noise"
# A standard deviation is that of the normal distribution with the same 95% interval.
STD_LEVEL = 1.96
# Residuals were measured in float32, so even an exact fit is this unsure.
ROUNDING = 1e-6


@dataclass(frozen=True)
class Scale:
    """That on which residuals are taken: of the scaled targets, or of their logarithms.

    Attributes
    ----------
    target : Quantities
    logged : bool
        True under a log link if no target was zero.
    """

    target: Quantities
    logged: bool

    def of_raw(self, raw: np.ndarray) -> np.ndarray:
        raw = np.minimum(raw, self.target.ceiling)
        return raw if self.logged else INVERSE_LINKS[self.target.link](raw)

    def of_variance(self, variance: np.ndarray, raw: np.ndarray) -> np.ndarray:
        unlogged = self.target.link == "log" and not self.logged
        return variance * self.of_raw(raw) ** 2 if unlogged else variance

    def to_user(self, values: np.ndarray) -> np.ndarray:
        values = INVERSE_LINKS["log" if self.logged else "identity"](values)
        return values * self.target.scale + self.target.centre


@dataclass(frozen=True)
class Uncertainty:
    """Each output's noise, widened by what the model does not know of a row.

    Attributes
    ----------
    encoder : Encoder
        Its design `INPUTS` gives those of the noise. It shares steps with the model's.
    noises : tuple of Noise
    regions : Regions
    scale : Scale
    rates : ndarray of shape (n_outputs,)
        The error on that scale, per unit of `Regions.growth`.
    signed : bool ndarray of shape (n_outputs,)
        Whether any target was negative.
    held_out : bool
        False if the residuals were those of training rows.
    unknowns : Unknowns
    edges : tuple of Edge
    """

    encoder: Encoder
    noises: tuple[Noise, ...]
    regions: Regions
    scale: Scale
    rates: np.ndarray
    signed: np.ndarray
    held_out: bool
    unknowns: Unknowns
    edges: tuple[Edge, ...]

    def interval(self, table: Table, raw: np.ndarray, level: float) -> np.ndarray:
        """Return the shape (n_rows, n_outputs, 2), given raw scores and a normal score."""
        low, median, high = self._bounds(table, raw, level, 0.0)
        low = np.where(self.signed, low, np.maximum(low, np.minimum(median, 0)))
        bounds = np.stack([low, high], axis=2)
        return bounds.clip(0) if self.scale.target.link == "log" else bounds

    def std(self, table: Table, raw: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """Return the shape of ``raw``, given that ``variance`` among the networks."""
        variance = self.scale.of_variance(variance, raw)
        low, _, high = self._bounds(table, raw, STD_LEVEL, variance)
        return (high - low) / (2 * STD_LEVEL)

    def _bounds(
        self,
        table: Table,
        raw: np.ndarray,
        level: float,
        variance: Any,
    ) -> np.ndarray:
        inputs = self.encoder.joined(
            self.encoder.designs[INPUTS].steps, parts_of(table)
        )
        predicted = self.scale.of_raw(raw)
        pairs = zip(self.noises, predicted.T, strict=True)
        low, median, high = np.dstack([n.offsets(p, inputs, level) for n, p in pairs])
        # These look at the same ignorance from three sides, so they do not add up.
        unsure = np.outer(self.regions.growth(table), self.rates) ** 2
        unsure = np.maximum(unsure, self.unknowns.variance(table))
        unsure = np.maximum(unsure, variance_beyond(self.edges, table))
        rounding = ROUNDING * (self.rates + np.abs(predicted))
        added = level * np.sqrt(unsure + rounding**2 + variance)
        reach = (
            -np.hypot(median - low, added),
            0 * median,
            np.hypot(high - median, added),
        )
        return self.scale.to_user(predicted + median + reach)

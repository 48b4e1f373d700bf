"""The constants and rules that say how a cascade grows, as data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from .optimizers import Shrinkage


class Steps(NamedTuple):
    """Initial step sizes: the papers' Delta_0, L1, L2, L3 and L4, in that order."""

    initial: float
    incoming: float
    outgoing: float
    old: float
    trunk: float = 0.0


@dataclass(frozen=True)
class Rule:
    """When a stage ends and the next block is inserted.

    Progress is checked every ``base + training_length`` epochs, or every
    ``base + training_length * n_hidden`` epochs if ``per_neuron``.
    """

    test: Literal["rms", "drop", "none"] = "none"
    max_checks: int = 1
    base: int = 0
    per_neuron: bool = False

    def period(self, training_length: int, n_hidden: int) -> int:
        return self.base + training_length * (n_hidden if self.per_neuron else 1)

    def stalled(self, before: np.ndarray, now: np.ndarray) -> np.ndarray:
        """Say which networks stop, from their mean losses at two successive checks."""
        if self.test == "rms":
            # Treadgold and Gedeon, section 2: the RMS error fell by less than 1%.
            return now >= 0.99**2 * before
        if self.test == "drop":
            # Ma, Table 3: the loss fell, but by less than the threshold.
            return (now < before) & (before - now < 0.0015)
        return np.zeros(len(now), bool)


@dataclass(frozen=True)
class Recipe:
    """How one branch of a model grows and trains.

    Attributes
    ----------
    name : str
    view : str
        The encoding of the table that the branch reads.
    activation : str
    optimizer : str
    steps : Steps
    training_length : int
        The paper's L; see `Rule`.
    max_hidden : int
    widths : tuple of int
        The widths of successive blocks. The last one repeats.
    n_start : int
        Hidden neurons in the initial network.
    start : {"treadgold", "ma", "silent"}
        How new weights are drawn. A silent block has zero outgoing weights.
    gain : float
        The spread of a silent block's summed inputs.
    rule : Rule
    weight_decay : float or None
        The paper's D. None leaves regularisation to the optimiser.
    pool_size : int
    patience : int
        Growth ends after this many stages in a row without a held-out gain.
    plateau : int
        The last stage up to which growth goes on although nothing has been learnt.
    refit_length : int
        The final training on all rows takes as many epochs as this many stages.
    batch_size : int or None
        Rows per update. None is all of them.
    max_rows : int or None
        The most rows that an epoch visits.
    shrinkage : Shrinkage
    smoothing : float
        The share of a class target that is replaced by the classes' frequencies.
    connect : bool
        Whether new blocks read a trunk's hidden units.
    max_epochs : int or None
        A bound on the epochs of all stages together.
    max_weights : int or None
        Growth ends before a network would have more links than this.
    rewind : int
        The last stage returns the weights from this many epochs before its end.
    """

    name: str
    view: str
    activation: str
    optimizer: Literal["rprop", "sarprop", "rmsprop", "adam", "annealed", "marquardt"]
    steps: Steps
    training_length: int
    max_hidden: int
    widths: tuple[int, ...] = (1,)
    n_start: int = 0
    start: Literal["treadgold", "ma", "silent"] = "silent"
    gain: float = 1.0
    rule: Rule = Rule()
    weight_decay: float | None = None
    pool_size: int = 1
    patience: int = 8
    plateau: int = 30
    refit_length: int = 1
    batch_size: int | None = None
    max_rows: int | None = None
    shrinkage: Shrinkage = Shrinkage()
    smoothing: float = 0.0
    connect: bool = False
    max_epochs: int | None = None
    max_weights: int | None = None
    rewind: int = 0

    def sizes(self) -> list[int]:
        """Return the number of hidden neurons at each stage."""
        sizes = [min(self.n_start, self.max_hidden)]
        while sizes[-1] < self.max_hidden:
            width = self.widths[min(len(sizes), len(self.widths)) - 1]
            sizes.append(min(sizes[-1] + width, self.max_hidden))
        return sizes


@dataclass(frozen=True)
class Variant:
    """The branches that grow side by side, and how they become one model.

    Attributes
    ----------
    recipes : tuple of Recipe
    n_networks : int
    blend : bool
        Whether the branches are weighted, and then refitted on all rows.
    max_hidden : int or None
        A bound on the hidden neurons of all kept branches together.
    """

    recipes: tuple[Recipe, ...]
    n_networks: int = 1
    blend: bool = False
    max_hidden: int | None = None

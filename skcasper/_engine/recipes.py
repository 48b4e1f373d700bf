"""How one branch grows, as data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from .insertion import Blocks
from .solvers.base import Solver


@dataclass(frozen=True)
class Recipe:
    """What a branch reads, what it inserts, how it trains and how far it may grow.

    Attributes
    ----------
    name : str
    design : str
        The encoding of the table that the branch reads.
    blocks : Blocks
    solver : Solver
    max_hidden : int
    patience : int
        Growth ends after this many stages in a row without a held-out gain. With 0
        it goes past the first block only on a plateau.
    plateau : int
        The last stage up to which growth goes on although nothing has been learnt.
    pool_size : int
    refit : {"never", "if useful", "always"}
        Whether the chosen networks finally learn the rows that they held out. The solver
        says what is useful.
    max_weights : int or None
        Growth ends before a network would have more links than this.
    """

    name: str
    design: str
    blocks: Blocks
    solver: Solver
    max_hidden: int
    patience: int
    plateau: int
    pool_size: int = 1
    refit: Literal["never", "if useful", "always"] = "never"
    max_weights: int | None = None

    def sizes(self) -> list[int]:
        """Return the number of hidden neurons at each stage."""
        widths = self.blocks.widths
        sizes = [min(self.blocks.n_initial, self.max_hidden)]
        while sizes[-1] < self.max_hidden:
            width = widths[min(len(sizes), len(widths)) - 1]
            sizes.append(min(sizes[-1] + width, self.max_hidden))
        return sizes

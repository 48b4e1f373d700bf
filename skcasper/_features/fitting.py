"""Choose and fit the features of a table.

Every view has the table's numbers, flags for their gaps, indicators of its categories and
its sparse columns. They differ in how they encode the numbers:

plain
    Standardised.
white
    Also decorrelated.
knots
    Unskewed, and their piecewise-linear encoding comes last.
trunk
    Like plain, but after the inputs of a trunk that was trained elsewhere.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._data.folds import Folds
from .._data.matrices import each_column
from .._data.schema import Schema
from .._data.table import Table
from .._engine.statistics import Distribution
from .categories import Indicators, Levels
from .encoder import Encoder, Step, View
from .numbers import Filled, Gaps, Numbers, Standardised, Untouched
from .shapes import PiecewiseLinear, Unskewed, Whitened
from .sparse import SparseNumbers, dense_slots

# Views are sparse with more indicators than the first, or with more than the second that
# hold more values than the third.
MAX_DENSE_INDICATORS, FEW_INDICATORS, MAX_INDICATOR_VALUES = 500, 50, 2**24


@dataclass(frozen=True)
class Detail:
    """The options of the views "knots" and "white".

    Attributes
    ----------
    n_pieces, min_pieces : int
        The pieces per column, and the fewest that are worth having.
    max_pieces, max_piece_values : int
        Limits on the pieces of all columns together, and on their values over all rows.
    height : float
        The rise of a piece.
    max_whitened, whitening_rows : int
        The most columns that are decorrelated, and the rows on which that is learnt.
    whitening_floor : float
    """

    n_pieces: int
    min_pieces: int
    max_pieces: int
    max_piece_values: int
    height: float
    max_whitened: int
    whitening_rows: int
    whitening_floor: float


@dataclass(frozen=True)
class Encoding:
    """A variant's choice of features.

    Attributes
    ----------
    margin : float or None
        Numbers are bounded this many training ranges beyond the training range. With None
        they are neither scaled nor bounded.
    max_levels : int
        The most levels of a column that get an indicator each.
    detail : Detail or None
    untouched : bool
        Whether the view "trunk" starts with the columns of X as they are.
    """

    margin: float | None
    max_levels: int
    detail: Detail | None = None
    untouched: bool = False


def assemble(steps: dict[str, Step]) -> Encoder:
    """Return an encoder whose views read those of the usual steps that exist."""

    def view(*names: str) -> View:
        return View(tuple(name for name in names if name in steps), as_sparse)

    def first(*names: str) -> str:
        return next((name for name in names if name in steps), "")

    as_sparse = any(
        isinstance(step.feature, SparseNumbers)
        or getattr(step.feature, "sparse", False)
        for step in steps.values()
    )
    shared = "gaps", "indicators", "sparse"
    views = {
        "plain": view("scaled", *shared),
        "white": view(first("whitened", "scaled"), *shared),
        "knots": view(first("unskewed", "scaled"), *shared, "pieces"),
        "trunk": view("untouched", "scaled", *shared),
    }
    return Encoder(steps, views)


def fit_encoder(
    schema: Schema, table: Table, folds: Folds, encoding: Encoding
) -> Encoder:
    """Learn the features from the rows that networks may train on."""
    weight = folds.weight[: table.n_rows]
    numbers, n_rows = table.numbers, int(np.count_nonzero(weight))
    if sparse.issparse(numbers):
        numbers = numbers[np.flatnonzero(weight)]
    dense = dense_slots(numbers)
    steps = _fit_numbers(table, dense, weight, encoding)
    if encoding.detail and "unskewed" in steps:
        some = folds.train[-1][: encoding.detail.whitening_rows]
        z = assemble(steps).values("scaled", table.take(some), float, {})
        if 2 <= z.shape[1] <= encoding.detail.max_whitened:
            whitened = Whitened.fit(z, weight[some], encoding.detail.whitening_floor)
            steps["whitened"] = Step(whitened, "scaled")
    if len(dense) < numbers.shape[1]:
        rest = SparseNumbers.fit(numbers, dense, encoding.margin)
        steps |= {"sparse": Step(rest)} if len(rest.slots) else {}
    columns = tuple(
        Levels.fit(codes, weight, category.levels, encoding.max_levels)
        for codes, category in zip(table.codes.T, schema.categories, strict=True)
    )
    if width := sum(len(column.labels) for column in columns):
        many = width > MAX_DENSE_INDICATORS or (
            width > FEW_INDICATORS and width * n_rows > MAX_INDICATOR_VALUES
        )
        steps["indicators"] = Step(Indicators(columns, many or "sparse" in steps))
    if encoding.untouched:
        steps["untouched"] = Step(Untouched())
    return assemble(steps)


def _fit_numbers(
    table: Table, slots: np.ndarray, weight: np.ndarray, encoding: Encoding
) -> dict[str, Step]:
    kept, flagged, columns = [], [], []
    for slot, column in zip(slots, each_column(table.numbers, slots), strict=True):
        seen = Distribution(column, weight)
        if len(seen.values) and np.isnan(column[weight > 0]).any():
            flagged.append(slot)
        if seen.varies:
            kept.append(slot)
            columns.append(seen)
    steps = {"gaps": Step(Gaps(np.array(flagged)))} if flagged else {}
    if not kept:
        return steps
    steps["numbers"] = Step(Numbers(np.array(kept)))
    scaled = Standardised.fit(columns, encoding.margin or 0.0)
    if encoding.margin is None:
        return steps | {"scaled": Step(Filled(scaled.centre), "numbers")}
    steps["scaled"] = Step(scaled, "numbers")
    if detail := encoding.detail:
        for place, seen in enumerate(columns):
            seen.values = scaled.of_column(place, seen.values)
        steps["unskewed"] = Step(Unskewed.fit(columns), "scaled")
        most = min(
            detail.max_pieces, detail.max_piece_values // int(np.count_nonzero(weight))
        )
        n_pieces = min(detail.n_pieces, most // len(slots))
        if n_pieces >= detail.min_pieces:
            pieces = PiecewiseLinear.fit(columns, n_pieces, detail.height)
            steps |= {"pieces": Step(pieces, "scaled")} if len(pieces.sources) else {}
    return steps

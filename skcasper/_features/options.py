"""A variant's choice of features."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Detail:
    """The options of the features that only the default has.

    Attributes
    ----------
    n_pieces, min_pieces : int
        The pieces per column, and the fewest that are worth having.
    max_pieces, max_piece_values : int
        Limits on the pieces of all columns together, and on their values over all rows.
    height : float
        The rise of a piece.
    max_tails : int
        The most long tails that get a linear input of their own.
    max_correlated, correlation_rows : int
        The most columns that are decorrelated or imputed from one another, and the rows
        on which that is learnt.
    whitening_floor : float
    max_number_keys : int
        The most columns of whole numbers that are also read as codes.
    """

    n_pieces: int
    min_pieces: int
    max_pieces: int
    max_piece_values: int
    height: float
    max_tails: int
    max_correlated: int
    correlation_rows: int
    whitening_floor: float
    max_number_keys: int


@dataclass(frozen=True)
class Encoding:
    """The options of the features that every variant has.

    Attributes
    ----------
    margin : float or None
        Numbers are bounded this many training ranges beyond the training range. With None
        they are neither scaled nor bounded.
    max_levels, n_commonest : int
        Each of up to ``max_levels`` levels gets an indicator. Of more, the commonest do.
    text_width, text_rows : int
        The inputs of a text column, and the rows on which they are learnt.
    detail : Detail or None
    untouched : bool
        Whether the view "trunk" starts with the columns of X as they are.
    unmixed : tuple of int
        Columns of X that may not enter the inputs of any other column.
    """

    margin: float | None
    max_levels: int
    n_commonest: int
    text_width: int
    text_rows: int
    detail: Detail | None = None
    untouched: bool = False
    unmixed: tuple[int, ...] = ()

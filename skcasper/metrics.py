"""The error measure of the CasPer papers."""

from numpy.typing import ArrayLike
from sklearn.metrics import make_scorer, r2_score

__all__ = ["fvu", "neg_fvu_scorer"]


def fvu(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return the fraction of variance unexplained, which is one minus R².

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true targets.
    y_pred : array-like of the same shape
        The predictions.
    sample_weight : array-like of shape (n_samples,), default=None
        The rows' weights.

    Returns
    -------
    fvu : float
        0 for a perfect prediction and 1 for the mean, averaged over the outputs.
    """
    return 1 - float(r2_score(y_true, y_pred, sample_weight=sample_weight))


#: Minus the FVU, for the ``scoring`` parameter, where greater must be better.
neg_fvu_scorer = make_scorer(fvu, greater_is_better=False)

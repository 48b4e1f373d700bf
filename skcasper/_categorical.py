"""Turn a categorical column into a bounded number of indicator columns."""

from __future__ import annotations

import re
import warnings
from typing import Any

import numpy as np

from ._table import Categories

MAX_LEVELS = 255
# A category on fewer rows than this is grouped with the other rare ones.
MIN_ROWS = 3
_NUMBER = re.compile(r"[-+$€£]?\s?\d[\d\s,.']*%?")


def fit_categories(column: Categories, weight: np.ndarray, name: str) -> dict[str, Any]:
    """Learn which indicator each category sets.

    Returns
    -------
    state : dict
        ``slots`` maps each category that was seen to an indicator, and ``labels`` names
        the indicators. ``missing`` is the indicator of a missing or unseen category.
        If none was missing it is -1, and such a row gets ``shares``, the indicators'
        means, instead.
    """
    size = len(column.keys)
    counts = np.bincount(column.codes[weight > 0], minlength=size)
    mass = np.bincount(column.codes, weight, size)
    seen = {
        key: code
        for code, key in enumerate(column.keys)
        if counts[code] and key is not None
    }
    _warn_if_not_categories(list(seen), counts[list(seen.values())].sum(), name)
    by_mass = sorted(seen, key=lambda key: (-mass[seen[key]], key))
    # The mass lets a weight of 3 count like three rows.
    rows = np.maximum(counts, mass) if (weight % 1 == 0).all() else counts
    min_rows = MIN_ROWS if len(seen) > 10 else 1
    labels = sorted(
        [key for key in by_mass if rows[seen[key]] >= min_rows][:MAX_LEVELS]
    )
    slots = dict.fromkeys(sorted(seen), len(labels))
    slots.update((key, slot) for slot, key in enumerate(labels))
    if len(labels) < len(seen):
        labels.append("(rare)")
    missing = -1
    if None in column.keys and counts[column.keys.index(None)]:
        missing = len(labels)
        labels.append("(missing)")
    if len(labels) < 2:
        slots, labels, missing = {}, [], -1
    state = {"slots": slots, "labels": labels, "name": name, "missing": missing}
    seen_slots = to_slots(state, column)[weight > 0]
    shares = np.bincount(seen_slots, weight[weight > 0]) if labels else np.zeros(0)
    return state | {"shares": shares / shares.sum()}


def to_slots(state: dict[str, Any], column: Categories) -> np.ndarray:
    """Return each row's indicator, or -1 where it gets the indicators' means."""
    slots = [state["slots"].get(key, state["missing"]) for key in column.keys]
    return np.array(slots, np.int32)[column.codes]


def indicators(
    states: list[dict[str, Any]], slots: np.ndarray
) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """Return the values, rows and columns of the indicators that are not zero.

    ``slots`` has the shape (n_categorical, n_rows).
    """
    firsts = np.cumsum([0] + [len(state["labels"]) for state in states[:-1]])
    known = slots >= 0
    rows = np.broadcast_to(np.arange(slots.shape[1]), slots.shape)[known]
    entries = [(np.ones(len(rows)), rows, (slots + firsts[:, None])[known])]
    for j in np.flatnonzero(~known.all(axis=1)):
        shares = states[j]["shares"]
        rows, places = np.meshgrid(np.flatnonzero(~known[j]), np.arange(len(shares)))
        entries.append(
            (shares[places.ravel()], rows.ravel(), firsts[j] + places.ravel())
        )
    values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    return values, (rows, columns)


def warn_if_unknown(states: list[dict[str, Any]], columns: list[Categories]) -> None:
    """Warn of each column whose categories were all spelt otherwise in training."""
    for state, column in zip(states, columns, strict=True):
        keys = [key for key in column.keys if key is not None]
        closed = state["labels"] and "(rare)" not in state["labels"]
        if closed and len(keys) > 1 and state["slots"].keys().isdisjoint(keys):
            warnings.warn(
                f"Column {state['name']!r} has none of the categories seen in training, "
                f"so they count as missing: it has {keys[:3]}, not {state['labels'][:3]}.",
                UserWarning,
                stacklevel=2,
            )


def _warn_if_not_categories(keys: list[str], n_values: int, name: str) -> None:
    if len(keys) <= 20:
        return
    numbers = [key for key in keys[:1000] if _NUMBER.fullmatch(key)]
    # Whole numbers alone are most likely codes, such as postcodes.
    misread = len(numbers) > 0.9 * len(keys[:1000]) and not all(
        key.isdigit() for key in keys
    )
    if misread or len(keys) > 0.7 * n_values:
        warnings.warn(
            f"Column {name!r} has {len(keys)} distinct values in {n_values} rows, such "
            f"as {keys[0][:40]!r}, and is read as categories, from which little can be "
            "learnt. Drop it if it holds IDs or free text. If it holds numbers, convert "
            "it: look for a decimal comma, a unit or a mark for missing values.",
            UserWarning,
            stacklevel=2,
        )

"""Between the user's targets and the networks' raw scores.

Raw scores come in with the shape (n_rows, n_outputs). Targets go out to the engine as
float32 of shape (n_outputs, n_rows).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_expit, log_softmax

from .._engine.losses import INVERSE_LINKS
from .._limits import MAX_MAGNITUDE
from .._table.table import Sample
from .checks import class_indices

# A class that had no weight in training gets a logit this far below all others.
ABSENT_GAP = 700.0
# The logit that an earlier model gives a class that came after it.
LATE_GAP = 8.0


@dataclass(frozen=True)
class Quantities:
    """Numeric targets: ``inverse_link(min(raw, ceiling)) * scale + centre``.

    Attributes
    ----------
    centre, scale : ndarray of shape (n_outputs,)
    link : str
    flat : bool
        Whether y was 1-D.
    ceiling : ndarray of shape (n_outputs,)
    """

    centre: np.ndarray
    scale: np.ndarray
    link: str
    flat: bool
    ceiling: np.ndarray

    @property
    def n_outputs(self) -> int:
        return len(self.scale)

    @property
    def attributes(self) -> dict[str, Any]:
        return {"n_outputs_": self.n_outputs}

    def embedding(self, earlier: Quantities) -> tuple[np.ndarray, np.ndarray]:
        """Return the matrix and the shift from an earlier target's raw scores to ours."""
        ratio = earlier.scale / self.scale
        if self.link == "log":
            return np.eye(self.n_outputs), np.log(ratio)
        return np.diag(ratio), (earlier.centre - self.centre) / self.scale

    def encode(self, sample: Sample, name: str) -> np.ndarray:
        y = sample.y.reshape(len(sample.y), -1)
        if y.shape[1] != len(self.scale):
            raise ValueError(f"{name} has {y.shape[1]} columns, not {len(self.scale)}.")
        y = np.where(sample.weight[:, None] > 0, y, self.centre)
        y = (y - self.centre) / self.scale
        if (np.abs(y) >= MAX_MAGNITUDE).any():
            raise ValueError(
                f"{name} has such large values that training would overflow. Correct "
                "them, or use scale=True."
            )
        return np.ascontiguousarray(y.T, np.float32)

    def predict(self, raw: np.ndarray) -> np.ndarray:
        scaled = INVERSE_LINKS[self.link](np.minimum(raw, self.ceiling))
        y = scaled * self.scale + self.centre
        return y[:, 0] if self.flat else y


@dataclass(frozen=True)
class Classes:
    """Class labels, or several labels of 0 and 1.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
    learnt : int ndarray
        The places of the classes that had weight in training.
    link : {"logit", "softmax"}
    multilabel : str or None
        The dtype of multilabel targets.
    """

    classes: np.ndarray
    learnt: np.ndarray
    link: str
    multilabel: str | None = None

    @property
    def n_outputs(self) -> int:
        return len(self.learnt) if self.multilabel or self.link == "softmax" else 1

    @property
    def attributes(self) -> dict[str, Any]:
        return {"classes_": self.classes}

    def embedding(self, earlier: Classes) -> tuple[np.ndarray, np.ndarray]:
        """Return the matrix and the shift from an earlier target's raw scores to ours."""
        if earlier.n_outputs == self.n_outputs:
            return np.eye(self.n_outputs), np.zeros(self.n_outputs)
        known = earlier.classes[earlier.learnt][:, None] == self.classes[self.learnt]
        # A single logit is the second class's, beside 0 for the first.
        matrix = known[-earlier.n_outputs :].astype(float)
        return matrix, np.where(known.any(axis=0), 0, -LATE_GAP)

    def encode(self, sample: Sample, name: str) -> np.ndarray:
        y = sample.y
        expected = (len(self.learnt),) if self.multilabel else ()
        if y.shape[1:] != expected:
            raise ValueError(
                f"{name} has the shape {y.shape}, not {(len(y), *expected)}."
            )
        if self.multilabel:
            return np.ascontiguousarray(y.T, np.float32)
        codes = np.zeros(len(y), int)
        seen = sample.weight > 0
        codes[seen] = class_indices(y[seen], self.classes[self.learnt], name)
        indicators = np.zeros((len(self.learnt), len(y)), np.float32)
        indicators[codes, np.arange(len(y))] = 1
        return indicators[-self.n_outputs :]

    def predict(self, raw: np.ndarray) -> np.ndarray:
        if self.multilabel:
            return (raw > 0).astype(self.multilabel)
        return self.classes[self._logits(raw).argmax(axis=1)]

    def decision(self, raw: np.ndarray) -> np.ndarray:
        logits = self._logits(raw)
        binary = len(self.classes) == 2 and not self.multilabel
        return logits[:, 1] - logits[:, 0] if binary else logits

    def log_proba(self, raw: np.ndarray) -> np.ndarray:
        logits = self._logits(raw)
        return log_expit(logits) if self.multilabel else log_softmax(logits, 1)

    def proba(self, raw: np.ndarray) -> np.ndarray:
        log_proba = self.log_proba(raw)
        return np.exp(log_proba, log_proba)

    def _logits(self, raw: np.ndarray) -> np.ndarray:
        """Return a column per class or label, given one per output of the network."""
        if self.multilabel or raw.shape[1] == len(self.classes):
            return raw
        if raw.shape[1] == 1:
            raw = np.hstack([np.zeros_like(raw), raw])
        absent = raw.min(axis=1, keepdims=True) - ABSENT_GAP
        logits = absent.repeat(len(self.classes), axis=1)
        logits[:, self.learnt] = raw
        return logits


Target = Quantities | Classes

"""An estimator's parameters once they are checked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The parameters that steer a fit, under their public names. None stands for "auto"."""

    weight_decay: float | None = None
    training_length: int | None = None
    max_hidden: int | None = None
    pool_size: int | None = None
    n_networks: int | None = None
    activation: str | None = None
    connect: bool | None = None
    trunk_step: float | None = None
    cv: Any = None
    categorical_features: Any = "from_dtype"
    monotonic_cst: Any = None
    scale: bool = True
    early_stopping: bool = True
    max_time: float | None = None
    warm_start: bool = False
    n_jobs: int | None = None
    verbose: int = 0

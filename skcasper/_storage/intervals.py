"""The stored parts of a model's uncertainty."""

from __future__ import annotations

from .._uncertainty.noise import Noise, Quantiles
from .._uncertainty.regions import Regions
from .._uncertainty.uncertainty import Scale, Uncertainty

PARTS: dict[str, tuple[type, str]] = {
    # Uncertainty
    "uncertainty": (
        Uncertainty,
        "encoder noises regions scale spreads signed held_out",
    ),
    "scale": (Scale, "target logged"),
    "noise": (Noise, "pieces quantiles nominal needed"),
    "quantiles": (Quantiles, "scale shape"),
    "regions": (Regions, "slots origin unit centres radii"),
}

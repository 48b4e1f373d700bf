"""The stored parts of a model's uncertainty."""

from __future__ import annotations

from .._uncertainty.edges import Edge
from .._uncertainty.noise import Noise, Quantiles
from .._uncertainty.regions import Regions
from .._uncertainty.uncertainty import Scale, Uncertainty
from .._uncertainty.unknown import Case, Unknowns

PARTS: dict[str, tuple[type, str]] = {
    "uncertainty": (
        Uncertainty,
        "encoder noises regions scale spreads signed held_out unknowns edges",
    ),
    "scale": (Scale, "target logged"),
    "noise": (Noise, "pieces quantiles nominal needed"),
    "quantiles": (Quantiles, "scale shape"),
    "regions": (Regions, "slots origin unit centres radii fill"),
    "unknowns": (Unknowns, "cases alone shares together"),
    "case": (Case, "part index known"),
    "edge": (Edge, "index end span power jump rate tested"),
}

"""Hold a refactoring against the seeded predictions of every variant.

The first run writes the file. Later runs, on the same machine, compare with it.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from generated import make_problem

import skcasper

VARIANTS = {
    "auto": ("Casper", {"max_hidden": 32, "training_length": 12}),
    "casper": ("Casper", {"variant": "casper", "max_hidden": 2}),
    "s_casper": ("Casper", {"variant": "s_casper", "max_hidden": 2}),
    "sp_casper": ("Casper", {"variant": "sp_casper", "max_hidden": 1, "pool_size": 2}),
    "composite": ("CompositeCasper", {"max_hidden": 8, "training_length": 12}),
    "ma": ("CompositeCasper", {"variant": "ma", "max_hidden": 2}),
}
# (table, target, further parameters)
PROBLEMS: list[tuple[str, str, dict[str, Any]]] = [
    ("numbers", "number", {}),
    ("numbers", "count", {"loss": "poisson"}),
    ("numbers", "outputs", {"loss": "huber", "early_stopping": False}),
    ("numbers", "labels", {"scale": False}),
    ("frame", "3", {"class_weight": "balanced"}),
    ("sparse", "2", {}),
]


def predictions() -> Iterator[tuple[str, np.ndarray]]:
    for table, target, more in PROBLEMS:
        X, X_test, y, _ = make_problem(120, 12, 0, table, target)
        kind = "Classifier" if target == "labels" or target.isdigit() else "Regressor"
        for name, (family, params) in VARIANTS.items():
            model = getattr(skcasper, family + kind)(random_state=0, **params, **more)
            model.fit(X, y)
            staged = getattr(model, "staged_predict_proba", model.staged_predict)
            yield f"{name}, {table}, {target}", np.array(list(staged(X_test[:200])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="ends in .npz")
    path = parser.parse_args().file
    if not path.exists():
        np.savez(path, **dict(predictions()))
        return
    before, n_changed = np.load(path), 0
    for name, now in predictions():
        if now.shape != before[name].shape or not np.allclose(
            now, before[name], 0, 1e-6
        ):
            n_changed += 1
            print(f"{name}: differs by {np.abs(now[-1] - before[name][-1]).max():.2g}")
    raise SystemExit(f"{n_changed} of {len(before)} changed" if n_changed else 0)


if __name__ == "__main__":
    main()

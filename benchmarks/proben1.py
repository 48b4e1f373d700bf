"""Test errors on the PROBEN1 classification files, beside Prechelt's (1994)."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from skcasper import CasperClassifier

# Test error in % of Prechelt's "pivot" networks.
PRECHELT = {
    "cancer1": 1.47,
    "card1": 13.64,
    "diabetes1": 24.57,
    "gene1": 15.05,
    "glass1": 39.03,
    "heart1": 19.89,
    "horse1": 26.65,
    "soybean1": 9.06,
    "thyroid1": 2.32,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds cancer1.dt.gz and the others")
    folder = parser.parse_args().folder
    for name, published in PRECHELT.items():
        path = folder / f"{name}.dt.gz"
        header = pd.read_csv(path, nrows=7, sep="=", header=None, index_col=0)[1]
        values = pd.read_csv(path, skiprows=7, sep=r"\s+", header=None).to_numpy()
        n_inputs, n_test = (
            header["bool_in"] + header["real_in"],
            header["test_examples"],
        )
        X, y = values[:, :n_inputs], values[:, n_inputs:].argmax(axis=1)
        scores = [
            CasperClassifier(random_state=seed)
            .fit(X[:-n_test], y[:-n_test])
            .score(X[-n_test:], y[-n_test:])
            for seed in range(3)
        ]
        print(
            f"{name:10} ours {100 - 100 * np.mean(scores):5.2f}  Prechelt {published:5.2f}"
        )


if __name__ == "__main__":
    main()

"""Compare the deviance on two insurance portfolios with a GLM's and LightGBM's.

The folder is that of ``raw.py``. The target is per unit of exposure, which is the weight.
Every model has its default settings, and trains on two thirds of the policies.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from raw import RawTable, find_raw_tables
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from skcasper import CasperRegressor

# table: (the exposure's column, Tweedie's power)
PORTFOLIOS = {
    "bemtpl_claim_count": ("expo", 1.0),
    "datacar_claim_cost": ("Exposure", 1.5),
}


def run(table: RawTable, seed: int) -> dict[str, float]:
    name, power = PORTFOLIOS[table.name]
    X, total = table.read()
    exposure = X.pop(name).to_numpy()
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    X, X_test, y, y_test, weight, weight_test = train_test_split(
        X, total / exposure, exposure, test_size=1 / 3, random_state=seed
    )
    encoder = make_column_transformer(
        (
            OneHotEncoder(handle_unknown="ignore"),
            make_column_selector(dtype_include="category"),
        ),
        remainder=StandardScaler(),
    )
    # Unlike the others, the GLM has no useful default, so its penalty is tuned.
    alphas = y.mean() ** (2 - power) * np.logspace(-3, 0, 4)
    glm = GridSearchCV(
        TweedieRegressor(power=power, max_iter=1000), {"alpha": alphas}, cv=3
    )
    objective = {"objective": "tweedie", "tweedie_variance_power": power}
    predictions = {
        "Casper": CasperRegressor(loss="tweedie", power=power, random_state=seed)
        .fit(X, y, weight)
        .predict(X_test),
        "GLM": make_pipeline(encoder, glm)
        .fit(X, y, gridsearchcv__sample_weight=weight)
        .predict(X_test),
        "LightGBM": LGBMRegressor(**objective, n_jobs=1, random_state=seed, verbose=-1)
        .fit(X, y, sample_weight=weight)
        .predict(X_test),
        "constant": np.full(len(y_test), np.average(y, weights=weight)),
    }
    return {
        name: mean_tweedie_deviance(y_test, own, sample_weight=weight_test, power=power)
        for name, own in predictions.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()
    for table in find_raw_tables(args.folder, "tune"):
        if table.name in PORTFOLIOS:
            results = pd.DataFrame({seed: run(table, seed) for seed in args.seeds})
            results["mean"] = results.mean(axis=1)
            print(table.name, results.to_string(float_format="{:.5g}".format), sep="\n")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

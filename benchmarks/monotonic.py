"""Compare constrained models on raw tables, and count the reversals of a free one.

The folder is that of ``raw.py``. The constraints are what a lender, a valuer or an insurer
would ask for, and were written down before any fit.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from intervals import for_boosting
from raw import RawTable, error, find_raw_tables
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from threadpoolctl import threadpool_limits

from skcasper import CasperClassifier, CasperRegressor

# table: (columns with which the score rises, those with which it falls)
CONSTRAINTS = {
    "give_me_some_credit": (
        "NumberOfTime30-59DaysPastDueNotWorse,NumberOfTimes90DaysLate,"
        "NumberOfTime60-89DaysPastDueNotWorse,DebtRatio",
        "MonthlyIncome,age",
    ),
    "king_county_houses": ("sqft_living,sqft_lot,grade,condition,view,waterfront", ""),
    "miami_housing": ("TOT_LVG_AREA,LND_SQFOOT,SPEC_FEAT_VAL", "OCEAN_DIST,age"),
    "lending_club_default": (
        "annual_inc",
        "int_rate,delinq_2yrs,inq_last_6mths,all_util",
    ),
    "melbourne_housing": ("Rooms,Bathroom,Car,Landsize,BuildingArea", "Distance"),
    "stroke": ("age,hypertension,heart_disease,avg_glucose_level", ""),
}


def reversed_rows(model: Any, X: pd.DataFrame, constraints: dict[str, int]) -> float:
    """Return the share of rows whose score goes the wrong way as a column grows by 10%."""
    score = getattr(model, "decision_function", model.predict)
    before = score(X)
    moves = [
        direction * (score(X.assign(**{name: X[name] + 0.1 * X[name].abs()})) - before)
        for name, direction in constraints.items()
    ]
    return float(np.mean(np.min(moves, axis=0) < -1e-9 * np.abs(before).max()))


def run(table: RawTable, seed: int, free: bool) -> dict[str, float]:
    constraints = {
        name: direction
        for names, direction in zip(CONSTRAINTS[table.name], (1, -1), strict=True)
        for name in filter(None, names.split(","))
    }
    ours, boosting = {
        "regression": (CasperRegressor, HistGradientBoostingRegressor),
        "classification": (CasperClassifier, HistGradientBoostingClassifier),
    }[table.task]
    X, X_test, y, y_test = table.split(seed, for_boosting)
    model = boosting(monotonic_cst=constraints, random_state=seed).fit(X, y)
    results = {"HGB": error(model, table.task, X_test, y_test)}
    X, X_test, y, y_test = table.split(seed)
    for name, given in [("constrained", constraints), ("free", None)][: 1 + free]:
        model = ours(monotonic_cst=given, random_state=seed).fit(X, y)
        results[f"{name} / HGB"] = (
            error(model, table.task, X_test, y_test) / results["HGB"]
        )
        results[f"{name} reversals"] = reversed_rows(model, X_test[:1000], constraints)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--role", choices=("tune", "report"), default="tune")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--free", action="store_true", help="also fit with no constraints"
    )
    args = parser.parse_args()
    results = {
        table.name: run(table, args.seed, args.free)
        for table in find_raw_tables(args.folder, args.role)
        if table.name in CONSTRAINTS
    }
    print(pd.DataFrame(results).T.to_string(float_format="{:.4g}".format))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

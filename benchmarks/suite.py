"""Compare the default with its peers on a folder of tables, on one core."""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd
from ablations import ABLATIONS, ablated, irrelevant_columns
from peers import PEERS, cached, geometric_mean, make_peer, measure
from tables import Table, find_tables

from skcasper import CasperClassifier, CasperRegressor

OURS = {"Casper": {}, "Casper-1": {"n_networks": 1}}


def run(name: str, table: Table, seed: int) -> dict[str, Any]:
    """Measure one model on one split."""
    cls = CasperRegressor if table.task == "regression" else CasperClassifier
    if name in PEERS:
        model = make_peer(name, table.task, seed)
    else:
        model = cls(random_state=seed, **OURS.get(name, {}))
    with ablated(name):
        result = measure(model, table.task, table.split(seed))
    if hasattr(model, "oob_score_"):
        result["oob_error"] = (
            1 - model.oob_score_ + 0.005 * (table.task != "regression")
        )
    return result


def compare(means: pd.DataFrame, ours: str, other: str) -> dict[str, Any]:
    """Summarise our figures over another model's, given a row per model and table."""
    ratios = means.loc[ours] / means.loc[other]
    error = ratios["error"]
    return {
        "model": ours,
        "over": other,
        "error": geometric_mean(error),
        "tuned on": geometric_mean(error[error.index.get_level_values("tuned_on")]),
        "others": geometric_mean(error[~error.index.get_level_values("tuned_on")]),
        "median": error.median(),
        "wins": f"{(error < 1).sum()}/{len(error)}",
        "worst": error.max(),
        "log loss": geometric_mean(ratios["log_loss"]),
        "time": geometric_mean(ratios["time"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="has regression/ and classification/")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument(
        "--ablations", action="store_true", help="remove each mechanism"
    )
    parser.add_argument("--kept-out", action="store_true", help="skip tuned tables")
    parser.add_argument("--cache", type=Path, help="a folder that keeps every result")
    args = parser.parse_args()

    pairs = [("Casper", peer) for peer in args.peers]
    pairs += [("Casper-1", "MLP")] * ("MLP" in args.peers)
    pairs += [(name, "Casper") for name in ABLATIONS if args.ablations]
    results = pd.DataFrame(
        {
            "task": table.task,
            "model": name,
            "table": table.name,
            "tuned_on": table.tuned_on,
        }
        | cached(
            args.cache, f"suite-{table.name}-{seed}-{name}", run, name, table, seed
        )
        for table in find_tables(args.folder)
        if not (args.kept_out and table.tuned_on)
        for seed in range(args.splits)
        for name in sorted({"Casper"}.union(*pairs))
    )
    for task, rows in results.groupby("task"):
        means = rows.drop(columns="task").groupby(["model", "table", "tuned_on"]).mean()
        print(f"\n{task}: mean error")
        errors = means["error"].unstack("model")[["Casper", *args.peers]]
        print(errors.to_string(float_format="{:.3g}".format), end="\n\n")
        summary = pd.DataFrame(compare(means, *pair) for pair in pairs)
        print(summary.to_string(index=False, float_format="{:.3f}".format))
        optimism = means.loc["Casper", "oob_error"] / means.loc["Casper", "error"]
        print(
            f"Out-of-fold error over test error: median {optimism.median():.2f}, from "
            f"{optimism.min():.2f} to {optimism.max():.2f}"
        )
    if args.ablations:
        irrelevant_columns()


if __name__ == "__main__":
    main()

"""Read the benchmark tables and split them the same way for every model."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

TASKS = ("regression", "classification")
# No default was ever tuned on these tables.
KEPT_OUT = {
    *("auto_mpg", "cpu_act", "kin8nm", "power_plant", "wine_red"),
    *("ionosphere", "optdigits", "phoneme", "sonar", "vehicle"),
}


@dataclass(frozen=True)
class Table:
    """A CSV file with numeric features and a column named ``target``."""

    path: Path
    task: str

    @property
    def name(self) -> str:
        return self.path.name.split(".")[0]

    @property
    def tuned_on(self) -> bool:
        return self.name not in KEPT_OUT

    def split(self, seed: int, max_rows: int | None = 3000) -> tuple[np.ndarray, ...]:
        """Return ``X_train, X_test, y_train, y_test`` of a shuffled 75/25 split."""
        frame = read_table(self.path, "target")
        y = frame.pop("target").to_numpy()
        text = frame.select_dtypes(exclude=["number", "bool"]).columns.tolist()
        if text:
            raise SystemExit(f"{self.path}: the columns {text} are not numeric.")
        X_train, X_test, y_train, y_test = train_test_split(
            frame.to_numpy(dtype=float), y, test_size=0.25, random_state=seed
        )
        return X_train[:max_rows], X_test, y_train[:max_rows], y_test


def read_table(path: Path, *columns: str) -> pd.DataFrame:
    """Read a CSV file whose header must name ``columns``, given in lower case."""
    try:
        frame = pd.read_csv(path, sep=None, engine="python", encoding="utf-8-sig")
    except (ValueError, csv.Error) as error:
        raise SystemExit(
            f"{path}: not a table with a header on line 1: {error}"
        ) from None
    frame = frame.dropna(how="all").dropna(how="all", axis="columns")
    frame.columns = frame.columns.str.strip().str.lower()
    absent = [column for column in columns if column not in frame]
    if absent:
        raise SystemExit(
            f"{path}: needs a header on line 1, and values under "
            f"{absent}, but its columns are {frame.columns.tolist()[:8]}."
        )
    return frame


def find_tables(folder: Path) -> Iterator[Table]:
    """Yield the tables of a suite."""
    for task in TASKS:
        paths = sorted((folder / task).glob("*.csv*"))
        if not paths:
            raise SystemExit(f"No CSV files in {folder / task}.")
        yield from (Table(path, task) for path in paths)

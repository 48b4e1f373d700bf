"""Time and memory to read and encode a long table with a large category, dates and text."""

import time
import tracemalloc
from typing import Any

import numpy as np
import pandas as pd
from sklearn.callback import FitCallback

from skcasper import CasperRegressor


def make_table(n_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    stream = np.random.default_rng(0)
    words = np.array(
        ["".join(w) for w in stream.choice(list("aeioubdklmnprst"), (3000, 7))], object
    )
    level = stream.integers(100_000, size=n_rows)
    minutes = stream.integers(2 * 10**6, size=n_rows)
    first, second, third = words[stream.zipf(1.3, (3, n_rows)) % len(words)]
    X = pd.DataFrame(
        {
            "shop": pd.Categorical(level),
            "sold": (np.datetime64("2020-01-01T00:00") + minutes).astype(str),
            "item": first + " " + second + " " + third,
        }
    )
    return X, np.sin(level) + minutes / 10**6 + stream.standard_normal(n_rows)


class Encoded(Exception):
    """Ends a fit when its first stage is about to begin."""


class StopBeforeTraining(FitCallback):
    def setup(self, estimator: Any, context: Any) -> None:
        pass

    teardown = on_fit_task_end = setup

    def on_fit_task_begin(self, estimator: Any, context: Any) -> None:
        raise Encoded


def encode(X: pd.DataFrame, y: np.ndarray) -> None:
    try:
        CasperRegressor(random_state=0).set_callbacks(StopBeforeTraining()).fit(X, y)
    except Encoded:
        return


if __name__ == "__main__":
    for n_rows in (100_000, 1_000_000):
        X, y = make_table(n_rows)
        start = time.process_time()
        encode(X, y)
        seconds = time.process_time() - start
        tracemalloc.start()
        encode(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"{n_rows} rows: {seconds:.1f} s, {peak / 2**20:.0f} MiB at the peak",
            flush=True,
        )

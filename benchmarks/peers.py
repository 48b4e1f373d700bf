"""The models that the benchmarks compare with, and how a fit is measured."""

import json
import time
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, metrics, neural_network
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

PEERS = ("MLP", "HistGB", "Forest", "CatBoost", "RealMLP")


def make_peer(name: str, task: str, seed: int) -> Any:
    """Return the peer with its default settings, on one core."""
    kind = "Regressor" if task == "regression" else "Classifier"
    if name == "MLP":
        mlp = getattr(neural_network, f"MLP{kind}")(random_state=seed)
        model = make_pipeline(StandardScaler(), mlp)
        if task == "classification":
            return model
        return TransformedTargetRegressor(model, transformer=StandardScaler())
    if name == "HistGB":
        return getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=seed)
    if name == "Forest":
        return getattr(ensemble, f"RandomForest{kind}")(random_state=seed)
    if name == "CatBoost":
        import catboost

        return getattr(catboost, f"CatBoost{kind}")(
            random_seed=seed, thread_count=1, verbose=0, allow_writing_files=False
        )
    if name == "LightGBM":
        import lightgbm

        return getattr(lightgbm, f"LGBM{kind}")(random_state=seed, n_jobs=1, verbose=-1)
    import pytabkit

    return getattr(pytabkit, f"RealMLP_TD_{kind}")(
        random_state=seed, device="cpu", n_threads=1
    )


def cached(folder: Path | None, key: str, run: Callable[..., Any], *args: Any) -> Any:
    """Return ``run(*args)``, which is kept under ``key`` if there is a folder."""
    if folder is None:
        return run(*args)
    path = folder / f"{key}.json"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(run(*args)))
    return json.loads(path.read_text())


def geometric_mean(values: pd.Series) -> float:
    return float(np.exp(np.log(values.dropna()).mean()))


def seconds(function: Callable[..., object], *args: Any) -> float:
    return timeit.timeit(partial(function, *args), number=1)


def best_seconds(function: Callable[..., object], *args: Any, number: int = 1) -> float:
    """Return the time of a call, from the best of three runs of ``number`` calls."""
    return (
        min(timeit.repeat(partial(function, *args), number=number, repeat=3)) / number
    )


def measure(model: Any, task: str, split: tuple[np.ndarray, ...]) -> dict[str, float]:
    """Fit on one core; return the CPU seconds and the test error.

    The error is FVU, or the error rate plus 0.005 so that ratios stay finite.
    """
    X_train, X_test, y_train, y_test = split
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        start = time.process_time()
        model.fit(X_train, y_train)
        result = {"time": time.process_time() - start}
        predicted = np.ravel(model.predict(X_test))
        if task == "regression":
            return result | {"error": 1 - metrics.r2_score(y_test, predicted)}
        proba = model.predict_proba(X_test).astype(float)
    proba /= proba.sum(axis=1, keepdims=True)
    return result | {
        "error": float(np.mean(predicted != y_test)) + 0.005,
        "log_loss": metrics.log_loss(y_test, proba, labels=model.classes_),
    }

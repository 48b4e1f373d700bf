"""
Quick start
===========

Fit a table as it comes from a file, and then cross-validate the defaults beside
scikit-learn's MLP on three real tables.
"""

import io
import warnings

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, cross_validate
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcasper import CasperClassifier, CasperRegressor

# %%
# Generated sales, with a date, a category, prices spelt as text and gaps.
rng = np.random.default_rng(0)
day = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(365, size=1000), "D")
shop, price = rng.choice(["Ayr", "Bath", "Cork"], 1000), rng.uniform(2, 9, 1000)
sold = (20 + 10 * (shop == "Bath") + 15 * (day.day_of_week >= 5)) / np.sqrt(price)
sales = {
    "day": day.strftime("%d/%m/%Y"),
    "shop": shop,
    "price": ["" if i % 50 == 0 else f"${value:.2f}" for i, value in enumerate(price)],
    "sold": sold + rng.normal(size=1000),
}
X = pd.read_csv(io.StringIO(pd.DataFrame(sales).to_csv(index=False)))
y = X.pop("sold")

model = CasperRegressor(random_state=0).fit(X, y)
print(X[:3].assign(predicted=model.predict(X[:3]).round(1), sold=y[:3].round(1)))
print(f"out-of-fold R2: {model.oob_score_:.3f}")
print("90% interval for the first row:", model.predict_interval(X[:1]).round(1))
print(
    "importances:",
    dict(zip(X, model.feature_importances_.round(2).tolist(), strict=True)),
    end="\n\n",
)

# %%
# The MLP gets standardised inputs and targets. The cascades get the tables as they are.
warnings.simplefilter("ignore", ConvergenceWarning)  # the MLP's

regressors = {
    "Casper": CasperRegressor(random_state=0),
    "MLP": TransformedTargetRegressor(
        make_pipeline(StandardScaler(), MLPRegressor(random_state=0)),
        transformer=StandardScaler(),
    ),
}
classifiers = {
    "Casper": CasperClassifier(random_state=0),
    "MLP": make_pipeline(StandardScaler(), MLPClassifier(random_state=0)),
}
folds = KFold(3, shuffle=True, random_state=0)

print(f"{'table':15}{'metric':10}{'model':8}{'score':>7}{'fit':>8}")
for table, metric, models in [
    ("diabetes", "r2", regressors),
    ("breast_cancer", "accuracy", classifiers),
    ("digits", "accuracy", classifiers),
]:
    X, y = getattr(datasets, f"load_{table}")(return_X_y=True)
    for name, model in models.items():
        result = cross_validate(model, X, y, cv=folds, scoring=metric)
        score = result["test_score"].mean()
        seconds = result["fit_time"].mean()
        print(f"{table:15}{metric:10}{name:8}{score:7.3f}{seconds:6.1f} s")

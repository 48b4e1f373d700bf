"""
Quick start
===========

Cross-validate the defaults beside scikit-learn's MLP on four real tables. The MLP gets
standardised inputs and targets. The cascades get the tables as they are.
"""

import warnings

from sklearn import datasets
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, cross_validate
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcasper import CasperClassifier, CasperRegressor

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
    ("wine", "accuracy", classifiers),
    ("digits", "accuracy", classifiers),
]:
    X, y = getattr(datasets, f"load_{table}")(return_X_y=True)
    for name, model in models.items():
        result = cross_validate(model, X, y, cv=folds, scoring=metric)
        score, seconds = result["test_score"].mean(), result["fit_time"].mean()
        print(f"{table:15}{metric:10}{name:8}{score:7.3f}{seconds:6.1f} s")

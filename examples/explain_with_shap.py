"""
Explain a model with shap's plots
=================================

``predict_contributions`` divides each score among the columns as they were given, and
shap's plots take the result as it is. The loans are generated, so the truth is known: the
branch does not matter, and the risk is lowest in middle age.
"""

import numpy as np
import pandas as pd
import shap
from matplotlib import pyplot as plt
from scipy.special import expit

from skcasper import CasperClassifier

rng, n_loans = np.random.default_rng(0), 4000
X = pd.DataFrame(
    {
        "income": rng.lognormal(10.5, 0.5, n_loans).round(-2),
        "age": rng.integers(18, 80, n_loans),
        "late payments": rng.poisson(0.6, n_loans),
        "purpose": rng.choice(["car", "home", "holiday"], n_loans),
        "branch": rng.choice(["north", "south", "east", "west"], n_loans),
    }
)
log_odds = (
    14
    - 1.6 * np.log(X["income"])
    + ((X["age"] - 50) / 22) ** 2
    + 0.8 * X["late payments"]
    + 1.2 * (X["purpose"] == "holiday")
)
defaulted = rng.random(n_loans) < expit(log_odds)

# More income may never raise the risk, nor a late payment lower it.
model = CasperClassifier(
    monotonic_cst={"income": -1, "late payments": 1}, random_state=0
)
model.fit(X, defaulted)
print(pd.Series(model.feature_importances_, X.columns).round(2))

parts = model.predict_contributions(X[:1000])
explanation = shap.Explanation(
    parts[:, :-1], parts[:, -1], X[:1000].to_numpy(), feature_names=list(X)
)

# %%
# The riskiest applicant, in log odds.

shap.plots.waterfall(explanation[parts.sum(axis=1).argmax()], show=False)
plt.tight_layout()

# %%
# What two of the columns do, over all applicants.

_, axes = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
for name, ax in zip(["income", "age"], axes, strict=True):
    shap.plots.scatter(explanation[:, name], ax=ax, hist=False, show=False)

# %%
# shap's own ``KernelExplainer`` takes the frame too. It makes thousands of predictions a
# row, and its values carry the noise of its 100 background rows.


def log_odds_of(rows):
    return model.decision_function(pd.DataFrame(rows, columns=X.columns))


kernel = shap.KernelExplainer(log_odds_of, X[:100])
both = {"kernel": kernel.shap_values(X[:1], silent=True)[0], "ours": parts[0, :-1]}
print(pd.DataFrame(both, X.columns).round(2))
plt.show()

"""
Tuning D and L
==============

The published variants have two settings that depend on the data: the weight decay D and
the training length L. Here a grid search tunes both inside a pipeline.
"""

import matplotlib.pyplot as plt
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from skcasper import CasperRegressor
from skcasper.datasets import make_hwang
from skcasper.metrics import neg_fvu_scorer

X, y = make_hwang("additive", noise=0.25, random_state=0)
network = CasperRegressor(
    "s_casper", max_hidden=10, early_stopping=False, random_state=0
)
pipeline = Pipeline([("scale", StandardScaler()), ("network", network)])

lengths, decays = [10, 40, 160], [1e-4, 1e-3, 1e-2, 1e-1]
grid = {"network__training_length": lengths, "network__weight_decay": decays}
search = GridSearchCV(pipeline, grid, scoring=neg_fvu_scorer, cv=3).fit(X, y)
print(search.best_params_)

errors = -search.cv_results_["mean_test_score"].reshape(len(lengths), len(decays))
_, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
image = ax.imshow(errors, cmap="Blues", norm="log", vmax=3 * errors.max())
for row, values in enumerate(errors):
    for column, value in enumerate(values):
        ax.text(column, row, f"{value:.3f}", ha="center", va="center")
ax.set_xticks(range(len(decays)), decays)
ax.set_yticks(range(len(lengths)), lengths)
ax.set(
    xlabel="weight_decay (D)", ylabel="training_length (L)", title="Cross-validated FVU"
)
plt.show()

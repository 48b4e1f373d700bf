"""
Two spirals
===========

A linear model scores at chance on this problem. CasPer as published solves it with about
a dozen neurons, and the default solves it with no settings.
"""

import matplotlib.pyplot as plt
from sklearn.inspection import DecisionBoundaryDisplay

from skcasper import CasperClassifier
from skcasper.datasets import make_two_spirals
from skcasper.plotting import CascadeDisplay

X, y = make_two_spirals()
published = CasperClassifier(
    "casper",
    weight_decay=0.005,
    training_length=5,
    max_hidden=12,
    scale=False,
    early_stopping=False,
    random_state=0,
)

_, axes = plt.subplots(1, 2, figsize=(8, 4.2), layout="constrained")
for ax, model in zip(axes, [published, CasperClassifier(random_state=0)], strict=True):
    score = model.fit(X, y).score(*make_two_spirals(test=True))
    DecisionBoundaryDisplay.from_estimator(
        model,
        X,
        response_method="predict",
        grid_resolution=250,
        cmap="coolwarm",
        alpha=0.35,
        ax=ax,
    )
    ax.scatter(*X.T, c=y, s=12, cmap="coolwarm")
    ax.set(title=f'"{model.variant}": {score:.0%} of test points', aspect="equal")
    ax.set_axis_off()

# %%
# Each neuron of the published network reads the inputs and every earlier neuron.

CascadeDisplay.from_estimator(published)
plt.show()

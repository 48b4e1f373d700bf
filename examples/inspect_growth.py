"""
Looking at a fitted model
=========================

The default grows several branches and keeps each at the size that did best on held-out
rows. This target depends on the first five of 15 columns.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_friedman1

from skcasper import CasperRegressor
from skcasper.plotting import CascadeDisplay, GrowthDisplay

X, y = make_friedman1(1000, n_features=15, noise=1.0, random_state=0)
model = CasperRegressor(random_state=0, verbose=1).fit(X, y)
print(f"Out-of-fold R²: {model.oob_score_:.3f}")
GrowthDisplay.from_estimator(model)

# %%
# The branch with the largest share has all but switched the other ten columns off.

CascadeDisplay.from_estimator(model)
plt.show()

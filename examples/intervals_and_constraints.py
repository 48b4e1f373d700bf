"""
Intervals and constraints
=========================

One fit gives intervals of any coverage, which follow the noise and widen away from the
rows. A monotonic constraint holds everywhere, also where the rows say otherwise.
"""

import numpy as np
from matplotlib import pyplot as plt

from skcasper import CasperRegressor

rng = np.random.default_rng(0)
x = rng.uniform(0, 10, 1500)
y = x + 2 * np.sin(x) + (0.2 + x / 5) * (rng.exponential(size=len(x)) - 1)
X, grid = x[:, None], np.linspace(-3, 13, 300)[:, None]

free = CasperRegressor(random_state=0).fit(X, y)
rising = CasperRegressor(monotonic_cst=[1], random_state=0).fit(X, y)

_, (left, right) = plt.subplots(
    1, 2, figsize=(9, 3.5), sharey=True, layout="constrained"
)
for coverage, alpha in [(0.95, 0.2), (0.5, 0.45)]:
    low, high = free.predict_interval(grid, coverage).T
    left.fill_between(
        grid[:, 0], low, high, color="C0", alpha=alpha, lw=0, label=f"{coverage:.0%}"
    )
right.plot(grid, free.predict(grid), label="free")
right.plot(grid, rising.predict(grid), label="monotonic_cst=[1]")
for ax, title in [(left, "predict_interval"), (right, "predict")]:
    ax.scatter(x, y, s=2, color="0.5", zorder=0)
    ax.set(title=title, xlabel="x")
    ax.legend(loc="upper left")
left.set_ylabel("y")
plt.show()

"""
Forecast a panel
================

Shops' weekly sales, half a year ahead. The date gives a trend and the calendar. Last
year's value is a column, as it is known for every week that is to be predicted.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.model_selection import TimeSeriesSplit

from skcasper import CasperRegressor

rng = np.random.default_rng(0)
weeks = pd.date_range("2021-01-04", periods=208, freq="7D")
table = pd.MultiIndex.from_product(
    [weeks, ["Ayr", "Bath", "Cork", "Derry"]], names=["week", "shop"]
).to_frame(index=False)
week, shop = np.divmod(np.arange(len(table)), 4)
season = np.sin(2 * np.pi * week / 52 + shop)
table["offer"] = rng.random(len(table)) < 0.2
sales = (60 + 20 * shop) * (1 + 0.25 * season + 0.2 * table["offer"] + week / 1000)
table["sales"] = sales + rng.normal(0, 4, len(table))

# The first year has gaps here, which need no filling.
table["last year"] = table.groupby("shop")["sales"].shift(52)
X, y = table.drop(columns="sales"), table["sales"]
past = table["week"] < weeks[-26]

# %%
# With the rows in time order, the splits make ``oob_score_`` a score for the future.

model = CasperRegressor(cv=TimeSeriesSplit(3, test_size=104), random_state=0)
model.fit(X[past], y[past])
print(f"R² {model.oob_score_:.2f} in the backtest")
print(f"R² {model.score(X[~past], y[~past]):.2f} on the next half year")

bath = table["shop"] == "Bath"
ahead = X[bath & ~past]
_, ax = plt.subplots(figsize=(8, 3), layout="constrained")
ax.plot(table["week"][bath], y[bath], ".", color="grey", label="sales in Bath")
ax.plot(ahead["week"], model.predict(ahead), label="forecast")
bounds = model.predict_interval(ahead, 0.9)
ax.fill_between(ahead["week"], *bounds.T, alpha=0.3, label="90% interval")
ax.legend()
plt.show()

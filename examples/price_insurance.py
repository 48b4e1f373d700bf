"""
Price insurance
===============

The target is the claim cost per year of cover, and the years of cover are the weight.
Most policies have no claim, so the loss is Tweedie's. The portfolio is generated, which
lets each tariff be held against the true one.
"""

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt

from skcasper import CasperRegressor


def true_premium(X):
    young = np.exp((18 - X["age"]) / 8)
    area = X["area"].map({"country": 0.7, "town": 1.0, "city": 1.5})
    return 150 * (1 + 3 * young) * area * (X["power"] / 90) ** 0.7


rng, n_policies = np.random.default_rng(0), 20_000
X = pd.DataFrame(
    {
        "age": rng.integers(18, 85, n_policies),
        "power": rng.integers(40, 200, n_policies),
        "area": rng.choice(["country", "town", "city"], n_policies),
    }
)
exposure = rng.uniform(0.1, 1, n_policies)
n_claims = rng.poisson(exposure * true_premium(X) / 1000)
cost = rng.gamma(2 * n_claims, 500)

model = CasperRegressor(loss="tweedie", monotonic_cst={"power": 1}, random_state=0)
model.fit(X, cost / exposure, sample_weight=exposure)
print(f"claims {cost.sum():,.0f}, premiums {model.predict(X) @ exposure:,.0f}")

# %%
# Under a log link the contributions are logarithms: they give a base premium, and a factor
# for each column, as a tariff does.

quote = pd.DataFrame({"age": [21], "power": [150], "area": ["city"]})
factors = np.exp(model.predict_contributions(quote)[0])
print(pd.Series(factors, [*X.columns, "base"]).round(2))
print(f"product {factors.prod():.2f}, premium {model.predict(quote)[0]:.2f}")

# %%
# The tariff by age, for a car of 90 kW.

_, ax = plt.subplots(figsize=(7, 4), layout="constrained")
for area in ["city", "town", "country"]:
    drivers = pd.DataFrame({"age": np.arange(18, 85), "power": 90, "area": area})
    (line,) = ax.plot(drivers["age"], model.predict(drivers), label=area)
    ax.plot(drivers["age"], true_premium(drivers), ":", color=line.get_color())
ax.set(
    xlabel="age", ylabel="premium per year", ylim=0, title="Fitted, and true (dotted)"
)
ax.legend()
plt.show()

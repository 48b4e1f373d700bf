"""Hold contributions against known terms, and time explanations against ``predict``."""

import numpy as np
from peers import best_seconds
from threadpoolctl import threadpool_limits

from skcasper import CasperClassifier, CasperRegressor


def main() -> None:
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (6000, 10))
    a, b, c, d, e, f = X.T[:6]
    # The Shapley values of a product of independent, centred columns are its halves.
    additive = np.c_[2 * a, b**2, np.sin(3 * c), d > 0.5, np.zeros((len(X), 6))]
    product = additive + np.outer(e * f / 2, np.isin(range(10), [4, 5]))
    for name, terms in (("additive", additive), ("with a product", product)):
        y = terms.sum(axis=1) + rng.normal(0, 0.3, len(X))
        model = CasperRegressor(random_state=0).fit(X[:4000], y[:4000])
        parts = model.predict_contributions(X[4000:])
        terms = terms[4000:]
        used = terms.any(axis=0)
        errors = parts[:, :-1] - (terms - terms.mean(axis=0))
        fits = 1 - np.mean(errors**2, axis=0)[used] / terms.var(axis=0)[used]
        gap = np.abs(parts.sum(axis=1) - model.predict(X[4000:])).max()
        print(
            f"{name}: R2 of each term {fits.round(3)}, largest gap in a sum {gap:.0e}"
        )
        print(
            f"  most important idle column {model.feature_importances_[~used].max():.4f}"
        )

    copies = np.c_[a[:1000, None] + rng.normal(0, 0.02, (1000, 5)), b[:1000]]
    target = 2 * a[:1000] + 2 * np.tanh(b[:1000]) + rng.normal(0, 0.7, 1000)
    shared = CasperRegressor(random_state=0).fit(copies, target)
    slopes = shared.predict_gradient(copies)[:, :5].mean(axis=0)
    print(f"five near copies that share a slope of 2: {slopes.round(2)}")

    classes = np.digitize(y, np.quantile(y, [0.2, 0.4, 0.6, 0.8]))
    classifier = CasperClassifier(random_state=0).fit(X[:4000], classes[:4000])
    for name, own in (("regressor", model), ("five classes", classifier)):
        unit = best_seconds(own.predict, X)
        for method in (own.predict_contributions, own.predict_gradient):
            cost = best_seconds(method, X) / unit
            print(f"{name}: {method.__name__} costs {cost:.1f} predictions")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

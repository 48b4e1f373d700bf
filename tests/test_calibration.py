import numpy as np
import pytest
from numpy.testing import assert_allclose

from skcasper import CasperRegressor
from skcasper._engine.losses import SquaredError
from skcasper._engine.validation import calibration


@pytest.mark.parametrize(("share", "factor"), [(0.5, 1), (4, 0.25), (-1, 0)])
def test_only_scores_that_overshoot_are_drawn_in(y, share, factor):
    raw = share * y[None] + 2
    found = calibration(raw, y[None], np.ones(120), SquaredError(), balance=True)
    assert found.shares[0] == pytest.approx(factor, abs=1e-4)
    assert_allclose(found.apply([raw]).mean(), y.mean())


@pytest.mark.parametrize("variant", ["auto", "casper"])
def test_under_a_log_link_predictions_add_up_and_stay_near_the_targets(variant, X):
    rng = np.random.default_rng(1)
    y, weight = rng.poisson(np.exp(X[:, 0])), rng.random(120)
    model = CasperRegressor(variant, loss="poisson", max_hidden=4, random_state=0)
    assert model.fit(X, y, weight).predict(X) @ weight == pytest.approx(
        y @ weight, rel=1e-5
    )
    assert model.predict(100 * X).max() <= 3.0001 * y.max()

import numpy as np
import pytest

from skcasper import CasperRegressor


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def net():
    return CasperRegressor(max_hidden=32, n_networks=2, random_state=0)

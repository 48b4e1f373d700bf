"""scikit-learn's checks with default parameters, which take too long for the tests."""

import warnings
from collections import Counter

from sklearn.utils.estimator_checks import check_estimator

import skcasper

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    n_failed = 0
    for name in skcasper.__all__:
        results = check_estimator(getattr(skcasper, name)(), on_fail=None, on_skip=None)
        print(name, dict(Counter(result["status"] for result in results)), flush=True)
        for result in (result for result in results if result["status"] == "failed"):
            n_failed += 1
            print(" ", result["check_name"], str(result["exception"])[:300])
    raise SystemExit(n_failed)

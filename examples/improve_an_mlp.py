"""
Improving a fitted MLP
======================

A composite starts from a trained network and leaves the original untouched. Its first
stage is the MLP's own prediction. On the MLP's own rows, as here, the plain default does
about as well. A composite pays when the MLP has learnt from rows that you no longer have.
"""

from sklearn.datasets import load_diabetes
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import scale

from skcasper import CasperRegressor, CompositeCasperRegressor
from skcasper.metrics import fvu

X, y = load_diabetes(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(scale(X), scale(y), random_state=0)

mlp = MLPRegressor(max_iter=2000, random_state=0).fit(X_train, y_train)
composite = CompositeCasperRegressor(FrozenEstimator(mlp), random_state=0)
composite.fit(X_train, y_train)
plain = CasperRegressor(random_state=0).fit(X_train, y_train)

print(f"MLP:     test FVU {fvu(y_test, mlp.predict(X_test)):.3f}")
print(f"default: test FVU {fvu(y_test, plain.predict(X_test)):.3f}")
for stage, predicted in enumerate(composite.staged_predict(X_test)):
    print(f"stage {stage}: test FVU {fvu(y_test, predicted):.3f}")

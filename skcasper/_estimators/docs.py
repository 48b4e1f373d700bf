"""The parts of their docstrings that the estimators share."""

import inspect

PARTS = {
    "variant": """\
variant : {"auto", "casper", "s_casper", "sp_casper"}, default="auto"
    The algorithm. The last three are those of Treadgold and Gedeon, as published.
    "auto" in any other parameter means this variant's value.""",
    "composite": """\
estimator : MLP, FrozenEstimator of a fitted MLP, or None, default=None
    The trunk. An unfitted MLP is cloned and trained on the encoded table. A frozen
    one is copied, and reads ``X`` as it is. None is a default MLP, or the paper's
    120-120-4 network if ``variant="ma"``.
variant : {"auto", "ma"}, default="auto"
    "ma" is Ma's algorithm as published, which usually loses accuracy. "auto" in any
    other parameter means this variant's value.
connect : bool or "auto", default="auto"
    Whether new neurons read the trunk's hidden units as well as the inputs. True
    under "auto" and False under "ma".
trunk_step : float or "auto", default="auto"
    The step size of the trunk's weights, the paper's L4. 0 freezes them. It is 0.002
    under "auto" and 0.001 under "ma".""",
    "growth": """\
weight_decay : float or "auto", default="auto"
    The paper's D: how strongly large weights are penalised, against the summed loss.
training_length : int or "auto", default="auto"
    The paper's L: it sets the epochs between checks of progress. Under
    ``variant="auto"`` it is the epochs of the first block.
max_hidden : int or "auto", default="auto"
    The most hidden neurons that a network may grow.
pool_size : int or "auto", default="auto"
    Candidates trained at each insertion. That of lowest training loss is kept.
n_networks : int or "auto", default="auto"
    Networks whose raw outputs are averaged. Each holds out a fold of its own.
activation : str, default="auto"
    One of "auto", "sigmoid" (the paper's, from -0.5 to 0.5), "tanh", "logistic",
    "relu", "leaky_relu" and "identity".""",
    "loss": """\
loss : str, default="squared_error"
    One of "squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma"
    and "tweedie". Huber's loss turns linear at a fifth of the spread of ``y``. The last
    three have a log link, and their predictions add up to the weighted training total.
quantile : float, default=None
    The quantile that ``loss="quantile"`` estimates, strictly between 0 and 1.
power : float, default=1.5
    Under ``loss="tweedie"`` the variance is this power of the mean: from 1, which is
    Poisson's, to 2, which is the gamma's.""",
    "class_weight": """\
class_weight : dict, "balanced" or None, default=None
    Weights of the classes, which multiply ``sample_weight``. For multilabel targets,
    "balanced" or a list with a dict per label.""",
    "control": """\
categorical_features : "from_dtype", array-like or None, default="from_dtype"
    Each column is read by its type and its values. Names, indices or a mask make
    further columns categorical. With None, every column must be numeric.
monotonic_cst : dict, array-like of shape (n_features,) or None, default=None
    For each column, or by its name, 1 if the prediction may only rise with it, -1 if it
    may only fall, and 0 if it is free. This holds for every input, and for every output
    or label. With two classes it is the second's probability. More classes are refused,
    and so are constraints on a composite, whose trunk cannot keep them.
scale : bool, default=True
    Whether to standardise and bound numeric inputs, and standardise numeric targets.
    If False, they reach the network as they are.
early_stopping : bool, default=True
    Whether to choose the size on held-out rows. If False, networks train on every
    row and grow to ``max_hidden``.
cv : int, splitter, iterable of (train, test) or None, default=None
    The folds on which the size is chosen, with a network for each unless
    ``n_networks`` is set. The networks then learn from every row.
    None is random folds, which keep ``groups`` together. Under ``variant="auto"``, splits
    in time give only ``oob_score_`` and the intervals.
max_time : float, default=None
    Seconds within which training ends. A stage that would take longer is hurried.
warm_start : bool, default=False
    Whether ``fit`` goes on from the last fit. On the same rows it adds stages, and
    ``max_hidden`` is a total. On other rows the model stays unless they show a better one.
n_jobs : int, default=None
    Workers that train networks and candidates. It never changes the model.
random_state : int, RandomState, Generator or None, default=None
    Seeds the folds, the weights and the order of rows.
verbose : int, default=0
    If positive, a line is printed per column and per stage, and during long stages.""",
    "attributes": """\
n_hidden_ : ndarray of shape (n_networks,)
    The hidden neurons grown in each network.
n_iter_ : int
    Epochs run, summed over all networks and candidates.
history_ : dict of ndarray
    A row per branch, stage and network, ready for ``pandas.DataFrame``. Losses are
    means, on scaled targets. ``selected`` marks the stages that the model uses.
stop_reason_ : dict
    Why each branch stopped growing.
oob_score_ : float
    What ``score`` gives on the out-of-fold predictions, or on ``X_val``. Like them,
    it exists only if rows were held out.
n_features_in_ : int
    The number of columns seen in ``fit``.
feature_names_in_ : ndarray of shape (n_features,)
    Their names, if they were all strings.
column_types_ : dict of str to str
    How each column is read, by its name. Nameless columns are "x0", "x1" and so on.""",
    "regressor_attributes": """\
oob_prediction_ : ndarray of shape (n_samples,) or (n_samples, n_outputs)
    Out-of-fold predictions, or those for ``X_val``. NaN for rows never held out.
n_outputs_ : int
    The number of target columns.""",
    "classifier_attributes": """\
oob_decision_function_ : ndarray of shape (n_samples, n_classes)
    Out-of-fold probabilities, or those for ``X_val``. NaN for rows never held out.
classes_ : ndarray of shape (n_classes,)
    The class labels, or the column numbers of multilabel targets.""",
}


def fill_docstring[T: type](cls: T) -> T:
    """Replace each ``{name}`` in the docstring of a class by that shared part."""
    cls.__doc__ = inspect.cleandoc(cls.__doc__ or "").format(**PARTS)
    return cls

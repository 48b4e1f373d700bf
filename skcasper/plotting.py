"""Pictures of a fitted model, as scikit-learn displays. They need matplotlib."""

from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import AsinhNorm
from sklearn.utils.validation import check_is_fitted

from ._data.targets import Classes
from ._estimators.base import BaseCasper
from ._inspection import input_names

__all__ = ["CascadeDisplay", "GrowthDisplay"]

_MAX_INPUTS = 30


def _check_model(estimator: Any) -> None:
    if not isinstance(estimator, BaseCasper):
        raise TypeError(
            f"Expected a skcasper estimator, got {type(estimator).__name__}. From a "
            "Pipeline pass pipeline[-1], and from a search its best_estimator_."
        )
    check_is_fitted(estimator)


def _axes(ax: Any, size: tuple[float, float]) -> Any:
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


class GrowthDisplay:
    """Training and held-out loss against size, with the chosen size marked.

    Each branch has a colour, and its lines are means over its networks.

    Parameters
    ----------
    history : dict of ndarray
        A fitted estimator's ``history_``.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes of the plot.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(self, history: dict[str, np.ndarray]) -> None:
        self.history = history

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Plot how a fitted estimator grew.

        Parameters
        ----------
        estimator : estimator
            A fitted skcasper estimator.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : GrowthDisplay
            The display.
        """
        _check_model(estimator)
        return cls(estimator.history_).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the curves.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : GrowthDisplay
            The display.
        """
        self.ax_ = ax = _axes(ax, (6.4, 4))
        self.figure_ = ax.figure
        history, chosen = self.history, []
        for number, name in enumerate(dict.fromkeys(history["branch"])):
            rows = history["branch"] == name
            n_stages = history["stage"][rows].max() + 1
            size, train, val, selected = (
                history[column][rows].reshape(n_stages, -1).mean(axis=1)
                for column in ("n_hidden", "train_loss", "val_loss", "selected")
            )
            colour = f"C{number}"
            has_val = np.isfinite(val).any()
            ax.plot(size, train, "--", color=colour, label=f"{name}, training")
            if has_val:
                ax.plot(size, val, ".-", color=colour, label=f"{name}, held out")
            chosen += np.c_[size, val if has_val else train][selected > 0].tolist()
        if chosen:
            ring = {"s": 130, "facecolors": "none", "edgecolors": "black", "zorder": 3}
            ax.scatter(*np.transpose(chosen), label="chosen size", **ring)
        ax.set(xlabel="hidden neurons", ylabel="mean loss")
        ax.set_yscale("log" if (history["train_loss"] > 0).any() else "linear")
        ax.xaxis.get_major_locator().set_params(integer=True)
        ax.legend(fontsize="small")
        return self


class CascadeDisplay:
    """A network in the style of Figure 1 of Treadgold and Gedeon.

    Each horizontal line carries an input or a hidden neuron's output. Each vertical line
    sums its crossings into the neuron or output on top, and a crossing's colour is its
    weight. Inputs that stem from one column of the table share a line, which shows the
    largest of their weights. Of many inputs, the 30 most used are drawn.

    Parameters
    ----------
    weights : ndarray of shape (n_inputs + n_hidden, n_hidden + n_outputs)
        The weight from each input or neuron to each neuron or output. NaN is no link.
    input_names : list of str
        A name per input.
    output_names : list of str
        A name per output.
    title : str, default=""
        The title of the plot.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes of the plot.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(
        self,
        weights: np.ndarray,
        input_names: list[str],
        output_names: list[str],
        title: str = "",
    ) -> None:
        self.weights = weights
        self.input_names = input_names
        self.output_names = output_names
        self.title = title

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        network: int = 0,
        branch: str | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw one network of a fitted estimator.

        Parameters
        ----------
        estimator : estimator
            A fitted skcasper estimator.
        network : int, default=0
            Which of its ``n_networks`` to draw.
        branch : str, default=None
            Which branch to draw. None is the one with the largest share in the model.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : CascadeDisplay
            The display.
        """
        _check_model(estimator)
        model = estimator._model
        members = model.flattened[1].members
        if not members:
            raise ValueError("The model is a constant, so there is no network to draw.")
        named = [member for member in members if branch in (None, member.name)]
        if not named:
            used = [member.name for member in members]
            raise ValueError(f"branch must be one of {used}, got {branch!r}.")
        member = max(named, key=lambda member: member.share)
        stack = member.network
        if not 0 <= network < len(stack):
            raise ValueError(f"network must be below {len(stack)}, got {network!r}.")
        weights = np.where(stack.links, stack.weights[network], np.nan)
        names = list(input_names(model, member.design, numbered=False))
        names, inputs = _merge_inputs(names, weights[: stack.n_inputs])

        outputs = (
            [f"y{i}" for i in range(stack.n_outputs)] if stack.n_outputs > 1 else ["y"]
        )
        if isinstance(model.target, Classes):
            classes = estimator.classes_[model.target.learnt][-stack.n_outputs :]
            outputs = [str(label) for label in classes]
        title = f"{member.name}: {stack.n_hidden} hidden neurons"
        weights = np.vstack([inputs, weights[stack.n_inputs :]])
        return cls(weights, names, outputs, title).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the network.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : CascadeDisplay
            The display.
        """
        weights = self.weights
        n_inputs = len(self.input_names)
        n_hidden = len(weights) - n_inputs
        n_outputs = len(self.output_names)
        self.ax_ = ax = _axes(ax, (8, 4.5 + min(n_inputs / 8, 3.5)))
        self.figure_ = ax.figure
        # Inputs and outputs keep room for their names, however many neurons there are.
        tall = max(1, n_hidden / 22)
        wide = max(1, n_hidden / max(24, 3 * n_outputs))
        y = np.r_[-tall * np.arange(n_inputs, 0, -1), np.arange(n_hidden)]
        x = np.r_[np.arange(n_hidden), n_hidden + wide * (0.5 + np.arange(n_outputs))]
        top = n_hidden + tall / 2
        left = -wide
        right = x[-1] + wide
        heads = np.r_[y[n_inputs:], np.full(n_outputs, top)]

        wire = {"color": "0.8", "linewidth": 0.8 / tall, "zorder": 0}
        ax.hlines(y, np.r_[np.full(n_inputs, left), x[:n_hidden]], right, **wire)
        ax.vlines(x, y[0] - tall / 2, heads, **wire)
        ax.set(xlim=(left, right), ylim=(y[0] - tall, top + tall), title=self.title)
        sources, units = np.nonzero(~np.isnan(weights))
        centres = np.c_[x[units], y[sources]]
        half = (
            0.42
            * np.c_[
                np.where(units < n_hidden, 1, wide),
                np.where(sources < n_inputs, tall, 1),
            ]
        )
        half[:, 0] *= min(max(n_hidden, 4) / 20, 1)
        corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
        # A few weights are far larger than the rest, which a linear scale would blank.
        limit = np.nanmax(np.abs(weights)) or 1.0
        crossings = PolyCollection(
            centres[:, None] + half[:, None] * corners,
            array=weights[sources, units],
            cmap="RdBu_r",
            norm=AsinhNorm(limit / 30, -limit, limit),
            edgecolors="0.8",
            linewidths=0.5 if n_hidden <= 40 else 0,
        )
        ax.add_collection(crossings)
        size = min(2400 / (n_hidden + n_inputs), 160) / tall
        ax.scatter(x, heads, size, "white", edgecolors="black", linewidths=0.6)
        ticks = limit * np.array([-1, -0.15, 0, 0.15, 1])
        ax.figure.colorbar(
            crossings, ax=ax, label="weight", shrink=0.6, ticks=ticks, format="%.2g"
        )

        # Names are the user's text: a dollar sign must not start a formula.
        text = {"parse_math": False, "fontsize": "small"}
        ax.set_yticks(y[:n_inputs], _shorten(self.input_names), **text)
        rotation = 90 if n_outputs > 1 else 0
        ax.set_xticks(
            x[n_hidden:], _shorten(self.output_names), rotation=rotation, **text
        )
        ax.tick_params(length=0, labeltop=True, labelbottom=False)
        ax.spines[:].set_visible(False)
        return self


def _shorten(names: list[str]) -> list[str]:
    return [name if len(name) <= 30 else name[:29] + "…" for name in names]


def _merge_inputs(
    names: list[str], weights: np.ndarray
) -> tuple[list[str], np.ndarray]:
    """Return the most used names, and for each the largest of its inputs' weights."""
    rows = {"bias": weights[0]}
    for name, row in zip(names[1:], weights[1:], strict=True):
        name = "bias (column)" if name == "bias" else name
        old = rows.get(name, row)
        rows[name] = np.where(np.isnan(old) | (np.abs(row) > np.abs(old)), row, old)
    use = {name: np.nansum(row**2) for name, row in rows.items()} | {"bias": np.inf}
    shown = set(sorted(use, key=lambda name: -use[name])[: 1 + _MAX_INPUTS])
    kept = [name for name in rows if name in shown][::-1]
    return kept, np.array([rows[name] for name in kept])

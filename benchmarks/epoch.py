"""Time an epoch on one core against two plain implementations, and against BLAS."""

from dataclasses import replace

import numpy as np
import torch
from peers import best_seconds
from sklearn.datasets import make_friedman1
from threadpoolctl import threadpool_limits

from skcasper import CasperRegressor
from skcasper._engine.data import Data
from skcasper._engine.descent import Steps
from skcasper._engine.insertion import Layout
from skcasper._engine.losses import SquaredError
from skcasper._engine.network import Network
from skcasper._engine.solver import Job, Plan
from skcasper._variants.published import S_CASPER
from skcasper.datasets import make_hwang

DECAY = 1e-3


def torch_epochs(X: np.ndarray, y: np.ndarray, n_hidden: int, n_epochs: int) -> None:
    """Train one cascade with autograd and ``torch.optim.Rprop``."""
    inputs = torch.tensor(X).float()
    target = torch.tensor(y).float()
    neurons = [torch.nn.Linear(X.shape[1] + i, 1) for i in range(n_hidden + 1)]
    weights = [weight for neuron in neurons for weight in neuron.parameters()]
    optimizer = torch.optim.Rprop(weights, lr=0.001)
    for epoch in range(n_epochs):
        optimizer.zero_grad()
        sources = inputs
        for neuron in neurons[:-1]:
            sources = torch.cat([sources, torch.sigmoid(neuron(sources)) - 0.5], dim=1)
        (0.5 * ((neurons[-1](sources)[:, 0] - target) ** 2).sum()).backward()
        with torch.no_grad():
            for weight in weights:
                weight.grad += DECAY * 2 ** (-0.01 * epoch) * weight * weight.abs()
        optimizer.step()


def numpy_epochs(X: np.ndarray, y: np.ndarray, n_hidden: int, n_epochs: int) -> None:
    """Train one cascade in float64, with one matrix of weights."""
    first = X.shape[1] + 1
    links = np.tri(n_hidden + 1, first + n_hidden, first - 1)
    weights = np.random.default_rng(0).uniform(-0.1, 0.1, links.shape) * links
    sizes = np.full(links.shape, 0.001)
    last = np.zeros(links.shape)
    sources = np.ones((first + n_hidden, len(X)))
    sources[1:first] = X.T
    deltas = np.zeros((n_hidden + 1, len(X)))
    for epoch in range(n_epochs):
        for i in range(n_hidden):
            sources[first + i] = (
                np.tanh(weights[i, : first + i] @ sources[: first + i] / 2) / 2
            )
        deltas[-1] = weights[-1] @ sources - y
        slopes = 0.2501 - sources[first:] ** 2
        for i in reversed(range(n_hidden)):
            deltas[i] = weights[i + 1 :, first + i] @ deltas[i + 1 :] * slopes[i]
        gradient = deltas @ sources.T * links
        gradient += DECAY * 2 ** (-0.01 * epoch) * weights * np.abs(weights)
        agreement = gradient * last
        sizes *= np.where(agreement > 0, 1.2, np.where(agreement < 0, 0.5, 1))
        sizes = sizes.clip(1e-6, 50)
        last = np.where(agreement < 0, 0, gradient)
        weights -= np.sign(last) * sizes


def against_baselines(X: np.ndarray, y: np.ndarray) -> None:
    """Compare a whole fit with the baselines, weighting sizes by the fit's epochs."""
    model = CasperRegressor("sp_casper", early_stopping=False, random_state=0)
    ours = best_seconds(model.fit, X, y) / model.n_iter_
    sizes = model.history_["n_hidden"]
    epochs = model.history_["n_epochs"]
    line = (
        f"{X.shape[0]} x {X.shape[1]}: ours {ours * 1e6:.1f} us per epoch and network"
    )
    for name, train, n in (("PyTorch", torch_epochs, 20), ("NumPy", numpy_epochs, 100)):
        times = [best_seconds(train, X, y, size, n) / n for size in sizes]
        ratio = np.average(times, weights=epochs) / ours
        line += f"; {name} takes {ratio:.1f} times as long"
    print(line)


def against_blas(
    widths: tuple[int, ...], n_rows: int = 50_000, n_inputs: int = 21
) -> None:
    """Compare the useful FLOP rate of full-batch epochs with a large product's."""
    stream = np.random.default_rng(0)
    network = Network.linear(n_inputs, 1)
    for width in widths:
        network = network.add_block(width, "relu", np.ones(len(network.links), bool))
    network.weights[:] = stream.normal(0, 0.1, network.links.shape) * network.links
    X = stream.standard_normal((n_rows, n_inputs), np.float32)
    rows = np.arange(n_rows)
    y = np.sin(X[None, :, 1])
    data = Data(
        {"plain": X}, y, np.ones(n_rows, np.float32), SquaredError(), [rows], []
    )
    n_epochs = 30
    plan = Plan("plain", Layout(n_inputs), "initial", n_rows)
    solver = replace(
        S_CASPER.solver, length=n_epochs, max_checks=1, steps=Steps(0.001, 0, 0, 0)
    )
    job = Job(solver, plan, network, [0], [stream])
    seconds = best_seconds(solver.train, job, data, np.inf)
    # A weight takes part in the forward pass and the gradient, and, unless it leaves an
    # input, in the backward pass.
    flops = 2 * n_rows * (3 * network.links.sum() - network.links[:n_inputs].sum())
    square = stream.standard_normal((2000, 2000), np.float32)
    peak = 2 * 2000**3 / best_seconds(np.matmul, square, square)
    rate = flops * n_epochs / seconds
    print(
        f"blocks {widths}: {rate / 1e9:.0f} GFLOP/s, {rate / peak:.2f} of a large product"
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for widths in (
            (32,),
            (32, 32),
            (32, 32, 32),
            (64, 64),
            (64, 64, 64),
            (128, 128),
        ):
            against_blas(widths)
        against_baselines(*make_hwang(noise=0.25, random_state=0))
        against_baselines(*make_friedman1(3000, noise=1.0, random_state=0))

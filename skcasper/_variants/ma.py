"""Ma's DNN and cascade, with the constants of that paper's Tables 2 and 3."""

import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._data.folds import strata, stratified
from .._engine.branch import Branch, Recipe
from .._engine.descent import Steps
from .._engine.insertion import Blocks, FanIn, Layout
from .._engine.network import Network
from .._engine.published import PlainAdam, ProgressiveRmsprop
from .._engine.selection import Baseline, Selection
from .._engine.solver import Job, Plan
from .._engine.workers import Workers
from .base import Problem, Shape, with_given
from .composite import Composite
from .published import PATIENCE, PLATEAU
from .trunk import Trainer, layered

ACTIVATION = "leaky_relu"
DNN_WIDTHS = (120, 120, 4)
DNN_SOLVER = PlainAdam(
    length=2000, steps=Steps(initial=0.2, incoming=0, outgoing=0, old=0)
)
SOLVER = ProgressiveRmsprop(
    length=5,
    steps=Steps(initial=0.0, incoming=0.2, outgoing=0.05, old=0.001, trunk=0.001),
    batch_size=80,
    max_checks=31,
    base=15,
    min_drop=0.0015,
)
MA = Recipe(
    name="ma",
    design="trunk",
    blocks=Blocks(ACTIVATION, FanIn()),
    solver=SOLVER,
    max_hidden=15,
    patience=PATIENCE,
    plateau=PLATEAU,
)
# The epochs of all stages together.
MAX_EPOCHS = 5000
# The model is the 15th of the last 100 states, which is 85 epochs before the newest.
SAVED_STATE, N_STATES = 15, 100


class State(NamedTuple):
    """The weights after so many epochs of a stage."""

    stage: int
    n_epochs: int


class MaBranch(Branch):
    """A branch with a budget of epochs, whose model is a state before the last one."""

    def next_job(self, **context: Any) -> Job:
        job = super().next_job(**context)
        left = job.plan.bound(MAX_EPOCHS - self._n_epochs())
        return replace(job, plan=replace(job.plan, max_epochs=left))

    def limit(self) -> str | None:
        return super().limit() or (
            "max_epochs" if self._n_epochs() >= MAX_EPOCHS else None
        )

    def refit_job(self, number: int, **context: Any) -> Job | None:
        if not (saved := self.saved_state()):
            return super().refit_job(number, **context)
        # Training is deterministic, so a shorter run of a stage gives an earlier state.
        return self.insertion_job(saved.stage, max_epochs=saved.n_epochs)

    def saved_state(self) -> State | None:
        """Return the state that is the model, once training has reached a bound."""
        total = self._n_epochs()
        if self.data.val or not total or self.ended not in ("max_hidden", "max_epochs"):
            return None
        left = min(max(total - N_STATES, 0) + SAVED_STATE, total)
        number = 0
        while left > (n_epochs := max(self.stages[number].n_epochs)):
            number, left = number + 1, left - n_epochs
        return State(number, left)

    def _n_epochs(self) -> int:
        return sum(max(stage.n_epochs) for stage in self.stages)


class SavedStage(Selection):
    """The model is the newest stage and, in the end, that of the saved state."""

    def review(self, branch: Branch, val_raws: list[np.ndarray]) -> None:
        super().review(branch, val_raws)
        if isinstance(branch, MaBranch) and (saved := branch.saved_state()):
            self.best[branch] = saved.stage


class Ma(Composite):
    min_evidence = -np.inf

    @property
    def holds_out(self) -> bool:
        return False

    def own_recipes(self, shape: Shape) -> list[Recipe]:
        step = self.settings.trunk_step
        steps = SOLVER.steps if step is None else SOLVER.steps._replace(trunk=step)
        blocks = with_given(MA.blocks, connect=self.settings.connect)
        return [replace(MA, blocks=blocks, solver=replace(SOLVER, steps=steps))]

    def start(self, problem: Problem, recipes: list[Recipe]) -> Selection:
        data = problem.data
        rows = data.train[-1]
        # Section 2.2: two thirds of each class train the DNN, and the rest the cascade.
        kinds = strata(data.y, data.loss)[rows]
        third = stratified(kinds, 3, data.loss.classifies) == 2
        if third.any() and not self.trunk.frozen:
            rows = rows[~third]
            train, held = (
                [own[~np.isin(own, rows)] for own in side]
                for side in (data.train, data.val)
            )
            if not all(map(len, train + held)):
                raise ValueError(
                    "A split of cv has only rows that train the DNN. Use fewer splits."
                )
            problem = replace(problem, data=replace(data, train=train, val=held))
        return self.graft(problem, self.branches(problem, recipes, MaBranch), rows)

    def selection(self, branches: list[Branch], baseline: Baseline | None) -> Selection:
        if branches[0].data.val:
            return super().selection(branches, baseline)
        return SavedStage(branches, baseline)

    def train_trunk(
        self, problem: Problem, trainer: Trainer, rows: np.ndarray
    ) -> Network:
        if self.trunk.given:
            return super().train_trunk(problem, trainer, rows)
        return train_dnn(problem, rows, self.deadline)


def train_dnn(problem: Problem, rows: np.ndarray, deadline: float) -> Network:
    """Train the DNN of Table 2, from PyTorch's default initial weights."""
    data = problem.data
    stream = np.random.default_rng(problem.checkpoint.seed)
    n_inputs = data.designs["trunk"].shape[1]
    sizes = [n_inputs - 1, *DNN_WIDTHS, len(data.y)]
    layers = [
        stream.uniform(-1, 1, (1 + fan_in, width)) / max(fan_in, 1) ** 0.5
        for fan_in, width in zip(sizes, sizes[1:], strict=False)
    ]
    coefs = [layer[1:] for layer in layers]
    biases = [layer[0] for layer in layers]
    network = layered(coefs, biases, ACTIVATION, n_inputs).astype(np.float32)
    plan = Plan("trunk", Layout(n_inputs), "initial", len(rows))
    job = Job(DNN_SOLVER, plan, network, [0], [stream])
    workers = Workers(replace(data, train=[rows, rows], val=[]), n_jobs=1)
    [[outcome]] = workers.run([job], deadline - time.perf_counter())
    return outcome.network

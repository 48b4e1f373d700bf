"""The growth loop: grow every branch by a stage, judge it, and keep the best model."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .blend import Blend, Judge
from .branch import Branch
from .data import Data
from .network import Network
from .recipes import Variant
from .workers import Runner

# While the held-out loss is above this share of a constant model's, growth is on a
# plateau: stages train longer, and a lack of progress does not end it.
PLATEAU = 0.9
# A branch whose training loss is below this share has learnt its rows by heart. Longer
# training will not help it off a plateau.
BY_HEART = 0.15
# Below this share, what is left is the rounding of float32.
EXACT = 1e-11
# Standard errors by which a model must beat a trunk to replace it.
MIN_EVIDENCE = 2.0
# The first stage may take this long whatever the time limit, as a model must exist.
FIRST_STAGE_SECONDS = 0.5


class Incumbent(NamedTuple):
    """A trained network that stays the model until there is evidence against it."""

    network: Network
    # For each entry of ``Data.held``, raw scores that training has not flattered.
    held_raws: list[np.ndarray]


def _member(name: str, view: str, network: Network) -> dict[str, Any]:
    return {"name": name, "view": view, "network": vars(network)}


class Growth:
    """The state of one fit.

    Attributes
    ----------
    models : list of dict
        The best model after each stage, in the form that `predict_raw` reads.
    held_raw : ndarray of shape (n_outputs, n_held) or None
        The last model's raw scores for the rows ``judge.rows``.
    n_refit_epochs : int
    """

    def __init__(
        self,
        variant: Variant,
        branches: list[Branch],
        data: Data,
        deadline: float = np.inf,
        incumbent: Incumbent | None = None,
    ) -> None:
        self.variant, self.branches, self.data = variant, branches, data
        self.deadline, self.incumbent = deadline, incumbent
        self.judge = Judge(data) if data.held else None
        self.models: list[dict[str, Any]] = []
        self.held_raw: np.ndarray | None = None
        self.held_loss = np.inf
        self.n_refit_epochs = 0
        self._shares = np.zeros(len(branches))
        # The last stage that counts as a plateau.
        self._plateau_ended = np.inf

    @property
    def max_stages(self) -> int:
        return max(len(branch.recipe.sizes()) for branch in self.branches)

    @property
    def n_hidden(self) -> int:
        """The grown neurons in each network of the last model."""
        pairs = zip(self.branches, self._shares, strict=False)
        return sum(branch.n_hidden(branch.best) for branch, share in pairs if share)

    @property
    def done(self) -> bool:
        return all(branch.ended for branch in self.branches)

    def grow(self, run: Runner) -> None:
        """Run one stage."""
        number = len(self.models)
        growing = [branch for branch in self.branches if not branch.ended]
        jobs = [
            branch.next_job(self.data, self._plateau(branch, number))
            for branch in growing
        ]
        seconds = self.deadline - time.monotonic()
        results = run(jobs, seconds if number else max(seconds, FIRST_STAGE_SECONDS))
        for branch, job, outcomes in zip(growing, jobs, results, strict=True):
            kept = branch.add_stage(job, outcomes, self.data)
            self._judge(branch, [k.held_raw for k in kept if k.held_raw is not None])
        self._update_model()
        if self.judge and self.held_loss < PLATEAU * self.judge.baseline:
            self._plateau_ended = min(self._plateau_ended, number)
        for branch in growing:
            branch.ended = branch.ended or self._reason_to_end(branch)

    def refit(self, run: Runner) -> None:
        """Let the last model's networks learn the rows that they held out."""
        seconds = self.deadline - time.monotonic()
        has_folds = len(self.data.train[0]) < len(self.data.train[-1])
        if not (self.variant.blend and has_folds and seconds > 0):
            return
        used = [
            (index, branch)
            for index, branch in enumerate(self.branches)
            if self._shares[index] and (branch.best or not branch.trunk)
        ]
        jobs = [b.refit_job(self.data, self._plateau(b, b.best)) for _, b in used]
        members = list(self.models[-1]["members"])
        for (index, _), job, outcomes in zip(
            used, jobs, run(jobs, seconds), strict=True
        ):
            self.n_refit_epochs += sum(outcome.n_epochs for outcome in outcomes)
            if all(
                o.stop != "max_time" and np.isfinite(o.train_loss) for o in outcomes
            ):
                place = np.count_nonzero(self._shares[:index])
                weights = np.stack([outcome.weights for outcome in outcomes])
                network = replace(job.network, weights=weights)
                members[place] = members[place] | {"network": vars(network)}
        self.models[-1] = self.models[-1] | {"members": members}

    def _plateau(self, branch: Branch, stage: int) -> bool:
        # A linear model at chance says little, so the first block has its turn first.
        last = min(self._plateau_ended, branch.recipe.plateau)
        if self.judge is None or not 2 <= stage <= last:
            return False
        learnt = np.mean(branch.stages[stage - 1].train_loss)
        return bool(learnt > BY_HEART * self.judge.baseline)

    def _judge(self, branch: Branch, held_raws: list[np.ndarray]) -> None:
        """Decide whether the branch's newest stage is its best."""
        number, stage = len(branch.stages) - 1, branch.stages[-1]
        if self.judge is None:
            before = np.mean(branch.stages[branch.best].train_loss)
            sound = "max_time" not in stage.stop or np.mean(stage.train_loss) < before
            if sound and branch.ended != "non_finite":
                branch.best = number
            return
        raw = self.judge.pool(held_raws)
        loss = self.judge.loss(raw)
        if self.variant.blend and np.isfinite(loss):
            loss = self.judge.fit([raw]).loss
        branch.held_losses.append(loss)
        gain = branch.held_losses[branch.best] - loss
        if branch.held_raw is None or gain > self.judge.least_gain(branch.held_raw):
            branch.best, branch.held_raw = number, raw

    def _update_model(self) -> None:
        """Append the model that the branches' best stages make together."""
        members = [
            _member(b.recipe.name, b.recipe.view, b.stages[b.best].network)
            for b in self.branches
        ]
        raws = [b.held_raw for b in self.branches if b.held_raw is not None]
        if self.incumbent:
            members.append(_member("trunk", "trunk", self.incumbent.network))
            raws += [self.judge.pool(self.incumbent.held_raws)] if self.judge else []
        blend = self._blend(raws, len(members))
        if self.judge:
            self.held_raw = blend.apply(raws)
            self.held_loss = self.judge.loss(self.held_raw)
        self._shares = blend.shares
        shared = zip(members, blend.shares.tolist(), strict=True)
        kept = [member | {"share": share} for member, share in shared if share]
        self.models.append({"members": kept, "offset": blend.offset})

    def _blend(self, raws: list[np.ndarray], n_members: int) -> Blend:
        """Weigh the members, of which the last is the incumbent, if there is one."""

        def only(index: int) -> Blend:
            return Blend(np.eye(n_members)[index], np.zeros(len(self.data.y)), np.nan)

        if self.incumbent and not self.models:
            return only(-1)
        if not (self.judge and self.variant.blend):
            return only(0)
        sizes = [branch.n_hidden(branch.best) for branch in self.branches] + [0]
        blend = self.judge.choose(raws, sizes, self.variant.max_hidden or np.inf)
        if not self.incumbent:
            return blend
        evidence = self.judge.evidence(blend.apply(raws), raws[-1])
        return only(-1) if evidence < MIN_EVIDENCE else blend

    def _reason_to_end(self, branch: Branch) -> str | None:
        number = len(branch.stages) - 1
        if time.monotonic() > self.deadline:
            return "max_time"
        if self.judge is None:
            return None
        if self.held_loss <= EXACT * self.judge.baseline:
            return "exact"
        if self._plateau(branch, number + 1) or number < 2:
            return None
        if number - branch.best >= branch.recipe.patience:
            return "no_gain"
        # A branch that the blend leaves out goes on only if its pace would catch up.
        before, now = branch.held_losses[-2:]
        unused = not self._shares[self.branches.index(branch)]
        if unused and now * min(now / before, 1) ** 2 > 1.1 * self.held_loss:
            return "outpaced"
        return None

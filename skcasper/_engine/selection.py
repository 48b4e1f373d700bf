"""The rules that choose each branch's size, weigh the branches and end their growth."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .blend import Blend, Judge
from .branch import Branch
from .committee import Committee, Member

# Below this share of a constant model's loss, what is left is the rounding of float32.
EXACT = 1e-11
# Sizes and epochs were chosen on the held-out rows too. So beside a constant, a blend gains
# by chance this many times what fitting its shares explains.
CHOICES = 2


class HeldScores(NamedTuple):
    rows: np.ndarray  # (n_held,)
    raw: np.ndarray  # (n_outputs, n_held)


class Incumbent(NamedTuple):
    """A trained model that is the first one, before anything has grown.

    Attributes
    ----------
    committee : Committee
    held_raws : list of list of ndarray
        For each member and each entry of ``Data.held``, raw scores that are not optimistic.
    min_evidence : float
        Standard errors by which another model must beat it on those rows to replace it.
    """

    committee: Committee
    held_raws: list[list[np.ndarray]]
    min_evidence: float


@dataclass(frozen=True)
class Criteria:
    """What counts as progress on held-out rows.

    Attributes
    ----------
    min_gain : float
        The share by which a stage must lower the loss to be worth its neurons.
    plateau : float
        While the loss is above this share of a constant model's, growth is on a plateau:
        stages train longer, and a lack of progress does not end it.
    evidence : float
        A smaller gain of this many standard errors ends a plateau too: the signal is weak.
    by_heart : float
        A branch whose training loss is below this share has learnt its rows by heart.
        Longer training will not help it off a plateau.
    """

    min_gain: float
    plateau: float
    by_heart: float
    evidence: float = np.inf


@dataclass(frozen=True)
class Blending:
    """Which members a blend keeps.

    Attributes
    ----------
    min_part : float
        A member with less than this part of all shares is not worth its time to predict.
    max_lag : float
        A branch that the blend leaves out goes on only if two more stages at its present
        pace would bring its loss within this factor of the blend's.
    max_hidden : float
        A bound on the grown neurons of all members together.
    """

    min_part: float
    max_lag: float
    max_hidden: float = np.inf


class Selection:
    """Without held-out rows, the model is the first branch's newest sound stage.

    Attributes
    ----------
    best : dict of Branch to int
        The stage that each branch puts forward.
    used : list of Branch
        The branches in the last committee, in the order of its members.
    keeps_incumbent : bool
        Whether the last committee is the incumbent, unchanged.
    """

    def __init__(
        self, branches: list[Branch], incumbent: Incumbent | None = None
    ) -> None:
        self.branches, self.incumbent = branches, incumbent
        self.best = dict.fromkeys(branches, 0)
        self.used: list[Branch] = []
        self.keeps_incumbent = False
        self._unchanged = None
        if incumbent:
            shares = [0.0] * len(branches) + [
                m.share for m in incumbent.committee.members
            ]
            self._unchanged = Blend(
                np.array(shares), incumbent.committee.offset, np.nan
            )

    def review(self, branch: Branch, held_raws: list[np.ndarray]) -> None:
        """Decide whether the branch's newest stage is its best."""
        stage = branch.stages[-1]
        best = branch.stages[self.best[branch]]
        gained = np.mean(stage.train_loss) < np.mean(best.train_loss)
        if ("max_time" not in stage.stop or gained) and branch.ended != "non_finite":
            self.best[branch] = len(branch.stages) - 1

    def choose(self, number: int) -> Committee:
        """Return the best model after stage ``number``."""
        members = [
            Member(
                branch.recipe.name,
                branch.recipe.design,
                branch.stages[best].network,
                n_trunk=branch.layout.n_trunk,
            )
            for branch, best in self.best.items()
        ]
        members += self.incumbent.committee.members if self.incumbent else ()
        blend = (
            self._unchanged if self._unchanged and not number else self._weigh(members)
        )
        self._note(blend, number)
        self.keeps_incumbent = blend is self._unchanged
        shares = blend.shares.tolist()
        self.used = [
            b for b, share in zip(self.branches, shares, strict=False) if share
        ]
        pairs = zip(members, shares, strict=True)
        kept = tuple(replace(member, share=share) for member, share in pairs if share)
        return Committee(kept, blend.offset)

    def occasion(
        self, branch: Branch, number: int, closing: bool = False
    ) -> dict[str, Any]:
        """Return what the `Plan` of the branch's stage ``number`` says about progress."""
        if not number:
            return {}
        left = np.mean(branch.stages[number - 1].train_loss)
        return {"noise": min(left / (branch.data.constant_loss + 1e-30), 1)}

    def reason_to_end(self, branch: Branch) -> str | None:
        """Say why the branch should grow no more, if it should not."""
        return None

    def held_out(self) -> HeldScores | None:
        """Return the last committee's raw scores for any held-out rows."""
        return None

    def _weigh(self, members: list[Member]) -> Blend:
        offset = np.zeros(len(self.branches[0].data.y))
        return Blend(np.eye(len(members))[0], offset, np.nan)

    def _note(self, blend: Blend, number: int) -> None:
        """Take note of the blend that was chosen."""


class BestStage(Selection):
    """The model is the first branch's stage of lowest held-out loss."""

    def __init__(
        self, branches: list[Branch], incumbent: Incumbent | None, criteria: Criteria
    ) -> None:
        super().__init__(branches, incumbent)
        self._criteria = criteria
        self._judge = Judge(branches[0].data)
        # Each branch's loss at every stage, and the raw scores of its best one.
        self._losses: dict[Branch, list[float]] = {branch: [] for branch in branches}
        self._raws: dict[Branch, np.ndarray] = {}
        self._incumbent_raws = list(
            map(self._judge.pool, incumbent.held_raws if incumbent else [])
        )
        self._loss = np.inf
        self._plateau_ended = np.inf

    def review(self, branch: Branch, held_raws: list[np.ndarray]) -> None:
        judge, losses = self._judge, self._losses[branch]
        raw = judge.pool(held_raws)
        losses.append(self._stage_loss(judge.sample(raw)))
        best = judge.sample(self._raws.setdefault(branch, raw))
        gain = losses[self.best[branch]] - losses[-1]
        if gain > self._criteria.min_gain * judge.typical_loss(best):
            self.best[branch], self._raws[branch] = len(losses) - 1, raw

    def held_out(self) -> HeldScores:
        return HeldScores(self._judge.rows, self._blend.apply(self._held_raws()))

    def occasion(
        self, branch: Branch, number: int, closing: bool = False
    ) -> dict[str, Any]:
        baseline = self._judge.baseline + 1e-30
        left = min([baseline, *self._losses[branch][: number + closing]]) / baseline
        plateau = self._on_plateau(branch, number)
        # Before the first block, and on a plateau, the loss says nothing about the noise.
        unknown = (plateau or not number) and not closing
        return {"plateau": plateau, "noise": 0.0 if unknown else left}

    def _on_plateau(self, branch: Branch, number: int) -> bool:
        """Say whether nothing had been learnt before the branch's stage ``number``."""
        # A linear model at chance says little, so the first block has its turn first.
        if not 2 <= number <= min(self._plateau_ended, branch.recipe.plateau):
            return False
        learnt = np.mean(branch.stages[number - 1].train_loss)
        return bool(learnt > self._criteria.by_heart * self._judge.baseline)

    def reason_to_end(self, branch: Branch) -> str | None:
        number = len(branch.stages) - 1
        if self._loss <= EXACT * self._judge.baseline:
            return "exact"
        if not number or self._on_plateau(branch, number + 1):
            return None
        # The stage that leaves a plateau has seldom learnt all that lies beyond it.
        if number == self._plateau_ended == self.best[branch]:
            return None
        # More neurons will not help networks that overfit already.
        if branch.stages[-1].overfitted:
            return "no_gain"
        if number < 2 and branch.recipe.patience:
            return None
        if number - self.best[branch] >= branch.recipe.patience:
            return "no_gain"
        return "outpaced" if self._outpaced(branch) else None

    def _stage_loss(self, raw: np.ndarray) -> float:
        return self._judge.loss(raw)

    def _outpaced(self, branch: Branch) -> bool:
        return False

    def _held_raws(self) -> list[np.ndarray]:
        """Return the held-out raw scores of each member that `choose` may keep."""
        raws = [self._raws[branch] for branch in self.branches]
        return raws + self._incumbent_raws

    def _samples(self) -> list[np.ndarray]:
        return list(map(self._judge.sample, self._held_raws()))

    def _weigh(self, members: list[Member]) -> Blend:
        blend, optimism = self._propose(members)
        raws = self._samples()
        if not (self.incumbent and self._unchanged):
            return blend
        evidence = self._judge.evidence(
            blend.apply(raws), self._unchanged.apply(raws), optimism
        )
        return self._unchanged if evidence < self.incumbent.min_evidence else blend

    def _propose(self, members: list[Member]) -> tuple[Blend, float]:
        """Return a blend, and by how much its held-out loss is too low."""
        return super()._weigh(members), 0.0

    def _note(self, blend: Blend, number: int) -> None:
        raw = blend.apply(self._samples())
        self._blend, self._loss = blend, self._judge.loss(raw)
        criteria, judge = self._criteria, self._judge
        constant = np.broadcast_to(self.branches[0].data.constant[:, None], raw.shape)
        if (
            self._loss < criteria.plateau * judge.baseline
            or judge.evidence(raw, constant) > criteria.evidence
        ):
            self._plateau_ended = min(self._plateau_ended, number)


class Blended(BestStage):
    """The model weighs every branch's best stage, for the lowest held-out loss."""

    def __init__(
        self,
        branches: list[Branch],
        incumbent: Incumbent | None,
        criteria: Criteria,
        blending: Blending,
    ) -> None:
        super().__init__(branches, incumbent, criteria)
        self._blending = blending
        data = branches[0].data
        constant = Blend(np.zeros(len(branches)), data.constant, np.nan)
        # The judge's smoothed targets hold a classifier's shares back already.
        self._constant = None if data.loss.classifies else constant

    def _stage_loss(self, raw: np.ndarray) -> float:
        loss = self._judge.loss(raw)
        return self._judge.fit([raw]).loss if np.isfinite(loss) else loss

    def _propose(self, members: list[Member]) -> tuple[Blend, float]:
        judge = self._judge
        raws = self._samples()
        rules = self._blending
        sizes = np.array([member.n_grown for member in members])
        blend = judge.choose(raws, sizes.tolist(), rules.max_hidden, rules.min_part)
        raw = blend.apply(raws)
        optimism = judge.optimism(blend, raw)
        # The first branch has gone on from any incumbent, and needs no shares.
        anchor = Selection._weigh(self, members) if self.incumbent else self._constant
        if not anchor or sizes @ (blend.shares + anchor.shares > 0) > rules.max_hidden:
            return blend, optimism
        # On few rows the blend leans on that, or on a constant, by as much of its own
        # gain as chance explains.
        gain = judge.loss(anchor.apply(raws)) - judge.loss(raw)
        chance = optimism if self.incumbent else CHOICES * optimism
        kept = 1 - chance / max(gain, chance)
        kept = 1 if kept > 1 - rules.min_part else kept
        shares = kept * blend.shares + (1 - kept) * anchor.shares
        offset = kept * blend.offset + (1 - kept) * anchor.offset
        return Blend(shares, offset, np.nan), kept * optimism

    def _outpaced(self, branch: Branch) -> bool:
        before, now = self._losses[branch][-2:]
        foreseen = now * min(now / before, 1) ** 2
        return (
            branch not in self.used and foreseen > self._blending.max_lag * self._loss
        )

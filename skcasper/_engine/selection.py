"""The rules that choose each branch's size, weigh the branches and end their growth."""

from typing import Any, NamedTuple

import numpy as np

from .. import _tuning as tuning
from .branch import Branch
from .ensemble import Ensemble, Member
from .validation import Blend, Validation

# Below this share of a constant model's loss, what is left is the rounding of float32.
EXACT = 1e-11
# Sizes and epochs were chosen on the held-out rows too. So beside a constant, a blend gains
# by chance this many times what fitting its shares explains.
CHOICES = 2


class ValidationScores(NamedTuple):
    rows: np.ndarray  # (n_held,)
    raw: np.ndarray  # (n_outputs, n_held)


class Baseline(NamedTuple):
    """A trained model that is the first one, before anything has grown.

    Attributes
    ----------
    ensemble : Ensemble
    val_raws : list of list of ndarray
        For each member and each entry of ``Data.val``, raw scores that are not optimistic.
    min_evidence : float
        Standard errors by which another model must beat it on those rows to replace it.
    """

    ensemble: Ensemble
    val_raws: list[list[np.ndarray]]
    min_evidence: float


class Selection:
    """Without held-out rows, the model is the first branch's newest sound stage.

    Attributes
    ----------
    best : dict of Branch to int
        The stage that each branch puts forward.
    used : list of Branch
        The branches in the last ensemble, in the order of its members.
    keeps_baseline : bool
        Whether the last ensemble is the baseline, unchanged.
    """

    def __init__(
        self, branches: list[Branch], baseline: Baseline | None = None
    ) -> None:
        self.branches, self.baseline = branches, baseline
        self.best = dict.fromkeys(branches, 0)
        self.used: list[Branch] = []
        self.keeps_baseline = False
        self._unchanged = None
        if baseline:
            shares = [0.0] * len(branches) + [
                m.share for m in baseline.ensemble.members
            ]
            self._unchanged = Blend(np.array(shares), baseline.ensemble.offset, np.nan)

    def review(self, branch: Branch, val_raws: list[np.ndarray]) -> None:
        """Decide whether the branch's newest stage is its best."""
        stage = branch.stages[-1]
        best = branch.stages[self.best[branch]]
        gained = np.mean(stage.train_loss) < np.mean(best.train_loss)
        if ("max_time" not in stage.stop or gained) and branch.ended != "non_finite":
            self.best[branch] = len(branch.stages) - 1

    def choose(self, number: int) -> Ensemble:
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
        members += self.baseline.ensemble.members if self.baseline else ()
        blend = (
            self._unchanged if self._unchanged and not number else self._weigh(members)
        )
        self._note(blend, number)
        self.keeps_baseline = blend is self._unchanged
        shares = blend.shares.tolist()
        self.used = [
            b for b, share in zip(self.branches, shares, strict=False) if share
        ]
        return blend.ensemble(members)

    def context(
        self, branch: Branch, number: int, refit: bool = False
    ) -> dict[str, Any]:
        """Return what the `Plan` of the branch's stage ``number`` says about progress."""
        if not number:
            return {}
        left = np.mean(branch.stages[number - 1].train_loss)
        return {"noise": min(left / (branch.data.constant_loss + 1e-30), 1)}

    def reason_to_end(self, branch: Branch) -> str | None:
        """Say why the branch should grow no more, if it should not."""
        return None

    def validation_scores(self) -> ValidationScores | None:
        """Return the last ensemble's raw scores for any held-out rows."""
        return None

    def _weigh(self, members: list[Member]) -> Blend:
        offset = np.zeros(len(self.branches[0].data.y))
        return Blend(np.eye(len(members))[0], offset, np.nan)

    def _note(self, blend: Blend, number: int) -> None:
        """Take note of the blend that was chosen."""


class BestStage(Selection):
    """The model is the first branch's stage of lowest validation loss.

    Attributes
    ----------
    min_gain : float
        The share by which a stage must lower the loss to be worth its neurons.
    plateau : float
        While the loss is above this share of a constant model's, growth is on a plateau:
        stages train longer, and a lack of progress does not end it.
    evidence : float
        A smaller gain of this many standard errors ends a plateau too: the signal is weak.
    """

    min_gain, plateau, evidence = 0.003, 0.9, np.inf

    def __init__(self, branches: list[Branch], baseline: Baseline | None) -> None:
        super().__init__(branches, baseline)
        self._blend = Blend(np.zeros(0), branches[0].data.constant, np.nan)
        self._validation = Validation(branches[0].data)
        # Each branch's loss at every stage, and the raw scores of its best one.
        self._losses: dict[Branch, list[float]] = {branch: [] for branch in branches}
        self._raws: dict[Branch, np.ndarray] = {}
        self._baseline_raws = list(
            map(self._validation.pool, baseline.val_raws if baseline else [])
        )
        self._loss = np.inf
        self._plateau_ended = np.inf

    def review(self, branch: Branch, val_raws: list[np.ndarray]) -> None:
        validation, losses = self._validation, self._losses[branch]
        raw = validation.pool(val_raws)
        losses.append(self._stage_loss(validation.sample(raw)))
        best = validation.sample(self._raws.setdefault(branch, raw))
        gain = losses[self.best[branch]] - losses[-1]
        if gain > self.min_gain * validation.typical_loss(best):
            self.best[branch], self._raws[branch] = len(losses) - 1, raw

    def validation_scores(self) -> ValidationScores:
        return ValidationScores(
            self._validation.rows, self._blend.apply(self._val_raws())
        )

    def context(
        self, branch: Branch, number: int, refit: bool = False
    ) -> dict[str, Any]:
        constant_loss = self._validation.constant_loss + 1e-30
        left = (
            min([constant_loss, *self._losses[branch][: number + refit]])
            / constant_loss
        )
        plateau = self._on_plateau(branch, number)
        # Before the first block, and on a plateau, the loss says nothing about the noise.
        unknown = (plateau or not number) and not refit
        return {"plateau": plateau, "noise": 0.0 if unknown else left}

    def _on_plateau(self, branch: Branch, number: int) -> bool:
        """Say whether nothing had been learnt before the branch's stage ``number``."""
        # A linear model at chance says little, so the first block has its turn first.
        if not 2 <= number <= min(self._plateau_ended, branch.recipe.plateau):
            return False
        learnt = np.mean(branch.stages[number - 1].train_loss)
        return bool(learnt > tuning.BY_HEART * self._validation.constant_loss)

    def reason_to_end(self, branch: Branch) -> str | None:
        number = len(branch.stages) - 1
        if self._loss <= EXACT * self._validation.constant_loss:
            return "exact"
        if not number or self._on_plateau(branch, number + 1):
            return None
        # The stage that leaves a plateau has seldom learnt all that lies beyond it.
        if number == self._plateau_ended == self.best[branch]:
            return None
        # More neurons will not help networks that overfit already.
        if branch.stages[-1].overfitted:
            return "no_gain"
        return None if self._is_promising(branch) else "no_gain"

    def _is_promising(self, branch: Branch) -> bool:
        number = len(branch.stages) - 1
        return number < 2 or number - self.best[branch] < branch.recipe.patience

    def _stage_loss(self, raw: np.ndarray) -> float:
        return self._validation.loss(raw)

    def _val_raws(self) -> list[np.ndarray]:
        """Return the held-out raw scores of each member that `choose` may keep."""
        raws = [self._raws[branch] for branch in self.branches]
        return raws + self._baseline_raws

    def _samples(self) -> list[np.ndarray]:
        return list(map(self._validation.sample, self._val_raws()))

    def _weigh(self, members: list[Member]) -> Blend:
        raws = self._samples()
        blend, optimism = self._propose(members, raws)
        if not (self.baseline and self._unchanged):
            return blend
        evidence = self._validation.evidence(
            blend.apply(raws), self._unchanged.apply(raws), optimism
        )
        return self._unchanged if evidence < self.baseline.min_evidence else blend

    def _propose(
        self, members: list[Member], raws: list[np.ndarray]
    ) -> tuple[Blend, float]:
        """Return a blend, and by how much its held-out loss is too low."""
        return super()._weigh(members), 0.0

    def _note(self, blend: Blend, number: int) -> None:
        raw = blend.apply(self._samples())
        self._blend, self._loss = blend, self._validation.loss(raw)
        validation = self._validation
        constant = np.broadcast_to(self.branches[0].data.constant[:, None], raw.shape)
        if (
            self._loss < self.plateau * validation.constant_loss
            or validation.evidence(raw, constant) > self.evidence
        ):
            self._plateau_ended = min(self._plateau_ended, number)


class Blended(BestStage):
    """The model weighs every branch's best stage, for the lowest held-out loss."""

    min_gain, plateau, evidence = tuning.MIN_GAIN, tuning.PLATEAU, tuning.WEAK_EVIDENCE

    def __init__(
        self, branches: list[Branch], baseline: Baseline | None, max_hidden: float
    ) -> None:
        """``max_hidden`` bounds the grown neurons of all members together."""
        super().__init__(branches, baseline)
        self._max_hidden = max_hidden
        data = branches[0].data
        constant = Blend(np.zeros(len(branches)), data.constant, np.nan)
        # The validation's smoothed targets hold a classifier's shares back already.
        self._constant = None if data.loss.classifies else constant

    def _stage_loss(self, raw: np.ndarray) -> float:
        loss = self._validation.loss(raw)
        return self._validation.fit([raw]).loss if np.isfinite(loss) else loss

    def _propose(
        self, members: list[Member], raws: list[np.ndarray]
    ) -> tuple[Blend, float]:
        validation = self._validation
        sizes = np.array([member.n_grown for member in members])
        blend = validation.choose(
            raws, sizes.tolist(), self._max_hidden, tuning.MIN_SHARE
        )
        raw = blend.apply(raws)
        optimism = validation.optimism(blend, raw)
        # The first branch has gone on from any baseline, and needs no shares.
        anchor = Selection._weigh(self, members) if self.baseline else self._constant
        if not anchor or sizes @ (blend.shares + anchor.shares > 0) > self._max_hidden:
            return blend, optimism
        # On few rows the blend leans on that, or on a constant, by as much of its own
        # gain as chance explains.
        gain = validation.loss(anchor.apply(raws)) - validation.loss(raw)
        chance = optimism if self.baseline else CHOICES * optimism
        kept = 1 - chance / max(gain, chance)
        kept = 1 if kept > 1 - tuning.MIN_SHARE else kept
        return blend.towards(anchor, kept), kept * optimism

    def reason_to_end(self, branch: Branch) -> str | None:
        number = len(branch.stages) - 1
        reason = super().reason_to_end(branch)
        if reason or not number or number <= self._plateau_ended > 1:
            return reason
        before, now = self._losses[branch][-2:]
        if branch.recipe.stretch == 1:
            foreseen = now * min(now / before, 1) ** 2
            behind = number > 1 and branch not in self.used
            behind &= foreseen > tuning.MAX_LAG * self._loss
        else:
            # Of the branches whose stages double in cost, only the best goes on.
            rivals = (b for b in self.branches if b.recipe.stretch > 1)
            behind = branch is not min(rivals, key=lambda b: min(self._losses[b]))
            behind |= now * (1 - self._promise(branch)) > tuning.MAX_LAG * self._loss
        return "outpaced" if behind else None

    def _is_promising(self, branch: Branch) -> bool:
        if branch.recipe.stretch == 1:
            return super()._is_promising(branch)
        number = len(branch.stages) - 1
        if self._max_hidden < np.inf:  # the user has said how much time is well spent
            return number == self.best[branch]
        needed = tuning.MIN_PROMISE * tuning.PROMISE_RISE ** (number - 1)
        return self._promise(branch) > needed

    def _promise(self, branch: Branch) -> float:
        """Return a bound on the share of the loss that one more doubling would gain.

        It is the last stage's gain, discounted as far as the networks fit their own rows
        better than others, have more weights than rows, or leave next to nothing.
        """
        before, now = self._losses[branch][-2:]
        stage, data = branch.stages[-1], branch.data
        floor = branch.recipe.solver.least_loss(data)
        train, val = (
            np.mean(own) - floor for own in (stage.train_loss, stage.val_loss)
        )
        generalised = np.clip(train / max(val, 1e-30), 0, 1)
        rows_per_weight = len(data.train[0]) / np.count_nonzero(stage.network.links)
        gain = 1 - now / max(before, 1e-30)
        gain *= now / (now + tuning.NEGLIGIBLE * self._validation.constant_loss + 1e-30)
        return float(gain * generalised**2 * min(rows_per_weight, 1) ** 0.5)

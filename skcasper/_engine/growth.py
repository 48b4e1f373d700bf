"""The growth loop: train a stage of every branch, and let the selection review it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .ensemble import Ensemble
from .selection import Selection
from .solver import Job
from .workers import Outcome

# The first stage may take this long whatever the time limit, as a model must exist.
FIRST_STAGE_SECONDS = 0.5
# Of a longer limit it gets this share, as hidden neurons make better use of the rest.
FIRST_STAGE_SHARE = 0.2

type Runner = Callable[[Sequence[Job], float], list[list[Outcome]]]


class Growth:
    """The state of one fit.

    Attributes
    ----------
    selection : Selection
    branches : list of Branch
    ensembles : list of Ensemble
        The best model after each stage.
    """

    def __init__(self, selection: Selection, deadline: float = np.inf) -> None:
        self.selection, self.branches = selection, selection.branches
        self.ensembles: list[Ensemble] = []
        self._deadline = deadline
        self._n_refit_epochs = 0

    @property
    def max_stages(self) -> int:
        return max(len(branch.sizes) for branch in self.branches)

    @property
    def n_epochs(self) -> int:
        """Epochs so far, of all networks and candidates."""
        stages = (stage for branch in self.branches for stage in branch.stages)
        return self._n_refit_epochs + sum(stage.n_spent for stage in stages)

    @property
    def done(self) -> bool:
        return all(branch.ended for branch in self.branches)

    def next_jobs(self) -> list[Job]:
        number = len(self.ensembles)
        growing = (branch for branch in self.branches if not branch.ended)
        return [b.next_job(**self.selection.context(b, number)) for b in growing]

    def grow(self, jobs: list[Job], run: Runner) -> None:
        """Run one stage, given its `next_jobs`."""
        selection = self.selection
        number = len(self.ensembles)
        growing = [branch for branch in self.branches if not branch.ended]
        seconds = self._deadline - time.perf_counter()
        if not number and self.max_stages > 1:
            seconds *= FIRST_STAGE_SHARE
        results = run(jobs, seconds if number else max(seconds, FIRST_STAGE_SECONDS))
        for branch, job, outcomes in zip(growing, jobs, results, strict=True):
            selection.review(branch, branch.add_stage(job, outcomes))
        self.ensembles.append(selection.choose(number))
        late = "max_time" if time.perf_counter() > self._deadline else None
        for branch in growing:
            cut = number and "max_time" in branch.stages[-1].stop
            reason = branch.ended or selection.reason_to_end(branch) or late
            branch.ended = "max_time" if cut else reason

    def refit(self, run: Runner) -> None:
        """Let the last model's members learn all rows, if there is time."""
        selection = self.selection
        seconds = self._deadline - time.perf_counter()
        jobs = {}
        for place, branch in enumerate(selection.used if seconds > 0 else []):
            best = selection.best[branch]
            context = selection.context(branch, best, refit=True)
            if job := branch.refit_job(best, **context):
                jobs[place] = job
        members = list(self.ensembles[-1].members)
        results = run(list(jobs.values()), seconds)
        for (place, job), outcomes in zip(jobs.items(), results, strict=True):
            self._n_refit_epochs += sum(outcome.n_epochs for outcome in outcomes)
            network, kept = selection.used[place].winners(job, outcomes)
            if all(np.isfinite(k.train_loss) for k in kept):
                members[place] = replace(members[place], network=network)
        self.ensembles[-1] = replace(self.ensembles[-1], members=tuple(members))

"""Stops a sweep of a script or a function whose results cannot be trusted."""

from dataclasses import replace

from sweeps.backends.packs import Interim, Pack, PackResult
from sweeps.errors import SweepFailed, listing
from sweeps.executors.base import Packs
from sweeps.ledger.database import Ledger
from sweeps.records import Outcome, Predicted, Project, Trial
from sweeps.records.wording import joined, score_text
from sweeps.usercode.outside import with_reads
from sweeps.verdict.advice import one_for_each_run

_TRIALS_TO_AGREE = 8
_CHECKPOINTS = (".ckpt", ".h5", ".keras", ".pkl", ".pt", ".pth", ".pth.tar", ".safetensors")


class Guarded:
    """Hands out the same packs, and looks at each result before and after it is recorded."""

    def __init__(self, packs: Packs, ledger: Ledger, project: Project) -> None:
        self._packs, self._ledger, self._project = packs, ledger, project
        self._may_all_agree = True

    @property
    def finished(self) -> bool:
        return self._packs.finished

    def next_pack(self) -> Pack | None:
        return self._packs.next_pack()

    def note(self, pack: Pack, interim: Interim) -> None:
        self._packs.note(pack, interim)

    def lost(self, pack: Pack, cause: str) -> None:
        self._packs.lost(pack, cause)

    def record(self, pack: Pack, result: PackResult) -> None:
        if result.changed_input:
            raise SweepFailed(
                f"an input changed while {pack.label} ran: {result.changed_input}. Inputs are "
                "linked, so that is your own file. Put it back as it was, and run the same command "
                "to resume. If the trials write there, take that path out of project.inputs."
            )
        project = with_reads(self._project, result.read)
        if project is not self._project:
            self._ledger.set_project(project)
            self._project = project
        self._packs.record(pack, self._with_same_rows(pack, result))
        if pack.purpose == "search" and self._may_all_agree:
            self._stop_if_all_agree()

    def _with_same_rows(self, pack: Pack, result: PackResult) -> PackResult:
        """Record the rows of the first predictions, and fail any run that predicts other rows."""
        subject, outcome = self._ledger.header.subject, result.outcomes[0]
        has_diverged = outcome.state == "diverged" and not outcome.predicted
        if has_diverged or not any(result.payloads):
            return result
        if subject.predicted is None:
            if outcome.predicted:
                first = subject.model_copy(update={"predicted": outcome.predicted})
                self._ledger.replace_subject(first)
            return result
        difference = _difference(subject.predicted, outcome.predicted)
        if difference is None:
            return result
        error = (
            f"{difference}. Every run must predict the same rows, in the same order. So split the "
            "rows with a seed that is fixed, and neither shuffle nor drop any when you predict."
        )
        is_early = pack.numbers == [0] or len(self._ledger.training_keys()) < _TRIALS_TO_AGREE
        if pack.purpose == "search" and is_early and not self._ledger.runs():
            self._void("its runs did not all predict the same rows, so they do not count.")
            raise SweepFailed(f"in {pack.label}, {error} Then run the same command again.")
        failed = Outcome(state="failed", error=error, output=outcome.output)
        return replace(result, outcomes=[failed], payloads=[None])

    def _void(self, error: str) -> None:
        """With no result left, the next start takes a new snapshot and runs these trials again."""
        ended = [trial for trial in self._ledger.trials() if trial.ended]
        self._ledger.write_trials(_as_failed(trial, error) for trial in ended)
        self._ledger.forget_trainings()

    def _stop_if_all_agree(self) -> None:
        complete = one_for_each_run(self._ledger.header, self._ledger.trials())
        self._may_all_agree = all(_numbers(trial) == _numbers(complete[0]) for trial in complete)
        if not self._may_all_agree or len(complete) < _TRIALS_TO_AGREE:
            return
        self._void("it gave the same numbers as every other trial, so they do not count.")
        raise SweepFailed(self._explanation(complete))

    def _explanation(self, trials: list[Trial]) -> str:
        scores = [f"{name}={score_text(x)}" for name, x in trials[0].outcome.scores.items()]
        checkpoints = [name for name in self._project.files if name.endswith(_CHECKPOINTS)]
        such = f", such as {listing(checkpoints, 3)}" if checkpoints else ""
        return (
            f"{len(trials)} trials with different settings gave the same numbers "
            f"({listing(scores, 4)}), so the settings seem to have no effect. These may cause it:\n"
            f"  The training resumes from a checkpoint, or loads a cached result{such}. Name that "
            "in project.exclude.\n"
            "  It ignores the values that it is given, or a config file overrides them.\n"
            "  The score is too coarse to tell the settings apart. Report the loss too.\n"
            "Mend the cause, and run the same command again."
        )


def _difference(first: Predicted, now: Predicted | None) -> str | None:
    """Say how the rows of a run differ from those of the first."""
    if now is None or now.rows.keys() != first.rows.keys():
        return f"it did not give predictions for just the {joined(first.rows)} rows, as others did"
    for part, rows in first.rows.items():
        if now.rows[part] != rows:
            return (
                f"{part}_targets has {now.rows[part]:,} rows, and in an earlier run it had {rows:,}"
            )
        if now.targets[part] != first.targets[part]:
            return f"{part}_targets differ from those of an earlier run"
    if now.classes != first.classes:
        return f"the predictions have {now.classes} classes, and earlier ones had {first.classes}"
    return None


def _numbers(trial: Trial) -> object:
    return trial.outcome.scores, trial.outcome.series


def _as_failed(trial: Trial, error: str) -> Trial:
    failed = {"state": "failed", "error": error, "scores": {}, "files": 0}
    outcome = trial.outcome.model_copy(update=failed)
    return trial.model_copy(update={"outcome": outcome, "value": None, "reused": False})

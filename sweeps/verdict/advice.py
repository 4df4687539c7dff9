"""The warnings that any finished sweep can get. Each backend chooses among them, and adds more."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sweeps.errors import listing
from sweeps.records import ArmResult, BlendRun, FreshRun, Header, Run, Trial, identity
from sweeps.records.remedies import with_remedy
from sweeps.records.wording import settings_text, value_text
from sweeps.spec.space import setting_of
from sweeps.verdict.ranges import assignment, capped, numbers, widened
from sweeps.verdict.ranking import excess

_MANY_DIVERGED = 0.2


@dataclass(frozen=True)
class Findings:
    """All that is known of a sweep once its last pack has returned."""

    header: Header
    trials: Sequence[Trial]
    runs: Sequence[Run]
    best: Trial
    arms: Sequence[ArmResult] = ()


def one_for_each_run(header: Header, trials: Sequence[Trial]) -> list[Trial]:
    """Choose complete trials of a script that differ in its settings, and are read off alike."""
    axes = header.design.axes
    alike: dict[str, dict[str, Trial]] = {}
    for trial in trials:
        given = {key: x for key, x in trial.params.items() if axes[key].own}
        read_off = {key: x for key, x in trial.params.items() if key not in given}
        if trial.state == "complete":
            alike.setdefault(identity(read_off), {}).setdefault(identity(given), trial)
    return [*max(alike.values(), key=len, default={}).values()]


def many_diverged(found: Findings) -> Iterator[str]:
    """Warn of many diverged trials, and cut a key's range if most lie above all complete ones."""
    diverged = [trial for trial in found.trials if trial.state == "diverged"]
    if len(diverged) < _MANY_DIVERGED * len(found.trials):
        return
    axes = found.header.design.axes
    complete = [trial for trial in found.trials if trial.state == "complete"]
    text = (
        f"{len(diverged):,} of {len(found.trials):,} trials diverged: their score was not finite."
    )
    reached = {key: _values(complete, key) for key in axes}
    safe = {key: max(values) for key, values in reached.items() if values}
    above = {key: sum(x > most for x in _values(diverged, key)) for key, most in safe.items()}
    key = max(above, key=lambda key: above[key], default=None)
    if key and 2 * above[key] >= len(diverged):
        text += f" No trial with {key} above {value_text(safe[key])} completed. Stay below that:"
        yield with_remedy(text, [assignment(key, capped(axes[key], safe[key]))])
    else:
        yield text


def _values(trials: Sequence[Trial], key: str) -> list[float]:
    return numbers([trial.params.get(key) for trial in trials])


def failures(found: Findings) -> Iterator[str]:
    if failed := [trial for trial in found.trials if trial.outcome.error]:
        yield (
            f"{len(failed):,} of {len(found.trials):,} trials failed. The first error, in "
            f"trial {failed[0].number}: {failed[0].outcome.error}"
        )
    errors = []
    for run in found.runs:
        if run.outcome.error and isinstance(run, BlendRun) and run.learner:
            yield f"The blend's candidate {run.learner!r} failed: {run.outcome.error}"
        elif run.outcome.error:
            errors.append(run.outcome.error)
    if errors:
        yield f"{len(errors):,} runs on fresh seeds failed. The first error: {errors[0]}"


def unstable_winners(found: Findings, rate: str | None = None) -> Iterator[str]:
    """Warn of winners that lost some seeds. `rate` is the learning rate's key, if it is known."""
    ran = [run for run in found.runs if isinstance(run, FreshRun) and not run.outcome.is_skipped]
    lost = {identity(run.params) for run in ran if found.header.judged.metric not in run.test}
    unstable = [x for x in found.arms if x.state == "complete" and identity(x.params) in lost]
    if not unstable:
        return
    text = (
        f"The best settings for {listing(result.arm.name for result in unstable)} diverged or "
        "failed on some fresh seeds, and their score counts only the other seeds."
    )
    rates = numbers([result.params.get(rate) for result in unstable]) if rate else []
    if rate and rates:
        lower = capped(found.header.design.axes[rate], min(rates) / 3)
        yield with_remedy(f"{text} Lower the learning rate:", [assignment(rate, lower)])
    else:
        yield text


def beyond_limits(found: Findings) -> Iterator[str]:
    outcome = found.best.outcome
    if missed := [goal.metric for goal in found.header.goals if excess(outcome, [goal])]:
        yield with_remedy(
            "No trial meets the limits of search.within, so the nearest one was chosen. Sweep "
            "other settings, or accept what it reached:",
            [f"search.within.{metric}={outcome.measured(metric)}" for metric in missed],
        )


def nothing_pruned(found: Findings, lacking: str = "") -> Iterator[str]:
    """Warn that pruning was idle. `lacking` says what to do if trials reported at most once."""
    prune = found.header.spec.search.prune
    if not prune or any(trial.outcome.rungs for trial in found.trials):
        return
    text = (
        f"search.prune stopped no trial, since none went past {prune.after} epochs, "
        "where the first are compared."
    )
    outcome = found.best.outcome
    epochs = outcome.curves.epochs[-1] if outcome.curves else outcome.epochs
    if epochs >= 2:
        yield with_remedy(f"{text} Compare them sooner:", ["search.prune.after=1"])
    else:
        yield f"{text}{lacking}"


def at_edge(found: Findings) -> Iterator[str]:
    """Check the recommended settings. After a comparison, only methods that help count."""
    design = found.header.design
    best = {k: x for k, x in found.best.params.items() if not found.arms or k not in design.methods}
    for result in found.arms:
        key = result.arm.method
        helps = result.effect is not None and result.effect.verdict == "helps"
        if helps and result.arm.kind == "alone" and key and key in result.params:
            best[key] = result.params[key]
    # An ensemble is always best at its largest, and no range would end this warning.
    best.pop("ensemble_size", None)
    wider = {}
    for key, value in best.items():
        if axis := widened(design.axes[key], setting_of(key, design.axes[key]), value):
            wider[key] = axis
    if edges := settings_text({key: best[key] for key in wider}):
        yield with_remedy(
            f"The best value is at the edge of its range for {edges}, so a better one may lie "
            "outside it. Search further:",
            [assignment(key, axis) for key, axis in wider.items()],
        )

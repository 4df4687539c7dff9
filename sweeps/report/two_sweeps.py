"""What `compare` shows: how two sweeps differ in their settings and their results."""

from collections.abc import Iterator
from typing import Any

from rich.console import Console

from sweeps.ledger.snapshot import Snapshot
from sweeps.records import BASELINE, Difference, Samples
from sweeps.records.remedies import flow
from sweeps.records.wording import axis_text, score_text, settings_text
from sweeps.report.story import story_text
from sweeps.report.terminal import table
from sweeps.report.verdict import arm_rows, gain_cells
from sweeps.spec.changes import ABSENT, changed_keys, latest_tree
from sweeps.usercode.bundle import changed_files
from sweeps.verdict.pairing import paired_gain

# The loss of a target's logarithm, or a loss of the user's, is another quantity.
_CHANGE_THE_LOSS = {"data.log_target", "loss"}


def comparison_object(first: Snapshot, second: Snapshot) -> dict[str, Any]:
    """Return what `compare --json` prints. Each pair of values is in the order of the names."""
    gains = _gains(first, second)
    return {
        "names": [first.folder.name, second.folder.name],
        "settings": _settings(first, second),
        "verdicts": [story_text(first), story_text(second)],
        "scores": _scores(first, second),
        "gains": {name: gain.model_dump(mode="json") for name, gain in gains.items()},
        "pairing": _pairing(first, second),
    }


def print_comparison(console: Console, first: Snapshot, second: Snapshot) -> None:
    names = [first.folder.name, second.folder.name]
    gains = _gains(first, second)
    if gains:
        main_metric = next(iter(gains))
        console.print(_better(names, main_metric, gains[main_metric]), style="bold")
    console.print(_pairing(first, second))
    gained = (f">gain of {names[1]}", ">95% interval") if gains else ()
    scores = table("final score", *(f">{name}" for name in names), *gained)
    for metric, both in _scores(first, second).items():
        cells = gain_cells([gains[metric]], gains[metric]) if metric in gains else ()
        scores.add_row(metric, *("" if x is None else score_text(x) for x in both), *cells)
    settings = table("setting", *names)
    for key, written in _settings(first, second).items():
        settings.add_row(key, *("not set" if x is None else x for x in written))
    results = table("result", *names)
    columns = [dict(_results(sweep)) for sweep in (first, second)]
    for key in {**columns[0], **columns[1]}:
        results.add_row(key, *(column.get(key, "") for column in columns))
    for part in (scores, settings, results):
        if part.row_count:
            console.print("", part)
    if not settings.row_count:
        console.print("\nTheir settings are the same.")


def _better(names: list[str], metric: str, gain: Difference) -> str:
    first, second = names
    low, high = gain.interval
    if low > 0:
        return f"{second} is better than {first} in {metric}."
    if high < 0:
        return f"{first} is better than {second} in {metric}."
    return f"{first} and {second} cannot be told apart in {metric}."


def _settings(first: Snapshot, second: Snapshot) -> dict[str, list[str | None]]:
    """List the keys that differ. Params are compared as they ran, with their defaults."""
    found = {
        key: [_setting_text(was), _setting_text(now)]
        for key, was, now in changed_keys(_tree_as_run(first), _tree_as_run(second))
    }
    before, after = first.header.subject.code, second.header.subject.code
    if before and after:
        for file in changed_files(before, after):
            found[f"code of {file}"] = [
                "its own version" if file in code.files else None for code in (before, after)
            ]
    return found


def _tree_as_run(sweep: Snapshot) -> dict[str, Any]:
    tree = latest_tree(sweep.status)
    tree["search"].pop("reuse", None)
    axes = {key: axis_text(axis) for key, axis in sweep.header.design.axes.items()}
    keep = "blend" if sweep.header.design.blend else "best"
    tree |= {"name": "", "params": axes, "overrides": {}, "keep": keep}
    if data := sweep.header.subject.data:
        tree["data's checksum"] = data.checksum[:24]
    return tree


def _setting_text(value: object) -> str | None:
    if value is ABSENT:
        return None
    return value if isinstance(value, str) else flow(value)


def _scores(first: Snapshot, second: Snapshot) -> dict[str, list[float | None]]:
    before, after = (sweep.conclusion.test if sweep.conclusion else {} for sweep in (first, second))
    return {metric: [before.get(metric), after.get(metric)] for metric in before | after}


def _results(sweep: Snapshot) -> Iterator[tuple[str, str]]:
    yield "state", sweep.state
    yield "trials", f"{sweep.listed.trials:,}"
    if best := sweep.best:
        yield "best trial", settings_text(sweep.shown(best))
        yield "its score", f"{sweep.description.searched} {score_text(best.value or 0)}"
    if sweep.conclusion:
        for row in arm_rows(sweep.header, sweep.conclusion):
            if row.arm != BASELINE.name:
                gain = f", {row.gain} in {sweep.description.tested}" if row.gain else ""
                yield f"verdict on {row.arm}", f"{row.verdict}{gain}"


def _samples(first: Snapshot, second: Snapshot) -> tuple[Samples, Samples] | None:
    if not (first.conclusion and second.conclusion):
        return None
    before, after = first.conclusion.samples, second.conclusion.samples
    if before and after and (before.over, before.key) == (after.over, after.key):
        return before, after
    return None


def _gains(first: Snapshot, second: Snapshot) -> dict[str, Difference]:
    samples = _samples(first, second)
    if samples is None:
        return {}
    before, after = samples
    shared = [metric for metric in before.scores if metric in after.scores]
    if _CHANGE_THE_LOSS & _settings(first, second).keys():
        shared = [metric for metric in shared if metric != "loss"]
    return {metric: paired_gain(before, after, metric) for metric in shared}


def _pairing(first: Snapshot, second: Snapshot) -> str:
    """Say what the intervals rest on, or why there are none."""
    if both := _samples(first, second):
        if both[0].over == "seeds":
            seeds = min(samples.units for samples in both)
            return f"Both ran on the same {seeds} fresh seeds, which are paired."
        return (
            "Both models were scored on the same test rows, which are paired. The intervals cover "
            "the choice of those rows, and not the luck of each training."
        )
    for sweep in (first, second):
        start = f"There is no paired interval, since {sweep.folder.name}"
        if not sweep.conclusion:
            return f"{start} has not finished."
        if not sweep.conclusion.samples:
            return f"{start} has stored no scores to pair."
    return "There is no paired interval, since they were not scored on the same rows or seeds."

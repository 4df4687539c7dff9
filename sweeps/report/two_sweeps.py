"""What `compare` shows: how two sweeps differ in their settings and their results."""

from collections.abc import Iterator
from typing import Any

from rich.console import Console

from sweeps.ledger.snapshot import Snapshot
from sweeps.records import Difference, Samples
from sweeps.records.remedies import flow
from sweeps.records.wording import axis_text, score_text, settings_text
from sweeps.report.decision import headline
from sweeps.report.terminal import table
from sweeps.report.verdict import arm_rows, gain_cells
from sweeps.spec.changes import ABSENT, changed_keys, latest_tree
from sweeps.usercode.bundle import changed_files
from sweeps.verdict.pairing import paired_gain

# The loss of a target's logarithm, or a loss of the user's, is another quantity.
_CHANGE_THE_LOSS = {"data.log_target", "loss"}


def comparison_object(first: Snapshot, second: Snapshot) -> dict[str, Any]:
    """Return what `compare --json` prints. Each pair of values is in the order of the names."""
    settings, gains = _settings(first, second), _gains(first, second)
    return {
        "names": [first.folder.name, second.folder.name],
        "settings": settings,
        "verdicts": [x.conclusion and headline(x.header, x.conclusion) for x in (first, second)],
        "scores": _scores(first, second),
        "gains": {name: gain.model_dump(mode="json") for name, gain in gains.items()},
        "pairing": _pairing(first, second),
    }


def print_comparison(console: Console, first: Snapshot, second: Snapshot) -> None:
    names, gains = [first.folder.name, second.folder.name], _gains(first, second)
    if gains:
        console.print(_better(names, *next(iter(gains.items()))), style="bold")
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
    (low, high), (first, second) = gain.interval, names
    if low > 0 or high < 0:
        better, worse = (second, first) if low > 0 else (first, second)
        return f"{better} is better than {worse} in {metric}."
    return f"{first} and {second} cannot be told apart in {metric}."


def _settings(first: Snapshot, second: Snapshot) -> dict[str, list[str | None]]:
    """List the keys that differ. Params are compared as they ran, with their defaults."""

    def tree(sweep: Snapshot) -> dict[str, Any]:
        written, data = latest_tree(sweep.status), sweep.header.subject.data
        written["search"].pop("reuse", None)
        axes = {key: axis_text(axis) for key, axis in sweep.header.design.axes.items()}
        checksum = {"data's checksum": data.checksum[:24]} if data else {}
        keep = "blend" if sweep.header.design.blend else "best"
        return written | {"name": "", "params": axes, "overrides": {}, "keep": keep} | checksum

    found = {
        key: [None if x is ABSENT else x if isinstance(x, str) else flow(x) for x in both]
        for key, *both in changed_keys(tree(first), tree(second))
    }
    before, after = first.header.subject.code, second.header.subject.code
    for file in changed_files(before, after) if before and after else ():
        states = ("its own version" if file in x.files else None for x in (before, after) if x)
        found[f"code of {file}"] = [*states]
    return found


def _scores(first: Snapshot, second: Snapshot) -> dict[str, list[float | None]]:
    both = [x.conclusion.test if x.conclusion else {} for x in (first, second)]
    return {metric: [own.get(metric) for own in both] for metric in {**both[0], **both[1]}}


def _results(sweep: Snapshot) -> Iterator[tuple[str, str]]:
    yield "state", sweep.state
    yield "trials", f"{sweep.listed.trials:,}"
    if best := sweep.best:
        yield "best trial", settings_text(sweep.shown(best))
        yield "its score", f"{sweep.description.searched} {score_text(best.value or 0)}"
    for row in arm_rows(sweep.header, sweep.conclusion)[1:] if sweep.conclusion else ():
        gain = row.gain and f", {row.gain} in {sweep.description.tested}"
        yield f"verdict on {row.arm}", f"{row.verdict}{gain}"


def _samples(first: Snapshot, second: Snapshot) -> tuple[Samples, Samples] | None:
    before, after = (x.conclusion and x.conclusion.samples for x in (first, second))
    if before and after and (before.over, before.key) == (after.over, after.key):
        return before, after
    return None


def _gains(first: Snapshot, second: Snapshot) -> dict[str, Difference]:
    if not (both := _samples(first, second)):
        return {}
    unlike = {"loss"} if _CHANGE_THE_LOSS & _settings(first, second).keys() else set()
    shared = (x for x in both[0].scores if x in both[1].scores and x not in unlike)
    return {metric: paired_gain(*both, metric) for metric in shared}


def _pairing(first: Snapshot, second: Snapshot) -> str:
    """Say what the intervals rest on, or why there are none."""
    if both := _samples(first, second):
        if both[0].over == "seeds":
            return (
                f"Both ran on the same {min(x.units for x in both)} fresh seeds, which are paired."
            )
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

"""A sweep's progress or result, and the list of sweeps, for the terminal."""

import shlex
import time
from collections import Counter
from collections.abc import Iterator, Sequence

from rich.console import Console, RenderableType
from rich.text import Text

from sweeps.records import Trial
from sweeps.report.terminal import table
from sweeps.store.home import Home
from sweeps.store.stored import StoredSweep
from sweeps.wording import counted, score_text, settings_text


def print_sweep(console: Console, sweep: StoredSweep) -> None:
    for part in _parts(sweep):
        console.print(part, soft_wrap=isinstance(part, str))


def print_list(console: Console, sweeps: Sequence[StoredSweep]) -> None:
    rows = table("name", "state", ">trials", "best", "data", "started")
    for sweep in sweeps:
        best, header = sweep.best, sweep.header
        rows.add_row(
            sweep.folder.name,
            sweep.state,
            f"{sum(trial.state != 'pending' for trial in sweep.trials):,}",
            f"{header.metric} {score_text(best.outcome.scores[header.metric])}" if best else "",
            header.data.source,
            time.strftime("%Y-%m-%d %H:%M", time.localtime(header.created)),
        )
    console.print(rows)


def command(verb: str, sweep: StoredSweep, *rest: str) -> str:
    """A command on this sweep that can be pasted into a shell."""
    home = sweep.folder.home
    elsewhere = [] if home == Home.find(None) else ["--home", str(home.path)]
    return shlex.join(["regsweep", verb, sweep.folder.name, *rest, *elsewhere])


def _parts(sweep: StoredSweep) -> Iterator[RenderableType]:
    yield Text(_state_line(sweep), style="bold")
    if sweep.status.error:
        yield sweep.status.error
    if best := sweep.best:
        yield ""
        yield from _best(sweep, best)
    yield ""
    if sweep.state == "interrupted":
        yield "Run the same command again to resume it."
    yield f"Open the runs in MLflow: {command('ui', sweep)}"


def _state_line(sweep: StoredSweep) -> str:
    states = Counter(trial.state for trial in sweep.trials)
    ended = len(sweep.trials) - states["pending"]
    count = counted(ended, "trial")
    if sweep.state != "finished":
        count = f"{ended:,} of {counted(sweep.status.planned, 'trial')}"
    lost = [f"{states[state]:,} {state}" for state in ("diverged", "failed") if states[state]]
    return ", ".join([f"{sweep.folder.name}: {sweep.state}", count, *lost])


def _best(sweep: StoredSweep, best: Trial) -> Iterator[RenderableType]:
    title = "Best settings" if sweep.conclusion else "Best so far"
    swept = {key: x for key, x in best.params.items() if sweep.header.axes[key].swept}
    yield f"{title} (trial {best.number}, by validation {sweep.header.metric})"
    yield f"  {settings_text(swept or best.params)}"
    yield ""
    scores = table("", *(f">{name}" for name in best.outcome.scores))
    scores.add_row("validation", *map(score_text, best.outcome.scores.values()))
    if sweep.conclusion:
        scores.add_row("test", *map(score_text, sweep.conclusion.test.values()))
    yield scores

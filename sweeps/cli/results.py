"""Prints a sweep's progress or result, for the commands that end with it."""

from collections.abc import Sequence

from sweeps.cli.options import out, print_json, say
from sweeps.ledger.snapshot import Snapshot
from sweeps.report.as_json import sweep_object
from sweeps.report.screen import one_screen
from sweeps.report.summary import print_sweep


def print_result(sweep: Snapshot, as_json: bool, whole: bool = False) -> None:
    """Print a sweep. A finished one takes one screen, unless the `whole` of it is asked for."""
    if as_json:
        print_json(sweep_object(sweep))
        return
    warnings: Sequence[str] = sweep.advice
    if sweep.conclusion and not whole:
        screen = one_screen(sweep)
        screen.print(out())
        warnings = screen.warnings
    else:
        print_sweep(out(), sweep)
    for warning in warnings:
        say(f"warning: {warning}")

"""Writes a finished sweep's model and report again from its ledger, if they have been lost."""

from collections.abc import Callable

from sweeps.ledger.database import Ledger
from sweeps.ledger.snapshot import Snapshot
from sweeps.model.files import is_whole
from sweeps.spec.request import Request
from sweeps.system.files import write_whole


def restore_lost_files(request: Request, sweep: Snapshot, say: Callable[[str], None]) -> None:
    """Nothing is trained, and the ledger does not change."""
    folder = sweep.folder
    lacks_rows = sweep.conclusion and sweep.conclusion.has_rows and not folder.rows.exists()
    lacks_files = sweep.conclusion and sweep.conclusion.files and not folder.files.exists()
    if lacks_files or (
        sweep.description.keeps_model and (lacks_rows or not is_whole(folder.model))
    ):
        _rebuild_model(request, sweep)
        say(f"Files of the model in {folder.path} were lost, and have been written again.")
    if not folder.report.exists():
        from sweeps.report.page import render_report

        with folder.driving():
            write_whole(folder.report, render_report(sweep).encode())


def _rebuild_model(request: Request, sweep: Snapshot) -> None:
    from sweeps.analysis.advice import Findings
    from sweeps.driver.opening import refuse_other_inputs
    from sweeps.driver.plan import make_plan
    from sweeps.stages.conclude import keep_model

    # The ledger has the weights, and the preprocessing is fitted to the data again.
    plan = make_plan(request, sweep.folder.home, sweep.header, on_cluster=True)
    refuse_other_inputs(sweep.header, plan.header.subject)
    assert sweep.best
    found = Findings(sweep.header, sweep.trials, sweep.confirmations, sweep.best, arms=[])
    with sweep.folder.driving(), Ledger(sweep.folder.ledger) as ledger:
        keep_model(ledger, plan.trainer, found, sweep.folder.model)

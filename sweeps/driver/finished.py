"""What `run` does with a finished sweep: checks that it is current, and restores lost files."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from sweeps.ledger.database import Ledger
from sweeps.ledger.snapshot import Snapshot
from sweeps.model.files import is_whole
from sweeps.spec.request import Request
from sweeps.system.files import write_whole

if TYPE_CHECKING:
    from sweeps.driver.plan import Plan


def check_and_restore(
    request: Request, sweep: Snapshot, say: Callable[[str], None], report: bool = True
) -> None:
    """Raise BadInput if what the user's module or Dataset reads has changed. Train nothing."""
    folder, reason = sweep.folder, _why_to_write_again(request, sweep)
    if reason or sweep.header.subject.fingerprint:
        from sweeps.driver.opening import refuse_other_inputs
        from sweeps.driver.plan import make_plan

        # Planning as for a cluster leaves this machine's GPUs and memory unchecked.
        plan = make_plan(request, folder.home, sweep.header, place="cluster")
        refuse_other_inputs(sweep, plan.header.subject, request)
        if reason:
            _write_model(plan, sweep)
            say(reason)
    if report and not folder.report.exists():
        from sweeps.report.page import render_report

        with folder.driving():
            write_whole(folder.report, render_report(sweep).encode())


def _why_to_write_again(request: Request, sweep: Snapshot) -> str | None:
    folder, conclusion = sweep.folder, sweep.conclusion
    assert conclusion
    lost = f"Files of the model in {folder.path} were lost, and have been written again."
    if not sweep.description.keeps_model:
        return lost if conclusion.files and not folder.files.exists() else None
    if not is_whole(folder.model) or (conclusion.has_rows and not folder.rows.exists()):
        return lost
    if sweep.header.subject.code:
        from sweeps.model.carrying import is_outdated

        if is_outdated(folder.model, request.spec.project.ship):
            return "The model has been written again, with the files that may now leave with it."
    return None


def _write_model(plan: "Plan", sweep: Snapshot) -> None:
    """The ledger has the weights, and the preprocessing has been fitted to the data again."""
    from sweeps.driver.opening import follow_shipping
    from sweeps.stages.conclude import keep_model
    from sweeps.verdict.advice import Findings

    assert sweep.best
    found = Findings(sweep.header, sweep.trials, sweep.runs, sweep.best)
    with sweep.folder.driving(), Ledger(sweep.folder.ledger) as ledger:
        keep_model(ledger, plan.prepared.trainer, found, sweep.folder.model)
        follow_shipping(ledger, plan.header.subject)

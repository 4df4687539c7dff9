"""Opens a sweep's ledger for a run: a new one, or one that is checked to be the same sweep."""

import contextlib
import math
import os
import shlex
import time
from collections.abc import Iterator
from dataclasses import replace

from sweeps.driver.budget import cover_asked, has_more_time, is_enough, stays_cut
from sweeps.driver.plan import Plan
from sweeps.driver.project import outdated, snapshot_held
from sweeps.driver.resuming import same_sweep
from sweeps.driver.terms import Terms
from sweeps.errors import BadInput
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import Home, SweepFolder
from sweeps.ledger.snapshot import Snapshot
from sweeps.records import DataSummary, Searching, Start, Status, Subject
from sweeps.spec.request import Request
from sweeps.usercode import fingerprints
from sweeps.usercode.bundle import changed_files
from sweeps.usercode.upload import for_other_machines


@contextlib.contextmanager
def opened(
    request: Request, plan: Plan, folder: SweepFolder, tracking_uri: str | None
) -> Iterator[tuple[Plan, Ledger]]:
    """Hold the sweep's lock, and yield its ledger with the plan for what is left to do."""
    with folder.driving():
        # Another driver may have begun or changed the sweep while this one was planning.
        stored = same_sweep(request, folder, verify=True)
        has_results = bool(stored and stored.has_results)
        lost = 0
        if stored:
            refuse_other_inputs(stored, plan.header.subject, request)
            with request.origin.named_in_errors():
                plan = _carried_on(plan, stored)
            pending = [x for x in (*stored.trials, *stored.runs) if x.state == "pending"]
            lost = min(stored.status.spending.running, sum(x.charge for x in pending))
        del stored
        status = running_status(plan, tracking_uri, request, folder.home)
        if not folder.ledger.exists():
            Ledger.create(folder.ledger, plan.header, status)
        with Ledger(folder.ledger) as ledger, contextlib.ExitStack() as held:
            before = ledger.status()
            is_mended = not has_results and _differs(ledger.header.subject, plan.header.subject)
            if is_mended or (plan.header.subject.fingerprint and not has_results):
                ledger.replace_subject(plan.header.subject)
            follow_shipping(ledger, plan.header.subject)
            if is_mended or before.state == "failed":
                # The cause may have been outside the sweep, and mended since.
                ended = ledger.trainings(ended=True)
                ledger.reopen_failed()
                lost += ended - ledger.trainings(ended=True)
            if plan.project:
                project = held.enter_context(
                    snapshot_held(plan.project, ledger, folder, has_results)
                )
                if plan.upload:
                    project = for_other_machines(project, plan.upload)
                plan = replace(plan, project=project)
            ledger.set_status(_carried_over(status, before, has_results, lost))
            yield plan, ledger


def billed_as_stored(plan: Plan, request: Request, folder: SweepFolder) -> Plan:
    """Give a new plan the terms of the stored sweep that it would resume or extend, if any."""
    try:
        stored = same_sweep(request, folder)
    except BadInput:
        return plan
    if stored is None:
        return plan
    if stored.status.bill and is_enough(stored, request.spec):
        return replace(plan, terms=Terms(stored.status.bill, stored.status.allotment))
    with request.origin.named_in_errors():
        return replace(plan, terms=_carried_on(plan, stored).terms)


def _carried_on(plan: Plan, stored: Snapshot) -> Plan:
    """Settle the terms for a sweep that has begun."""
    if stored.status.allotment or plan.spec.budget.trainings:
        within = plan.with_terms(stored)
        if within.terms.allotment:
            return within
    return replace(plan, spec=cover_asked(plan.spec, stored)).with_terms(stored)


def running_status(plan: Plan, tracking_uri: str | None, request: Request, home: Home) -> Status:
    spec, planned = plan.spec, sum(plan.trials.values()) * plan.spec.splits
    allotment = plan.terms.allotment
    start = Start(
        spec=spec,
        seeds=plan.seeds,
        command=request.command or shlex.join(["regsweep", "run", spec.name]),
        folder=str(request.paths.folder),
        folder_from_home=os.path.relpath(request.paths.folder.resolve(), home.path.resolve()),
        tracking_uri=tracking_uri,
        register_as=spec.registered_name,
    )
    budget = allotment.per_arm if allotment else spec.search.per_arm
    if plan.shared_trials:
        budget = None
        planned = min(planned, plan.shared_trials)
    search = Searching(
        budget=budget,
        shared=plan.shared_trials,
        planned=int(planned) if math.isfinite(planned) else None,
        # Only the user's own training has curves to choose a point of.
        score=spec.search.score if spec.trains_itself else "last",
    )
    return Status(
        state="running",
        changed=time.time(),
        start=start,
        search=search,
        bill=plan.terms.bill,
        allotment=allotment,
    )


def _carried_over(status: Status, before: Status, has_results: bool, lost: int) -> Status:
    """Add what earlier starts have settled or spent. `lost` trainings are to be run again."""
    lasting: dict[str, object] = {"seconds": before.search.seconds}
    lasting["is_cut"] = stays_cut(before, status.start.spec)
    if has_results:
        lasting["score"] = before.search.score
    if lasting["is_cut"]:
        lasting["budget"] = before.search.budget
    spent: dict[str, object] = {"running": 0, "repeated": before.spending.repeated + lost}
    if has_more_time(before, status.start.spec):
        spent |= {"is_cut": False, "is_search_cut": False}
    return status.now(
        search=status.search.model_copy(update=lasting),
        packing=before.packing,
        looks=before.looks,
        spending=before.spending.model_copy(update=spent),
        choices=before.choices,
    )


def _differs(then: Subject, now: Subject) -> bool:
    has_new_code = then.code and now.code and changed_files(then.code, now.code)
    return bool(has_new_code or fingerprints.changes(then, now))


def follow_shipping(ledger: Ledger, now: Subject) -> None:
    """Store the code and the warnings again, if other files may now leave with the model."""
    then = ledger.header.subject
    if not (then.code and then.data and now.code and now.data):
        return
    before, after = ((x.needs.ship, x.needs.files, x.withheld) for x in (then.code, now.code))
    if before != after:
        data = then.data.model_copy(update={"warnings": now.data.warnings})
        ledger.replace_subject(then.model_copy(update={"code": now.code, "data": data}))


def refuse_other_inputs(stored: Snapshot, subject: Subject, request: Request) -> None:
    """Refuse a change to what the user's code reads, to the data's split, or to a `tie_to`."""
    header = stored.header
    changes = fingerprints.changes(header.subject, subject)
    if changes and stored.has_results:
        raise outdated(stored, changes, request)
    then, now = header.subject.data, subject.data
    if then and now and not _is_read_alike(then, now):
        versions = ", ".join(f"{name} {version}" for name, version in header.versions.items())
        raise BadInput(
            f"the sweep {header.name!r} split or encoded its data in another way than happens now, "
            f"and is left as it is. Carry on with its libraries ({versions}), or use --name."
        )
    for name, checksum in header.subject.references.items():
        if subject.references.get(name) != checksum:
            raise BadInput(
                f"params.tie_to: the model in {name!r} has changed since the sweep began. "
                "Put it back, or start a new sweep with --name."
            )


def _is_read_alike(then: DataSummary, now: DataSummary) -> bool:
    is_split_alike = then.split_checksum in (None, now.split_checksum)
    return is_split_alike and (then.inputs, then.classes) == (now.inputs, now.classes)

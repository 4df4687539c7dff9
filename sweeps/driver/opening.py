"""A sweep's ledger at the start of a run: made from its plan, or taken up again."""

import importlib.metadata
import math
import platform
import time
import uuid

from sweeps import __version__
from sweeps.driver.plan import Plan, Training
from sweeps.errors import BadInput
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import SweepFolder
from sweeps.records import Header, Status
from sweeps.search.arms import fixed_methods, swept_methods
from sweeps.spec.changes import storable
from sweeps.stages.budget import stays_cut
from sweeps.usercode.bundle import changed_files

_LIBRARIES = ("torch", "numpy", "ray", "optuna", "mlflow", "scikit-learn", "pandas")


def open_ledger(
    folder: SweepFolder, plan: Plan, tracking_uri: str | None, command: str | None
) -> Ledger:
    """The sweep's ledger, new or old, marked as running."""
    spec, planned = plan.spec, sum(plan.trials.values()) * plan.spec.splits
    status = Status(
        state="running",
        changed=time.time(),
        budget=spec.search.budget,
        time_limit=spec.search.time_limit,
        seeds=plan.seeds,
        planned=int(planned) if math.isfinite(planned) else None,
        command=command or "regsweep run sweep.yaml",
        tracking_uri=tracking_uri,
        register_as=spec.registered_name,
    )
    if not folder.ledger.exists():
        Ledger.create(folder.ledger, _header(plan), status)
    elif plan.training:
        with Ledger(folder.ledger) as earlier:
            _refuse_other_inputs(earlier.header, plan.training)
    ledger = Ledger(folder.ledger)
    before = ledger.status()
    if mended := bool(
        plan.code and ledger.header.code and changed_files(ledger.header.code, plan.code)
    ):
        ledger.replace_code(plan.code)
    if mended or before.state == "failed":
        # The cause may have been outside the sweep, and mended since.
        ledger.reopen_failed()
    lasting = {key: getattr(before, key) for key in ("looks", "searched", "pack_bytes")}
    ledger.set_status(status.now(cut=stays_cut(before, spec), **lasting))
    return ledger


def _refuse_other_inputs(header: Header, training: Training) -> None:
    """An unchanged file may still be split or encoded in another way by other libraries."""
    then, now = header.data, training.dataset.summary
    if then and (
        then.inputs != now.inputs or then.split_checksum not in (None, now.split_checksum)
    ):
        versions = ", ".join(f"{name} {version}" for name, version in header.versions.items())
        raise BadInput(
            f"the sweep {header.name!r} split or encoded its data in another way than happens now, "
            f"and is left as it is. Carry on with its libraries ({versions}), or use --name."
        )
    for name, checksum in header.references.items():
        if training.reference_checksums.get(name) != checksum:
            raise BadInput(
                f"params.tie_to: the model in {name!r} has changed since the sweep began. "
                "Put it back, or start a new sweep with --name."
            )


def _header(plan: Plan) -> Header:
    versions = {library: importlib.metadata.version(library) for library in _LIBRARIES}
    return Header(
        id=uuid.uuid4().hex,
        name=plan.spec.name,
        created=time.time(),
        spec=storable(plan.spec),
        axes=plan.axes,
        arms=list(plan.arms),
        splits=plan.spec.splits,
        folds=(plan.spec.data and plan.spec.data.folds) or 0,
        fixed_methods=fixed_methods(plan.axes),
        methods=swept_methods(plan.axes),
        metric=plan.goals[0].metric,
        direction=plan.goals[0].direction,
        further=plan.goals[1:],
        attack=plan.training.attack if plan.training else None,
        data=plan.training.dataset.summary if plan.training else None,
        code=plan.code,
        notes=plan.notes,
        earlier=plan.earlier,
        references=plan.training.reference_checksums if plan.training else {},
        versions={"regsweep": __version__, **versions, "python": platform.python_version()},
    )

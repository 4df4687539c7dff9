"""One start of a sweep: open its ledger, run what is left, and score the result."""

import functools
import importlib.metadata
import platform
import time
import uuid

import safetensors.torch
import torch

from regmodels import Ensemble, Recipe
from regmodels.fitting import member_bytes
from sweeps.analysis.metrics import Truth, score
from sweeps.data.dataset import Dataset, Part
from sweeps.driver.search import Search
from sweeps.execution.local_ray import local_ray
from sweeps.execution.resources import pack_capacity
from sweeps.execution.worker import Workload
from sweeps.plan import Plan
from sweeps.records import Conclusion, Header, Status, SweepState
from sweeps.report.progress import Progress
from sweeps.search.waves import Waves
from sweeps.spec.changes import storable
from sweeps.store.home import SweepFolder
from sweeps.store.ledger import Ledger

_LIBRARIES = ("regsweep", "torch", "numpy", "ray", "optuna", "mlflow", "scikit-learn", "pandas")


def open_ledger(folder: SweepFolder, plan: Plan, tracking_uri: str | None) -> Ledger:
    """The sweep's ledger, new or old, marked as running."""
    status = Status(
        state="running",
        changed=time.time(),
        budget=plan.spec.search.budget,
        planned=sum(plan.trials.values()),
        tracking_uri=tracking_uri,
    )
    if not folder.ledger.exists():
        Ledger.create(folder.ledger, _header(plan), status)
    ledger = Ledger(folder.ledger)
    ledger.set_status(status)
    return ledger


def drive(plan: Plan, ledger: Ledger, progress: Progress, verbose: bool) -> None:
    """Run to the end, and leave in the ledger how it ended."""

    def end(state: SweepState, **facts: object) -> None:
        update = {"state": state, "changed": time.time(), **facts}
        ledger.set_status(ledger.status().model_copy(update=update))

    try:
        conclusion = _run(plan, ledger, progress, verbose)
    except Exception as error:
        end("failed", error=str(error))
        raise
    except BaseException:
        end("interrupted")
        raise
    end("finished", conclusion=conclusion)


def _run(plan: Plan, ledger: Ledger, progress: Progress, verbose: bool) -> Conclusion:
    spec, dataset = plan.spec, plan.dataset
    waves = Waves(plan.arms, spec.search, plan.direction, spec.seed)
    capacity = functools.partial(_capacity, plan, ledger.header)
    search = Search(ledger, waves, capacity, spec.seed, progress)
    with local_ray(plan.workers, verbose) as scratch:
        # Ray reads its settings when it is imported, and `local_ray` has just made them.
        from sweeps.execution.tuner import run_packs

        run_packs(search, workload(plan), plan.workers, scratch)
    if search.best is None:
        raise search.failure()

    tensors = safetensors.torch.load(ledger.weights(search.best.number))
    classes = len(dataset.target.classes or ())
    model = Ensemble(spec.model, search.best.params, dataset.train.x.shape[1:], classes, tensors)
    outputs = model.predict(torch.from_numpy(dataset.test.x)).numpy()
    return Conclusion(best=search.best.number, test=score(outputs, _truth(dataset, dataset.test)))


def _capacity(plan: Plan, header: Header, recipe: Recipe) -> int:
    input_shape, outputs = plan.dataset.train.x.shape[1:], len(plan.dataset.target.classes or "y")
    each = member_bytes(recipe, plan.spec.model, input_shape, outputs)
    return header.pack_size or pack_capacity(header.pack_bytes, each)


def _truth(dataset: Dataset, part: Part) -> Truth:
    return Truth(dataset.target.task, part.y, dataset.target.scale)


def workload(plan: Plan) -> Workload:
    dataset = plan.dataset
    return Workload(
        model=plan.spec.model,
        metric=plan.spec.search.metric,
        classes=len(dataset.target.classes or ()),
        train_x=dataset.train.x,
        train_y=dataset.train.y,
        validation_x=dataset.validation.x,
        validation=_truth(dataset, dataset.validation),
        threads=plan.workers.cpus,
        device="cuda" if plan.workers.gpus else "cpu",
    )


def _header(plan: Plan) -> Header:
    versions = {library: importlib.metadata.version(library) for library in _LIBRARIES}
    return Header(
        id=uuid.uuid4().hex,
        name=plan.spec.name,
        created=time.time(),
        spec=storable(plan.spec),
        axes=plan.axes,
        metric=plan.spec.search.metric,
        direction=plan.direction,
        data=plan.dataset.summary,
        pack_bytes=plan.workers.pack_bytes(),
        pack_size=plan.spec.resources.pack_size,
        versions={**versions, "python": platform.python_version()},
    )

"""Reads the data of a sweep of networks, and checks the model and the params against it."""

import functools
import hashlib

from regmodels.catalogue import keys_of
from sweeps.backends.base import Prepared
from sweeps.backends.networks.advice import imbalance
from sweeps.backends.networks.architectures import check_model
from sweeps.backends.networks.blending import out_of_fold_truth
from sweeps.backends.networks.dependencies import Dependencies
from sweeps.backends.networks.learners.choosing import learner_seconds, offered_learners
from sweeps.backends.networks.params import attack_radius, model_kind
from sweeps.backends.networks.references import load_references
from sweeps.backends.networks.review import FileReview
from sweeps.backends.networks.seeding import seeding_for
from sweeps.backends.networks.stacking import NetworksStacking
from sweeps.backends.networks.trainer import NetworksTrainer
from sweeps.backends.networks.uses import blend_plan, uses_of
from sweeps.data.reading.sources import locate
from sweeps.data.sources.base import DataSource, ModelFacts
from sweeps.data.sources.dataset import DatasetSource, load_dataset
from sweeps.data.sources.files import FileSource, load_files
from sweeps.records import Header, Subject
from sweeps.spec.request import Request
from sweeps.usercode.bundle import code_of
from sweeps.usercode.own_files import UserFiles, without_private_text
from sweeps.verdict.by_rows import ByRows
from sweeps.verdict.goals import network_goals


def prepare(backend: str, request: Request, recorded: Header | None) -> Prepared:
    spec = request.spec
    assert spec.data
    code = code_of(request)
    files = UserFiles(request, code) if code else None
    source = _load(request, files, recorded)
    summary = source.summary
    train_rows = summary.rows["train"]

    problem = source.problem(model_kind(spec))
    example = source.first.examples.__getitem__ if isinstance(source, DatasetSource) else None
    code = files.code if files else None
    model = check_model(request, code, problem, train_rows, recorded, example)
    references = load_references(model.axes, request.paths, model.slots)
    attack = attack_radius(spec.search, problem, model.axes)
    source = source.for_model(ModelFacts(model.output_shape, bool(code), bool(references)))
    truths = source.truths()
    goals = network_goals(spec.search, truths[0][0].task)

    warnings = list(summary.warnings)
    if summary.imbalance:
        can_weigh = "class_weight" in keys_of(problem.model)
        warnings += imbalance(summary.imbalance, spec.search.metric[0], model.axes, can_weigh)
    dependencies = None
    if files:
        dataset = source if isinstance(source, DatasetSource) else None
        earlier = recorded.subject.fingerprint if recorded else None
        dependencies = Dependencies(files, problem, model.axes, dataset, earlier)
        code = without_private_text(files.code, dependencies.needs)
        warnings += files.warnings(dependencies.needs)
    subject = Subject(
        backend=backend,
        data=summary.model_copy(update={"warnings": warnings}),
        code=code,
        attack=attack,
        references={name: hashlib.sha256(x).hexdigest() for name, x in references.items()},
        compiled=recorded.subject.compiled if recorded else model.may_be_chain,
        drives_dropout=model.blueprint.drives_dropout,
        fingerprint=dependencies.fingerprint if dependencies else None,
    )

    notes = model.notes
    review = blend = blend_truth = work_ahead = None
    if isinstance(source, FileSource):
        notes = [*source.notes, *notes]
        if recorded:
            blend = recorded.design.blend
        else:
            learners = offered_learners(spec, problem, model.axes, train_rows, attack)
            blend = blend_plan(spec, problem, source, learners)
        blend_truth = out_of_fold_truth(source.main, 0) if blend else None
        review = FileReview(source)
        if review.peers:
            work_ahead = functools.partial(review.peers.begin, refit=bool(blend))
    stacking = NetworksStacking(spec, model, problem, train_rows, subject.compiled)
    return Prepared(
        subject=subject,
        axes=model.axes,
        goals=goals,
        trainer=NetworksTrainer(
            source, model.blueprint, subject, goals, references, dependencies, review
        ),
        scorer=ByRows(truths, goals[0].metric, spec.seed),
        workers_per_gpu=stacking.workers_per_gpu,
        loads_batches=problem.access == "by index",
        notes=notes,
        problem=problem,
        stacking=stacking,
        blend=blend,
        blend_truth=blend_truth,
        learner_seconds=learner_seconds(blend.learners, problem, train_rows) if blend else 0.0,
        seeding=seeding_for(stacking, attack),
        work_ahead=work_ahead,
    )


def _load(request: Request, files: UserFiles | None, recorded: Header | None) -> DataSource:
    spec = request.spec
    assert spec.data
    if spec.data.is_function:
        assert files
        return load_dataset(spec, files, is_new=recorded is None)
    sources = locate(spec.data, request.paths)
    return load_files(spec.data, sources, spec.seed, uses_of(spec, recorded))

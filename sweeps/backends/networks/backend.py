"""The backend of a sweep with `data`: regsweep trains built-in networks or the user's module."""

from collections.abc import Iterator, Sequence

from sweeps.backends.base import Conflict, Description, Prepared
from sweeps.records import Axis, DataSummary, Header
from sweeps.records.spec import DataSpec, SweepSpec
from sweeps.records.wording import counted
from sweeps.spec.request import Request

_REFERENCES = {"classification": "the majority class", "regression": "the mean"}
_FOR_DATASETS = {"source", "collate", "task", "classes", "positive", "split"}


class NetworksBackend:
    name = "networks"
    key = "data"

    def worker_modules(self, spec: SweepSpec) -> Sequence[str]:
        modules = ["sweeps.backends.networks.worker", "regmodels.kernels.entry"]
        if spec.params is None and spec.model == "mlp":  # Its blend will probably have learners.
            modules.append("sweeps.backends.networks.learners.folds")
        return modules

    def conflicts(self, spec: SweepSpec) -> Iterator[Conflict]:
        prune = spec.search.prune
        yield (
            "data",
            not spec.data,
            "missing; add this key, or `objective` or `command` for your own training.",
        )
        yield "layers", spec.layers and not spec.function, "needs `model: FILE.py:FUNCTION`."
        yield (
            "search.trial_timeout",
            spec.search.trial_timeout,
            "needs `objective` or `command`. Use max_epochs.",
        )
        yield "search.score", spec.search.score, "needs `objective` or `command`. Use patience."
        of_classes = spec.data and spec.data.log_target and spec.data.task == "classification"
        yield "data.log_target", of_classes, "needs a regression. Remove it, or data.task."
        no_epochs = spec.model == "tangent_knn"
        yield "search.prune", prune and no_epochs, "tangent_knn has no epochs. Remove it."
        blends = spec.keep == "blend"
        yield "keep", blends and no_epochs, "tangent_knn has no networks to blend. Remove it."
        yield "keep", blends and spec.search.within, "a blend ignores search.within. Remove one."
        yield (
            "search.prune",
            prune and spec.data and spec.data.folds,
            "cannot rank folds. Remove one of them.",
        )
        judged = spec.compare and spec.compare.metric
        yield "compare.metric", judged, "the verdict is on the test rows already. Remove it."
        if spec.data:
            yield from _conflicts_of_source(spec, spec.data)

    def describe(self, header: Header) -> Description:
        data = header.subject.data
        assert data
        return Description(
            source=data.source,
            summary=_summary(data),
            purpose=f"Predicting {data.target} from {data.source}.",
            searched=f"validation {header.goal.metric}",
            tested=f"test {header.goal.metric}",
            caveat="",
            score_labels=("validation", "test"),
            score_prefixes=("val_", "test_"),
            reference=_REFERENCES.get(data.task, "the best constant"),
            divergence="its loss stopped being a finite number. Lower params.lr.",
            keeps_model=True,
            counts_costs=True,
            method_template="networks/method.html",
        )

    def check_params(self, spec: SweepSpec) -> dict[str, Axis]:
        from sweeps.backends.networks.params import axes_without_data

        return axes_without_data(spec)

    def prepare(self, request: Request, recorded: Header | None) -> Prepared:
        from sweeps.backends.networks.preparing import prepare

        return prepare(self.name, request, recorded)


def _conflicts_of_source(spec: SweepSpec, data: DataSpec) -> Iterator[Conflict]:
    """List the keys that are only for a file of rows, or only for a `Dataset`."""
    if not data.is_function:
        needs = "needs `data.source: FILE.py:FUNCTION`. Remove it."
        yield "data.collate", data.collate, needs
        yield "data.classes", data.classes, needs
        yield "loss", spec.loss, needs
        yield "metrics", spec.metrics, needs
        yield "data.task", data.task == "other", "`other` needs `data.source: FILE.py:FUNCTION`."
        return
    needs = "needs a file of rows, and data.source is a function. Remove it."
    for key, value in data.model_dump(exclude_defaults=True, exclude=_FOR_DATASETS).items():
        yield f"data.{key}", value is not None, needs
    yield "data.split", data.split.group or data.split.time, needs
    yield "keep", spec.keep == "blend", needs
    yield "compare.splits", spec.splits > 1, needs
    yield "model", spec.model == "tangent_knn", needs
    is_regression = data.task == "regression"
    yield "data.classes", data.classes and is_regression, "is for a classification. Remove it."
    if data.task == "other":
        yield (
            "loss",
            not spec.loss,
            "missing. With `data.task: other`, name your loss of (outputs, targets), as "
            "FILE.py:FUNCTION.",
        )
        yield (
            "model",
            not spec.function,
            "with `data.task: other`, name a function that builds your module, as "
            "FILE.py:FUNCTION.",
        )
        yield "data.positive", data.positive is not None, "is for a classification. Remove it."


def _summary(data: DataSummary) -> str:
    task = f"{data.task} into {len(data.classes)} classes" if data.classes else data.task
    if data.task == "other":
        task = "outputs of any shape"
    if data.targets > 1:
        task += f" of {data.targets} targets"
    if data.weight:
        task += f", weighted by {data.weight}"
    if data.log_target:
        task += " on its logarithm"
    if len(data.input_shape) == 3:
        task += f" from images of {' × '.join(map(str, data.input_shape))}"
    if data.unlabelled:
        task += f"; {counted(data.unlabelled, 'unlabelled row')}"
    return (
        f"{data.source}: {data.target}, {task}; {data.rows['train']:,} training, "
        f"{data.rows['validation']:,} validation and {data.rows['test']:,} test rows."
    )

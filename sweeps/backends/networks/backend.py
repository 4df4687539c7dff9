"""The backend of a sweep with `data`: regsweep trains built-in networks or the user's module."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

from sweeps.backends.base import Conflict, Description, Trainer
from sweeps.backends.networks import kernels
from sweeps.records import Axis, DataSummary, Header
from sweeps.spec.request import Request
from sweeps.spec.schema import SweepSpec

_REFERENCES = {"classification": "the majority class", "regression": "the mean"}


class NetworksBackend:
    name = "networks"
    key = "data"
    worker_modules: Sequence[str] = ("sweeps.backends.networks.worker", kernels.MODULE)

    def conflicts(self, spec: SweepSpec) -> Iterator[Conflict]:
        prune, folds = spec.search.prune, spec.data and spec.data.folds
        yield "data", not spec.data, "missing; add this key, or `objective` for your own function."
        yield "layers", spec.layers and not spec.function, "needs `model: FILE.py:FUNCTION`."
        yield (
            "search.trial_timeout",
            spec.search.trial_timeout,
            "needs `objective`. Use max_epochs.",
        )
        of_classes = spec.data and spec.data.log_target and spec.data.task == "classification"
        yield "data.log_target", of_classes, "needs a regression. Remove it, or data.task."
        no_epochs = spec.model == "tangent_knn"
        yield "search.prune", prune and no_epochs, "tangent_knn has no epochs. Remove it."
        blends = spec.keep == "blend"
        yield "keep", blends and no_epochs, "tangent_knn has no networks to blend. Remove it."
        yield "keep", blends and spec.search.within, "a blend ignores search.within. Remove one."
        yield "search.prune", prune and folds, "cannot rank folds. Remove one of them."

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
            keeps_model=True,
            counts_costs=True,
            method_template="networks/method.html",
        )

    def warming_up(self, spec: SweepSpec) -> AbstractContextManager[object]:
        return kernels.compiling() if spec.model == "mlp" else nullcontext()

    def check_params(self, spec: SweepSpec) -> dict[str, Axis]:
        from sweeps.backends.networks.params import axes_without_data

        return axes_without_data(spec)

    def prepare(self, request: Request, recorded: Header | None) -> Trainer:
        from sweeps.backends.networks.trainer import NetworksTrainer

        return NetworksTrainer(self.name, request, recorded)


def _summary(data: DataSummary) -> str:
    task = f"{data.task} into {len(data.classes)} classes" if data.classes else data.task
    if data.targets > 1:
        task += f" of {data.targets} targets"
    if data.weight:
        task += f", weighted by {data.weight}"
    if data.log_target:
        task += " on its logarithm"
    if len(data.input_shape) == 3:
        task += f" from images of {' × '.join(map(str, data.input_shape))}"
    if data.unlabelled:
        task += f"; {data.unlabelled:,} unlabelled rows"
    return (
        f"{data.source}: {data.target}, {task}; {data.rows['train']:,} training, "
        f"{data.rows['validation']:,} validation and {data.rows['test']:,} test rows."
    )

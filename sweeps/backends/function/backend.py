"""The backend of a sweep with an `objective`: the user's function does the training."""

from collections.abc import Iterator, Sequence

from sweeps.backends.base import Conflict, Description, Prepared
from sweeps.records import Axis, Header
from sweeps.records.spec import SweepSpec
from sweeps.records.wording import goals_text
from sweeps.spec.request import Request


class FunctionBackend:
    name = "function"
    key = "objective"

    def worker_modules(self, spec: SweepSpec) -> Sequence[str]:
        return ["sweeps.backends.function.worker"]

    def conflicts(self, spec: SweepSpec) -> Iterator[Conflict]:
        yield "keep", spec.keep == "blend", f"`{self.key}` keeps no model. Remove it."
        own_training = f"`{self.key}` does its own training. Remove one of the two."
        yield "objective", spec.objective and spec.command, own_training
        yield "loss", spec.loss, own_training
        yield "metrics", spec.metrics, own_training
        yield "data", spec.data, own_training
        yield "model", spec.model != "mlp", own_training
        yield "layers", spec.layers, own_training
        yield "compare.splits", spec.splits > 1, own_training
        yield "resources.pack_size", spec.resources.pack_size, own_training
        yield "tracking.register", spec.registered_name, f"`{self.key}` leaves no model. Remove it."
        yield "params", not spec.written_params, "missing; list the keys to sweep."

    def describe(self, header: Header) -> Description:
        assert header.subject.code
        source = header.subject.code.written
        return Description(
            source=source,
            summary=f"{source}: seeking {goals_text(header.goals)}.",
            purpose=f"Trials of {source}.",
            searched=header.goal.metric,
            tested=_tested(header),
            caveat=_caveat(header),
            score_labels=("in the search", "on fresh seeds"),
            score_prefixes=("", "confirmed_"),
            reference="",
            divergence="it gave no finite number.",
            keeps_model=False,
            counts_costs=False,
            method_template="function/method.html",
        )

    def check_params(self, spec: SweepSpec) -> dict[str, Axis]:
        """Only its code shows which keys a function reads, so all are taken to be its own."""
        from sweeps.backends.function.readouts import axes_of

        return axes_of(spec.written_params, taken=spec.written_params)

    def prepare(self, request: Request, recorded: Header | None) -> Prepared:
        from sweeps.backends.function.preparing import prepare

        axes = recorded.design.axes if recorded else self._axes(request)
        return prepare(self.name, request, axes, recorded)

    def _axes(self, request: Request) -> dict[str, Axis]:
        from sweeps.backends.function.readouts import axes_of, keys_read

        assert request.code
        return axes_of(request.spec.written_params, taken=keys_read(request.code))


def _tested(header: Header) -> str:
    predicted = header.subject.predicted
    if predicted and predicted.judged:
        return "test log loss" if predicted.classes else "test squared error"
    return header.judged.metric


def _caveat(header: Header) -> str:
    predicted = header.subject.predicted
    if not (predicted and predicted.verdict):
        return (
            "The intervals cover seeds and the search. They do not cover the choice of the rows "
            "that you score on, unless the seed chooses those too."
        )
    if predicted.verdict.part == "validation":
        return (
            "The verdict rests on the validation rows, which also chose the winners, so its gains "
            "are too large. Give the predictions for test rows too."
        )
    return ""

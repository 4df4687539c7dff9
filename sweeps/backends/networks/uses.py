"""Reads from a sweep file what will be done with the data, and what the blend is made from."""

from regmodels.settings import Problem
from sweeps.data.sources.files import FileSource, Uses
from sweeps.records import BlendPlan, Header
from sweeps.records.spec import SweepSpec
from sweeps.spec.presets import presets

_TRIALS_ALONE = 6
_TRIALS_BESIDE_PRESETS = 2


def uses_of(spec: SweepSpec, recorded: Header | None) -> Uses:
    """Say what the data is needed for. A sweep that resumes goes on as it began."""
    then = recorded.subject.data if recorded else None
    plan = recorded.design.blend if recorded else None
    embedding = spec.written_params.get("embedding", "periodic" if spec.params is None else "none")
    embeds = spec.model == "mlp" and embedding == "periodic"
    return Uses(
        splits=spec.splits,
        rotate=bool(spec.compare and spec.compare.rotate),
        blends=bool(plan) if recorded else _blends(spec),
        blends_forward=plan.forward if plan else _is_in_time(spec),
        by_positives=spec.search.by_positives,
        many_levels=then.choices.many_levels if then else embeds,
        choices=then.choices if then else None,
    )


def blend_plan(
    spec: SweepSpec, problem: Problem, source: FileSource, learners: list[str]
) -> BlendPlan | None:
    if not _blends(spec):
        return None
    offered = presets(problem, len(source.main.train.y)) if spec.params is None else {}
    return BlendPlan(
        trials=_TRIALS_BESIDE_PRESETS if offered else _TRIALS_ALONE,
        presets=offered,
        given=[*spec.overrides],
        retrains=len(source.main.blend_folds) > 1,
        forward=_is_in_time(spec),
        learners=learners,
    )


def _is_in_time(spec: SweepSpec) -> bool:
    return bool(spec.data and spec.data.split.time)


def _blends(spec: SweepSpec) -> bool:
    """By default, nothing blends that has no networks, or has limits that a blend would break."""
    if spec.keep:
        return spec.keep == "blend"
    assert spec.data
    is_limited = len(spec.search.metric) > 1 or spec.data.train_rows or spec.data.labelled
    return spec.params is None and spec.model != "tangent_knn" and not is_limited

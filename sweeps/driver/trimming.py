"""Cuts the costly parts of a new sweep down to what its budget can pay for."""

from sweeps.driver.allotting import seeds_within
from sweeps.driver.bill import Costs
from sweeps.records import Header
from sweeps.records.wording import counted

_BLEND_SHARE = 0.25
_FEWEST_CANDIDATES = 2


def trimmed(costs: Costs, trainings: int) -> Header:
    """Return the header with smaller ensembles and a smaller blend, where those do not fit."""
    return _with_smaller_blend(_with_smaller_ensembles(costs.header, trainings), costs, trainings)


def _with_smaller_ensembles(header: Header, trainings: int) -> Header:
    """Every winner trains as many networks as fill the largest ensemble on two folds.

    A script or a function has only one.
    """
    design = header.design
    axis = design.axes.get("ensemble_size")
    if axis is None or axis.own or axis.low is not None or "ensemble_size" not in design.methods:
        return header
    sizes = [size for size in axis.values if isinstance(size, int)]
    folds = 1 if header.spec.trains_itself else 2
    most = max(seeds_within(trainings, len(design.arms)) // folds, min(x for x in sizes if x > 1))
    if max(sizes) <= most:
        return header
    kept = tuple(size for size in sizes if size <= most)
    axes = design.axes | {"ensemble_size": axis.model_copy(update={"values": kept})}
    note = f"Within this budget, an ensemble has at most {max(kept)} networks."
    return _changed(header, note, axes=axes)


def _with_smaller_blend(header: Header, costs: Costs, trainings: int) -> Header:
    plan = header.design.blend
    count = int(_BLEND_SHARE * trainings) // costs.candidate
    if plan is None or costs.blend <= _BLEND_SHARE * trainings:
        return header
    if count < _FEWEST_CANDIDATES and not header.spec.keep:
        note = "This budget leaves no room for a blend, so the recommended trial is kept."
        return _changed(header, note, blend=None)
    count = max(count, _FEWEST_CANDIDATES)
    trials = min(plan.trials, max(count - len(plan.presets), count // 2))
    # The presets and the learners share the rest. An odd place goes to a preset.
    learners = plan.learners[: (count - trials) // 2]
    presets = dict([*plan.presets.items()][: count - trials - len(learners)])
    note = f"Within this budget, the blend has {counted(count, 'candidate')}."
    changes = {"trials": trials, "presets": presets, "learners": learners}
    return _changed(header, note, blend=plan.model_copy(update=changes))


def _changed(header: Header, note: str, **changes: object) -> Header:
    design = header.design.model_copy(update=changes)
    return header.model_copy(update={"design": design, "notes": [*header.notes, note]})

"""Settles what a new sweep takes over from the one that `search.reuse` names."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from sweeps.driver.project import stored_project
from sweeps.driver.shared_search import TRIALS_FOR_AN_ARM
from sweeps.errors import listing
from sweeps.ledger.snapshot import Snapshot
from sweeps.records import (
    ALL,
    ENSEMBLE_SIZE,
    PATIENCE,
    Carried,
    Earlier,
    Header,
    Project,
    Reuse,
    Trial,
)
from sweeps.records.spec import SweepSpec
from sweeps.search.arms import arm_spaces, may_leave_off
from sweeps.search.warm_start import in_space
from sweeps.spec.space import Space
from sweeps.stages.reusable import training_key
from sweeps.usercode import fingerprints
from sweeps.usercode.bundle import changed_files
from sweeps.usercode.outside import changed_reads, unknown_reads
from sweeps.usercode.snapshot import changed_inputs, changed_since
from sweeps.verdict.ranking import rank

# These dispatch and track the trainings, and have no part in their results.
_BYSTANDERS = {"mlflow", "optuna", "ray", "regsweep"}


def with_reuse(
    header: Header,
    project: Project | None,
    old: Snapshot,
    spaces: Mapping[str, Space],
    is_joint: bool,
) -> Header:
    """Record in a new sweep's header what it reuses, or why it cannot.

    The new sweep `is_joint` if one search serves all its arms.
    """
    name, reuse = old.folder.name, None
    obstacles = itertools.chain(
        (text for text, holds in _obstacles(old.header, header) if holds),
        _obstacles_in_code(old, header, project),
    )
    obstacle = next(obstacles, None)
    if obstacle:
        notes = [f"It reuses no results of {name}, since {obstacle}."]
    else:
        carried = [*_carried(header, old, spaces, is_joint)]
        reuse = Reuse(name=name, id=old.header.id, carried=carried)
        notes = [f"It reuses the results of {name} wherever it would train the same settings."]
    then, now = old.header.subject.data, header.subject.data
    if old.status.looks and then and now and then.checksum == now.checksum:
        notes.append(
            f"{name} has scored test rows of this data already. Each choice that you make after "
            "seeing test scores makes the next ones a little too good."
        )
    design = header.design.model_copy(update={"reuse": reuse})
    if reuse and design.shared_trials:
        # Each arm that is new or has changed gets further trials, however many are carried over.
        known = _unchanged_arms(old, spaces)
        changed = [arm for arm in design.searched_arms if arm.name not in {*known, ENSEMBLE_SIZE}]
        trials = len(reuse.carried) + TRIALS_FOR_AN_ARM // 2 * len(changed)
        design = design.model_copy(update={"shared_trials": max(design.shared_trials, trials)})
    if reuse:
        subject = header.subject.model_copy(update={"predicted": old.header.subject.predicted})
        header = header.model_copy(update={"subject": subject})
    return header.model_copy(update={"design": design, "notes": [*header.notes, *notes]})


def _obstacles(old: Header, new: Header) -> Iterator[tuple[str, object]]:
    """List what could make equal settings give another result, and whether each is the case."""
    before, after = old.spec, new.spec
    then, now = old.subject, new.subject
    of_training = ("objective", "command", "config", "predictions")
    for key in ("model", "layers", "loss", "metrics", *of_training, "seed"):
        yield f"`{key}` differs", getattr(before, key) != getattr(after, key)
    yield "the data is read or split in another way", _data(old, before) != _data(new, after)
    if after.trains_itself:
        uses = {_use_of_patience(old), _use_of_patience(new)}
        yield "patience is read off in only one of them", len(uses) > 1
        is_computed = then.predicted or uses != {"own"}
        has_other_goals = (old.goals, old.design.judged) != (new.goals, new.design.judged)
        yield "other metrics are scored", is_computed and has_other_goals
    yield "search.prune stops trials early", before.search.prune or after.search.prune
    yield "a model in `tie_to` differs", then.references != now.references
    yield "`dropout` acts on other layers", then.drives_dropout != now.drives_dropout
    rotations = {spec.compare.rotate for spec in (before, after) if spec.compare}
    yield "the verdict scores other rows", len(rotations) > 1 or before.splits != after.splits
    thresholds_differ = before.search.by_positives != after.search.by_positives
    yield "other metrics are scored", thresholds_differ or then.attack != now.attack
    has_any_shape = now.data and now.data.task == "other"
    resampling_differs = before.search.by_loss_alone != after.search.by_loss_alone
    yield "other metrics are resampled", has_any_shape and resampling_differs


def _use_of_patience(header: Header) -> str:
    axis = header.design.axes.get(PATIENCE)
    if axis is None or axis.own:
        return "own"
    return "passed" if axis.passed else "read off"


def _obstacles_in_code(old: Snapshot, new: Header, project: Project | None) -> Iterator[str]:
    """Say why the user's code could now give another result, or why that cannot be known."""
    then, now = old.header.subject, new.subject
    if not (then.code and now.code):
        return
    if project:
        yield from _obstacles_in_project(stored_project(old.folder), project)
    if not project and changed_files(then.code, now.code):
        yield "the code has changed"
    yield from fingerprints.changes(then, now)
    yield from fingerprints.doubts(then, now)
    for library in sorted(old.header.versions.keys() & new.versions.keys() - _BYSTANDERS):
        before, after = old.header.versions[library], new.versions[library]
        if before != after:
            yield f"{library} was at {before}, and is now at {after}"


def _obstacles_in_project(then: Project | None, now: Project) -> Iterator[str]:
    if then is None or then.is_late:
        yield "its first trials ran without a snapshot, so the project may have changed"
        return
    changes = changed_since(then, now, exclude=())
    changed = [*changed_inputs(then, now.folder), *changed_reads(then)]
    changes += [f"{name} has changed" for name in changed]
    if changes:
        yield f"the project differs ({listing(changes, 5)})"
    for name, packages in then.environments.items():
        if now.environments.get(name, packages) != packages:
            yield f"the packages in {name} have changed"
    for name, checksum in then.secrets.items():
        if now.secrets.get(name) != checksum:
            yield f"the command's hidden value {name} may differ"
    yield from unknown_reads(then)


def with_reads_of(old: Snapshot, project: Project) -> Project:
    """Reused results go on depending on what their trials read outside the project."""
    then = stored_project(old.folder)
    return project.model_copy(update={"outside": then.outside}) if then else project


def _data(header: Header, spec: SweepSpec) -> Any:
    data = header.subject.data
    return (
        spec.data and spec.data.model_dump(exclude={"source", "test_source"}),
        data and data.model_dump(exclude={"source", "warnings"}),
    )


def _carried(
    header: Header, old: Snapshot, spaces: Mapping[str, Space], is_joint: bool
) -> Iterator[Carried]:
    """Choose the old trials that each arm begins with.

    An arm whose ranges are as before takes all of its trials. Another takes its best ones, up to
    half of its budget, so that the rest can explore what is new.
    """
    search, design = header.spec.search, header.design
    if search.sampler == "grid" and not search.per_arm:
        return
    unchanged = _unchanged_arms(old, spaces)
    if is_joint:
        spaces = {**spaces, ALL.name: may_leave_off(spaces[ALL.name], design)}
    offered = [trial for trial in old.trials if trial.ended]
    if design.shared_trials:
        spaces = {arm.name: spaces[arm.name] for arm in design.searched_arms}
    if design.shared_trials and ENSEMBLE_SIZE in design.methods:
        # That search is for single networks, and makes its ensembles at the end.
        offered = [trial for trial in offered if trial.params.get(ENSEMBLE_SIZE, 1) == 1]
    for split in range(design.splits):
        for arm, space in spaces.items():
            ended = [trial for trial in offered if (trial.split, trial.arm) == (split, arm)]
            trials = ended if arm in unchanged else _ranked(ended, header)
            fitting = in_space((Earlier(params=t.params, values=[]) for t in trials), space)
            most = search.per_arm or len(ended)
            if design.shared_trials:
                most = len(ended) if arm in unchanged else TRIALS_FOR_AN_ARM
            for each in fitting[: most if arm in unchanged else most // 2]:
                yield Carried(split=split, arm=arm, params=each.params)


def _unchanged_arms(old: Snapshot, spaces: Mapping[str, Space]) -> set[str]:
    before = arm_spaces(old.header.design.axes, old.header.spec.compare)
    known = {arm.name: space for arm, space in before.items()}
    return {arm for arm, space in spaces.items() if arm in known and _is_same(known[arm], space)}


def _is_same(old: Space, new: Space) -> bool:
    first_points = (training_key(space.params({}), space.axes) for space in (old, new))
    return old.varied == new.varied and len(set(first_points)) == 1


def _ranked(trials: list[Trial], header: Header) -> list[Trial]:
    complete = (t for t in trials if t.state == "complete" and t.outcome.has_all(header.goals))
    return sorted(complete, key=lambda trial: rank(trial.outcome, header.goals))

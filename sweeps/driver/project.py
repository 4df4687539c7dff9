"""Ties a sweep of a script or a function to its snapshot, and tells what has changed since."""

import contextlib
import os
import shlex
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from sweeps.driver.budget import is_enough
from sweeps.errors import BadInput, listing
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import Home, SweepFolder
from sweeps.ledger.outputs import OwnOutputs
from sweeps.ledger.snapshot import Snapshot
from sweeps.records import Code, Project
from sweeps.spec.changes import derived_name, latest_tree
from sweeps.spec.paths import Paths, is_in_bucket
from sweeps.spec.request import Request, request_of
from sweeps.system.scratch import scratch_folder
from sweeps.tracking.store import Store
from sweeps.usercode.checksums import content_of
from sweeps.usercode.outside import changed_reads
from sweeps.usercode.snapshot import (
    changed_inputs,
    changed_secrets,
    changed_since,
    lost_files,
    original,
    take,
    with_secrets,
)
from sweeps.usercode.survey import Ours, survey, survey_again

_MOST_LISTED = 10


@dataclass(frozen=True)
class _Changes:
    now: Project
    in_copy: list[str]  # Of the files that trials get a copy of.
    in_place: list[str]  # Of inputs and secrets, which the snapshot does not hold.
    elsewhere: list[str]  # Of what trials have read outside the project.

    @property
    def all(self) -> list[str]:
        return [*dict.fromkeys([*self.in_copy, *self.in_place, *self.elsewhere])]


def own_of(request: Request, home: Home | None) -> Ours:
    """Find what regsweep itself keeps or has written, which may lie within the project."""
    home, spec = home or Home.find(None), request.spec
    store = Store.chosen(home, spec.tracking.uri, request.paths.folder)
    places = [home.path, home.mlflow_database.parent, *filter(None, [store.artifacts])]
    if store.file:
        places += [Path(f"{store.file}{ending}") for ending in ("", "-journal", "-wal", "-shm")]
        places.append(store.file.with_name(f".{store.file.name}.lock"))
    if spec.storage and not is_in_bucket(spec.storage):
        places.append(Paths(Path("/")).find(spec.storage))
    return Ours({place.resolve() for place in places}, OwnOutputs(home).includes)


def surveyed(request: Request, code: Code, home: Home | None) -> Request:
    """Give a request the list of its project's files, unless it goes on from a snapshot."""
    if request.project or not request.spec.trains_itself:
        return request
    return replace(request, project=survey(request, code, own_of(request, home)))


def stored_project(folder: SweepFolder) -> Project | None:
    with Ledger(folder.ledger) as ledger:
        project = ledger.project()
    return project and project.model_copy(update={"store": str(folder.snapshot)})


def carried_on(request: Request, stored: Snapshot, say: Callable[[str], None]) -> Request:
    """Have a stored sweep go on from its snapshot. Refuse it where that would mix two projects."""
    then = stored_project(stored.folder)
    if not ((stored.has_results or request.is_queued) and request.spec.trains_itself):
        return request
    if then is None:
        _check_file_times(request, stored, say)
        return request
    changes = _compare(request, stored, then)
    if stored.status.state == "finished":
        if changes.all:
            raise outdated(stored, changes.all, request)
        return request
    if changes.in_place:
        why = "Its snapshot holds no inputs and no files with keys, so its next trials would differ"
        raise _refusal(stored, changes.in_place, why, request)
    if lost_files(then):
        if changes.in_copy:
            why = "Its snapshot is not on this machine, so it cannot go on from that"
            raise _refusal(stored, changes.in_copy, why, request)
        return request
    if changes.in_copy:
        say(f"The sweep goes on from its snapshot, without these changes:{_lines(changes.in_copy)}")
    if changes.elsewhere:
        say(f"Its next trials see these changes outside the project:{_lines(changes.elsewhere)}")
    if changes.all:
        say(f"To train on the project as it is now, run:\n  {_start_again(stored, request)}")
    project = _with_new_keys(then, changes.now)
    return replace(request, code=stored.header.subject.code, project=project)


def outdated(stored: Snapshot, changes: list[str], request: Request) -> BadInput:
    """Word the refusal to carry on with a sweep whose results rest on what has changed since."""
    why = f"`{stored.command('show')}` has its results, which are for the project as it was"
    return _refusal(stored, changes, why, request)


def changes_to_warn_of(sweep: Snapshot) -> str | None:
    """Say what has changed in the project of a finished sweep, if that project is here."""
    folder = Path(sweep.status.start.folder or os.devnull)
    if sweep.state != "finished" or sweep.description.keeps_model or not folder.is_dir():
        return None
    tree = latest_tree(sweep.status)
    tree["tracking"] = {"uri": sweep.status.start.tracking_uri}
    then = stored_project(sweep.folder)
    try:
        request = request_of(tree, folder, sweep.folder.name, None, None, ())
        changes = _compare(request, sweep, then).all if then else _saved_since(request, sweep)
    except BadInput as error:
        changes = [str(error).rstrip(".")]
    if not changes:
        return None
    return (
        f"these results are those of the project as it was ({listing(changes, _MOST_LISTED)}). To "
        f"train on it as it is now, run:\n  {sweep.start_new('new')}"
    )


def _compare(request: Request, sweep: Snapshot, then: Project) -> _Changes:
    with request.origin.named_in_errors():
        now = survey_again(request, then, own_of(request, sweep.folder.home))
    inputs = [f"{name} has changed" for name in changed_inputs(then, now.folder)]
    return _Changes(
        now,
        in_copy=changed_since(then, now, request.spec.project.exclude),
        in_place=[*inputs, *changed_secrets(then, now)],
        elsewhere=[f"{path} has changed" for path in changed_reads(then)],
    )


def _saved_since(request: Request, sweep: Snapshot) -> list[str]:
    """Go by the files' times, for a sweep that has no record of their content."""
    nothing = Project(folder="", start=".", roots=["."], files={}, folders=[])
    files = survey_again(request, nothing, own_of(request, sweep.folder.home)).files
    times = {name: file.modified for name, file in files.items() if file.counts}
    newer = [name for name, time in times.items() if time > sweep.status.changed * 1e9]
    # A new copy of the whole project says nothing of what has changed.
    return [f"{name} was saved since" for name in newer] if len(newer) < len(times) else []


def _check_file_times(request: Request, stored: Snapshot, say: Callable[[str], None]) -> None:
    saved = [] if request.is_submitted else _saved_since(request, stored)
    if saved and stored.status.state != "finished":
        say(f"The sweep has no snapshot yet, so its next trials see these files:{_lines(saved)}")
    elif saved and not is_enough(stored, request.spec):
        raise outdated(stored, saved, request)


@contextlib.contextmanager
def snapshot_held(
    project: Project, ledger: Ledger, folder: SweepFolder, has_results: bool
) -> Iterator[Project]:
    """Take the snapshot, unless the sweep goes on from its own, and yield it for the workers."""
    then = ledger.project()
    if project.store is None:
        if then and not has_results and changed_since(then, project, ()):
            # What made the trials fail may have been mended.
            ledger.reopen_failed()
        if then and not has_results and _differs(then, project):
            ledger.forget_trainings()
        project = take(project, folder.snapshot)
        if has_results:
            lasting = {"outside": then.outside, "is_late": then.is_late} if then else {}
            project = project.model_copy(update=lasting or {"is_late": True})
    ledger.set_project(project)
    if not any(file.private == "secret" for file in project.files.values()):
        yield project
        return
    with scratch_folder() as scratch:
        yield with_secrets(project, scratch)


def _differs(then: Project, now: Project) -> bool:
    inputs = [*changed_inputs(then, now.folder)]
    return bool(changed_since(then, now, ()) or inputs or changed_reads(then))


def drop_snapshot(folder: SweepFolder) -> None:
    """A finished sweep needs none, since it goes on only while its project is unchanged."""
    shutil.rmtree(folder.snapshot, ignore_errors=True)


def _with_new_keys(then: Project, now: Project) -> Project:
    """Apply what the `project` section has gained, and follow a project that has been moved."""
    files = dict(then.files)
    for name, file in then.files.items():
        private = now.files.get(name, file).private
        if "secret" not in (file.private, private):
            files[name] = file.model_copy(update={"private": private})
    copied = {*then.files, *then.folders, *then.inputs}
    added = {name: content_of(original(now, name)) for name in now.inputs if name not in copied}
    roots = [*then.roots, *(name for name in now.roots if name in added)]
    changes = {"files": files, "inputs": then.inputs | added, "roots": roots}
    return then.model_copy(update=changes | {"folder": now.folder, "ship": now.ship})


def _refusal(stored: Snapshot, changes: list[str], why: str, request: Request) -> BadInput:
    return BadInput(
        f"the project of the sweep {stored.folder.name!r} has changed since it began:"
        f"{_lines(changes)}\n{why}. Undo the changes, or start a new sweep:\n  "
        f"{_start_again(stored, request)}"
    )


def _start_again(stored: Snapshot, request: Request) -> str:
    """Repeat the user's own command where it has a sweep file, which may hold a secret."""
    words = shlex.split(request.command or "")
    if not words[2:] or not words[2].endswith((".yaml", ".yml")) or words[1] != "run":
        return stored.start_new("new")
    if "--name" in words:
        del words[words.index("--name") : words.index("--name") + 2]
    name = stored.folder.name
    new = ["--name", derived_name(name, "new"), "--from", name, *stored.folder.home.flags]
    return shlex.join([*words, *new])


def _lines(changes: list[str]) -> str:
    more = [f"and {len(changes) - _MOST_LISTED:,} more"] if changes[_MOST_LISTED:] else []
    return "".join(f"\n  {line}" for line in (*changes[:_MOST_LISTED], *more))

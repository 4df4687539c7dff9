"""Compares what two sweeps of a user's module or Dataset depend on, besides their stored code."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from sweeps.records import Build, Checksums, Fingerprint, RowsRead, Subject

_ROWS = "the rows that data.source returns"
_TENSORS = "the weights that the model's function loads"


def changes(then: Subject, now: Subject) -> list[str]:
    """List what is known to have changed, such as "vocab.json has changed"."""
    old = then.fingerprint
    new = now.fingerprint
    if not (old and new and then.code and now.code):
        return []
    withheld = then.code.withheld.keys() | now.code.withheld.keys()
    private_code = {name: checksum for name, checksum in old.code.items() if name in withheld}
    old_inputs = {name: content.checksum for name, content in old.inputs.items()}
    new_inputs = {name: content.checksum for name, content in new.inputs.items()}
    lines = [
        *_changed(private_code, new.code),
        *_changed(old.data_files | old.model_files, new.data_files | new.model_files),
        *_changed(old_inputs, new_inputs),
        *(f"{name} is no longer read" for name in _read_only_by(old, new)),
        *(f"{name} is read now, and was not before" for name in _read_only_by(new, old)),
        *(_changed_rows(old.rows, new.rows) if old.rows and new.rows else ()),
    ]
    if have_tensors_changed(old, new):
        lines.append(f"{_TENSORS} have changed")
    return list(dict.fromkeys(lines))


def doubts(then: Subject, now: Subject) -> list[str]:
    """List clauses that say why it cannot be known whether all is equal."""
    old = then.fingerprint
    new = now.fingerprint
    if not new:
        return []
    if not old:
        unrecorded = "it has no record of what its code reads"
        return [unrecorded] if then.code and then.backend == now.backend else []
    clauses: list[str] = []
    if old.rows and new.rows:
        clauses += filter(None, (old.rows.fault, new.rows.fault))
        is_whole = old.rows.is_whole and new.rows.is_whole
        are_declared = old.rows.is_from_inputs and new.rows.is_from_inputs
        are_covered = are_declared and old.inputs.keys() <= new.inputs.keys()
        if not (clauses or is_whole or are_covered):
            clauses.append(
                f"{_ROWS} take too long to read, so only a sample was compared, and "
                "project.inputs does not name their files"
            )
    # Tensors that come from known files are as equal as those files.
    is_unexplained = any(build.tensors and not build.files for build in old.builds)
    if is_unexplained and not any(_comparable(old, new)):
        clauses.append(f"{_TENSORS} cannot be compared, since its params differ")
    return list(dict.fromkeys(clauses))


def have_tensors_changed(old: Fingerprint, new: Fingerprint) -> bool:
    for before, after in _comparable(old, new):
        if before.tensors and after.tensors:
            if not before.tensors.matches(after.tensors):
                return True
        elif before.tensors or after.tensors:
            return True
    return False


def _comparable(old: Fingerprint, new: Fingerprint) -> Iterator[tuple[Build, Build]]:
    """Pair the builds that must load the same tensors. Other ranges may give other shapes."""
    for before in old.builds:
        for after in new.builds:
            shared = before.chosen.keys() & after.chosen.keys()
            if any(before.chosen[key] != after.chosen[key] for key in shared):
                continue
            layouts = {build.tensors and build.tensors.layout for build in (before, after)}
            has_same_keys = before.chosen.keys() == after.chosen.keys()
            # A key that only one of them chooses may name another file, unless it became a range.
            is_alike = has_same_keys or _keys(before) == _keys(after)
            if _are_same(before, after) or (is_alike and len(layouts) == 1):
                yield before, after


def _keys(build: Build) -> set[str]:
    return build.chosen.keys() | build.ranges.keys()


def _are_same(first: Build, second: Build) -> bool:
    return (first.chosen, first.ranges) == (second.chosen, second.ranges)


def _changed(old: Checksums, new: Checksums) -> Iterator[str]:
    for name, checksum in old.items():
        if new.get(name, checksum) != checksum:
            yield f"files in {name} have changed" if name.endswith("/") else f"{name} has changed"


def _read_only_by(one: Fingerprint, other: Fingerprint) -> Iterator[str]:
    """List the model's files that only `one` has read, unless a cache or its params explain it."""
    if one.written != other.written:
        return
    unshared = (x for x in one.builds if not any(_are_same(x, y) for y in other.builds))
    explained = {name for build in unshared for name in build.files}
    # A file outside the project has another name once the project has moved.
    contents = {(PurePosixPath(name).name, x) for name, x in other.model_files.items()}
    for name, checksum in one.model_files.items():
        is_known = name in other.model_files or name in other.code or name in explained
        if not is_known and (PurePosixPath(name).name, checksum) not in contents:
            yield name


def _changed_rows(old: RowsRead, new: RowsRead) -> Iterator[str]:
    # One of them may have had time for more samples. The last that both have is the largest.
    shared = min(len(old.samples), len(new.samples))
    if old.fault or new.fault or shared == 0:
        return
    before = old.samples[shared - 1]
    after = new.samples[shared - 1]
    yield from _changed(before.files, after.files)
    if not all(sketch.matches(after.parts[part]) for part, sketch in before.parts.items()):
        yield f"{_ROWS} have changed"

"""Says what becomes of the user's files: which are copied or linked, and which would leave."""

from typing import Any

from sweeps.errors import listing
from sweeps.model.carrying import model_files
from sweeps.records import Code, Project
from sweeps.records.wording import bytes_text, counted
from sweeps.usercode.snapshot import original
from sweeps.usercode.upload import Upload


def model_lines(code: Code | None, verb: str) -> list[str]:
    """Say which of the user's files go with a model. `verb` opens the first sentence."""
    carried, staying = model_files(code)
    lines = [f"{verb} these files of yours: {listing(carried)}."] if carried else []
    if staying:
        named = listing(f"{name} ({reason})" for name, reason in staying.items())
        lines.append(f"It needs these too, which stay out unless project.ship names them: {named}.")
    return lines


def project_lines(project: Project | None, upload: Upload | None) -> list[str]:
    lines = []
    if project:
        amount = f"{counted(len(project.files), 'file')}, {bytes_text(_bytes(project))}"
        lines.append(f"Each trial runs in a copy of {listing(_roots(project), 5)} ({amount}).")
    if project and project.inputs:
        lines.append(f"These inputs are linked, and must not change: {listing(project.inputs)}.")
    if upload:
        lines += upload.lines("A cluster would get")
    return lines


def project_object(project: Project | None, upload: Upload | None) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if project:
        found["copied"] = {"paths": _roots(project), "files": len(project.files)}
        found["copied"]["bytes"] = _bytes(project)
        found["linked"] = [*project.inputs]
    if upload:
        found["uploaded"] = upload.names(upload.files)
        found["private"] = dict(
            zip(upload.names(upload.private), upload.private.values(), strict=True)
        )
        found["too_large"] = upload.names(upload.too_large)
    return found


def _roots(project: Project) -> list[str]:
    return [str(original(project, name)) for name in project.roots]


def _bytes(project: Project) -> int:
    return sum(file.size for file in project.files.values())

"""Checks a sweep of a script or a function as far as is possible without training."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from sweeps.backends.base import Prepared
from sweeps.backends.function.command_line import CommandLine, command_line
from sweeps.backends.function.config_file import ConfigFile
from sweeps.backends.function.options import options_of
from sweeps.backends.function.process import check_function
from sweeps.backends.function.reader import RunReader
from sweeps.backends.function.readouts import (
    Readouts,
    default_patience,
    off_for_function,
    off_for_script,
    readout_notes,
)
from sweeps.backends.function.sandbox import sandbox_for
from sweeps.backends.function.scoring import Scoring
from sweeps.backends.function.script import is_program
from sweeps.backends.function.trainer import FunctionTrainer
from sweeps.backends.function.worker import FunctionWorkload
from sweeps.errors import BadKey
from sweeps.records import PATIENCE, Axis, Code, Header, Project, Seeding, Subject
from sweeps.records.spec import SweepSpec
from sweeps.spec.command import words_of
from sweeps.spec.request import Request
from sweeps.spec.secrets import hidden_names
from sweeps.spec.space import setting_of
from sweeps.usercode.own_files import without_private_text
from sweeps.usercode.snapshot import original, source_of
from sweeps.verdict.by_own_rows import ByOwnRows
from sweeps.verdict.by_seeds import BySeeds
from sweeps.verdict.goals import goals_of, judged_goal, own_direction


def prepare(
    backend: str, request: Request, axes: dict[str, Axis], recorded: Header | None
) -> Prepared:
    spec, code, project = request.spec, request.code, request.project
    assert code and project
    goals = recorded.goals if recorded else goals_of(spec.search, own_direction)
    judged = recorded.design.judged if recorded else judged_goal(spec.compare, goals)
    command = _command(request, axes) if spec.command else None
    timeout = spec.search.trial_timeout
    if not command:
        # Even an import may write, so it runs in a copy of the project.
        with sandbox_for(project, {}, {}) as sandbox:
            check_function(code, timeout, sandbox)
    readouts = Readouts.of(axes)
    compares = bool(spec.compare) and any(map(_is_method, axes.items()))
    own_patience = default_patience(command.words, code) if command and readouts.patiences else None
    workload = FunctionWorkload(
        code,
        project,
        Scoring(goals, judged, compares, readouts, bool(command), own_patience),
        timeout,
        command,
        spec.predictions,
        _patience_off(axes, command, code),
        hides_gpus=spec.resources.gpus == 0,
        secrets=request.secrets,
    )
    may_predict = spec.predictions or (not command and _names_targets(code))
    return Prepared(
        Subject(backend=backend, code=_without_private(code, project)),
        axes,
        goals,
        FunctionTrainer(workload),
        ByOwnRows(BySeeds(judged or goals[0], goals), spec.seed),
        workers_per_gpu=1,
        notes=[*_notes(spec, command), *readout_notes(readouts, spec)],
        reader=RunReader(),
        seeding=Seeding(pools=readouts.has_ensembles, probes=compares and bool(may_predict)),
        show_command=workload.shown_command if command else None,
    )


def _is_method(item: tuple[str, Axis]) -> bool:
    key, axis = item
    return axis.swept and setting_of(key, axis).has_off


def _names_targets(code: Code) -> bool:
    return any(
        re.search(r"(?:validation|test|\})_targets[\"'=]", text) for text in code.files.values()
    )


def _patience_off(axes: dict[str, Axis], command: CommandLine | None, code: Code) -> int | None:
    axis = axes.get(PATIENCE)
    if axis is None or not axis.passed:
        return None
    if command:
        return off_for_script(command.words, code)
    return off_for_function(axis)


def _command(request: Request, axes: dict[str, Axis]) -> CommandLine:
    spec, code, project = request.spec, request.code, request.project
    assert code and project
    words = words_of(spec)
    _check_command(request, words, project)
    config = None
    if spec.config:
        name = os.path.normpath(spec.config)
        file = source_of(project, name) if name in project.files else request.paths.find(name)
        config = spec.config, ConfigFile(file, spec.config)
    return command_line(words, axes, [*options_of(code)], config)


def _check_command(request: Request, words: Sequence[str], project: Project) -> None:
    """Look for the program. A script that may take hours is not run before its first trial."""
    for name in hidden_names(" ".join(words)):
        if name not in request.secrets:
            raise BadKey(
                "command",
                f"the value of {name} looks like a secret, so it is never stored or sent. Set the "
                f"variable {name} where the sweep runs, or run a sweep file that has the value.",
            )
    is_in_snapshot = project.store and os.path.normpath(words[0]) in project.files
    if not (is_in_snapshot or is_program(words[0], request.paths.folder)):
        raise BadKey(
            "command",
            f"there is no program {words[0]!r} to run. Install it, correct its path, or name "
            "the interpreter, as in `python train.py`.",
        )


def _without_private(code: Code, project: Project) -> Code:
    """Leave private modules out of what the ledger holds. Trials have them from the snapshot."""
    private = {original(project, name): file.private for name, file in project.files.items()}
    reasons = {name: private.get(Path(code.folder, name)) for name in code.files}
    withheld = code.withheld | {name: why for name, why in reasons.items() if why}
    return without_private_text(code.model_copy(update={"withheld": withheld}))


def _notes(spec: SweepSpec, command: CommandLine | None) -> Iterator[str]:
    usual = [key for key, written in spec.written_params.items() if written == "auto"]
    if any(key.replace("-", "_").rpartition(".")[2] == "weight_decay" for key in usual):
        yield (
            "The range of weight_decay assumes AdamW. With Adam or SGD, write one such as "
            "{min: 1e-6, max: 1e-2, log: true, off: 0}."
        )
    if command:
        yield from command.notes
    if command and spec.compare and not command.passes_seed:
        yield (
            "The command passes no {seed}. Unless the script draws a new one by itself, there "
            "will be no verdict."
        )

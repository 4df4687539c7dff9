"""Checks a sweep of a script or a function as far as is possible without training."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from sweeps.backends.base import Prepared
from sweeps.backends.function.process import check_function
from sweeps.backends.function.sandbox import sandbox_for
from sweeps.backends.function.script import is_program
from sweeps.backends.function.switches import with_switches
from sweeps.backends.function.trainer import FunctionTrainer
from sweeps.backends.function.worker import FunctionWorkload
from sweeps.errors import BadKey
from sweeps.records import Axis, Code, Header, Project, Subject
from sweeps.records.spec import SweepSpec
from sweeps.spec.command import check_placeholders, words_of
from sweeps.spec.request import Request
from sweeps.spec.secrets import hidden_names
from sweeps.usercode.own_files import without_private_text
from sweeps.usercode.snapshot import original
from sweeps.verdict.by_seeds import BySeeds
from sweeps.verdict.goals import goals_of, judged_goal, own_direction


def prepare(
    backend: str, request: Request, axes: dict[str, Axis], recorded: Header | None
) -> Prepared:
    spec, code, project = request.spec, request.code, request.project
    assert code and project
    goals = recorded.goals if recorded else goals_of(spec.search, own_direction)
    judged = recorded.design.judged if recorded else judged_goal(spec.compare, goals)
    words = with_switches(words_of(spec), axes, code)
    timeout = spec.search.trial_timeout
    if words:
        _check_command(request, words, project)
    else:
        # Even an import may write, so it runs in a copy of the project.
        with sandbox_for(project, {}) as sandbox:
            check_function(code, timeout, sandbox)
    workload = FunctionWorkload(code, project, goals, timeout, judged, words, request.secrets)
    scorer = BySeeds(judged or goals[0], goals)
    return Prepared(
        Subject(backend=backend, code=_without_private(code, project)),
        axes,
        goals,
        FunctionTrainer(workload, scorer),
        scorer,
        workers_per_gpu=1,
        notes=[*_notes(spec, words, axes)],
    )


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


def _notes(spec: SweepSpec, words: Sequence[str], axes: dict[str, Axis]) -> Iterator[str]:
    if spec.written_params.get("weight_decay") == "auto":
        yield (
            "The range of weight_decay assumes AdamW. With Adam or SGD, write one such as "
            "{min: 1e-6, max: 1e-2, log: true, off: 0}."
        )
    if words and spec.compare and "seed" not in check_placeholders(words, axes):
        yield (
            "The command passes no {seed}. Unless the script draws a new one by itself, there "
            "will be no verdict."
        )

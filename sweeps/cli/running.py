"""These commands take a sweep file or a table. Each imports heavy libraries only as it runs."""

import contextlib
import json
import os
import re
import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from sweeps import api
from sweeps.api.writing.files import OutputFile
from sweeps.cli.managing import show
from sweeps.cli.options import (
    ArmName,
    AsJson,
    HomePath,
    Name,
    Sets,
    Source,
    StartFrom,
    Target,
    UnusedHome,
    Verbose,
    out,
    print_json,
    say,
)
from sweeps.data.reading.sources import locate
from sweeps.driver.naming import Asked, find_request
from sweeps.driver.project import own_of
from sweeps.errors import BadInput, SweepFailed
from sweeps.executors.allocation import is_further_task
from sweeps.executors.place import place_of_workers
from sweeps.ledger.buckets import with_downloads
from sweeps.records.remedies import as_command
from sweeps.records.spec import is_uri
from sweeps.report.as_json import check_object
from sweeps.spec.request import read_request
from sweeps.tracking.store import open_home
from sweeps.usercode.bundle import code_of
from sweeps.usercode.upload import upload_of


def run(
    source: Source,
    target: Target = None,
    name: Name = None,
    sets: Sets = None,
    home: HomePath = None,
    as_json: AsJson = False,
    verbose: Verbose = False,
    start_from: StartFrom = None,
    arm: ArmName = None,
) -> None:
    """Run, resume or extend a sweep."""
    if is_further_task():
        return
    try:
        result = api.run(
            source,
            home,
            target=target,
            name=name,
            overrides=sets or (),
            verbose=verbose,
            start_from=start_from,
            arm=arm,
        )
    except SweepFailed as error:
        if as_json and error.sweep:
            with contextlib.suppress(BadInput):
                show(error.sweep, home, as_json)
        raise
    show(result.name, home, as_json)


def check(
    source: Source,
    target: Target = None,
    name: Name = None,
    sets: Sets = None,
    home: HomePath = None,
    as_json: AsJson = False,
    start_from: StartFrom = None,
    arm: ArmName = None,
) -> None:
    """Show how the data is read and what would run, without training."""
    asked = Asked(source, target, name, sets or (), start_from, arm)
    found = open_home(home)
    request = with_downloads(find_request(asked, found), found)
    from sweeps.driver.first_trial import first_command
    from sweeps.driver.forecast import forecast
    from sweeps.driver.opening import billed_as_stored
    from sweeps.driver.plan import make_plan
    from sweeps.model.carrying import model_files
    from sweeps.report.preview import print_plan
    from sweeps.report.project import model_lines, project_lines, project_object

    place = place_of_workers()
    # A login node of Slurm has none of the GPUs that its jobs will get.
    if place == "here" and request.spec.resources.gpus and shutil.which("sbatch"):
        place = "slurm"
    plan = make_plan(request, found, place=place)
    plan = billed_as_stored(plan, request, found.sweep(request.spec.name))
    start = " ".join([str(request.command), *map(shlex.quote, found.flags)])
    for warning in plan.header.subject.warnings:
        say(f"warning: {as_command(warning, lambda _: start)}")
    seconds = forecast(plan)
    command = first_command(plan, request, found)
    code = code_of(request)
    upload = upload_of(request, code, own_of(request, found).places) if code else None
    of_model = None if request.spec.trains_itself else plan.header.subject.code
    if as_json:
        project = project_object(plan.project, upload)
        if of_model:
            project["model"] = model_files(of_model)._asdict()
        more: dict[str, object] = {
            "estimated_seconds": seconds,
            **({"project": project} if project else {}),
        }
        if command:
            more["command"] = command[0]
        print_json(check_object(plan.header, plan.trials, plan.terms.bill) | more)
    else:
        files = project_lines(plan.project, upload)
        files += model_lines(of_model, "The kept model, and so MLflow and exports, would get")
        print_plan(
            out(),
            plan.header,
            plan.trials,
            plan.terms.bill,
            plan.terms.allotment,
            plan.shared_trials,
            seconds,
            files,
            command,
        )


def init(
    data: Annotated[str, typer.Argument(help="A table, or the name of a bundled set.")],
    target: Target = None,
    name: Name = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write. Default: NAME.yaml.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Sweep every method that suits the data.")
    ] = False,
    sets: Sets = None,
    home: HomePath = None,
) -> None:
    """Write a commented sweep file for a table or for images."""
    refused = [text for text in sets or () if not re.match(r"data\.|model=|search\.trials=", text)]
    if refused:
        raise BadInput(
            f"--set {refused[0]}: init sets only data.*, model and search.trials. "
            "Edit the file for the rest."
        )
    request = with_downloads(read_request(data, target, name, sets or ()), open_home(home))
    path = output or Path(f"{request.spec.name}.yaml")
    if path.suffix.lower() not in (".yaml", ".yml") or not path.parent.is_dir():
        raise BadInput(f"-o {path}: name a .yaml file in a folder that exists.")
    output_file = OutputFile(path, open_home(home), must_be_new=True)
    from regmodels.catalogue import keys_of
    from sweeps.driver.plan import make_plan
    from sweeps.spec import defaults
    from sweeps.spec.template import sweep_file

    prepared = make_plan(request).prepared
    summary = prepared.subject.data
    given = request.spec.data
    if given and given.is_function:
        raise BadInput(
            f"{data}: init takes a table or images. For a project, see docs/own-code.md."
        )
    if not (given and prepared.problem and summary):
        raise BadInput(f"{data} has no `data` to write a sweep file for.")
    sources = locate(given, request.paths)
    beside = {
        key: os.path.relpath(source.resolve(), path.resolve().parent)
        for key, source in (("source", sources.main), ("test_source", sources.test))
        if isinstance(source, Path) and not is_uri(getattr(given, key))
    }
    spec = request.spec
    if spec.function:
        file, _, function = spec.model.rpartition(":")
        file = os.path.relpath(request.paths.find(file).resolve(), path.resolve().parent)
        spec = spec.model_copy(update={"model": json.dumps(f"{file}:{function}")})
    params = defaults.written_out(prepared.problem, summary.rows["train"], everything)
    if summary.imbalance and "class_weight" in keys_of(prepared.problem.model):
        params["class_weight"] = ["none", "balanced"]
    text = sweep_file(spec, given.model_copy(update=beside), summary, params)
    output_file.write(text)
    if "class_weight" in params and summary.imbalance:
        print("The classes are imbalanced, so it sweeps class weights for balanced accuracy.")
    then = shlex.join(["regsweep", "run", str(path), *open_home(home).flags])
    print(f"Wrote {path}. Next: {then}")


def methods(as_json: AsJson = False, home: UnusedHome = None) -> None:
    """List the regularizers and other keys of `params`."""
    from sweeps.report.reference import methods_list, print_methods

    if as_json:
        print_json(methods_list())
    else:
        print_methods(out())


def schema(home: UnusedHome = None) -> None:
    """Print a JSON Schema of the sweep file, for editors."""
    from sweeps.spec.json_schema import json_schema

    print(json.dumps(json_schema(), indent=1))

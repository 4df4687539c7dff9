"""Trials that raise or crash, and a disk that fills."""

import subprocess

import pytest

from tests.end_to_end.commands import as_json, ended, mlflow_runs, outcome, regsweep
from tests.end_to_end.faults.injection import with_fault

pytestmark = pytest.mark.faults
RUN = ("run", "project/sweep.yaml")


def test_a_trial_that_raises_or_crashes_fails_alone_and_is_never_ranked(tmp_path):
    (tmp_path / "few.yaml").write_text(
        "data: wine\ncompare: false\nsearch: {sampler: grid}\n"
        "params: {max_epochs: 5, dropout: [0.1, 0.2, 0.6, 0.3, 0.4]}\n"
    )
    fault = "assert dropout < 0.5, 'too sparse'; dropout == 0.4 and os.abort()"
    result = as_json(tmp_path, "run", "few.yaml", env=with_fault(tmp_path, fault))
    failed = {t["params"]["dropout"]: t for t in result["trials"] if t["state"] != "complete"}
    assert set(failed) == {0.4, 0.6} and {t["value"] for t in failed.values()} == {None}
    assert "too sparse" in failed[0.6]["error"] and "worker died" in failed[0.4]["error"]
    runs = [run for run in mlflow_runs(result)[2] if run.info.status == "FAILED"]
    assert len(runs) == 2 and all(r.info.end_time and "value" not in r.data.metrics for r in runs)


def test_a_sweep_in_which_all_raises_stops_early_and_resumes_once_that_is_mended(project, plain):
    env = with_fault(project, "raise OSError('no licence')")
    said = regsweep(project, *RUN, env=env, status=1).stderr
    assert said.splitlines()[-1].endswith("The first error: OSError: no licence")
    result = as_json(project, "show", "churn")
    assert result["state"] == "failed" and len(ended(project)) < 24
    assert mlflow_runs(result)[1].info.status == "FAILED"

    result = as_json(project, *RUN)
    assert outcome(result) == outcome(plain.result)
    assert [run.info.status for run in mlflow_runs(result)[2]] == ["FINISHED"] * 48


FILLING = """
mount -t tmpfs -o size=30m tmpfs small
("$@" --home small/home; echo "status $?") &
until "$1" list --home small/home --json | grep -q '"trials": [1-9]'; do :; done
cat /dev/zero > small/filler
wait
rm small/filler
cp -r small/home regsweep-runs
"""


def test_a_full_disk_is_named_and_the_sweep_resumes_once_there_is_room(project, plain):
    if subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("needs a mount namespace")
    (project / "small").mkdir()
    done = regsweep(project, *RUN, before=["unshare", "--mount", "bash", "-c", FILLING, "-"])
    assert done.stdout == "status 1\n" and "Traceback" not in done.stderr
    assert "error: there is no space left on the disk" in done.stderr
    kept = ended(project)
    assert outcome(as_json(project, *RUN)) == outcome(plain.result)
    assert kept and kept.items() <= ended(project).items()


@pytest.mark.parametrize("key", ["cpus", "gpus"])
def test_more_than_the_machine_has_is_refused_at_once(project, key):
    said = regsweep(project, *RUN, "--set", f"resources.{key}=4096", status=2).stderr
    assert f"resources.{key}: 4096 for each worker, but this machine has" in said

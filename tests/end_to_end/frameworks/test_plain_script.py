"""The example for argparse, and what any script may need: GPUs, large files and MLflow."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

from tests.end_to_end.commands import as_json, finish, mlflow_runs, regsweep, start
from tests.projects import example
from tests.scripts import write_project

pytestmark = pytest.mark.frameworks


def test_the_example_gets_all_four_regularizers_within_100_trainings(tmp_path):
    file = example("script", tmp_path)
    command = as_json(tmp_path, "check", file)["command"]
    finish(start(tmp_path, "run", file), seconds=1200)
    result = as_json(tmp_path, "show", "script")
    assert f"--lr={result['trials'][0]['params']['lr']} --weight-decay=" in command
    arms = [effect["arm"] for effect in result["effects"] if effect["interval"]]
    assert arms == ["weight_decay", "dropout", "patience", "ensemble_size", "all"]
    assert result["budget"]["trainings"] <= 100 and result["scored"]["rows"] == 1097
    best = result["best"]
    runs = [np.load(Path(folder, "predictions.npz")) for folder in best["ensemble"]]
    epochs = best.get("epochs", [60] * len(runs))
    kept = [run["validation_logits"][int(x) - 1] for run, x in zip(runs, epochs, strict=True)]
    mean, targets = softmax(kept, 2).mean(0), runs[0]["validation_targets"]
    assert best["value"] == pytest.approx(-np.log(mean[range(500), targets]).mean(), rel=1e-5)


def test_a_winners_large_file_and_each_trials_artifacts_are_kept(tmp_path):
    script = """
    import mlflow
    mlflow.log_text(str(x), "notes/x.txt")
    with open("best.pt", "wb") as file:
        file.seek(600 << 20)
        file.write(str(x).encode())
    print("value =", x)
    """
    write_project(tmp_path, script, params={"x": [2, 1]})
    result = as_json(tmp_path, "run", "s.yaml")
    with Path(result["best"]["files"], "best.pt").open("rb") as kept:
        kept.seek(600 << 20)
        assert kept.read() == b"1.0"
    client, _, children = mlflow_runs(result)
    for run in children:
        file = client.download_artifacts(run.info.run_id, "notes/x.txt")
        assert float(Path(file).read_text()) == float(run.data.params["x"])
    assert len(children) == 2
    regsweep(tmp_path, "delete", "s", "--yes")
    assert not [*tmp_path.rglob("x.txt")]

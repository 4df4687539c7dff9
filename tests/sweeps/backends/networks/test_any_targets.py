"""Sweeps of `data.task: other`: a label for each pixel or token, or a map of floats."""

import io
import json
import runpy
import shutil

import numpy as np
import pandas as pd
import pytest
import torch

from sweeps import BadInput
from sweeps.api.in_process import run_in_process
from sweeps.driver.plan import make_plan
from sweeps.ledger.home import Home
from sweeps.model.spreadsheet import to_csv
from sweeps.spec.request import read_request
from tests.exports import loaded, predict_without_regsweep
from tests.projects import EXAMPLES

SMALL = ["search.trials=1", "compare.seeds=4", "params.max_epochs=2", "params.ensemble_size=[1,2]"]
FEWER_ARMS = ["params.weight_decay=0", "params.patience=2", "params.dropout=0.1"]
AUTOENCODER = """\
import torch
from torch import nn


def load():
    images = torch.rand(60, 1, 4, 4)
    depths = images[:, 0].double()
    depths[:, 0, 0] = torch.nan
    return {"train": torch.utils.data.TensorDataset(images, depths)}


class Depth(nn.Conv2d):
    def forward(self, images):
        return super().forward(images).squeeze()


def build(params, input_shape, outputs):
    return Depth(1, outputs, 1)


def loss(outputs, depths):
    is_known = ~depths.isnan()
    return nn.functional.mse_loss(outputs[is_known], depths[is_known])
"""


def copied(name, folder, old="", new=""):
    project = shutil.copytree(EXAMPLES / name, folder / name)
    code = (project / "project.py").read_text()
    assert old in code
    (project / "project.py").write_text(code.replace(old, new) if old else code)
    return project


def swept(project, *overrides):
    return run_in_process(project / "sweep.yaml", project.parent / "home", overrides=overrides)


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    project = copied("tagger", tmp_path_factory.mktemp("tagger"))
    result = swept(project, *SMALL, *FEWER_ARMS, "search.metric=f1")
    result.export(project.parent / "export", format="torch")
    return project, result


def test_a_tagger_gets_a_verdict_on_a_metric_that_is_no_mean(tagger):
    _, result = tagger
    effect = result.to_dict()["effects"][0]
    low, high = effect["interval"]
    assert effect["arm"] == "ensemble_size" and low < effect["gain"] < high
    assert result.to_dict()["scored"]["rows"] == 200


def test_the_test_scores_are_those_of_the_exported_networks(tagger):
    project, result = tagger
    own = runpy.run_path(project / "project.py")
    predict = loaded(project.parent / "export", project / "project.py")["predict"]
    items = own["load"]()["test"]
    batches = [own["collate"](items[start : start + 32]) for start in range(0, 200, 32)]
    loss = sum(len(y) * own["loss"](predict(x), y).item() for x, y in batches) / 200
    tokens, tags = own["collate"](items)
    expected = {"loss": loss, **own["metrics"](predict(tokens), tags)}
    assert result.best.test == pytest.approx(expected, rel=1e-5)


def test_each_sentence_is_predicted_at_its_own_length_with_or_without_tags(tagger):
    _, result = tagger
    texts = ["she met paris in paris", "visit jordan"]
    predictions = result.predict(texts)
    assert [x.shape for x in predictions.prediction] == [(5, 3), (2, 3)]
    assert np.array_equal(
        result.predict([(texts[1], [0, 2])]).prediction[0], predictions.prediction[1]
    )
    written = pd.read_csv(io.StringIO(to_csv(predictions))).prediction
    assert np.array_equal(json.loads(written[0]), predictions.prediction[0])


def test_the_export_predicts_alike_where_regsweep_cannot_be_imported(tagger):
    project, result = tagger
    tokens = torch.tensor([[4, 9, 17, 2], [20, 3, 3, 8]])
    outputs = predict_without_regsweep(project.parent / "export", project / "project.py", tokens)
    assert outputs.numpy() == pytest.approx(np.stack(result.predict(tokens).prediction), abs=1e-5)


def test_maps_of_floats_with_gaps_need_only_a_loss(tmp_path):
    (tmp_path / "own.py").write_text(AUTOENCODER)
    sweep = {
        "data": {"source": "own.py:load", "task": "other"},
        "model": "own.py:build",
        "loss": "own.py:loss",
        "params": {"lr": 0.1, "batch_size": 8, "max_epochs": 12, "patience": 3, "refit": "epochs"},
    }
    (tmp_path / "sweep.yaml").write_text(json.dumps(sweep))
    result = run_in_process(tmp_path / "sweep.yaml", tmp_path / "home")
    assert result.best.test["loss"] < 0.01
    images = np.full((1, 1, 4, 4), 0.5)
    np.save(tmp_path / "new.npy", images)
    (depths,) = result.predict(tmp_path / "new.npy").prediction
    assert depths == pytest.approx(images[0, 0], abs=0.1)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("params.label_smoothing=0.1", "label_smoothing.*a classification"),
        ("params.class_weight=auto", "class_weight.*a classification"),
        ("params.mixup=0.2", "mixup.*not task: other"),
        ("params.flip=0.5", "flip.*not task: other"),
        ("params.boosting=1", "boosting.*not task: other"),
        ("loss=null", "loss: missing"),
        ("model=cnn", "model: with `data.task: other`"),
        ("data.task=classification", "give `data.task: other`"),
        ("search.metric=accuracy", "Use one of loss, iou"),
    ],
)
def test_what_cannot_apply_is_refused_before_training(setting, message):
    with pytest.raises(BadInput, match=message):
        make_plan(read_request(EXAMPLES / "segmentation/sweep.yaml", sets=[setting]))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("outputs.flatten(0, 1), tags.flatten()", "outputs, tags", "loss: it failed"),
        ("ignore_index=IGNORED)", "ignore_index=IGNORED).item()", "must return a tensor of floats"),
        ("vectors.mT).mT)", "vectors.mT).mT).flatten(0, 1)", r"must return a tensor \[3, \.\.\.\]"),
        (
            "pad_sequence(tags, batch_first=True, padding_value=IGNORED)",
            "torch.cat(tags)",
            "Flatten",
        ),
    ],
)
def test_a_mistake_in_the_project_is_named(tmp_path, old, new, message):
    with pytest.raises(BadInput, match=message):
        make_plan(read_request(copied("tagger", tmp_path, old, new) / "sweep.yaml"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "metric", "least"), [("segmentation", "iou", 0.6), ("tagger", "f1", 0.8)]
)
def test_an_example_learns_and_its_export_needs_no_regsweep(tmp_path, name, metric, least):
    project = copied(name, tmp_path)
    result = swept(project)
    assert result.best.test[metric] > least
    assert "helps" in set(result.effects.verdict)
    own = runpy.run_path(project / "project.py")
    collate = own.get("collate", torch.utils.data.default_collate)
    x, _ = collate([own["load"]()["test"][n] for n in range(4)])
    result.export(tmp_path / "export", format="torch")
    outputs = predict_without_regsweep(tmp_path / "export", project / "project.py", x)
    assert outputs.numpy() == pytest.approx(np.stack(result.predict(x).prediction), abs=1e-4)


def test_runs_whose_metrics_were_not_resampled_are_not_reused_to_judge_by_them(tmp_path):
    project = copied("tagger", tmp_path)
    swept(project, *SMALL, *FEWER_ARMS, "name=first", "compare=false")
    reusing = [*SMALL, *FEWER_ARMS, "name=second", "search.reuse=first", "search.metric=accuracy"]
    plan = make_plan(read_request(project / "sweep.yaml", sets=reusing), Home(tmp_path / "home"))
    assert "other metrics are resampled" in " ".join(plan.header.notes)

"""What real frameworks log is read whole: one point for each epoch, at full precision."""

import json
import sys
import textwrap

import pytest

from sweeps.errors import SweepFailed
from tests.scripts import run, write_project

pytestmark = pytest.mark.frameworks

# Each script saves `truth`, in which it has gathered the scores that its framework gave it.
SAVE = """
import json
Path(os.environ["TRUTH"]).write_text(json.dumps(truth))
"""
LIGHTNING = """
import lightning as L
import torch
from torch.utils.data import DataLoader, TensorDataset

truth = {}

def rows(seed):
    inputs = torch.randn(32, 4, generator=torch.Generator().manual_seed(seed))
    return DataLoader(TensorDataset(inputs, inputs.sum(1, keepdim=True)), 8)

class Network(L.LightningModule):
    def __init__(self, width: int = 4):
        super().__init__()
        self.layer = torch.nn.Linear(width, 1)

    def loss(self, batch):
        return torch.nn.functional.mse_loss(self.layer(batch[0]), batch[1])

    def training_step(self, batch, _):
        loss = self.loss(batch)
        self.log("train/loss", loss, on_step=True, on_epoch=True, prog_bar=True)
        return loss

    def validation_step(self, batch, _, dataloader_idx=0):
        options = dict(on_step=True, on_epoch=True, prog_bar=True, sync_dist=True)
        self.log("val/loss", self.loss(batch), **options)

    def test_step(self, batch, _, dataloader_idx=0):
        self.log("test/loss", self.loss(batch), sync_dist=True)

    def on_train_epoch_end(self):
        for name, value in self.trainer.callback_metrics.items():
            truth.setdefault(name, []).append(value.item())

    def train_dataloader(self):
        return rows(0)

    def val_dataloader(self):
        return rows(1)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.03)
"""
TRANSFORMERS = """
import torch
import transformers as hf

rows = [{"input_ids": torch.randint(9, [5]), "labels": row % 2} for row in range(48)]
sizes = dict(hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=2)
model = hf.BertForSequenceClassification(hf.BertConfig(vocab_size=9, **sizes))
arguments = hf.TrainingArguments(
    "out", num_train_epochs=3, eval_strategy="epoch", eval_on_start=True, report_to="tensorboard"
)

def accuracy(predicted):
    return {"accuracy": (predicted.predictions.argmax(1) == predicted.label_ids).mean()}

def trained(**more):
    trainer = hf.Trainer(model, arguments, None, rows[:16], compute_metrics=accuracy, **more)
    trainer.train()
    for logged in trainer.state.log_history[1:]:
        for name, value in logged.items():
            if logged["step"] > 0:
                truth.setdefault(name, []).append(value)
    return trainer

truth = {}
"""


@pytest.fixture
def trial(tmp_path, monkeypatch):
    """Runs a script once, and returns the trial's outcome and the script's `truth`."""
    monkeypatch.setenv("TRUTH", str(tmp_path / "truth.json"))

    def run_once(start, rest, metric, **changes):
        script = start + textwrap.dedent(rest) + SAVE
        search = {"sampler": "grid", "metric": metric, "score": "last"}
        file = write_project(
            tmp_path / "project", script, params={"x": [1]}, search=search, **changes
        )
        outcome = run(file)._sweep.trials[0].outcome
        return outcome, json.loads((tmp_path / "truth.json").read_text())

    return run_once


def by_epoch(values):
    return list(enumerate(values, 1))


@pytest.mark.parametrize("metric", ["val/loss", "val_loss_epoch"])
def test_lightning_gives_a_point_for_each_epoch_whatever_is_scored_around_the_fit(trial, metric):
    script = """
        trainer, network = L.Trainer(max_epochs=3, log_every_n_steps=1), Network()
        trainer.validate(network)
        trainer.test(network, rows(2))
        trainer.fit(network)
        trainer.validate(network, rows(2))
        truth["tested"] = L.Trainer().test(network, rows(2))[0]["test/loss"]
        """
    outcome, truth = trial(LIGHTNING, script, metric)
    assert outcome.series[metric] == by_epoch(truth["val/loss"])
    assert outcome.series["train/loss"] == by_epoch(truth["train/loss_epoch"])
    assert outcome.scores["test/loss"] == truth["tested"]
    assert set(outcome.scores) == {metric, "val/loss", "train/loss", "test/loss"}


def test_lightning_keeps_several_data_loaders_aligned(trial):
    script = """
        trainer = L.Trainer(max_epochs=6, check_val_every_n_epoch=2)
        trainer.fit(Network(), rows(0), [rows(1), rows(2)])
        trainer.validate(dataloaders=[rows(3), rows(4)], ckpt_path="best")
        """
    names = ["val/loss/dataloader_idx_0", "val/loss/dataloader_idx_1"]
    outcome, truth = trial(LIGHTNING, script, names[0])
    for name in names:
        assert outcome.series[name] == list(zip([2, 4, 6], truth[name][::2], strict=True))


@pytest.mark.parametrize("strategy", ["ddp", "ddp_fork"])
def test_lightning_in_two_processes_reports_once(trial, strategy):
    script = f"""
        trainer, network = L.Trainer(max_epochs=3, devices=2, strategy="{strategy}"), Network()
        trainer.fit(network)
        truth["last"] = trainer.callback_metrics["val/loss"].item()
        trainer.validate(network, rows(2))
        truth["tested"] = trainer.test(network, rows(2))[0]["test/loss"]
        if not trainer.is_global_zero:
            sys.exit()
        """
    outcome, truth = trial(LIGHTNING, script, "val/loss", command="python train.py {x}")
    assert [epoch for epoch, _ in outcome.series["val/loss"]] == [1, 2, 3]
    assert outcome.scores["val/loss"] == truth["last"]
    assert outcome.scores["test/loss"] == truth["tested"]


def test_lightnings_command_line_is_followed(trial):
    script = """
        from lightning.pytorch.cli import LightningCLI
        del sys.argv[1]
        LightningCLI(Network)
        """
    command = "python train.py {x} fit --trainer.max_epochs 3 --model.width 4"
    outcome, truth = trial(LIGHTNING, script, "val_loss", command=command)
    assert outcome.series["val_loss"] == by_epoch(truth["val/loss"])


@pytest.mark.parametrize("has_rich", [True, False], ids=["rich", "plain"])
def test_lightning_beyond_our_callback_is_read_from_its_events_and_its_table(trial, has_rich):
    script = f"""
        from lightning.pytorch.loops import evaluation_loop
        evaluation_loop._RICH_AVAILABLE = {has_rich}
        network = Network()
        L.Trainer(max_epochs=3).fit(network)
        truth["tested"] = L.Trainer(logger=False).test(network, [rows(2), rows(3)])
        """
    command = f"{sys.executable} -I train.py {{x}}"
    outcome, truth = trial(LIGHTNING, script, "val/loss_epoch", command=command)
    assert [value for _, value in outcome.series["val/loss_epoch"]] == truth["val/loss"]
    for tested in truth["tested"]:
        assert tested.items() <= outcome.scores.items()


def test_a_wrong_name_gets_those_that_lightning_has_logged(trial):
    with pytest.raises(SweepFailed) as caught:
        trial(LIGHTNING, "L.Trainer(max_epochs=1).fit(Network())", "val_mse")
    assert "val/loss" in str(caught.value) and "train/loss_epoch" in str(caught.value)


def test_transformers_gives_its_curves_and_each_closing_score_with_a_name_of_its_own(trial):
    script = """
        trainer = trained(eval_dataset=rows[16:32])
        trainer.evaluate(rows[32:45])
        truth |= trainer.evaluate(rows[32:], metric_key_prefix="holdout")
        trainer.predict(rows[16:32])
        truth |= trainer.predict(rows[32:]).metrics
        """
    outcome, truth = trial(TRANSFORMERS, script, "eval_loss")
    for name in ("eval_loss", "eval_accuracy"):
        assert outcome.series[name] == by_epoch(truth[name])
    for name in ("holdout_loss", "test_loss", "test_accuracy"):
        assert outcome.scores[name] == truth[name]
    assert not [name for name in outcome.scores if "/" in name or "time" in name]


def test_transformers_keeps_several_datasets_aligned(trial):
    script = """
        trainer = trained(eval_dataset={"val": rows[16:32], "test": rows[32:]})
        trainer.evaluate()
        """
    outcome, truth = trial(TRANSFORMERS, script, "eval_val_loss")
    for name in ("eval_val_loss", "eval_test_loss"):
        assert outcome.series[name] == by_epoch(truth[name])


@pytest.mark.parametrize("package", ["torch.utils.tensorboard", "tensorboardX"])
def test_a_summary_writer_is_read_even_if_the_script_never_closes_it(trial, package):
    script = f"""
        import torch
        from {package} import SummaryWriter
        truth = torch.rand(5).tolist()
        writer = SummaryWriter()
        writer.add_text("notes", "0.5")
        for epoch, loss in enumerate(truth):
            writer.add_histogram("weights", torch.randn(9), epoch)
            writer.add_scalars("Loss", {{"train": 9.0, "val": loss}}, epoch)
            writer.add_scalar("Accuracy/val", loss, epoch)
        """
    outcome, truth = trial("", script, "Loss/val")
    assert outcome.series["Loss/val"] == outcome.series["Accuracy/val"] == by_epoch(truth)

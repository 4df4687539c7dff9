"""Ordinary Lightning and Transformers scripts are scored as their own best checkpoints are."""

import pytest

from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import read_sweep
from tests.end_to_end.commands import as_json
from tests.scripts import write_project

pytestmark = pytest.mark.frameworks

# Each script ends by printing what its framework found best, which regsweep does not read.
LIGHTNING = """
    import lightning as L
    import torch
    from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
    from sklearn.datasets import load_digits
    from torch import nn
    from torch.utils.data import DataLoader, TensorDataset, random_split

    class Network(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))

        def step(self, batch, name):
            loss = nn.functional.cross_entropy(self.layers(batch[0]), batch[1])
            self.log(name, loss, prog_bar=True)
            return loss

        def training_step(self, batch, _):
            return self.step(batch, "train_loss")

        def validation_step(self, batch, _):
            self.step(batch, "val_loss")

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters(), x)

    L.seed_everything(0)
    images, labels = load_digits(return_X_y=True)
    rows = TensorDataset(torch.tensor(images / 16).float(), torch.tensor(labels))
    train, validation, test = (DataLoader(own, 50) for own in random_split(rows, [200, 400, 1197]))
    checkpoint = ModelCheckpoint(monitor="val_loss")
    trainer = L.Trainer(max_epochs=60, callbacks=[EarlyStopping("val_loss"), checkpoint])
    trainer.fit(Network(), train, validation)
    trainer.validate(dataloaders=test, ckpt_path="best")
    print(checkpoint.best_model_score.item())
    """
TRANSFORMERS = """
    import torch
    import transformers as hf
    from sklearn.datasets import load_digits

    hf.set_seed(0)
    rows = [
        {"input_ids": torch.tensor(image[16:48]).long() // 6 + 3 * torch.arange(32), "labels": y}
        for image, y in zip(*load_digits(return_X_y=True))
    ]
    sizes = dict(hidden_size=32, intermediate_size=32, num_hidden_layers=1, num_attention_heads=2)
    arguments = hf.TrainingArguments(
        "out",
        learning_rate=x,
        num_train_epochs=40,
        per_device_train_batch_size=50,
        eval_strategy="epoch",
        save_strategy="epoch",
        load_best_model_at_end=True,
    )
    trainer = hf.Trainer(
        hf.BertForSequenceClassification(hf.BertConfig(vocab_size=96, num_labels=10, **sizes)),
        arguments,
        train_dataset=rows[:200],
        eval_dataset=rows[200:400],
        callbacks=[hf.EarlyStoppingCallback(2)],
    )
    trainer.train()
    print(trainer.evaluate(rows[400:800]))
    print(trainer.state.best_metric)
    """


@pytest.mark.parametrize(
    ("script", "metric"),
    [(LIGHTNING, "val_loss"), (TRANSFORMERS, "eval_loss")],
    ids=["lightning", "transformers"],
)
def test_each_trial_has_the_score_of_its_best_checkpoint(tmp_path, script, metric):
    search = {"sampler": "grid", "metric": metric}
    file = write_project(tmp_path, script, params={"x": [0.005, 0.01, 0.02]}, search=search)
    assert as_json(tmp_path, "run", file)["score"] == "best"
    for trial in read_sweep(Home(tmp_path / "regsweep-runs").sweep("s")).trials:
        assert trial.value == float(trial.outcome.output.split()[-1])

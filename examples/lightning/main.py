"""Classifies handwritten digits with Lightning. Try it with `python main.py fit`."""

import lightning as L
import torch
from lightning.pytorch.cli import LightningCLI
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split


class Classifier(L.LightningModule):
    def __init__(self, lr: float = 1e-3, dropout: float = 0.0, weight_decay: float = 0.0) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.layers = nn.Sequential(
            nn.Linear(64, 256), nn.ReLU(), nn.Dropout(dropout), nn.Linear(256, 10)
        )

    def training_step(self, batch: list[torch.Tensor], batch_idx: int) -> torch.Tensor:
        images, labels = batch
        loss = nn.functional.cross_entropy(self.layers(images), labels)
        self.log("train/loss", loss, on_step=False, on_epoch=True)
        return loss

    def validation_step(
        self, batch: list[torch.Tensor], batch_idx: int, dataloader_idx: int
    ) -> None:
        images, labels = batch
        logits = self.layers(images)
        part = ["val", "test"][dataloader_idx]
        scores = {
            f"{part}/loss": nn.functional.cross_entropy(logits, labels),
            f"{part}/acc": (logits.argmax(dim=1) == labels).float().mean(),
        }
        self.log_dict(scores, prog_bar=True, add_dataloader_idx=False)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(
            self.parameters(), lr=self.hparams.lr, weight_decay=self.hparams.weight_decay
        )


class Digits(L.LightningDataModule):
    def __init__(self, batch_size: int = 50) -> None:
        super().__init__()
        self.batch_size = batch_size

    def setup(self, stage: str) -> None:
        images, labels = load_digits(return_X_y=True)
        rows = TensorDataset(torch.tensor(images / 16, dtype=torch.float32), torch.tensor(labels))
        self.train_rows, self.val_rows, self.test_rows = random_split(rows, [200, 600, 997])

    def train_dataloader(self) -> DataLoader:
        return DataLoader(self.train_rows, self.batch_size, shuffle=True)

    def val_dataloader(self) -> list[DataLoader]:
        """The test rows are scored after each epoch too, and steer nothing."""
        return [DataLoader(self.val_rows, 1000), DataLoader(self.test_rows, 1000)]


if __name__ == "__main__":
    LightningCLI(Classifier, Digits, trainer_defaults={"max_epochs": 30})

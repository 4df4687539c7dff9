"""A Hydra application that classifies handwritten digits, and logs to TensorBoard."""

import logging

import hydra
import torch
from hydra.core.hydra_config import HydraConfig
from hydra.utils import instantiate
from omegaconf import DictConfig
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.tensorboard import SummaryWriter

log = logging.getLogger(__name__)


@hydra.main(version_base=None, config_path="conf", config_name="config")
def main(cfg: DictConfig) -> None:
    torch.manual_seed(cfg.seed)
    images, labels = load_digits(return_X_y=True)
    x, y = torch.tensor(images / 16, dtype=torch.float32), torch.tensor(labels)
    train, validation, test = torch.randperm(len(y)).split([200, 600, 997])

    model = nn.Sequential(
        nn.Linear(64, cfg.model.width),
        nn.ReLU(),
        nn.Dropout(cfg.model.dropout),
        nn.Linear(cfg.model.width, 10),
    )
    optimizer = instantiate(cfg.optimizer, model.parameters())
    writer = SummaryWriter(HydraConfig.get().runtime.output_dir)

    def loss_on(rows: torch.Tensor) -> torch.Tensor:
        return nn.functional.cross_entropy(model(x[rows]), y[rows])

    for epoch in range(1, cfg.epochs + 1):
        model.train()
        for batch in train[torch.randperm(len(train))].split(cfg.batch_size):
            optimizer.zero_grad()
            loss_on(batch).backward()
            optimizer.step()
        model.eval()
        writer.add_scalar("Loss/train", loss_on(train).item(), epoch)
        writer.add_scalar("Loss/val", loss_on(validation).item(), epoch)
        log.info("Finished epoch %d", epoch)

    writer.add_scalar("Loss/test", loss_on(test).item(), cfg.epochs)
    writer.close()


if __name__ == "__main__":
    main()

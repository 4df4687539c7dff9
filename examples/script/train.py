"""An ordinary training script, which knows nothing of any sweep."""

import argparse

import torch
from sklearn.datasets import load_digits
from torch import nn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lr", type=float, default=1e-3)
parser.add_argument("--dropout", type=float, default=0.0)
parser.add_argument("--epochs", type=int, default=30)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

torch.manual_seed(args.seed)
images, labels = load_digits(return_X_y=True)
x, y = torch.tensor(images / 16, dtype=torch.float32), torch.tensor(labels)
train, validation, test = torch.randperm(len(y)).tensor_split([200, 1000])
model = nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Dropout(args.dropout), nn.Linear(256, 10))
optimizer, best = torch.optim.Adam(model.parameters(), args.lr), float("inf")


def loss_on(rows: torch.Tensor) -> torch.Tensor:
    return nn.functional.cross_entropy(model(x[rows]), y[rows])


for epoch in range(1, args.epochs + 1):
    model.train()
    for batch in train[torch.randperm(len(train))].split(32):
        optimizer.zero_grad()
        loss_on(batch).backward()
        optimizer.step()
    model.eval()
    print(f"epoch {epoch}: val_loss={(loss := loss_on(validation).item()):.4f}")
    if loss < best:
        best = loss
        torch.save(model.state_dict(), "best.pt")

model.load_state_dict(torch.load("best.pt"))
print(f"val_loss={best:.4f} test_loss={loss_on(test).item():.4f}")

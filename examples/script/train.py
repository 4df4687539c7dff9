"""An ordinary training script, which knows nothing of any sweep."""

import argparse

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lr", type=float, default=1e-3)
parser.add_argument("--weight-decay", type=float, default=0.0)
parser.add_argument("--dropout", type=float, default=0.0)
parser.add_argument("--epochs", type=int, default=60)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

images, labels = load_digits(return_X_y=True)
x, y = torch.tensor(images / 16, dtype=torch.float32), torch.tensor(labels)
order = torch.randperm(len(y), generator=torch.Generator().manual_seed(0))
train, validation, test = order.tensor_split([200, 700])

torch.manual_seed(args.seed)
model = nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Dropout(args.dropout), nn.Linear(256, 10))
optimizer = torch.optim.AdamW(model.parameters(), args.lr, weight_decay=args.weight_decay)

validation_logits, test_logits = [], []
for epoch in range(1, args.epochs + 1):
    model.train()
    for batch in train[torch.randperm(len(train))].split(32):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x[batch]), y[batch]).backward()
        optimizer.step()
    model.eval()
    with torch.no_grad():
        validation_logits.append(model(x[validation]))
        test_logits.append(model(x[test]))
    loss = nn.functional.cross_entropy(validation_logits[-1], y[validation])
    print(f"epoch {epoch}: val_loss={loss:.4f}")

torch.save(model.state_dict(), "model.pt")
np.savez(
    "predictions.npz",
    validation_logits=torch.stack(validation_logits),
    validation_targets=y[validation],
    test_logits=torch.stack(test_logits),
    test_targets=y[test],
)

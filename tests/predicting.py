"""A small real training in NumPy, as a function and as a script, for tests of what is read off."""

import json

import numpy as np
from scipy.special import log_softmax

from tests.scripts import write_files

# Softmax regression on few rows and many useless inputs, so that it overfits within 30 epochs.
LEARNER = '''
import json, os
import numpy as np

source = np.random.default_rng(0)
x = source.normal(size=(300, 40))
y = (x[:, :3] + source.normal(size=(300, 3))).argmax(1)
PARTS = {"train": slice(60), "validation": slice(60, 160), "test": slice(160, 300)}


def loss(logits, part):
    logs = logits - np.log(np.exp(logits).sum(1, keepdims=True))
    return float(-logs[np.arange(len(logs)), y[PARTS[part]]].mean())


def epochs(lr, decay, seed):
    """Yield the logits of each part after each epoch, and note the run in the file RUNS."""
    with open(os.environ["RUNS"], "a") as runs:
        print(json.dumps([lr, decay, seed]), file=runs)
    source = np.random.default_rng(seed)
    weights = source.normal(size=(40, 3)) * 0.1
    for epoch in range(30):
        for rows in np.split(source.permutation(60), 6):
            p = np.exp(x[rows] @ weights)
            errors = p / p.sum(1, keepdims=True) - np.eye(3)[y[rows]]
            weights -= lr * (x[rows].T @ errors / 10 + decay * weights)
        yield {part: x[PARTS[part]] @ weights for part in ("validation", "test")}


def arrays(logits):
    found = {f"{part}_logits": value for part, value in logits.items()}
    return found | {f"{part}_targets": y[PARTS[part]] for part in logits}
'''
FUNCTION = """
from learner import *

def train(params, seed):
    for logits in epochs(params["lr"], params.get("decay", 0), seed):
        yield {"val_loss": loss(logits["validation"], "validation"), **arrays(logits)}
    open("seed.txt", "w").write(str(seed))
"""
SCRIPT = """
import argparse
from learner import *

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
parser.add_argument("--decay", type=float, default=0)
parser.add_argument("--patience", type=int)
parser.add_argument("--seed", type=int)
args = parser.parse_args()
history, losses = [], []
for logits in epochs(args.lr, args.decay, args.seed):
    history.append(logits)
    losses.append(loss(logits["validation"], "validation"))
    print(f"val_loss={losses[-1]} test_loss={loss(logits['test'], 'test')}")
    if args.patience and len(losses) - 1 - np.argmin(losses) >= args.patience:
        break
kept = history[np.argmin(losses) if args.patience else -1]
every = {part: np.stack([logits[part] for logits in history]) for part in kept}
np.savez("kept.npz", **arrays(kept))
np.savez("every.npz", **arrays(every))
"""
AS_FUNCTION = {"objective": "function.py:train"}
AS_SCRIPT = {"command": "python script.py {args} --seed {seed}"}


def write_sweep(folder, monkeypatch, function=FUNCTION, script=SCRIPT, **sweep):
    monkeypatch.setenv("RUNS", str(folder / "runs.jsonl"))
    sweep["search"] = {"metric": "val_loss", **sweep.get("search", {})}
    files = {"learner.py": LEARNER, "function.py": function, "script.py": script}
    write_files(folder / "project", files | {"s.yaml": json.dumps(sweep)})
    return folder / "project/s.yaml"


def runs_in(folder):
    """List the learning rate, the decay and the seed of each run so far."""
    return [tuple(json.loads(line)) for line in (folder / "runs.jsonl").read_text().splitlines()]


def by_hand(lr, decay, seeds, patience=None):
    """Return the log loss of an ensemble on each part, where each member stops by itself."""
    learner = {}
    exec(LEARNER.replace('os.environ["RUNS"]', "os.devnull"), learner)
    members = []
    for seed in seeds:
        lowest, waited = np.inf, 0
        for logits in learner["epochs"](lr, decay, seed):
            loss = learner["loss"](logits["validation"], "validation")
            waited += 1
            if loss < lowest or not patience:
                lowest, waited, kept = loss, 0, logits
            if waited == patience:
                break
        members.append(kept)
    losses = {}
    for part in ("validation", "test"):
        mean = np.mean([np.exp(log_softmax(member[part], 1)) for member in members], 0)
        losses[part] = learner["loss"](np.log(mean), part)
    return losses

"""The text example's trials in regsweep, and in a plain PyTorch loop under Optuna.

    QUESTIONS=/path/to/trec.csv python benchmarks/project.py [--trials 64]

Both try the same Sobol points, and are timed as whole processes. The plain loop has one process for
each core, and neither Ray nor tracking.
"""

import argparse
import json
import os
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from processes import REGSWEEP, measure

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "text"


def plain_trials(points: list[dict]) -> list[float]:
    import optuna
    import torch
    from torch.nn import functional as F
    from torch.utils.data import DataLoader, random_split

    sys.path.insert(0, str(EXAMPLE))
    import project

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    train, validation = random_split(project.load()["train"], [0.9, 0.1])
    held_out = project.collate(list(validation))

    def objective(trial: optuna.Trial) -> float:
        params = trial.user_attrs
        model = project.build(params, None, len(project.LABELS))
        for layer in (x for x in model.modules() if isinstance(x, torch.nn.Dropout)):
            layer.p = params["dropout"]
        batches = DataLoader(train, params["batch_size"], shuffle=True, collate_fn=project.collate)
        optimizer = torch.optim.Adam(model.parameters(), params["lr"], fused=True)
        steps = params["max_epochs"] * len(batches)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
        for _ in range(params["max_epochs"]):
            model.train()
            for x, y in batches:
                optimizer.zero_grad()
                F.cross_entropy(model(x), y, label_smoothing=params["label_smoothing"]).backward()
                optimizer.step()
                schedule.step()
            with torch.no_grad():
                loss = F.cross_entropy(model.eval()(held_out[0]), held_out[1]).item()
        return loss

    study = optuna.create_study()
    for params in points:
        study.enqueue_trial({}, user_attrs=params)
    study.optimize(objective, len(points))
    return [trial.value for trial in study.trials]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=64)
    parser.add_argument("--plain", type=json.loads, help=argparse.SUPPRESS)
    options, cores = parser.parse_args(), os.cpu_count() or 1
    if options.plain:
        with ProcessPoolExecutor() as pool:
            parts = pool.map(plain_trials, [options.plain[n::cores] for n in range(cores)])
            print(json.dumps([loss for part in parts for loss in part]))
        return
    sets = ["compare=false", "search.sampler=qmc", f"search.trials={options.trials}"]
    flags = [f"--set={text}" for text in sets]
    ours = measure([REGSWEEP, "run", str(EXAMPLE / "sweep.yaml"), "--json", *flags])
    trials = json.loads(ours.output)["trials"]
    points = json.dumps([trial["params"] for trial in trials])
    plain = measure([sys.executable, str(Path(__file__).resolve()), "--plain", points])
    for name, run, losses in (
        ("regsweep", ours, [trial["value"] for trial in trials]),
        ("plain", plain, json.loads(plain.output)),
    ):
        median = statistics.median(losses)
        print(f"{name:9} {run.seconds:6.1f} s, best loss {min(losses):.3f}, median {median:.3f}")


if __name__ == "__main__":
    main()

"""A training that goes on from any of its checkpoints ends exactly as an undisturbed one."""

import io

import pytest
import torch

from regmodels import Recipe, UserModel
from regmodels.fitting import fit_together
from regmodels.training.halving import Halving
from regmodels.training.watch import Watch
from tests.regmodels.modules import Awkward, drawing
from tests.regmodels.problems import SMALL, flat, problem
from tests.regmodels.test_streams import BASE, Flowing, Noisy, sentences, streamed

STOPPING = [{"patience": 1, "lr": 0.3, "max_epochs": 6}, {"dropout": 0.2, "max_epochs": 6}]
STATEFUL = {"lookahead": 3, "weight_averaging": 0.5, "snapshots": 2, "optimizer": "sgd"}
CASES = {
    "stopping": lambda: (problem(), "mlp", [SMALL | each for each in STOPPING]),
    "state and two shapes": lambda: (
        problem(),
        "mlp",
        [SMALL | STATEFUL, SMALL | {"batch_norm": True}],
    ),
    "later rounds": lambda: (
        problem(),
        "mlp",
        [SMALL | {"patience": 1, "refit": "epochs", "boosting": 2}],
    ),
    "buffers": lambda: (
        problem(),
        UserModel(Awkward),
        [BASE | {"ensemble_size": 2, "eval_every": 4}],
    ),
    "own noise": lambda: (problem(), drawing("numpy"), [BASE | {"ensemble_size": 2}]),
    "tokens": lambda: (*sentences(arguments={"p": 0.3}), [BASE | {"ensemble_size": 2}]),
    "transforms": lambda: (streamed(problem(), Noisy), "mlp", [SMALL]),
    "iterable": lambda: (streamed(problem(), Flowing), "mlp", [SMALL]),
    "pruning": lambda: (
        problem(),
        "mlp",
        [SMALL | {"lr": 10.0**-n, "width": 4 + n % 2} for n in range(2, 8)],
    ),
}


def trained(name, saved=None):
    (data, model, params), told = CASES[name](), []
    halving = Halving(1, 2, ["all"] * len(params)) if name == "pruning" else None

    def tell(curves, save):
        save(file := io.BytesIO())
        told.append((curves, file.getvalue()))

    with Watch(tell, 0, saved, halving=halving).watching():
        fits = fit_together(data, [(Recipe(each), 0) for each in params], model, halving)
    curves = [
        [(x.train_loss.tolist(), x.validation_loss.tolist()) for x in f.histories] for f in fits
    ]
    return ([f.model and flat(f.model).tolist() for f in fits], curves, halving), told


@pytest.mark.parametrize("name", CASES)
def test_it_goes_on_from_a_checkpoint_to_the_same_bits_and_repeats_no_step(name):
    expected, told = trained(name)
    for place in {*range(0, len(told), len(told) // 5 + 1), len(told) - 1}:
        found, later = trained(name, told[place][1])
        assert found == expected and len(later) == len(told) - place - 1


def test_it_tells_each_recipes_curve_so_far_and_a_short_training_nothing():
    _, told = trained("transforms")
    assert [len(curves[0].epochs) for curves, _ in told if curves] == [1] * 4 + [2] * 4
    with Watch(lambda *_: 1 / 0, 1000).watching():
        assert torch.isfinite(
            flat(fit_together(problem(), [(Recipe(SMALL), 0)], "mlp")[0].model)
        ).all()

"""A member's result does not depend on its pack."""

import gc
from dataclasses import replace

import pytest
import torch

from regmodels import Data, Recipe, Rows, fit
from regmodels.training.batches import Batching
from tests.regmodels.problems import DEVICES, SMALL, assert_same, flat, problem, train

LONG = {**SMALL, "max_epochs": 25}
MIXED = [
    Recipe({**LONG, "lr": 0.05, "patience": 1}, 3),
    Recipe({**LONG, "dropout": 0.5, "input_dropout": 0.1}, 0),
    Recipe({**LONG, "weight_decay": 1.0, "patience": 4, "ensemble_size": 3}, 0),
    Recipe({**LONG, "dropout": 0.2, "lr": 0.03, "patience": 2}, 1),
    Recipe(LONG, 2),
    Recipe({**LONG, "width": 5, "optimizer": "sgd"}, 2),
]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("classes", [0, 3])
def test_a_member_is_the_same_alone_in_company_and_in_another_place(device, classes):
    data = problem(classes)
    forwards, backwards = fit(data, MIXED, device=device), fit(data, MIXED[::-1], device=device)
    for recipe, first, second in zip(MIXED, forwards, backwards[::-1], strict=True):
        alone = flat(fit(data, [recipe])[0].model)
        assert_same(flat(first.model), alone, 1e-8)
        assert_same(flat(second.model), alone, 1e-8)


@pytest.mark.parametrize("device", DEVICES)
def test_a_member_that_diverges_has_no_model_and_reaches_no_other(device):
    data, sgd = problem(classes=0), {**LONG, "optimizer": "sgd", "dropout": 0.1}
    wild, sane = fit(data, [Recipe({**sgd, "lr": 1e30}), Recipe(sgd)], device=device)
    assert wild.model is None and len(wild.histories[0].epochs) < 25
    assert_same(flat(sane.model), flat(train(data, **sgd).model), 1e-8)


def test_off_values_give_exactly_the_result_of_leaving_the_keys_out():
    off = {
        "weight_decay": 0,
        "dropout": 0,
        "input_dropout": 0,
        "patience": None,
        "ensemble_size": 1,
    }
    on = {"weight_decay": 1, "dropout": 0.3, "input_dropout": 0.3}
    data = problem()
    absent, _ = fit(data, [Recipe(SMALL), Recipe({**SMALL, "lr": 0.1})])
    beside_others, _ = fit(data, [Recipe({**SMALL, **off}), Recipe({**SMALL, **on})])
    assert torch.equal(flat(beside_others.model), flat(absent.model))


@pytest.mark.parametrize(
    ("rows", "size", "lengths"), [(65, 64, [65]), (66, 64, [64, 2]), (3, 1, [1, 1, 1]), (1, 8, [1])]
)
def test_a_last_batch_of_one_row_joins_the_one_before(rows, size, lengths):
    assert [span.stop - span.start for span in Batching(size).spans(rows)] == lengths


@pytest.mark.parametrize(
    ("params", "message"), [({"dropuot": 0.1}, "unknown key"), ({"dropout": 1}, "below 1, not 1")]
)
def test_bad_params_are_refused(params, message):
    with pytest.raises(ValueError, match=message):
        train(problem(), **params)


def test_shape_errors_show_what_arrived():
    with pytest.raises(ValueError, match=r"\[4, 2\] and \[3\]"):
        Rows(torch.zeros(4, 2), torch.zeros(3))
    with pytest.raises(ValueError, match=r"\(5,\), got \(2,\)"):
        train(problem()).model.predict(torch.zeros(1, 2))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_packs_that_stop_early_leave_no_memory_on_the_device():
    data, held = problem(), []
    for pack in range(50):
        params = {**LONG, "width": 8 + pack, "patience": 1, "dropout": 0.2, "lr": 0.1}
        fit(data, [Recipe(params, seed) for seed in range(4)], device="cuda")
        held.append(torch.cuda.memory_allocated())
    assert held[-1] <= held[1]


def test_a_fit_leaves_no_tensor_for_the_garbage_collector():
    def tensors():
        return sum(type(each) is torch.Tensor for each in gc.get_objects())

    params = {"max_epochs": 2, "dropout": 0.2, "patience": 1, "refit": "epochs"}
    train(problem(), **params)  # fills the tables of noise
    gc.collect()
    gc.disable()
    try:
        before = tensors()
        train(problem(), **params)
        assert tensors() == before
    finally:
        gc.enable()


def test_tangents_are_learned_on_a_table_and_a_tie_needs_its_model():
    data = problem()
    (voting,) = fit(data, [Recipe({})], "tangent_knn")
    assert voting.model.predict(data.validation.x).isfinite().all()
    assert train(data, tangent_prop=0.1, max_epochs=1).model.params["tangents"] == "learned"
    with pytest.raises(ValueError, match="tie needs tie_to"):
        train(data, tie=0.1)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_cnn_on_a_gpu_repeats_its_rounding_and_predicts_in_float32():
    x = torch.rand(512, 3, 16, 16, generator=torch.Generator().manual_seed(0))
    rows = Rows(x, x[:, 0, 0, :3].argmax(1))
    recipes = [Recipe({"max_epochs": 3, "channels": 32, "batch_size": 128}, n) for n in range(4)]
    first, second = (fit(Data(rows, rows, 3), recipes, "cnn", "cuda")[0].model for _ in range(2))
    assert torch.equal(first.predict(x), second.predict(x))
    on_cpu = replace(first, tensors={name: own.cpu() for name, own in first.tensors.items()})
    torch.testing.assert_close(first.predict(x).cpu(), on_cpu.predict(x), atol=2e-6, rtol=0)

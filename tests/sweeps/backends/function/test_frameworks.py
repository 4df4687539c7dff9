"""What Lightning and Transformers log and print, without the frameworks themselves."""

import pytest

from sweeps.backends.function.curves import Curves, Report, Source
from tests.sweeps.backends.function.test_reports import curves_of

RICH = """
┏━━━━━━━━━━━━━━━━━━━━━━━━━━━┳━━━━━━━━━━━━━━━━━━━━━━━━━━━┳━━━━━━━━━━━━━━━━━━━━━━━━━━━┓
┃        Test metric        ┃       DataLoader 0        ┃       DataLoader 1        ┃
┡━━━━━━━━━━━━━━━━━━━━━━━━━━━╇━━━━━━━━━━━━━━━━━━━━━━━━━━━╇━━━━━━━━━━━━━━━━━━━━━━━━━━━┩
│\x1b[36m         test/acc          \x1b[0m│                           │            1.0            │
│         test_loss         │    0.41234567761421204    │  9.999999747378752e-06    │
└───────────────────────────┴───────────────────────────┴───────────────────────────┘
"""
PLAIN = """
────────────────────────────────────────────────────────────────────────────────
       Test metric             DataLoader 0             DataLoader 1
────────────────────────────────────────────────────────────────────────────────
        test/acc                                             1.0
        test_loss           0.41234567761421204     9.999999747378752e-06
────────────────────────────────────────────────────────────────────────────────
"""


@pytest.mark.parametrize(
    "table", [RICH, PLAIN, PLAIN.replace("─", "-")], ids=["rich", "plain", "ascii"]
)
def test_lightnings_table_gives_each_cell_at_full_precision(table):
    wanted = ["val_loss", "test_loss/dataloader_idx_1"]
    assert curves_of(f"{table}val_loss=0.5", *wanted).last_scores() == {
        "test/acc": 1,
        "test_loss/dataloader_idx_0": 0.41234567761421204,
        "test_loss/dataloader_idx_1": 9.999999747378752e-06,
        "val_loss": 0.5,
    }
    for name in ("test_acc", "test/acc/dataloader_idx_1"):
        assert curves_of(table, name).last_scores()[name] == 1


def test_a_closing_table_does_not_replace_a_curve():
    table = RICH.replace("Test", "Validate").replace("test/acc", "val_loss")
    curves = curves_of(f"epoch 1 val_loss=3\nepoch 2 val_loss=2{table}")
    assert curves.series()["val_loss"] == [(1, 3), (2, 2)]


def logged(*evaluations, wanted=("eval_loss",)):
    curves = Curves(wanted)
    for epoch, scores in evaluations:
        for name, value in scores.items():
            curves.add(Report(name, value, Source.CALLBACK, epoch, epoch and 10 * epoch))
    return curves


def test_scores_before_and_after_the_training_are_part_of_no_curve():
    places_and_losses = [(None, 9), (1, 3), (2, 2), (2, 0.5), (None, 0.25)]
    curves = logged(*[(at, {"eval_loss": x, "test_loss": x + 1}) for at, x in places_and_losses])
    assert curves.series() == {"eval_loss": [(1, 3), (2, 2)], "test_loss": [(1, 4), (2, 3)]}
    assert logged((None, {"eval_loss": 9})).latest("eval_loss") is None


def test_of_two_closing_scores_validation_is_the_first_and_the_test_is_the_last():
    curves = logged((3, {"eval_loss": 1, "test_loss": 1}), (3, {"eval_loss": 2, "test_loss": 2}))
    assert curves.last_scores() == {"eval_loss": 1, "test_loss": 2}


def test_a_logged_name_serves_in_another_spelling_unless_the_exact_one_is_logged_too():
    curves = curves_of("epoch 1 val/loss=0.4")
    curves.add(Report("validation/loss", 0.4123, Source.CALLBACK, 1, 10))
    assert curves.last_scores() == {"val_loss": 0.4123}
    curves.add(Report("val_loss", 0.5, Source.CALLBACK, 1, 10))
    assert curves.last_scores() == {"val_loss": 0.5}


def explanation(text, name):
    return curves_of(text, name).seen.explain([name], "search.metric", is_script=True)


def test_a_missing_metric_gets_every_name_that_was_seen():
    text = "lr=0.1 correct=93\ntrain loss 0.2, val loss 0.4\nval_acc=0.9"
    assert explanation(text, "val_lss") == (
        "it gave train_loss, val_loss, val_acc, and search.metric asks for val_lss. "
        "Did you mean 'val_loss'? Its other numbers are lr, correct. Name one of those, or have "
        "it log the metric or print a line such as `val_lss=0.41`."
    )
    assert explanation("Done.", "x").startswith("it gave nothing, and search.metric asks for x.")


def test_among_very_many_names_the_closest_are_listed():
    lines = [f"layer{n}_loss=0.5" for n in range(300)]
    told = explanation("\n".join([*lines, "dev_f1_macro=0.5"]), "dev_f1")
    assert told.startswith("it gave dev_f1_macro, layer") and "and 201 more" in told

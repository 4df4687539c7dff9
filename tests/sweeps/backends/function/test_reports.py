"""What a script prints, and the curve and the scores that are read from it."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweeps.backends.function.curves import Curves
from sweeps.backends.function.printed import Ambiguous, PrintedReports
from sweeps.records import Goal


def curves_of(text, *wanted, piece=9):
    wanted = wanted or ["val_loss"]
    printed, curves, whole = PrintedReports(wanted), Curves(wanted), f"{text}\n".encode()
    for start in range(0, len(whole), piece):
        for report in printed.read(whole[start : start + piece]):
            curves.add(report)
    return curves


def curve(text, name="val_loss"):
    return [point.value for point in curves_of(text, name).of(name)]


@pytest.mark.parametrize(
    "line",
    [
        "val_loss=0.41",
        "val_loss=0.41\r",
        "12:30:01 INFO train.py:12 epoch 3/10 - val_loss: 0.41, time 3s",
        "\x1b[32mval_loss\x1b[0m = 4.1E-01.",
        '{"val_loss": 0.41, "done": false, "name": "x"}',
        '{"train": {"loss": 0.2}, "val": {"loss": 0.41}}',
        "{'train': {'loss': 0.2}, 'val': {'loss': 0.41}}",
        "{'val_loss': np.float64(0.41)}",
        "{'val_loss': '0.41', 'epoch': '1'}",
        "val_loss=tensor([0.4100], grad_fn=<Mean>)",
        "val_loss: tf.Tensor(0.41, shape=(), dtype=float32)",
        "100%|##| 5/5 [00:01<00:00, val_loss=0.41]\r",
        "best_val_loss=0.2 val_loss=.41",
        "epoch 3 val_loss=0.41 (best val_loss=0.2)",
        "best val_loss: 0.2, val_loss: 0.41",
        "val_loss=0.41 | best so far: val_loss=0.2",
        "val_loss=0.41\nBest epoch 2 val_loss=0.2",
        "Best val_loss: 0.41",
        "val loss 0.41 | train loss 0.2",
        "train loss: 0.2 | val loss: 0.41",
        "step 100: train loss 0.2, val loss 0.41",
        "[Validation] epoch 3 Loss: 0.41\n[Test] epoch 3 Loss: 0.2",
        "val_loss=0.41,val_acc=0.9",
        "val_loss=0,41",
        "val_loss=0.41 ± 0.02",
        "val_loss=0.41\nval_loss improved from 0.5 to 0.2\nmonitor val_loss: min",
    ],
)
def test_a_report_is_found_in_lines_that_arrive_in_pieces(line):
    assert curve(line) == [0.41]


@pytest.mark.parametrize(
    "text",
    ["1,204.25", "1.204,25", "1_204.25", "1'204.25", "1 204.25", "1\u202f204,25", "1.20425D+03"],
)
def test_a_number_is_read_whole_in_any_spelling(text):
    assert curve(f"rmse: {text}", "rmse") == [1204.25]


@given(
    st.floats(allow_nan=False, allow_infinity=False),
    st.sampled_from(["", ",.3f", "_.2f", ".4e", ",.0f"]),
)
def test_whatever_python_formats_is_read_back(number, style):
    text = format(number, style)
    if len(text) < 150:
        line = f"lr=0.1 rmse={text}, next"
        assert curve(line, "rmse") == [float(text.replace(",", ""))]


@pytest.mark.parametrize(
    "value",
    [
        "1,204",
        "1 204",
        "1.2k",
        "1.2 x 10^3",
        "85/100",
        "1.2.3",
        "0.5,0.6",
        "0.5 -> 0.4",
        "1 val_loss=2",
    ],
)
def test_a_value_in_doubt_is_refused_with_its_line(value):
    with pytest.raises(Ambiguous) as caught:
        curve(f"val_loss={value}")
    assert f"val_loss={value}" in str(caught.value)


@pytest.mark.parametrize(
    "line",
    [
        *(f"val_loss={x}" for x in ("NA", "N/A", "null", "None", "-nan", "[0.5, 0.4]", "[]", "")),
        "val_loss=tensor([0.5, 0.4])",
        "val_loss: (0.5, 0.4)",
        *(f'{{"val_loss": {x}}}' for x in ("null", "[0.5, 0.4]", '"NA"', "NaN")),
    ],
)
def test_a_missing_value_after_a_good_one_is_nan(line):
    first, second = curve(f"val_loss=0.5\n{line}")
    assert first == 0.5 and math.isnan(second)


def test_numbers_of_the_log_are_no_metrics():
    log = "pid=1234\nport: 29500\nversion: 2.1 lr=0.01\nprecision=32\ntrain_acc=0.9\n"
    log += 'epoch=1 val_loss=0.4 kl=0.3 time=1.5 rank=0\n{"pid": 3, "uptime": 0.5}'
    assert curves_of(log).last_scores() == {"train_acc": 0.9, "val_loss": 0.4, "kl": 0.3}


def test_a_second_report_for_one_epoch_is_not_part_of_the_curve():
    lines = [f"{{'eval_loss': '{x}', 'epoch': '{n}'}}" for n, x in enumerate([0.9, 0.6, 0.7], 1)]
    for closing in ("{'eval_loss': 0.1, 'epoch': 3.0}", "  epoch = 3.0\n  eval_loss = 0.1"):
        assert curve("\n".join([*lines, closing]), "eval_loss") == [0.9, 0.6, 0.7]


def test_steps_tell_reports_within_an_epoch_apart_and_a_printed_setting_numbers_none():
    assert curve("epoch 1 step 5 val_loss=3\nepoch 1 step 10 val_loss=2") == [3, 2]
    assert curve("Namespace(epoch=30)\nval_loss=3\nval_loss=2\nval_loss=1") == [3, 2, 1]
    every_fifth = curves_of("epoch 5 val_loss=3\nepoch 10 val_loss=2")
    assert every_fifth.series() == {"val_loss": [(5, 3), (10, 2)]}


def test_a_closing_score_is_the_scripts_last_word():
    curves = curves_of("epoch 1 val_loss=1\nepoch 2 val_loss=3\nmean val_loss=2")
    assert curves.last_scores() == {"val_loss": 2} and curves.epochs("val_loss") == 2
    assert curves.points_past_best(Goal(metric="val_loss", direction="min")) is None


def bars(label):
    states = [
        [
            f"\r{label.format(epoch)}{25 * n}%|#| {n}/4 [00:00<00:00, val_loss={x + 4 - n}]"
            for n in range(5)
        ]
        for epoch, x in enumerate([0.75, 0.25, 0.5])
    ]
    return "\n".join(map("".join, states))


@pytest.mark.parametrize(
    "text",
    [
        bars("Epoch {}: "),
        bars("Epoch {}: ").replace("\n", ""),
        bars(""),
        "".join(
            f"\r{n}%|#| {n}/9 [00:00<00:00, val_loss={x}]"
            for n, x in [(0, 9), (0, 0.75), (1, 0.25), (2, 0.5)]
        ),
        "".join(f"\rval_loss={x + 1}\rval_loss={x}\n" for x in (0.75, 0.25, 0.5)),
        "".join(
            f"\r1%|#| 1/9 [00:00<00:00, val_loss=9]epoch {n} val_loss={x}\n"
            for n, x in enumerate([0.75, 0.25, 0.5])
        ),
    ],
    ids=["numbered", "one line", "unnumbered", "one bar", "by hand", "beside lines"],
)
def test_only_a_bars_last_state_in_an_epoch_is_a_report(text):
    assert curves_of(text).series() == {"val_loss": [(1, 0.75), (2, 0.25), (3, 0.5)]}


def test_other_metrics_are_read_at_the_same_point_or_stand_as_they_are():
    lines = (
        "val_loss=3\ntest_loss=30\nval_loss=1\ntest_loss=10\nval_loss=2\ntest_loss=20\ntest_acc=0.5"
    )
    curves = curves_of(lines, "val_loss", "test_loss")
    best = curves.best_scores(Goal(metric="val_loss", direction="min"))
    assert best == {"val_loss": 1, "test_loss": 10, "test_acc": 0.5}

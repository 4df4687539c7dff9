"""Each value reaches a script as the value that the sweep chose."""

import argparse

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweeps import BadInput, SweepFailed
from sweeps.driver.plan import make_plan
from sweeps.records.wording import axis_text
from sweeps.spec.command import filled
from sweeps.spec.request import read_request
from tests.scripts import run, values, write_project


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("--list {list} --b={true} --e {small} ${list}", "--list 1 2 --b=true --e 1e-05 ${list}"),
        ("--c {null} --d={null} --last", "--last"),
        ("--fp16 lr={null}", "--fp16"),
        ("--fp16 --lr={null} +lr={null}", "--fp16"),
        ("--set a={null} --set b={small}", "--set b=1e-05"),
        ("--opts a={null} b={small}", "--opts b=1e-05"),
        ("--a {null} {null} -1 {null}", "-1"),
        ("--fp16 {null?--on} {true?--on} {false?--on} {false?--on:--no-on}", "--fp16 --on --no-on"),
    ],
)
def test_values_become_words(command, expected):
    known = {"list": [1, 2], "true": True, "false": False, "null": None, "small": 1e-5}
    assert filled(command.split(), known) == expected.split()


TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.from_regex(
    r"--?[a-z{} =]{0,4}", fullmatch=True
)
VALUES = st.integers() | st.floats(allow_nan=False) | TEXTS.filter(lambda text: text != "--")


@given(VALUES, st.sampled_from([["--key", "{key}"], ["--key={key}"], ["-k", "{key}"]]))
def test_any_number_or_text_reaches_argparse_and_click_unchanged(value, words):
    words = filled([*words, "--other", "1"], {"key": value})
    parser = argparse.ArgumentParser(exit_on_error=False)
    parser.add_argument("-k", "--key", type=type(value))
    parser.add_argument("--other")
    options = [click.Option(["-k", "--key"], type=type(value)), click.Option(["--other"])]
    by_click = click.Command("train", params=options).make_context("train", [*words]).params["key"]
    assert repr(parser.parse_args(words).key) == repr(by_click) == repr(value)


def parsing(declaration, name="x"):
    lines = ["import argparse", "parser = argparse.ArgumentParser()", declaration]
    return {"train.py": "\n".join([*lines, f"print('value =', int(parser.parse_args().{name}))"])}


@pytest.mark.parametrize(
    ("settings", "passed"),
    [
        ("action='store_true'", "--x {x}"),
        ("type=bool, default=True", "--x={x}"),
        ("action=argparse.BooleanOptionalAction, default=True", "--x {x}"),
        ("type=lambda text: text == 'true'", "--x {x}"),
    ],
)
def test_true_and_false_reach_any_kind_of_option(tmp_path, settings, passed):
    files = parsing(f"parser.add_argument('--x', {settings})")
    sweep = {"command": f"python train.py {passed}", "params": {"x": [True, False]}}
    assert values(run(write_project(tmp_path, files=files, **sweep))) == [0, 1]


def test_an_option_that_may_take_both_for_true_is_refused_with_the_form_that_works(tmp_path):
    files = parsing("for k, v in {'x': True}.items(): parser.add_argument('--' + k, type=type(v))")
    sweep = {"command": "python train.py --x {x}", "params": {"x": [True, False]}}
    file = write_project(tmp_path, files=files, **sweep)
    with pytest.raises(BadInput, match=r"--x \{x\?true:\}"):
        run(file)
    assert values(run(file, "command='python train.py --x {x?true:}'")) == [0, 1]


def test_null_is_no_off_value_for_a_script(tmp_path):
    with pytest.raises(BadInput, match=r"params\.x\.off: null only drops the flag"):
        run(write_project(tmp_path, params={"x": {"min": 0.1, "max": 0.5, "off": None}}))


def test_auto_is_a_methods_usual_range_and_off_value_and_else_a_word(tmp_path):
    params = dict.fromkeys(["dropout", "weight_decay", "device"], "auto")
    command = "python train.py {dropout} {weight_decay} {device}"
    file = write_project(tmp_path, command=command, params=params, compare=None, search=None)
    header = make_plan(read_request(file)).header
    assert [*map(axis_text, header.design.axes.values())] == [
        "0 to 0.6; off is 0",
        "0.001 to 10 (log), or 0; off is 0",
        "auto",
    ]
    assert header.design.methods == {"dropout": 0, "weight_decay": 0}
    assert "assumes AdamW" in header.notes[0]


def test_a_fraction_for_an_int_gets_the_scripts_error_and_a_hint(tmp_path):
    sweep = {"command": "python train.py --x {x}", "params": {"x": {"min": 8, "max": 64}}}
    files = parsing("parser.add_argument('--x', type=int)")
    with pytest.raises(SweepFailed, match=r"(?s)invalid int value.*`integer: true`.* to x"):
        run(write_project(tmp_path, files=files, search={"trials": 1}, **sweep))

"""Keys of the user's own, the richer forms of a range, and keys that do not go together."""

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from sweeps import BadInput
from sweeps.driver.plan import make_plan
from sweeps.records import Axis
from sweeps.records.spec import CompareSpec
from sweeps.search.arms import arm_spaces
from sweeps.spec.axis import decode, encode
from sweeps.spec.json_schema import json_schema
from sweeps.spec.params import resolve
from sweeps.spec.request import read_request
from sweeps.spec.space import Space
from tests.tables import EXAMPLES, axes_of


def parsed(text):
    return YAML(typ="safe", pure=True).load(text)


def values(axes, key="x"):
    stored = {k: Axis.model_validate_json(axis.model_dump_json()) for k, axis in axes.items()}
    space = Space(stored)
    return repr([space.params(point).get(key) for point in space.grid()])


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("{min: 0, max: 0.3, step: 0.1}", [0.0, 0.1, 0.2, 0.3]),
        ("{min: 16, max: 48, step: 16, or: null}", [None, 16, 32, 48]),
        ("{min: -1, max: 1, integer: true}", [-1, 0, 1]),
        ("{min: 1, max: 3, integer: true, log: true}", [1, 2, 3]),
        ("[[64], [128, 64], [[3, 3], []]]", [(64,), (128, 64), ((3, 3), ())]),
        ("[1, 1.0, true, 1, auto, off]", [1, 1.0, True, "auto", "off"]),
    ],
)
def test_a_grid_gives_the_values_as_written(written, expected):
    assert values(resolve(None, {"x": parsed(written)}, {})) == repr(expected)


def test_keys_of_the_catalogue_take_steps_and_conditions_on_lists():
    assert (
        values(axes_of({"dropout": parsed("{min: 0, max: 1e-1, step: 0.05}")}), "dropout")
        == "[0.0, 0.05, 0.1]"
    )
    axes = axes_of(parsed("{depth: [1, 3], l2: {values: [0.1], when: {depth: 3}}}"))
    assert values(axes, "l2") == "[None, 0.1]"


@given(st.floats(0, 1), st.sampled_from([{}, {"log": True}, {"step": 0.5}, {"integer": True}]))
def test_a_value_is_found_again_at_its_coordinate(coordinate, form):
    axis = resolve(None, {"x": {"min": 1, "max": 9, "or": [0, "none"], **form}}, {})["x"]
    value = decode(axis, coordinate)
    assert decode(axis, encode(axis, value)) == pytest.approx(value)
    assert encode(axis, 10) is None and encode(axis, "all") is None


def test_only_a_key_that_declares_its_off_value_gets_an_arm():
    params = parsed("{dropout: [0, 0.5], crop: {values: [false, true], off: false}}")
    arms = arm_spaces(resolve(None, params, {}), CompareSpec())
    assert {arm.name: values(space.axes, "crop") for arm, space in arms.items()} == {
        "baseline": "[False, False]",
        "crop": "[True, True]",
        "all": "[False, True, False, True]",
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("params: {dropout: {min: 0, max: 0.5, step: 0.2}}", "steps of 0.2 from 0 miss 0.5"),
        ("params: {lr: {min: 1, max: 9, step: 1, log: true}}", "no even steps"),
        ("params: {width: {min: 1, max: 2, step: 0.5}}", "whole numbers"),
        ("params: {lr: {values: [1], off: 1}}", "only a key of your own"),
        ("search: {first: [{lr: 5}]}", "5 is not among params.lr"),
        ("search: {first: [{rl: 0.01}]}", "search.first.rl: it is not in params"),
        ("search: {metric: [prediction_cost, loss]}", "and after it prediction_cost"),
        ("search: {metric: [loss, auc], direction: min}", "one for each metric"),
        ("search: {within: {loss: 1}}", "only a metric after the first"),
        ("search: {metric: [loss, auc], prune: true}", "ranks by one metric"),
        ("search: {prune: {factor: 1}}", "search.prune.factor"),
        ("search: {prune: {eta: 2}}", "The keys are after, factor"),
        ("search: {trial_timeout: 5}", "needs `objective`"),
        ("layers: [a]", "needs `model: FILE.py:FUNCTION`"),
        ("objective: a.py:f", "data: `objective` does its own training"),
        ("model: net.py", "FILE.py:FUNCTION"),
    ],
)
def test_what_cannot_be_meant_is_refused(text, message):
    with pytest.raises(BadInput, match=message):
        make_plan(read_request({"data": "wine", **parsed(text)}))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ("{x: [{a: 1}]}", "a value is a number"),
        ("{baseline: 1}", "a use of its own"),
        ("{a/b: 1}", "a key is a name"),
        ("{x: {min: 0, max: 1, when: {y: 1}}}", "when.y: unknown key"),
        ("{x: {min: 0, max: 1, when: {depth: 2}}}", "when.depth: unknown key"),
        ("{y: [1, 2], x: {values: [1], when: {y: 3}}}", "applies to no trial"),
    ],
)
def test_an_own_key_that_cannot_work_is_refused(params, message):
    with pytest.raises(BadInput, match=message):
        resolve(None, parsed(params), {})


def test_the_json_schema_takes_every_example_and_marks_mistakes():
    jsonschema.Draft202012Validator.check_schema(schema := json_schema())
    editor = jsonschema.Draft202012Validator(schema)
    assert len(EXAMPLES) > 5
    for example in EXAMPLES:
        editor.validate(parsed(example.read_text()))
    editor.validate(parsed("{data: wine, resources: {gpus: auto}, params: {patience: [off, 3]}}"))
    wrong = [
        "params: {dropuot: 0}",
        "params: {dropout: 1}",
        "search: {sampler: best}",
        "model: rnn",
    ]
    assert not any(editor.is_valid({"data": "wine", **parsed(text)}) for text in wrong)

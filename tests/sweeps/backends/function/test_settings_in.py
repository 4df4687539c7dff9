"""Dotted keys reach a script through {args}, {overrides} and {config}."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sweeps import BadInput
from sweeps.backends.function.config_file import ConfigFile
from sweeps.driver.plan import make_plan
from sweeps.spec.command import override
from sweeps.spec.request import read_request
from tests.scripts import checksums, run, write_project

ECHO = """
import json, sys
json.dump(sys.argv[1:], open("argv.json", "w"))
print("value = 1")
"""
CONFIG = """\
# The settings of one run.
defaults: &defaults {lr: 0.1, betas: [0.9, 0.99]}
optim: *defaults
other: *defaults
data: {seed: 7, path: 'rows.csv'}
trainer:
  seed: 1
  callbacks: [{patience: 5}]
"""


def arguments(folder, command, params, declarations=""):
    unused = f"def declare(parser):\n    {declarations or 'pass'}\n"
    file = write_project(folder, files={"train.py": ECHO + unused}, command=command, params=params)
    return json.loads((run(file).files / "argv.json").read_text())


def test_args_are_the_keys_that_the_command_does_not_name(tmp_path):
    params = {"optim.lr": 1e-5, "x": 1, "name": "-a b", "none": None, "sizes": [[1, 2]]}
    found = arguments(tmp_path, "python train.py -x {x} {args} --seed {seed}", params)
    assert found == ["-x", "1", "--optim.lr=1e-05", "--name=-a b", "--sizes=[1,2]", "--seed", "0"]


def test_args_follow_the_options_that_the_script_declares(tmp_path):
    declarations = (
        "parser.add_argument('--weight-decay'); parser.add_argument('--sizes', nargs='+'); "
        "parser.add_argument('--on', action='store_true'); "
        "parser.add_argument('--not-on', action='store_true')"
    )
    params = {"weight_decay": 0.1, "sizes": [[1, 2]], "on": True, "not_on": False}
    found = arguments(tmp_path, "python train.py {args}", params, declarations)
    assert found == ["--weight-decay=0.1", "--sizes", "1", "2", "--on"]


def test_overrides_keep_each_values_type(tmp_path):
    params = {"optim.lr": 1e-5, "a": None, "b": "1", "c": "adam", "d": [["x,y", 2]], "e": True}
    found = arguments(tmp_path, "python train.py {overrides} seed={seed}", params)
    assert found == [
        "optim.lr=1e-05",
        "a=null",
        "b='1'",
        "c=adam",
        "d=['x,y',2]",
        "e=true",
        "seed=0",
    ]
    assert override("k", "it's a\\") == "k='it\\'s a\\\\'"


def test_a_key_may_be_named_like_a_group(tmp_path):
    params = {"config": "small", "args": 2}
    assert arguments(tmp_path, "python train.py {config} {args}", params) == ["small", "2"]


@pytest.mark.parametrize("inputs", [[], ["conf"]])
def test_config_is_a_copy_with_the_values_and_the_seed_set(tmp_path, inputs):
    script = "import json, sys, yaml\nsettings = yaml.safe_load(open(sys.argv[1]))\n"
    script += "json.dump(settings, open('seen.json', 'w')); print('value = 1')"
    file = write_project(
        tmp_path,
        files={"train.py": script, "conf/base.yaml": CONFIG},
        command="python train.py {config}",
        config="conf/base.yaml",
        params={"optim.lr": 1e-5, "trainer.callbacks.0.patience": 2, "model.norm": "no"},
        project={"inputs": inputs},
        seed=3,
    )
    before = checksums(tmp_path)
    result = run(file)
    expected = yaml.safe_load(CONFIG) | {"model": {"norm": "no"}}
    expected["optim"] = {"lr": 1e-5, "betas": [0.9, 0.99]}
    expected["trainer"] = {"seed": 3, "callbacks": [{"patience": 2}]}
    assert json.loads((result.files / "seen.json").read_text()) == expected
    assert checksums(tmp_path) == before
    assert "conf/base.yaml lacks model.norm" in result.to_dict()["notes"][0]


VALUES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()


@given(VALUES | st.lists(VALUES, max_size=3), st.sampled_from(["c.yaml", "c.json"]))
def test_any_value_is_read_back_from_the_copy(tmp_path_factory, value, name):
    file = tmp_path_factory.getbasetemp() / name
    file.write_bytes(b'\xef\xbb\xbf{"a": {"b": 1},\r\n "c": 2}')
    copy = ConfigFile(file, name).with_values({"a.b": value})
    read = json.loads(copy) if name == "c.json" else yaml.safe_load(copy)
    assert repr(read) == repr({"a": {"b": value}, "c": 2})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"params": {"optim.lrr": 1}}, "has no such setting. Did you mean 'optim.lr'"),
        ({"params": {"lr": 1}}, "Did you mean 'defaults.lr'"),
        ({"params": {"optim.lr.first": 1}}, "optim.lr in c.yaml has no place for first"),
        ({"params": {"optim": {"lr": [1, 2]}}}, "one key with dots, such as optim.lr"),
        ({"config": None}, "config: missing"),
        ({"config": "d.yaml"}, "d.yaml: No such file"),
        ({"config": "train.py"}, "must be a .yaml, .yml or .json file"),
        ({"command": "python train.py {args}"}, "config: the command never passes it"),
        ({"command": "python train.py {config} x={args}"}, "must stand alone"),
        ({"command": "python train.py {config} {args} {overrides}"}, "each key twice"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(tmp_path, changes, message):
    sweep = {"command": "python train.py {config}", "config": "c.yaml", "params": {"optim.lr": 1}}
    file = write_project(tmp_path, files={"c.yaml": CONFIG}, **sweep | changes)
    with pytest.raises(BadInput, match=message):
        make_plan(read_request(file))


def test_set_and_auto_know_dotted_keys(tmp_path):
    params = {"optim.lr": {"min": 0.1, "max": 0.2}, "model.dropout": "auto", "lr.step": 1}
    file = write_project(tmp_path, command="python train.py {args}", params=params, search=None)
    sets = ["params.optim.lr.max=0.5", "params.lr.step=3", "params.data.batch=8"]
    axes = make_plan(read_request(file, sets=sets)).header.design.axes
    assert axes["optim.lr"].high == 0.5 and axes["model.dropout"].off == (0,)
    assert axes["lr.step"].values == (3,) and axes["data.batch"].values == (8,)
    with pytest.raises(BadInput, match=r"params\.optim\.lr\.mx"):
        make_plan(read_request(file, sets=["params.optim.lr.mx=0.5"]))


@pytest.mark.parametrize(
    ("text", "key", "expected"),
    [
        ("a: &x 0.1\nb: {c: *x}\nd: 0.1", "a", {"a": 5, "b": {"c": 5}, "d": 0.1}),
        ("a: &x 0.1\nb: {c: *x}", "b.c", {"a": 0.1, "b": {"c": 5}}),
        ("a: &x {c: 1}\nb: {<<: *x}\nd: *x", "a.c", {key: {"c": 5} for key in "abd"}),
        ("a: &x {c: {e: 1}}\nb: {<<: *x}", "b.c.e", {"a": {"c": {"e": 1}}, "b": {"c": {"e": 5}}}),
        ("a.b: {0: {c: 1}}", "a.b.0.c", {"a.b": {0: {"c": 5}}}),
    ],
)
def test_a_value_is_set_as_an_editor_would_set_it(tmp_path, text, key, expected):
    (tmp_path / "c.yaml").write_text(text)
    assert (
        yaml.safe_load(ConfigFile(tmp_path / "c.yaml", "c.yaml").with_values({key: 5})) == expected
    )

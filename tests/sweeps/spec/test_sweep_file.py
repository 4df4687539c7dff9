import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regmodels.catalogue import SETTINGS
from regmodels.settings import Problem
from sweeps import BadInput
from sweeps.driver.plan import make_plan
from sweeps.records import Axis
from sweeps.records.spec import SweepSpec, storable
from sweeps.spec import defaults
from sweeps.spec.changes import differences
from sweeps.spec.request import read_request
from sweeps.spec.space import Space
from sweeps.spec.yaml_text import parse_yaml
from tests.tables import axes_of


@pytest.fixture
def ask(tmp_path):
    def request(text, *sets, head="data: {source: wine}\n"):
        (tmp_path / "s.yaml").write_bytes((head + text).encode())
        return read_request(tmp_path / "s.yaml", sets=sets)

    return request


def swept(request):
    return [key for key, axis in make_plan(request).prepared.axes.items() if axis.swept]


def test_values_lists_and_ranges(ask):
    text = """params:
      lr: 1e-3
      weight_decay: {min: 1e-5, max: 1e-2, log: true, or: 0}
      dropout: [0, 1e-1, 0.1]
      patience: {min: 2, max: 9, or: off}
      ensemble_size: [4]
    """
    axes = make_plan(ask(text)).prepared.axes
    assert axes["lr"] == Axis(values=(0.001,))
    assert axes["weight_decay"] == Axis(values=(0,), low=1e-5, high=0.01, log=True, swept=True)
    assert axes["dropout"] == Axis(values=(0, 0.1), swept=True)
    assert axes["patience"] == Axis(values=(None,), low=2, high=9, integer=True, swept=True)
    assert axes["ensemble_size"].swept and "input_dropout" not in axes and "momentum" not in axes


def test_without_params_the_headline_methods_are_swept_and_set_adjusts_them(ask):
    headline = ["lr", "weight_decay", "dropout", "patience", "ensemble_size"]
    assert swept(ask("")) == swept(ask("params:\n", "params.max_epochs=5")) == headline
    assert "dropout" not in swept(ask("", "params.depth=0"))
    assert swept(ask("params: {}")) == []


@pytest.mark.parametrize(("rows", "width"), [(2_000, 128), (2_001, 64)])
def test_the_default_network_follows_the_rows_and_anneals_its_rate(rows, width):
    params = defaults.headline(Problem("mlp", 2, (5,), False), rows)
    assert (params["width"], params["schedule"]) == (width, "cosine")


def test_set_reads_values_as_the_file_would(ask):
    sets = ["params.weight_decay=1e-4", "params.lr.max=2e-1", "search.trials=7", "compare=false"]
    request = ask("params: {lr: {min: 0.01, max: 0.1}}", *sets)
    plan = make_plan(request)
    assert (
        plan.prepared.axes["weight_decay"].values == (1e-4,)
        and plan.prepared.axes["lr"].high == 0.2
    )
    assert plan.trials == {"all": 7} and request.spec.compare is None


def test_a_file_saved_on_windows_reads_the_same(ask):
    windows = ask("seed: 3\r\n", head="\ufeffdata:\r\n  source: wine\r\n")
    assert windows.spec == ask("seed: 3").spec


def test_absurd_values_and_limits_never_reached_are_allowed(ask):
    plan = make_plan(ask("params: {weight_decay: 100, patience: 999, max_epochs: 2}"))
    assert plan.prepared.axes["weight_decay"].values == (100,)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("serach: {}", ["serach", "Did you mean 'search'"]),
        ("search: {trails: 3}", ["search.trails", "'trials'"]),
        ("search: {trials: 0}", ["search.trials", "0", "greater than or equal to 1"]),
        ("search: {sampler: bayes}", ["search.sampler", "'bayes'", "'tpe'"]),
        ("search: tpe", ["search", "'tpe' is not a map", "sampler"]),
        ("search: {metric: rmse}", ["search.metric", "'rmse'", "accuracy"]),
        ("search: {metric: loss, direction: max}", ["search.direction", "worst"]),
        ("search: {sampler: grid}", ["params.lr", "List its values"]),
        ("params: {dropuot: 0.1}", ["params.dropuot", "Did you mean 'dropout'"]),
        ("params: {dropout: 1.5}", ["params.dropout", "1.5", "below 1"]),
        ("params: {dropout: {min: 0, max: 1.0}}", ["params.dropout.max", "1.0", "below 1"]),
        ("params: {dropout: true}", ["params.dropout", "True", "a number"]),
        ("params: {dropout: []}", ["params.dropout", "at least one"]),
        ("params: {lr: fast}", ["params.lr", "'fast'", "a number"]),
        ("params: {lr: .nan}", ["params.lr", "nan"]),
        ("params: {width: 6.5}", ["params.width", "6.5", "whole number"]),
        ("params: {lr: {min: 0.1}}", ["params.lr.max", "missing"]),
        (
            "params: {lr: {low: 0.1, high: 1}}",
            ["params.lr.low", "min, max, log, integer, step, or"],
        ),
        ("params: {lr: {min: 0.1, max: 0.01}}", ["params.lr", "0.1 is above max 0.01"]),
        ("params: {weight_decay: {min: 0, max: 0.1, log: true}}", ["weight_decay.min", "or: 0"]),
        ("params: {lr: {min: -5, max: -1, log: true}}", ["params.lr.min", "-5", "not exponents"]),
        ("params: {optimizer: {min: 0, max: 1}}", ["params.optimizer", "adamw, sgd"]),
        ("params: {momentum: 0.5}", ["params.momentum", "optimizer is sgd"]),
        ("params: {depth: 0, dropout: 0.1}", ["params.dropout", "depth is above 0"]),
        ("params: {lr: {min: 1, max: 2, when: {optimizer: sgd}}}", ["params.lr", "no trial"]),
        ("resources: {cpus: 100000}", ["resources.cpus", "100000", "this machine has"]),
        ("resources: {gpus: 999}", ["resources.gpus", "999", "this machine has"]),
        ("name: ../up", ["name", "'../up'", "folder"]),
        (f"name: {'n' * 200}", ["name", "100 bytes"]),
        ("params: {rotate: 10}", ["params.rotate", "10", "needs images", "data.shape"]),
        ("params: {refit: steps}", ["params.refit", "patience is on"]),
        ("params: {patience: 3, refit: auto}\ncompare: false", ["params.refit", "cannot choose"]),
        ("params: {channels: 8}", ["params.channels", "model: cnn"]),
        ("params: {stochastic_depth: 0.1}", ["params.stochastic_depth", "skip is residual"]),
        ("params: {vat_radius: 2}", ["params.vat_radius", "vat is on"]),
        ("params: {tangent_prop: 1, tangents: transforms}", ["params.tangents", "needs images"]),
        ("params: {auxiliary_weight: 1}", ["params.auxiliary_weight", "data.auxiliary"]),
        ("params: {tie: 1}", ["params.tie", "tie_to"]),
        ("params: {tie: 1, tie_to: nowhere}", ["params.tie_to", "'nowhere'", "regsweep export"]),
        ("params: {l2.layer3: 1}", ["params.l2.layer3", "depth is at least 3"]),
        ("params: {mixup.layer0: 1}", ["params.mixup.layer0", "whole network"]),
        ("params: {max_epochs: auto}", ["params.max_epochs", "no default range"]),
        ("params: {fast_dropout.layer0: 0.1}", ["params.fast_dropout.layer0", "layer1"]),
        (
            "params: {batch_norm: true, batch_size: 1}",
            ["params.batch_norm", "batch_size is above 1"],
        ),
        (
            "params: {lr: auto, dropout: {min: 0, max: 0.5, when: {lr: 0.001}}}",
            ["when.lr", "never"],
        ),
        ("compare: {splits: 3}\nparams: {lr: auto}", ["compare.splits", "no method"]),
        ("#" * 100_000, ["at least 100,001 bytes", "100,000"]),
        ("seed: " + "[" * 900, ["13 levels", "limit is 12"]),
        ("seed: &a [*a]", ["*a", "inside"]),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
            ["aliases", "50,000"],
        ),
        (
            "params: {width: {min: 1, max: 999}, depth: {min: 1, max: 999}}\n"
            "search: {sampler: grid}",
            ["998,001", "100,000"],
        ),
        ("seed:\u00a01\nmodel: mlp", ["line 3", "no-break spaces"]),
        ("params: {width: 1000000}", ["width=1000000", "16,00", "GB of memory"]),
        ("params: {depth: 3, width: {min: 8, max: 1000000}}", ["width=1000000", "depth=3"]),
        ("model: cnn", ["model", "'cnn' needs images"]),
        ("seed: 1\nseed: 2", ["line 3", "duplicate key"]),
        ("params:\n\tlr: 1", ["line 3", "not tabs"]),
    ],
    ids=lambda value: f"{value!s:.40}",
)
def test_bad_input_names_the_file_the_key_the_value_and_the_mend(ask, text, parts):
    with pytest.raises(BadInput) as refusal:
        make_plan(ask(text))
    assert [part for part in ["s.yaml", *parts] if part not in str(refusal.value)] == []


def test_deep_nesting_is_refused_in_a_key_of_set_and_in_a_dictionary(ask):
    with pytest.raises(BadInput, match="levels of nesting, and the limit is 12"):
        ask("", "params" + ".a" * 2000 + "=1")
    (endless := {}).update(params=endless)
    with pytest.raises(BadInput, match="levels of nesting"):
        read_request(endless)


def test_a_fault_in_an_override_says_so(ask):
    with pytest.raises(BadInput, match=r"with --set: params\.dropout: 2 "):
        make_plan(ask("", "params.dropout=2"))
    with pytest.raises(BadInput, match="KEY=VALUE"):
        ask("", "seed")


def test_only_what_changes_results_is_a_difference(ask):
    stored = ask("params: {ensemble_size: [1, 2], lr: 1e-3}").spec
    same = "params: {lr: 0.001, ensemble_size: [1, 2]}\nsearch: {trials: 99}\ntracking: {uri: x}"
    assert differences(stored, ask(same).spec) == []
    assert differences(stored, ask("params: {ensemble_size: [1, 2, 4]}\nseed: 1").spec) == [
        "params.ensemble_size: was [1, 2], is now [1, 2, 4]",
        "params.lr: was 0.001, is now not given",
        "seed: was 0, is now 1",
    ]


def test_auto_is_the_default_range_and_a_layer_can_have_its_own_value(ask):
    axes = make_plan(
        ask("params: {l2: auto, batch_norm: auto}", "params.l2.layer0=0.5")
    ).prepared.axes
    assert axes["l2"] == Axis(values=(0,), low=1e-5, high=0.03, log=True, swept=True)
    assert (axes["batch_norm"].values, axes["l2.layer0"].values) == ((False, True), (0.5,))


def test_label_smoothing_is_refused_on_a_regression(ask):
    with pytest.raises(BadInput, match=r"label_smoothing.*needs a classification"):
        make_plan(ask("params: {label_smoothing: 0.1}", head="data: diabetes\n"))


def test_a_method_in_one_layer_has_its_companions(ask):
    axes = make_plan(
        ask("params: {dropout.layer0: 0.3, dropout_inference: mc_geometric}")
    ).prepared.axes
    assert "mc_samples" in axes


SCALARS = (
    st.none()
    | st.booleans()
    | st.integers(-2, 9)
    | st.floats()
    | st.sampled_from(["auto", "off", "sgd", ""])
)
WORDS = st.sampled_from(["min", "max", "log", "or", "when", "lr", "source", "trials", "seeds"])
ANYTHING = st.recursive(
    SCALARS, lambda x: st.lists(x, max_size=3) | st.dictionaries(WORDS, x, max_size=4), max_leaves=6
)


@given(st.dictionaries(st.sampled_from(sorted(SETTINGS)), ANYTHING, max_size=3), st.floats(0, 0.99))
def test_any_params_are_refused_or_give_values_in_their_domains(params, coordinate):
    try:
        space = Space(axes_of(params))
    except BadInput as refusal:
        assert str(refusal).startswith("params.")
    else:
        point = space.params(dict.fromkeys(space.varied, coordinate))
        assert all(SETTINGS[key].clean(value) == value for key, value in point.items())


@given(st.dictionaries(st.sampled_from(list(SweepSpec.model_fields)), ANYTHING, max_size=3))
def test_any_sweep_is_refused_or_survives_being_stored(sections):
    try:
        spec = read_request({"data": "wine", **sections}).spec
    except BadInput as refusal:
        assert str(refusal).startswith("the sweep: ")
    else:
        stored = SweepSpec.model_validate(json.loads(json.dumps(storable(spec))))
        assert differences(stored, spec) == []


@given(st.floats(1e-12, 1e6), st.sampled_from(["{!r}", "{:.17e}", "{:.17E}"]))
def test_a_number_is_a_number_however_it_is_written(number, spelling):
    assert parse_yaml(f"[{spelling.format(number)}, 1e-4]", "") == [number, 1e-4]


@pytest.mark.parametrize(
    ("written", "seconds"), [("90", 90), ("90s", 90), ("1h30m", 5400), ("2 Hours", 7200)]
)
def test_a_time_limit_is_seconds_or_a_duration(written, seconds):
    search = read_request("wine", sets=[f"search.time_limit={written}"]).spec.search
    assert (search.time_limit, search.per_arm) == (seconds, None)


@pytest.mark.parametrize("written", ["soon", "0", "1:30", "true"])
def test_another_time_limit_is_refused(written):
    with pytest.raises(BadInput, match=r"search\.time_limit"):
        read_request("wine", sets=[f"search.time_limit={written}"])

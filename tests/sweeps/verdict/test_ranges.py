import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regmodels.catalogue import SETTINGS
from regmodels.settings import Span
from sweeps.records.remedies import flow
from sweeps.spec.axis import as_written
from sweeps.spec.params import resolve
from sweeps.spec.space import setting_of
from sweeps.spec.yaml_text import parse_yaml
from sweeps.verdict.ranges import assignment, capped, widened
from tests.tables import axes_of


def own(written):
    return resolve(None, {"x": written}, {})["x"]


def wider(key, written, value):
    axis = own(written) if key == "x" else axes_of({key: written})[key]
    return (found := widened(axis, setting_of(key, axis), value)) and as_written(found)


@pytest.mark.parametrize(
    ("key", "written", "value", "expected"),
    [
        (
            "lr",
            {"min": 1e-3, "max": 0.01, "log": True},
            0.01,
            {"min": 1e-3, "max": 0.1, "log": True},
        ),
        ("lr", {"min": 1e-3, "max": 0.01, "log": True}, 0.003, None),
        ("dropout", {"min": 0, "max": 0.6}, 0.6, {"min": 0, "max": 0.8}),
        ("dropout", {"min": 0.1, "max": 0.6}, 0.1, None),
        ("width", [16, 32, 64], 64, [16, 32, 64, 128]),
        ("width", [1, 2, 3], 1, None),
        ("patience", [4, 10, 30], 30, None),
        ("patience", [4, 10, 30], 4, [4, 10, 30, 2]),
        ("x", {"min": 0, "max": 1}, 1, None),
        ("x", {"min": 0, "max": 1}, 0, None),
        ("x", {"min": -5, "max": 5}, -5, {"min": -15, "max": 5}),
        (
            "x",
            {"min": 2, "max": 6, "step": 2},
            6,
            {"min": 2, "max": 10, "step": 2, "integer": True},
        ),
    ],
)
def test_a_range_is_widened_only_where_better_values_could_lie(key, written, value, expected):
    assert wider(key, written, value) == expected


@pytest.mark.parametrize("key", [k for k, s in SETTINGS.items() if isinstance(s.search, Span)])
def test_every_default_range_stays_in_its_domain_when_widened(key):
    setting = SETTINGS[key]
    ends = {"min": setting.search.low, "max": setting.search.high, "log": setting.search.log}
    axis = own(ends).model_copy(update={"own": False, "integer": setting.kind is int})
    for found in filter(None, (widened(axis, setting, end) for end in (axis.low, axis.high))):
        assert setting.clean(found.low) <= axis.low and setting.clean(found.high) >= axis.high


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"min": 1, "max": 9, "or": 0}, "{min: 1, max: 4.5, or: 0}"),
        ({"min": 1, "max": 9, "step": 2}, "{min: 1, max: 3, integer: true, step: 2}"),
        ([1, 4, "none", 9], "[1, 4, none]"),
        (7, "4.5"),
    ],
)
def test_a_capped_axis_has_nothing_above_its_cap(written, expected):
    assert assignment("x", capped(own(written), 4.5)) == f"params.x={expected}"


@pytest.mark.parametrize(
    "written",
    [
        3,
        [[1, 2]],
        [None, "a b"],
        {"values": [1, 2], "off": 0},
        {"min": 1e-5, "max": 1, "log": True, "or": [0, 2]},
    ],
)
def test_an_axis_that_is_written_out_reads_back_the_same(written):
    assert own(parse_yaml(flow(as_written(own(written))), "")) == own(written)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]))
    | st.floats(allow_nan=False, allow_infinity=False)
)
def test_any_column_name_or_number_survives_a_remedy(value):
    assert parse_yaml(flow([value]), "") == [value]

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweeps.spec.space import Space
from tests.tables import axes_of


def space(**params):
    return Space(axes_of(params))


@given(st.floats(1e-9, 1e3), st.floats(1.001, 1e6), st.booleans(), st.floats(0, 1))
def test_a_range_gives_values_between_its_bounds(low, ratio, log, coordinate):
    lr = space(lr={"min": low, "max": low * ratio, "log": log}).params({"lr": coordinate})["lr"]
    assert low <= lr <= low * ratio


@given(st.integers(1, 50), st.integers(1, 40), st.booleans(), st.booleans())
def test_a_grid_has_every_whole_number_once(low, more, log, with_off):
    extra = {"or": None} if with_off else {}
    finite = space(patience={"min": low, "max": low + more, "log": log, **extra})
    values = [finite.params(point)["patience"] for point in finite.grid()]
    assert values == [None] * with_off + list(range(low, low + more + 1))
    assert finite.size == len(values)


def test_a_log_range_is_even_in_the_exponent_and_off_lies_below_it():
    decay = space(weight_decay={"min": 1e-4, "max": 1, "log": True, "or": 0})
    values = [decay.params({"weight_decay": u})["weight_decay"] for u in (0.1, 0.2, 0.6, 1)]
    assert values == pytest.approx([0, 1e-4, 1e-2, 1])


def test_a_key_is_absent_where_it_does_not_apply():
    lr = {"min": 0.1, "max": 1, "when": {"optimizer": "sgd"}}
    both = space(optimizer=["adamw", "sgd"], momentum=[0.5, 0.9], lr=lr)
    assert not {"momentum", "lr"} & set(both.params({"optimizer": 0, "momentum": 1, "lr": 1}))
    assert both.params({"optimizer": 1, "momentum": 1, "lr": 1}).items() >= {
        ("momentum", 0.9),
        ("lr", 1),
    }

import numpy as np
import pytest

from sweeps import BadInput
from tests.tables import customers

BASE = customers()[["churn", "plan"]]
AMOUNTS = np.arange(240) * 37 % 211 * 1000 + 200


@pytest.mark.parametrize(
    ("spelling", "unit"),
    [
        ("₹{:,}", "₹"),
        ("USD {:.2f}", "USD"),
        ("{}kg", "kg"),
        ("${:,.2f}", "$"),
        ("{}%", "%"),
        ("{} km/h", "km/h"),
        ("{} m²", "m²"),
        ("{} °C", "°C"),
        ("R$ {}", "R$"),
        ("Rs. {}", "Rs."),
        ("{},00 €", "€"),
        ("{} sq ft", "sq ft"),
    ],
)
def test_one_unit_through_a_column_is_read_as_numbers_with_a_note(load, spelling, unit):
    table = BASE.assign(amount=[*map(spelling.format, AMOUNTS)])
    found, clean = load(table), load(BASE.assign(amount=AMOUNTS))
    assert np.array_equal(found.main.train.x, clean.main.train.x)
    assert f"'amount' in {unit}" in found.notes[0]
    assert load(table, "amount").target == load(BASE.assign(amount=AMOUNTS), "amount").target


def test_signs_brackets_gaps_plurals_and_indian_groups_keep_their_values(load):
    money = ["-$5", "$-5", "($5)", "$1,20,000", "0", "NA"] * 40
    columns = load(BASE.assign(a=money, b=["1 year", "3 years"] * 120)).summary.columns
    assert (columns["a"].mean, columns["a"].missing, columns["b"].mean) == (23997, 40, 2)


@pytest.mark.parametrize("other", ["{}lb", "{}", "${}"])
def test_mixed_units_are_refused_with_two_cells(load, other):
    cells = [(other if n % 4 else "{}kg").format(x) for n, x in enumerate(AMOUNTS)]
    with pytest.raises(BadInput, match=r"'amount': '200kg' and .* different units"):
        load(BASE.assign(amount=cells))


@pytest.mark.parametrize(
    "labels",
    [
        [f"{n // 3}{'ABC'[n % 3]}" for n in range(30)],
        [f"INV {n}" for n in range(30)],
        [f"{n}th" for n in range(4, 19)],
        ["2", "3", "5more"],
        [f"5'{n}\"" for n in range(12)],
        ["1.2.3b", "1.2.4b"],
        ["01", "001", "1"],
        ["1.1", "1.10", "2.1", "2.10"],
        ["007", "012", "100"],
    ],
    ids=lambda labels: labels[0],
)
def test_labels_that_look_like_amounts_stay_as_written(load, labels):
    table = BASE.assign(code=labels * (240 // len(labels)))
    assert sorted(load(table).preprocessing.features.columns[-1].levels) == sorted(labels)
    assert sorted(load(table, "code").summary.classes) == sorted(labels)


def test_money_with_a_point_before_three_digits_is_not_guessed(load):
    table = BASE.assign(price=[f"€{x:,}".replace(",", ".") for x in AMOUNTS])
    with pytest.raises(BadInput, match=r"'price'.*data\.decimal"):
        load(table)
    assert load(table, decimal=",").summary.columns["price"].mean == AMOUNTS.mean()


def test_many_dotted_labels_get_a_warning_whose_advice_keeps_them_apart(load):
    table = BASE.assign(y=[f"{a}.{b}" for a in (1, 2) for b in range(1, 13)] * 10)
    assert "'1.1' and '1.10' are the same" in load(table, "y").summary.warnings[0]
    assert len(load(table, "y", categorical="y").summary.classes) == 24


def test_a_few_amounts_as_a_target_are_classes_unless_the_task_says_otherwise(load):
    table = BASE.assign(term=["36 months", "60 months"] * 120)
    assert load(table, "term").summary.classes == ["36 months", "60 months"]
    assert 45 < load(table, "term", task="regression").target.mean < 51

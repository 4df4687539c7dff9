"""Weights of 0, zones, codes, labels and durations are read for what they mean, or refused."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from sweeps import BadInput
from sweeps.data.new_rows import encode_new_rows
from sweeps.data.reading.in_memory import keep
from sweeps.data.reading.sources import Sources
from sweeps.data.sources.files import Uses, load_files
from sweeps.records import Choices
from sweeps.records.spec import DataSpec, Reading

ROWS = np.arange(600)
TABLE = pd.DataFrame({"x": np.sin(ROWS).round(3), "y": np.cos(ROWS * 3).round(3)})
TIMES = pd.Series(pd.date_range("2024-03-13", periods=600, freq="h", tz="UTC"))
CLOCK = TIMES.dt.tz_localize(None)
DENVER = TIMES.dt.tz_convert("Etc/GMT+7")
LONG = 1234567890123456001 + ROWS % 30
FORMATS = ["csv", "parquet", "xlsx", "jsonl", "frame"]


def saved(table, folder, kind, name="t"):
    file = folder / f"{name}.{kind}"
    if kind == "frame":
        return keep(table, folder)[0]
    if kind == "parquet":
        table.to_parquet(file)
    elif kind == "jsonl":
        table.to_json(file, orient="records", lines=True, date_format="iso")
    elif kind == "xlsx":
        zoned = table.select_dtypes("datetimetz")
        table.assign(**zoned.astype(str)).to_excel(file, index=False)
    else:
        table.to_csv(file, index=False)
    return file


@pytest.fixture
def read(tmp_path):
    def dataset(table, kind="csv", target="y", test=None, choices=None, **options):
        test_file = None if test is None else saved(test, tmp_path, kind, "test")
        sources = Sources(saved(table, tmp_path, kind), test_file)
        spec = DataSpec(source="t", target=target, **options)
        return load_files(spec, sources, 0, Uses(choices=choices))

    return dataset


def inputs(dataset, rows):
    return encode_new_rows(rows, dataset.preprocessing, Reading(), ()).inputs


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("target", ["y", "label"])
@pytest.mark.parametrize("has_test_file", [False, True])
def test_rows_of_weight_0_change_nothing(read, kind, target, has_test_file):
    clean = TABLE.assign(label=np.array(["a", "b", "c"])[ROWS % 3], w=1.0 + ROWS % 2)
    wild = clean[:200].assign(x=np.inf, y=-1e9, label="junk", w=0.0)
    both = pd.concat([wild, clean], ignore_index=True)
    found, wanted = (
        read(table, kind, target, table if has_test_file else None, weight="w")
        for table in (both, clean)
    )
    assert found.preprocessing == wanted.preprocessing
    for part, shift in (("train", 200), ("test", 400 if has_test_file else 200)):
        np.testing.assert_equal(vars(getattr(found.main, part)), vars(getattr(wanted.main, part)))
        np.testing.assert_equal(found.places[part], wanted.places[part] + shift)


@pytest.mark.parametrize("kind", FORMATS)
def test_the_same_instants_give_the_same_inputs_and_times_in_no_zone_are_refused(
    read, tmp_path, kind
):
    dataset = read(TABLE.assign(t=TIMES), kind)
    wanted = inputs(dataset, TABLE.assign(t=TIMES))
    patterns = ["%Y-%m-%d %H:%M UTC-7", "%d/%m/%Y %H:%M %z", "%Y-%m-%dT%H:%M:%S%z"]
    for times in (DENVER, *map(DENVER.dt.strftime, patterns)):
        rows = TABLE.assign(t=times)
        np.testing.assert_equal(inputs(dataset, rows), wanted)
        np.testing.assert_equal(inputs(dataset, saved(rows, tmp_path, kind, "new")), wanted)
    with pytest.raises(BadInput, match="'t' names no time zone"):
        inputs(dataset, saved(TABLE.assign(t=CLOCK), tmp_path, kind, "new"))
    with pytest.raises(BadInput, match="'t' names a time zone"):
        inputs(read(TABLE.assign(t=CLOCK), kind), TABLE.assign(t=DENVER))


def test_times_with_and_without_a_zone_are_refused_in_one_column_or_across_files(read):
    with pytest.raises(BadInput, match=r"row 7: .* names no time zone"):
        read(TABLE.assign(t=DENVER.astype(str).mask(ROWS == 5, CLOCK.astype(str))))
    with pytest.raises(BadInput, match="'t' names no time zone"):
        read(TABLE.assign(t=TIMES), test=TABLE.assign(t=CLOCK))


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(
    ("name", "codes", "levels"),
    [
        ("zip", 10001 + ROWS % 60 * 37, 60),
        ("PostalCode", np.where(ROWS % 50, 10001.0 + ROWS % 60, np.nan), 60),
        ("branch", [f"{row % 60 * 37:05}" for row in ROWS], 60),
        ("holder", LONG.astype(str), 30),
    ],
    ids=["zip", "gaps", "zeros", "long"],
)
def test_codes_are_categories_in_training_and_new_rows(read, tmp_path, kind, name, codes, levels):
    table = TABLE.assign(**{name: codes})
    dataset = read(table, kind, test=table[:100])
    column = dataset.summary.columns[name]
    assert (column.kind, column.levels, column.pooled) == ("category", levels, None)
    for rows in (table, saved(table, tmp_path, kind), pd.read_csv(saved(table, tmp_path, "csv"))):
        np.testing.assert_equal(inputs(dataset, rows)[:100], dataset.main.test.x)


def test_long_whole_numbers_with_gaps_keep_their_digits_and_rounded_ones_are_refused(
    read, tmp_path
):
    table = TABLE.assign(holder=pd.Series(LONG, dtype="Int64").mask(ROWS == 3))
    dataset = read(table, "frame")
    assert dataset.summary.columns["holder"].levels == 30
    plain = pa.Table.from_pandas(table).replace_schema_metadata()
    pyarrow.parquet.write_table(plain, file := tmp_path / "plain.parquet")
    np.testing.assert_equal(inputs(dataset, file), inputs(dataset, table))
    with pytest.raises(BadInput, match=r"'holder'.* lost their last digits"):
        inputs(dataset, table.astype(float))
    for kind in ("csv", "parquet", "xlsx"):
        with pytest.raises(BadInput, match=r"'user_id'.* lost their last digits"):
            read(TABLE.assign(user_id=LONG + ROWS % 30 * 1e6), kind)


@pytest.mark.parametrize("pattern", ["{:,}", "{}.0"])
def test_codes_that_a_program_has_written_as_amounts_are_still_codes(read, pattern):
    table = TABLE.assign(holder=LONG, zip=10001 + ROWS % 60)
    written = TABLE.assign(**table[["holder", "zip"]].map(pattern.format))
    dataset = read(table)
    assert read(written).summary.columns == dataset.summary.columns
    np.testing.assert_equal(inputs(dataset, written), inputs(dataset, table))


def test_quantities_stay_numbers(read):
    table = TABLE.assign(
        lines_of_code=ROWS % 70,
        zip_income=ROWS % 70 * 100,
        stamp=1_700_000_000_123_456_789 + ROWS * 10**11,
        created=1_700_000_000_123 + ROWS * 7919,
        risk_code=ROWS % 9,
    )
    columns = read(table, numeric="risk_code").summary.columns
    assert {column.kind for column in columns.values()} == {"number"}


@pytest.mark.parametrize(
    ("present", "absent", "options"),
    [
        ("Yes", "no", {}),
        ("fraud", "none", {}),
        ("fraud", "None", {}),
        ("Fraud", "not_fraud", {}),
        ("late", "N/A", {}),
        ("TRUE", "false", {}),
        ("1", "-1", {}),
        ("-1", "0", {}),
        ("bad", "good", {"positive": "bad"}),
    ],
)
def test_the_value_that_means_present_is_found(read, present, absent, options):
    table = TABLE.assign(a=np.where(ROWS % 4, absent, present), b=ROWS % 2)
    dataset = read(table, target=["a", "b"], **options)
    assert dataset.target.parts[0].classes == [absent, present]
    np.testing.assert_equal(dataset.main.test.y[:, 0], dataset.places["test"] % 4 == 0)


@pytest.mark.parametrize("values", [("bad", "good"), ("1", "2"), ("no", "none")])
def test_a_label_whose_values_do_not_tell_is_refused(read, values):
    with pytest.raises(BadInput, match="label 'a' is present"):
        read(TABLE.assign(a=np.array(values)[ROWS % 2], b=ROWS % 3 % 2), target=["a", "b"])


@pytest.mark.parametrize("pattern", ["{}:{:02}", "{}h {}m", "{} hours, {} minutes", "{}{}M"])
@pytest.mark.parametrize("values", [150, 600])
def test_durations_and_amounts_that_stay_text_are_named(read, pattern, values):
    texts = [pattern.format(*divmod(row % values, 60)) for row in ROWS]
    summary = read(TABLE.assign(length=pd.Series(texts).mask(ROWS % 6 == 0, "Varies"))).summary
    assert any(text.startswith("'length' is not read as numbers") for text in summary.warnings)


def test_a_sweep_that_resumes_follows_the_choices_in_its_record(read):
    table = TABLE.assign(
        zip=10001 + ROWS % 60,
        w=ROWS % 3,
        t=TIMES.astype(str).mask(ROWS == 5, "2024-03-13"),
        a=np.where(ROWS % 4, "none", "fraud"),
        b=ROWS % 2,
    )
    options = {"target": ["a", "b"], "weight": "w"}
    dataset = read(table, choices=Choices(), **options)
    assert dataset.summary.columns["zip"].kind == "number"
    assert sum(dataset.summary.rows.values()) == 600
    assert dataset.target.parts[0].classes == ["fraud", "none"]
    assert len(inputs(dataset, table.assign(t=CLOCK))) == 600

    first = read(table.assign(t=TIMES), **options)
    again = read(table.assign(t=TIMES), choices=first.summary.choices, **options)
    assert (again.summary, again.preprocessing) == (first.summary, first.preprocessing)

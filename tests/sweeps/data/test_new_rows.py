"""New rows give the inputs that they gave in training, or a message that names the column."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sweeps import BadInput
from sweeps.data.new_rows import as_frame, encode_new_rows, read_as_trained
from sweeps.records.spec import Reading
from tests.tables import accounts

ROWS = np.arange(120)
TABLE = accounts().assign(
    plan=lambda table: table.plan.str.title(),
    level=np.array(["01", "001", "1"])[ROWS % 3],
    branch=np.array(["007", "012", "100"])[ROWS % 7 % 3],
    version=np.array(["1.1", "1.10", "2.1", "2.10"])[ROWS % 4],
    weight=[f"{40 + n * 7 % 53}kg" for n in ROWS],
    share=[f"{n * 11 % 97}%" for n in ROWS],
    flag=ROWS % 5 % 2,
    cover=np.array(["None", "Half cover", "Full"])[ROWS % 11 % 3],
)


@pytest.fixture
def trained(load):
    return load(TABLE).preprocessing


@pytest.fixture
def encode(trained, tmp_path):
    def encoded(rows, name="new.csv"):
        if isinstance(rows, str):
            (tmp_path / name).write_bytes(rows.encode())
            rows = tmp_path / name
        return encode_new_rows(rows, trained, Reading(), ())

    return encoded


def stamps(unit):
    return (TABLE.joined - pd.Timestamp(0)) // pd.Timedelta(1, unit)


SAME = [
    {"plan": TABLE.plan.str.lower()},
    {"plan": TABLE.plan.str.upper() + " "},
    {"cover": TABLE.cover.str.replace(" ", "_")},
    {"cover": TABLE.cover.replace("None", None)},
    {"town": TABLE.town.str.normalize("NFD")},
    {"town": TABLE.town.str.replace("'", "\u2019")},
    {"member": TABLE.member.astype(int)},
    {"member": TABLE.member.map({True: "Yes", False: "No"})},
    {"flag": TABLE.flag.astype(bool)},
    {"branch": TABLE.branch.astype(float)},
    *({"joined": stamps(unit)} for unit in ("s", "ms", "us", "ns")),
    {"joined": stamps("D") + 25569},
    {"joined": TABLE.joined.dt.strftime("%Y%m%d")},
    {"joined": TABLE.joined.dt.strftime("%Y%m%d%H%M%S").astype(int)},
    {"joined": TABLE.joined.dt.date},
    {"weight": TABLE.weight.str.replace("kg", " KG")},
    {"weight": TABLE.weight.str.removesuffix("kg").astype(int)},
    {"share": TABLE.share.str.removesuffix("%")},
]


@pytest.mark.parametrize("change", SAME, ids=lambda change: next(iter(change)))
def test_a_value_with_one_reading_is_matched_without_a_word(encode, change):
    clean, changed = encode(TABLE), TABLE.assign(**change)
    for found in (encode(changed), encode(changed.to_csv(index=False))):
        np.testing.assert_allclose(found.inputs, clean.inputs, atol=1e-5)
        assert found.warnings == clean.warnings == []


@pytest.mark.parametrize(
    ("change", "parts"),
    [
        ({"plan": TABLE.plan.mask(ROWS < 3, "Gold")}, ["'Gold' (3)", "3 of 120 rows", "'Basic'"]),
        ({"level": TABLE.level.astype(int)}, ["'001', '01', '1' apart"]),
        ({"level": "0001"}, ["'0001' (120)"]),
        ({"version": TABLE.version.astype(float)}, ["'1.1', '1.10' apart"]),
        ({"age": None}, ["empty in 120 of 120 rows, against 0%"]),
        ({"spend": TABLE.spend.mask(ROWS < 90)}, ["empty in 91 of 120 rows"]),
        ({"cover": ""}, ["empty in 120 of 120 rows"]),
        ({"version": "2.100"}, ["'2.100' (120)"]),
        ({"town": ""}, ["empty in 120 of 120 rows"]),
        ({"age": TABLE.age * 12}, ["far out of range in 120 of 120 rows"]),
        ({"income": TABLE.income / 1000}, ["far out of range"]),
        ({"age": TABLE.age.mask(ROWS == 5, -9999)}, ["1 of 120 rows, such as -9999"]),
        ({"joined": TABLE.joined + pd.DateOffset(years=30)}, ["such as 2051-01-03"]),
        ({"income": TABLE.income.map("${}".format)}, ["is in $"]),
        ({"share": ROWS * 11 % 97 / 100}, ["is taken to be their 4"]),
    ],
    ids=lambda x: next(iter(x)) if isinstance(x, dict) else "",
)
def test_a_column_that_is_unlike_the_training_rows_gets_one_warning(encode, change, parts):
    (warning,) = encode(TABLE.assign(**change)).warnings
    assert [x for x in [repr(next(iter(change))), *parts] if x not in warning] == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"joined": ROWS}, "'joined' held dates"),
        ({"age": TABLE.joined}, "'age' holds dates"),
        ({"weight": TABLE.weight.str.replace("kg", "lb")}, "'weight' is in lb"),
        ({"weight": ["90lb", *TABLE.weight[1:]]}, "'weight': '90lb' and '47kg' have different"),
    ],
)
def test_a_column_that_cannot_be_converted_is_refused_by_name(encode, change, message):
    with pytest.raises(BadInput, match=message):
        encode(TABLE.assign(**change))


def test_single_rows_and_later_dates_are_no_cause_for_a_warning(encode):
    sound = TABLE.assign(level="01", version="1.10")
    assert [text for n in ROWS[::4] for text in encode(sound[n : n + 1]).warnings] == []
    assert encode(TABLE.assign(joined=TABLE.joined.max() + pd.Timedelta(days=40))).warnings == []


def test_a_rare_slip_is_matched_a_rare_code_is_not_and_many_rare_values_get_a_warning(load):
    plans = ["Basic", "1"] * 51 + ["basic", "01", "Max"] * 6
    trained = load(TABLE[["churn"]].assign(plan=plans), max_levels=2).preprocessing
    few, many = (
        encode_new_rows(pd.DataFrame({"plan": own}), trained, Reading(), ())
        for own in (["basic", "01"], ["Max"] * 9)
    )
    assert few.inputs.tolist() == [[0, 1, 0], [0, 0, 1]] and not few.warnings
    assert "rare in training, in 9 of 9 rows: 'Max'" in many.warnings[0]
    assert "Max" not in trained.model_dump_json()


def test_empty_lines_are_named_unless_they_only_end_the_file(encode):
    header, first, second = TABLE[:2].to_csv(index=False).splitlines()
    commas = "," * header.count(",")
    assert not encode(f"{header}\n{first}\n{second}\n\n\r\n").warnings
    found = encode(f"{header}\n{first}\n{commas}\n\n{second}\n{commas}\n")
    assert len(found.inputs) == 2 and found.warnings[0].endswith("move up: 3, 4, 6.")


def test_a_row_of_spaces_in_a_sheet_is_named(encode, tmp_path):
    rows = TABLE[:3].astype(object)
    rows.iloc[1] = " "
    rows.to_excel(file := tmp_path / "new.xlsx", index=False)
    assert encode(file).warnings[0].endswith("move up: 3.")


def test_a_row_of_nothing_but_gaps_is_predicted_and_named(encode):
    header, rows = TABLE.to_csv(index=False).split("\n", 1)
    found = encode(f"{header}\n,k1,-,-{',' * (header.count(',') - 3)}\n{rows}")
    assert len(found.inputs) == 121 and found.warnings[-1].endswith("a mere guess: 2.")


@pytest.mark.parametrize("name", ["frame", "new.jsonl"])
def test_numbers_of_python_and_json_have_a_point_though_the_training_file_had_commas(
    load, tmp_path, name
):
    table = TABLE[["churn", "age"]]
    trained = load(table.to_csv(index=False, sep=";", decimal=",")).preprocessing
    rows = pd.DataFrame({"age": [40.125]}, dtype=object)
    rows.to_json(file := tmp_path / name, orient="records", lines=True)
    found = encode_new_rows(rows if name == "frame" else file, trained, Reading(), ())
    assert abs(found.inputs.item()) < 0.5


def test_a_served_csv_keeps_its_decimal_point_though_the_training_file_had_commas(load, tmp_path):
    trained = load(TABLE[["churn", "age"]].to_csv(index=False, sep=";", decimal=",")).preprocessing
    (file := tmp_path / "request.csv").write_text("id,age\nk1,40.125\n")
    rows = as_frame(read_as_trained(file, trained, Reading()), trained)
    assert abs(encode_new_rows(rows, trained, Reading(), ()).inputs.item()) < 0.5


def test_images_on_another_scale_get_a_warning(load, tmp_path):
    images = np.random.default_rng(0).integers(256, size=(40, 4, 4), dtype=np.uint8)
    np.savez(tmp_path / "a.npz", x=images, y=np.arange(40) % 2)
    trained = load(None, "label", "a.npz").preprocessing
    assert not encode_new_rows(images, trained, Reading(), (1, 4, 4)).warnings
    (warning,) = encode_new_rows(images / 255, trained, Reading(), (1, 4, 4)).warnings
    assert "from 0 to 255" in warning


def through_pandas(rows):
    return pd.read_csv(io.StringIO(rows.to_csv(index=False)))


READINGS = [
    lambda rows: rows,
    through_pandas,
    lambda rows: through_pandas(rows).convert_dtypes(),
    lambda rows: rows.astype(object),
    lambda rows: rows.astype(dict.fromkeys(["plan", "level", "member"], "category")),
    lambda rows: pd.read_json(io.StringIO(rows.to_json(date_format="iso"))),
    lambda rows: rows.iloc[:, ::-1].rename(columns=str.upper),
]
WRITERS = [
    ("csv", lambda rows, file: rows.to_csv(file)),
    ("csv", lambda rows, file: rows.to_csv(file, index=False, sep=";", decimal=",")),
    ("csv", lambda rows, file: rows.to_csv(file, index=False, na_rep="NA", quoting=1)),
    ("csv", lambda rows, file: rows.to_csv(file, index=False, date_format="%Y%m%d")),
    ("csv", lambda rows, file: rows.to_csv(file, index=False, date_format="%d/%m/%Y")),
    ("jsonl", lambda rows, file: rows.to_json(file, orient="records", lines=True)),
    *(
        ("json", lambda rows, file, orient=orient: rows.to_json(file, orient=orient))
        for orient in ("columns", "records", "split", "index", "table")
    ),
    ("parquet", lambda rows, file: rows.to_parquet(file)),
    ("xlsx", lambda rows, file: rows.to_excel(file, index=False)),
    (None, None),
]


@pytest.mark.filterwarnings("ignore:The default formatting of datetime")
@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.integers(0, 119), min_size=1, max_size=30, unique=True),
    st.sampled_from(READINGS),
    st.sampled_from(WRITERS),
)
def test_rows_saved_again_give_the_same_inputs_or_a_message_that_names_the_column(
    encode, trained, tmp_path, chosen, reading, writer
):
    clean, rows = encode(TABLE.iloc[chosen]), reading(TABLE.iloc[chosen])
    if writer[0]:
        writer[1](rows, rows := tmp_path / f"new.{writer[0]}")
    try:
        found = encode(rows)
    except BadInput as refusal:
        assert "column 'joined'" in str(refusal) and "data.day_first" in str(refusal)
        return
    differs = ~np.isclose(found.inputs, clean.inputs, atol=1e-5).all(0)
    for name in np.array(trained.features.input_names)[differs].tolist():
        assert name in ("level", "version") and repr(name) in " ".join(found.warnings)

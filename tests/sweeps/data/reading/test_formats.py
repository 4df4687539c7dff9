"""A table as people really save it gives the clean file's data, or a message with the cause."""

import bz2
import gzip
import io
import lzma
import re

import numpy as np
import pandas as pd
import pytest

from sweeps import BadInput
from sweeps.data.reading.in_memory import keep
from sweeps.spec import limits
from tests.tables import accounts

TABLE = accounts()
CLEAN = TABLE.to_csv(index=False)
LINES = CLEAN.splitlines(keepends=True)


def csv(table=TABLE, **options):
    return table.to_csv(index=False, **options)


def grouped(thousands, decimal):
    marks = str.maketrans({",": thousands, ".": decimal})
    table = TABLE.assign(income=[f"{x:,.1f}".translate(marks) for x in TABLE.income])
    return csv(table, sep=";" if decimal == "," else ",", decimal=decimal)


def binary(save, **options):
    save(content := io.BytesIO(), index=False, **options)
    return content.getvalue()


def arff():
    kinds = {"age": "real", "spend": "numeric", "income": "real", "churn": "{Yes,No}"}
    head = "% made up\n@relation r\n" + "".join(
        f"@attribute '{n}' {kinds.get(n, 'string')}\n" for n in TABLE
    )
    cells = TABLE.astype({"joined": str, "member": str}).map(
        lambda x: f'"{x}"' if isinstance(x, str) else x
    )
    return (
        head
        + "@data\n"
        + "".join(",".join(map(str, row)).replace("nan", "?") + "\n" for row in cells.to_numpy())
    )


SAME = {
    "semicolons.csv": csv(sep=";"),
    "tabs.tsv": csv(sep="\t"),
    "bars.txt": csv(sep="|"),
    "decimal-commas.csv": csv(sep=";", decimal=","),
    "quoted-decimal-commas.csv": csv(decimal=","),
    "thousands-commas.csv": grouped(",", "."),
    "thousands-points.csv": grouped(".", ","),
    "thousands-spaces.csv": grouped("\u00a0", ","),
    "mark-and-crlf.csv": "\ufeff" + csv(lineterminator="\r\n"),
    "spaces.csv": csv(sep="|", quoting=2).replace("|", ", "),
    "quoted.csv": csv(quoting=1),
    "title.csv": "Accounts, by town\nMade on Monday\n\n" + CLEAN,
    "padded-title.csv": "Accounts,,,,,,,,\n,,,,,,,,\n" + CLEAN,
    "empty-rows.csv": "".join([*LINES[:5], "\n , ,\n", *LINES[5:], ",,,,,,,,\n"]),
    "ragged-ends.csv": "".join(f"{line.strip()}{',' * (n % 3)}\n" for n, line in enumerate(LINES)),
    "carriage-returns.csv": csv(lineterminator="\r"),
    "empty-columns.csv": "".join(f",{line.strip()},,\n" for line in LINES),
    **{
        f"missing-{n}.csv": csv(na_rep=mark)
        for n, mark in enumerate(["NA", "n/a", "?", "NULL", "NaN", "-"])
    },
    **{
        f"dates-{n}.csv": csv(date_format=f)
        for n, f in enumerate(
            ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%Y-%m-%dT%H:%M:%SZ"]
        )
    },
    "line-break-in-cell.csv": CLEAN.replace(",k7,", ',"k\n7",'),
    "shouting.CSV": CLEAN.replace("True", "TRUE").replace("False", "FALSE"),
    "decomposed.csv": CLEAN.replace("ö", "o\u0308", 7),
    "a [1].csv.gz": gzip.compress(CLEAN.encode()),
    "a.csv.bz2": bz2.compress(CLEAN.encode()),
    "a.tsv.xz": lzma.compress(csv(sep="\t").encode()),
    "a.zip": binary(TABLE.to_csv, compression="zip"),
    "a.parquet": binary(TABLE.to_parquet),
    "nullable.parquet": binary(TABLE.convert_dtypes().astype({"plan": "category"}).to_parquet),
    "a.xlsx": binary(TABLE.to_excel, startrow=2, startcol=1),
    "a.jsonl": TABLE.to_json(orient="records", lines=True, date_format="iso"),
    "lines.json": TABLE.to_json(orient="records", lines=True, date_format="iso"),
    "records.json": TABLE.to_json(orient="records", date_format="iso", indent=1),
    "columns.json": TABLE.to_json(date_format="iso"),
    "a.arff": arff(),
}


def assert_same_data(found, clean):
    assert found.summary.classes == clean.summary.classes
    assert list(found.summary.columns.values()) == list(clean.summary.columns.values())
    for part in ("train", "validation", "test"):
        np.testing.assert_allclose(
            getattr(found.main, part).x, getattr(clean.main, part).x, atol=1e-6
        )


@pytest.mark.parametrize("name", SAME)
def test_it_gives_the_data_of_the_clean_file(load, name):
    assert_same_data(load(SAME[name], name=name), load(CLEAN))


def test_a_data_frame_and_arrays_give_the_data_of_the_clean_file(load, tmp_path):
    path, _ = keep(TABLE.set_axis(range(500, 620)), tmp_path)
    assert_same_data(load(None, name=str(path)), load(CLEAN))
    assert keep(TABLE, tmp_path)[0] == path != keep(TABLE[1:], tmp_path)[0]
    numbers = TABLE[["age", "spend", "churn"]]
    path, target = keep((numbers[["age", "spend"]].to_numpy(), list(numbers.churn)), tmp_path)
    assert_same_data(load(None, target, str(path)), load(numbers))


WHOLE = TABLE[["churn", "plan"]].assign(income=np.arange(120) % 50 * 71 + 1000)
EARLY = TABLE.assign(
    joined=pd.to_datetime(
        {"year": 2020, "month": TABLE.index % 12 + 1, "day": TABLE.index % 11 + 1}
    )
)


@pytest.mark.parametrize(
    ("content", "setting", "clean"),
    [
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}, TABLE),
        (csv(sep="\t").encode("utf-16"), {"encoding": "utf-16"}, TABLE),
        (csv(WHOLE.assign(income=WHOLE.income.map("{:,}".format))), {"decimal": "."}, WHOLE),
        (re.sub(r";(\d)(\d{3})", r";\1.\2", csv(WHOLE, sep=";")), {"decimal": ","}, WHOLE),
        (csv(EARLY, date_format="%d/%m/%Y"), {"day_first": True}, EARLY),
        (csv(EARLY, date_format="%m/%d/%Y"), {"day_first": False}, EARLY),
        (csv(header=False), {"header": False}, TABLE),
    ],
    ids=range(7),
)
def test_an_ambiguous_file_names_the_setting_that_settles_it(load, content, setting, clean):
    target = "c0" if "header" in setting else "churn"
    with pytest.raises(BadInput, match=f"data.{next(iter(setting))}"):
        load(content, target)
    assert_same_data(load(content, target, **setting), load(clean))


def test_one_of_several_sheets_must_be_named(load, tmp_path):
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        WHOLE.to_excel(book, sheet_name="old", index=False)
        TABLE.to_excel(book, sheet_name="new", index=False)
    with pytest.raises(BadInput, match=r"old, new.*data\.sheet"):
        load(None, name="two.xlsx")
    assert_same_data(load(None, name="two.xlsx", sheet="new"), load(CLEAN))


@pytest.mark.parametrize("cell", ["C1048576", "XFD1048576"])
def test_a_stray_cell_far_down_a_sheet_is_a_row_without_a_target_or_too_wide(load, tmp_path, cell):
    with pd.ExcelWriter(tmp_path / "stray.xlsx", engine="openpyxl") as book:
        TABLE.to_excel(book, index=False)
        book.sheets["Sheet1"][cell] = 40
    if cell[0] == "X":
        with pytest.raises(BadInput, match="16,384 columns"):
            load(None, name="stray.xlsx")
    else:
        found = load(None, name="stray.xlsx")
        assert found.summary.unlabelled == 1
        assert np.array_equal(found.main.train.x, load(CLEAN).main.train.x)


@pytest.mark.parametrize("note", ["x" * 500, "a\n" * 250], ids=["long", "many lines"])
def test_rows_are_counted_and_never_estimated_from_the_first_ones(load, monkeypatch, note):
    table = accounts(400)[["churn", "age"]].assign(note=[""] * 200 + [note] * 200)
    monkeypatch.setattr(limits, "ROWS", 400)
    assert sum(load(csv(table) + ",,\n" * 900).summary.rows.values()) == 400


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_too_many_rows_are_refused_before_any_but_the_first_is_parsed(load, monkeypatch, name):
    monkeypatch.setattr(limits, "ROWS", 100)
    with pytest.raises(BadInput, match="the limit is 100"):
        load(
            "a,b\n" + "1,2\n" * 300 + "3\n" if name == "t.csv" else '{"a":1}\n' + "x\n" * 300,
            name=name,
        )


def test_a_column_is_found_in_another_case_if_only_one_fits(load):
    table = TABLE.rename(columns=str.upper)
    found = load(table, "churn", drop="age", split={"group": "id"}).summary
    assert (found.target, found.columns["AGE"].kind) == ("CHURN", "dropped")
    with pytest.raises(BadInput, match="'churn' could be any of the columns 'CHURN', 'Churn'"):
        load(table.assign(Churn=1), "churn")


def with_line(number, text):
    return "".join([*LINES[: number - 1], text + "\n", *LINES[number:]])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", with_line(7, "No,k5,40"), "line 7: it has 3 cells, and the table has 9"),
        ("t.csv", with_line(90, LINES[89].strip() + ",more"), "line 90: it has 10 cells"),
        ("t.csv", with_line(9, 'No,k7,40,1,"pro,2021-01-01,5,True,x'), "line 9"),
        ("t.csv", with_line(9, "No,k7,forty,1,pro,2021-01-01,5,True,x"), "'age', row 9: 'forty'"),
        ("t.csv", with_line(9, "No,k7,40,1,pro,2021-13-45,5,True,x"), "'joined', row 9"),
        (
            "t.csv",
            with_line(2, ",,years,EUR,,,EUR,,\n" + LINES[1].strip()),
            "'age', row 2: 'years'",
        ),
        ("t.csv", CLEAN + "Total,,4800,9000,,,1,,\n", "line 122: this is a row of totals"),
        *((f"t.{x}", text, "is empty") for x in ("arff", "csv") for text in ("", " \n")),
        ("t.parquet", "", "is empty"),
        ("t.json", "[1, 2]", "neither a list of rows"),
        (
            "t.csv",
            csv(TABLE.assign(income=TABLE.income.astype(str).str.replace(".", ","))),
            "decimal comma",
        ),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-40], "cannot be read"),
        ("t.parquet", b"PAR1", "cannot be read"),
        ("t.xlsx", CLEAN, "cannot be read"),
        ("t.arff", arff() + "1,2\n", "line 133"),
        ("t.jsonl", '{"churn": 1}\n[2]\n', "line 2: each line must be one JSON object"),
    ],
    ids=range(19),
)
def test_a_fault_is_named_with_its_line_or_column(load, name, content, message):
    with pytest.raises(BadInput, match=message):
        load(content, name=name)


@pytest.mark.parametrize(
    "name", ["semicolons.csv", "a.tsv.xz", "a.parquet", "a.xlsx", "a.jsonl", "a.arff"]
)
@pytest.mark.parametrize(
    ("limit", "value"), [("ROWS", 100), ("COLUMNS", 8), ("CELLS", 999), ("FILE_BYTES", 900)]
)
def test_each_limit_is_refused_with_the_figure_in_every_format(
    load, monkeypatch, name, limit, value
):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(
        BadInput, match=rf"it has (at least )?[\d,]+ \w+, and the limit is {value}\."
    ):
        load(SAME[name], name=name)

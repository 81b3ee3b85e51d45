"""The kinds of columns are inferred, and their cells parsed as numbers and dates."""

import datetime

import numpy as np
import pandas as pd
import pytest

from emery.tables import Column, Schema, find_column, infer_schema, read_table, write_table
from tests.test_tables import EXPECTED, lists, parsed


def test_kinds():
    rows = np.arange(1200)
    columns = {
        "number": [
            rows * 0.5,
            rows % 2,
            ["07", *map(str, rows[1:])],
            [f"{row},5" for row in rows],
            np.where(rows % 3, rows, "x"),
        ],
        "category": [rows % 2 == 0, np.where(rows % 2, "None", "x"), np.where(rows % 2, "x", "")],
        "date": [pd.date_range("2020", periods=1200, tz="UTC")],
        "text": [[f"this is note {row}" for row in rows], [f"今天天气很好{row}" for row in rows]],
        "identifier": [rows + 1, [f"u{row}" for row in rows]],
        "constant": [["a", "A"] * 600],
        "empty": [["?"] * 1200, [np.nan] * 1200],
    }
    pairs = [(kind, values) for kind, group in columns.items() for values in group]
    frame = pd.DataFrame(dict(enumerate(values for _, values in pairs)))
    assert [column.kind for column in infer_schema(frame).columns] == [kind for kind, _ in pairs]


def test_a_target_is_never_an_identifier():
    frame = pd.DataFrame({"userId": [7, 3, 9], "class_id": [5, 1, 2], "paid": [1, 2, 3]})
    schema = infer_schema(frame, target="Class ID")
    assert [column.kind for column in schema.columns] == ["identifier", "number", "number"]


def test_times():
    spellings = ["2024-02-01T15:30:00", "1 Feb 2024 3:30 PM", "2024-02-01 17:00:00+01:30"]
    frame = pd.DataFrame({"at": [*spellings, datetime.datetime(2024, 2, 1, 15, 30)]})
    assert parsed(frame) == {"at": [pd.Timestamp(2024, 2, 1, 15, 30)] * 4}


def test_typed_columns(tmp_path):
    at = pd.date_range("2024-01-01 09:00", periods=2, tz="Etc/GMT-9")
    expected = [pd.Timestamp(2024, 1, 1), pd.Timestamp(2024, 1, 2)]
    frame = pd.DataFrame(
        {"at": at, "wait": pd.to_timedelta([1, 2], "min"), "n": pd.array([1, None])}
    )
    assert parsed(frame) == {"at": expected, "wait": [60, 120], "n": [1, None]}
    write_table(frame, tmp_path / "out.xlsx")
    assert parsed(read_table(tmp_path / "out.xlsx"))["at"] == expected


def test_a_misspelt_name_suggests_the_nearest():
    with pytest.raises(ValueError, match="did you mean 'Survived'"):
        find_column(["Age", "Survived"], "survivd")
    with pytest.raises(ValueError, match="could be any of"):
        find_column(["ab", "AB"], "Ab")
    frame = pd.DataFrame(EXPECTED)
    with pytest.raises(ValueError, match="lacks the column 'price'; did you mean 'prices'"):
        infer_schema(frame).parse(frame.rename(columns={"price": "prices"}))
    with pytest.raises(ValueError, match="--no-header"):
        infer_schema(frame).parse(pd.DataFrame({"39": [50]}))


def test_serial_numbers_never_pass_for_dates():
    schema, remarks = Schema((Column("day", "date"),)), []
    with pytest.raises(ValueError, match="holds dates, but has '45323'"):
        schema.parse(pd.DataFrame({"day": ["45323", "45324"]}))
    assert schema.parse(pd.DataFrame({"day": [45323]}), report=remarks.append)["day"].isna().all()
    assert "read as missing" in remarks[0]


@pytest.mark.parametrize(
    ("text", "with_point", "with_comma"),
    [
        ("-12", -12, -12),
        ("+1e3", 1000, 1000),
        ("1.001", 1.001, 1001),
        ("-999,999", -999999, -999.999),
        ("0.123", 0.123, None),
        ("1234,567", None, 1234.567),
        (",5e-1", None, 0.05),
        ("007.5", 7.5, None),
        ("1e-999", 0, 0),
        *((text, None, None) for text in ("1e999", "inf", "1_2", "--1", "1e", "0x1", "1.2.3")),
    ],
)
def test_numbers_under_each_mark(text, with_point, with_comma):
    schema, frame = Schema((Column("a", "number"),)), pd.DataFrame({"a": [text]})
    found = [lists(schema.parse(frame, decimal=mark))["a"][0] for mark in ".,"]
    assert found == [with_point, with_comma]


@pytest.mark.parametrize("dtype", [object, "string[python]", "string[pyarrow]"])
def test_numbers_of_any_length_are_rounded_as_python_rounds_them(dtype):
    random = np.random.default_rng(0)
    values = random.normal(size=4000) * 10.0 ** random.integers(-3, 17, 4000)
    texts = [
        f"{value:.{places}f}" for value, places in zip(values, np.arange(4000) % 20, strict=True)
    ]
    cells = pd.Series(texts, dtype=dtype)
    # Joined slices leave Arrow's strings in several pieces, which start within their buffers.
    frame = pd.concat([cells[7:1500], cells[:0], cells[1500:]]).to_frame("a")
    found = Schema((Column("a", "number"),)).parse(frame, decimal=".")
    assert found["a"].tolist() == list(map(float, texts[7:]))


@pytest.mark.parametrize(
    "pattern", ["%Y-%m-%dT%H:%M:%S.%f%z", "%d/%m/%y %I:%M %p", "%a, %d %B %Y %H:%M:%S"]
)
def test_dates_agree_with_the_standard_library(pattern):
    zone = datetime.timezone(-datetime.timedelta(hours=3, minutes=30))
    moments = np.random.default_rng(0).uniform(0, 3e9, 300)
    texts = [datetime.datetime.fromtimestamp(each, zone).strftime(pattern) for each in moments]
    expected = pd.to_datetime([datetime.datetime.strptime(t, pattern) for t in texts], utc=True)
    assert parsed(pd.DataFrame({"at": texts}))["at"] == expected.tz_localize(None).tolist()


def test_impossible_dates_are_missing():
    texts = ["2024-02-29", "2023-02-29", "2024-13-01", "2024-01-00", "2024-01-01 24:00", "1 Foo 24"]
    found = Schema((Column("at", "date"),)).parse(pd.DataFrame({"at": texts}))
    assert lists(found)["at"] == [pd.Timestamp(2024, 2, 29), *[None] * 5]


@pytest.mark.parametrize("dtype", [str, object])
def test_a_long_column_of_numbers_keeps_its_gaps_and_strays_in_place(dtype):
    numbers = np.arange(3000) / 4
    texts = pd.Series(numbers.astype(str), dtype=dtype)
    texts[[5, 700, 2000, 2999]] = ["NA", None, "x", "x"]
    numbers[[5, 700, 2000, 2999]] = np.nan
    schema, remarks = Schema((Column("a", "number"),)), []
    for column in texts, pd.Series(numbers):
        found = schema.parse(column.to_frame("a"), report=remarks.append)
        np.testing.assert_array_equal(found["a"], numbers)
    assert len(remarks) == 1 and "'x' in row 2000, 'x' in row 2999" in remarks[0]


@pytest.mark.parametrize("dtype", ["timedelta64[s]", "duration[s][pyarrow]"])
def test_a_long_column_of_durations_is_read_as_seconds(dtype):
    seconds = np.arange(3000) * 7
    frame = pd.DataFrame({"wait": seconds.astype("timedelta64[s]")}).astype(dtype)
    assert parsed(frame) == {"wait": seconds.tolist()}

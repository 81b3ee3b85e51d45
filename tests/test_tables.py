"""Tables as people save them give the same result as clean ones, or a message with the cause."""

import csv
import gzip
import pickle

import numpy as np
import openpyxl
import pandas as pd
import pytest

import emery
from emery.tables import _limits, infer_schema, read_table, write_table

CLEAN = """\
price,city,zip,sold
1234.5,Oslo,02134,2024-02-01
-0.25,New York,10001,2024-03-25
,Oslo,02134,2024-12-11
8,Oslo,10001,2024-02-01
"""
EXPECTED = {
    "price": [1234.5, -0.25, None, 8],
    "city": ["Oslo", "New York", "Oslo", "Oslo"],
    "zip": ["02134", "10001", "02134", "10001"],
    "sold": [pd.Timestamp(2024, *day) for day in ((2, 1), (3, 25), (12, 11), (2, 1))],
}
HEADER, BODY = CLEAN.split("\n", 1)


def with_dates(pattern):
    text = CLEAN
    for date in EXPECTED["sold"]:
        text = text.replace(f"{date:%Y-%m-%d}", date.strftime(pattern))
    return text


DIALECTS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace("1234.5", '"$1,234.50"').replace("-0.25", "(0.25)"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "declared separator": "sep=:\n" + CLEAN.replace(",", ":"),
    "title": "Sales, by city\n\n" + CLEAN,
    "padded title": "Sales,,,\nExported,2024-05-05,,\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "spaces": CLEAN.replace(",", " , ").replace("Oslo", '"Oslo"'),
    "trailing commas": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "question mark": CLEAN.replace("\n,", "\n?,"),
    "NA": CLEAN.replace("\n,", "\nna,"),
    "letter case": CLEAN.replace("8,Oslo", "8,OSLO"),
    "units": f"{HEADER}\n[EUR],,,day\n{BODY}",
    "total": CLEAN + "Total,,,\n",
    "repeated header": CLEAN.replace("\n8,", f"\n{HEADER}\n8,"),
    **{
        pattern: with_dates(pattern)
        for pattern in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%Y", '"%B %d, %Y"', "%Y/%m/%d")
    },
}


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def lists(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


def parsed(table, **options):
    return lists(infer_schema(table, **options).parse(table))


@pytest.mark.parametrize("content", DIALECTS.values(), ids=DIALECTS)
def test_every_dialect_gives_the_clean_result_in_training_and_afterwards(file, content):
    trained = infer_schema(read_table(file(CLEAN)))
    assert parsed(read_table(file(content))) == EXPECTED
    assert lists(trained.parse(trained.read(file(content)))) == EXPECTED


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "XLSX", "parquet"])
def test_what_is_written_reads_back(tmp_path, suffix):
    write_table(pd.DataFrame(EXPECTED), tmp_path / f"table.{suffix}")
    assert parsed(read_table(tmp_path / f"table.{suffix}")) == EXPECTED


@pytest.fixture(params=["python", "pyarrow"])
def either_storage(request):
    with pd.option_context("mode.string_storage", request.param):
        yield


@pytest.mark.parametrize("separator", ",;\t|")
def test_awkward_cells_written_by_the_csv_module_read_back(tmp_path, separator, either_storage):
    pieces = np.random.default_rng(0).choice(list('ab ,;\t|"\né'), (60, 3, 6))
    rows = [["<" + "".join(cell) + ">" for cell in row] for row in pieces]
    with open(tmp_path / "t.csv", "w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, delimiter=separator).writerows([["x", "y", "z"], *rows])
    assert read_table(tmp_path / "t.csv", header=True).to_numpy().tolist() == rows


def test_a_long_file_is_cut_alike_at_any_thread_count(file, at_thread_counts, either_storage):
    rows = [[f"r{row}", "é" * (row % 19 + 1), "two\nlines"][: 2 + row % 2] for row in range(5000)]
    lines = (",".join(f'"{cell}"' if "\n" in cell else cell for cell in row) for row in rows)
    path = file("a,b,c\n" + "\n".join(lines))
    for table in at_thread_counts(lambda: read_table(path, header=True, report=str)):
        assert table.fillna("").to_numpy().tolist() == [[*row, ""][:3] for row in rows]


@pytest.mark.parametrize("texts", [['"Hi', "so", 'bye"', "ok"], ['"Hi" he said', "a", '"b', "c"]])
def test_stray_quotes_swallow_no_rows(file, texts):
    table = read_table(file("".join(f"ham\t{text}\n" for text in texts)))
    assert lists(table) == {"column1": ["ham"] * 4, "column2": texts}


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("|junk\n39, Private, 7\n50, ?, 8\n", ["column1", "column2", "column3"]),
        ("1,2\n3,4\n", ["column1", "column2"]),
        ("2019,2020\n3,4\n", ["2019", "2020"]),
        (",a,b\n0,x,1\n1,y,2\n", ["column1", "a", "b"]),
        ('note\n"a, b"\nc\n', ["note"]),
    ],
)
def test_the_header_is_found(file, content, names):
    assert list(read_table(file(content))) == names


def test_rows_keep_their_numbers_and_oddities_are_reported(file):
    lines = []
    table = read_table(file("Title\n\na,b\n1,2\n\n3\n5,6\n"), report=lines.append)
    assert list(table.index) == [4, 6, 7]
    assert "starts at row 3" in lines[0] and "too few cells in row 6" in lines[1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("a,b\n", "no rows of data"),
        ("a,b\n1,Zürich\n".encode("cp1252"), "line 2 is not utf-8 text.*--encoding"),
        ("a,b\n1,2\n".encode("utf-16"), "--encoding.*utf-16"),
        ("a,b\n1,2\n".encode("utf-16-le"), "--encoding utf-16-le"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "row 3 has '5' beyond the 2 columns"),
        ('a,b\n1,"x, y"\n2,"z\n3,w\n', "row 3 has an unmatched quote"),
        ('"a","b"\n"1","x"\n"2","z\n', "row 3 has an unmatched quote"),
        ("a,a\n1,2\n", "2 columns are named 'a'"),
        (gzip.compress(CLEAN.encode())[:-9], "gzip stream is damaged"),
        (b"PK\x03\x04 and no more", "no sound xlsx"),
        (b"PAR1 and no more", "cannot read.*Parquet"),
        (b"\xd0\xcf\x11\xe0", "save it as xlsx"),
        ("a;b\n1.234;x\n2.500;y\n", "'1.234' in row 2.*--decimal"),
        ("a,b\n01/02/2024,x\n03/04/2024,y\n", "'01/02/2024' in row 2.*--date-order"),
    ],
)
def test_a_refusal_names_its_cause(file, content, message):
    with pytest.raises(ValueError, match=message):
        infer_schema(read_table(file(content)))


def test_options_settle_what_a_file_leaves_open(file):
    content = "a;b;c;d\n1.234;01/02/2024;é;-9\n2.500;03/04/2024;-9;4\n".encode("cp1252")
    table = read_table(file(content), encoding="cp1252")
    options = {"decimal": ",", "date_order": "mdy", "missing": ["-9"], "kinds": {"D": "category"}}
    assert parsed(table, **options) == {
        "a": [1234, 2500],
        "b": [pd.Timestamp(2024, 1, 2), pd.Timestamp(2024, 3, 4)],
        "c": ["é", None],
        "d": [None, "4"],
    }


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS"])
@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "xlsx", "parquet"])
def test_limits(tmp_path, monkeypatch, limit, suffix):
    write_table(pd.DataFrame(EXPECTED), tmp_path / f"table.{suffix}")
    monkeypatch.setattr(_limits, limit, 3)
    with pytest.raises(ValueError, match="limit"):
        read_table(tmp_path / f"table.{suffix}")


def test_sheets(tmp_path):
    workbook, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    workbook.active.append(["Read me"])
    sheet = workbook.create_sheet("Data")
    for row in ["Title"], [], [None, "a", "b"], [None, 1.234, "#DIV/0!"], [None, "2,5", 3]:
        sheet.append(row)
    workbook.save(path)
    lines = []
    assert parsed(read_table(path, report=lines.append)) == {"a": [1.234, 2.5], "b": [None, 3]}
    assert "row 4 has the first" in lines[0]
    workbook.copy_worksheet(sheet)
    workbook.save(path)
    with pytest.raises(ValueError, match=r"'Data', 'Data Copy'.*--sheet"):
        read_table(path)
    assert list(read_table(path, sheet="data").index) == [4, 5]


def test_a_sheet_is_read_whatever_extent_it_states(tmp_path):
    workbook = openpyxl.Workbook()
    for row in ["a", "b"], [" x ", 1], ["#N/A!", 2.5], ["  ", True], ["z", "#REF!"]:
        workbook.active.append(row)
    workbook.active["F3"].number_format = "0.0"
    workbook.active.calculate_dimension = lambda: "A1:B2"
    workbook.save(tmp_path / "book.xlsx")
    table = read_table(tmp_path / "book.xlsx", report=(lines := []).append)
    assert lists(table) == {"a": ["x", "#N/A!", None, "z"], "b": [1, 2.5, True, None]}
    assert len(lines) == 1 and "row 5 has the first" in lines[0]


def test_a_stray_word_among_numbers_is_reported_with_its_row(file):
    table, lines = read_table(file("a,b\n1,x\n\ntwo,y\n3,x\n-,y\n")), []
    schema = infer_schema(table)
    assert schema["a"].kind == "number" and "'two' in row 4" in schema["a"].reason
    assert lists(schema.parse(table, report=lines.append))["a"] == [1, None, 3, None]
    assert lines == ["column 'a' holds numbers, but has 'two' in row 4; read as missing"]
    with pytest.raises(ValueError, match="holds numbers, but has 'x' in row 2"):
        schema.parse(table.rename(columns={"a": "b", "b": "a"}))


@pytest.mark.parametrize(
    "row",
    [
        "price;city;zip;sold\n1,234;Oslo;02134;01/02/2024\n",
        "SOLD,extra, Zip ,City,Price\n01/02/2024,x,2134,oslo,1.234\n",
    ],
)
def test_one_row_is_parsed_as_training_was(file, tmp_path, row):
    schema = infer_schema(
        read_table(file(with_dates("%d/%m/%Y").replace(",", ";").replace(".", ",")))
    )
    emery.save(schema, tmp_path / "schema.emery")
    loaded = emery.load(tmp_path / "schema.emery")
    assert loaded == schema == pickle.loads(pickle.dumps(schema))
    first = {name: values[:1] for name, values in EXPECTED.items()}
    assert lists(loaded.parse(loaded.read(file(row)))) == {**first, "price": [1.234]}


def test_without_a_header_columns_go_by_position(file):
    schema = infer_schema(
        read_table(file("ham\tsee you, then\nham\tok\nspam\twin a prize\n")), target="1"
    )
    for content in "Well, hello there\n", "ham\tWell, hello there\n", "column2\nWell, hello there":
        table = schema.read(file(content))
        assert lists(schema.parse(table, ["column2"])) == {"column2": ["Well, hello there"]}
    with pytest.raises(ValueError, match=r"needs the 2 columns.*has 3"):
        schema.parse(schema.read(file("a\tb\tc\n")))


def test_commas_do_not_split_the_only_input(file):
    schema = infer_schema(read_table(file("x;y\n1,5;1\n2,25;2\n")), target="y")
    assert lists(schema.parse(schema.read(file("X\n3,5\n4,5\n")), ["x"])) == {"x": [3.5, 4.5]}


def test_text_stays_text(tmp_path):
    formulas, harmless = ["=1+1", "@SUM(A1)", "-2+3", "+A1"], ["-1.5", "+", "<=50K", "#N/A"]
    frame = pd.DataFrame({"=name": formulas + harmless, "number": -1.5})
    write_table(frame, tmp_path / "out.csv")
    rows = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row[0] for row in rows] == ["'" + text for text in ["=name", *formulas]] + harmless
    assert rows[1][1] == "-1.5"
    write_table(frame, tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [cell.value for cell in cells] == ["=name", *formulas, *harmless]
    assert {cell.data_type for cell in cells} == {"s"}


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "out.xlsx"
    path.write_text("earlier")
    with pytest.raises(ValueError, match="32,767 characters"):
        write_table(pd.DataFrame({"a": ["x" * 40_000]}), path)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("first", "rest", "is_header"),
    [
        ("spam,text", "ham,see you at noon\nspam,win a free prize now\n", True),
        ("spam,sender", "ham,Ann\nspam,Bob\n", True),
        ("spam,claim your cash today", "ham,see you at noon\nspam,win a free prize now\n", False),
        ("spam,red,Eve", "ham,red,Ann\nspam,blue,Bob\n", False),
    ],
)
def test_a_header_may_share_a_word_with_its_column(tmp_path, first, rest, is_header):
    (tmp_path / "t.csv").write_text(f"{first}\n{rest * 3}")
    remarks = []
    table = read_table(tmp_path / "t.csv", report=remarks.append)
    assert table.attrs["header"] == is_header and len(table) == 7 - is_header
    assert ("--no-header" if is_header else "--header") in remarks[0]


def test_every_kind_of_space_around_a_cell_is_dropped(file, either_storage):
    spaces = [chr(code) for code in range(0x3001) if chr(code).isspace() and code != ord("\r")]
    table = read_table(file("a,b,c\n" + "".join(f'"{s}à{s}x{s}","{s}"\n' for s in spaces)))
    nothing = [None] * len(spaces)
    assert lists(table) == {"a": [f"à{s}x" for s in spaces], "b": nothing, "c": nothing}


@pytest.mark.parametrize(
    ("second", "is_units"),
    [
        ("m2,kg,", True),
        ("(m),,", True),
        ("$,-,", True),
        ("length,weight,where", True),
        ("unknown,unknown,Oslo", False),
        ("two,,Lima", False),
        ("$5,5%,Lima", False),
        ("none,-,Lima", False),
        ("m,7,Lima", False),
        ("1000 t,1/s,", True),
        ("1000 m3,kg per m2,", True),
        ("5kg,2 m,Lima", False),
        ("USD 5,EUR 3.50,Lima", False),
        ('1 May 2020,"May 3, 2020",Lima', False),
        ("inf,-inf,Lima", False),
        ("unknown,unknown,Lima", False),
        ("#DIV/0!,#NAME?,Lima", False),
    ],
)
def test_a_row_of_units_is_told_from_a_row_with_gaps(file, second, is_units):
    remarks = []
    table = read_table(file(f"a,b,c\n{second}\n1,2,Oslo\n3,4,Oslo\n"), report=remarks.append)
    assert table.index[0] == 2 + is_units
    assert any("row 2 holds units" in remark for remark in remarks) == is_units


@pytest.mark.parametrize("columns", [slice(None), slice(1), slice(1, 2)])
def test_csv_is_written_as_pandas_writes_it(tmp_path, columns):
    random = np.random.default_rng(0)
    edges = [0.0, -0.0, 1e-4, 1e15, 1e16, 5e-324, np.inf, np.nan]
    numbers = np.append(random.normal(size=492) * 10.0 ** random.integers(-20, 20, 492), edges)
    frame = pd.DataFrame(
        {
            "a,b": numbers,
            "text": random.choice(["é", 'a "b"', "c,d", "e\nf", "", None], 500),
            "single": random.random(500, np.float32),
            "whole": pd.array([1, None] * 250),
            "mixed": [1, 1.0, True, "x", None] * 100,
            "flag": numbers > 0,
            "day": pd.to_datetime(["2024-02-01", None] * 250),
        }
    ).iloc[:, columns]
    write_table(frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8") == frame.to_csv(index=False)

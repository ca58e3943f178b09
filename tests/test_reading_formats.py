"""Workbooks, Parquet, JSON Lines, ARFF, gzip and standard input."""

import datetime as dt
import gzip
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import scipy.io.arff
from polars.testing import assert_frame_equal

import table_writers
from hedgerow import HedgerowError

TABLE = pl.DataFrame(
    {
        "zip": ["02134", "731", "10", "10"],
        "city": ["Málaga", "NA", "a, 'b' \"c\"", None],
        "joined": [dt.date(2024, 1, 25), None, dt.date(2024, 2, 1), dt.date(1999, 2, 1)],
        "rate": [1.234, None, 3.0, 12.125],
        "n": [1, 2, -3, 10**12],
        "paid": [True, False, None, True],
    }
)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("form", table_writers.FORMATS)
def test_the_content_tells_the_format(read, run, form, pack):
    content = pack(table_writers.FORMATS[form](TABLE))
    assert_frame_equal(read(content, "table"), TABLE)
    assert read.notices == ""
    piped, named = (
        json.loads(run("inspect", own, "--json", stdin=content).stdout) for own in ("-", "table")
    )
    assert piped == named | {"source": "standard input"}


@pytest.mark.parametrize("form", table_writers.FORMATS)
def test_a_damaged_file_gives_a_table_or_a_message(read, form, rng):
    content, results = table_writers.FORMATS[form](pl.concat([TABLE] * 3)), set()
    for _ in range(15 if form in table_writers.WORKBOOKS else 80):
        try:
            results.add(type(read(table_writers.mutated(content, rng))))
        except HedgerowError:
            results.add(HedgerowError)
    assert results == {pl.DataFrame, HedgerowError}


@pytest.mark.parametrize("write", table_writers.WORKBOOKS.values())
def test_choosing_a_sheet(read, write):
    rows = [
        ["Customers"],
        [],
        [None, "a", "b"],
        *([None, n, "x"] for n in range(9)),
        [None, 36, "Total"],
    ]
    content = write({"Notes": [["read me"]], "Data": rows, "More": [["c"], [1]]})
    assert read(content).to_dict(as_series=False) == {"a": list(range(9)), "b": ["x"] * 9}
    assert 'Read sheet "Data"' in read.notices
    assert "1 row of totals: row 13 " in read.notices
    assert read(content, sheet="more").rows() == read(content, sheet=3).rows() == [(1,)]
    with pytest.raises(HedgerowError, match='Did you mean "Data"'):
        read(content, sheet="Date")


def test_a_number_in_a_cell_is_never_thousands(read):
    rows = [["own", "mixed", "text"], [1.234, 1.234, "1.234"], [5.678, "2,5", "2,5"]]
    assert read(table_writers.xlsx({"s": rows}), decimal=",").rows() == [
        (1.234, 1.234, 1234),
        (5.678, 2.5, 2.5),
    ]


def test_cells_merged_downwards_fill_their_rows(read):
    import xlsxwriter

    with xlsxwriter.Workbook("merged.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 1, ["n", 1, 2])
        sheet.write(0, 0, "region")
        sheet.merge_range(1, 0, 2, 0, "North")
    assert read(Path("merged.xlsx")).rows() == [("North", 1), ("North", 2)]


def test_a_vast_sheet_and_a_plain_zip_are_refused(read):
    import xlsxwriter

    with xlsxwriter.Workbook("vast.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", "z")
    with pytest.raises(HedgerowError, match="limit"):
        read(Path("vast.xlsx"))
    with zipfile.ZipFile("plain.zip", "w") as archive:
        archive.writestr("table.csv", "a,b\n1,2\n")
    with pytest.raises(HedgerowError, match="Unpack it"):
        read(Path("plain.zip"))


def test_a_folder_of_parts_is_one_table(read):
    folder = Path("parts[1]")
    for number, (key, part) in enumerate(
        [("2023", {"a": [1], "b": [None]}), ("2024", {"b": ["x"], "a": [2.5]})]
    ):
        (folder / f"year={key}").mkdir(parents=True)
        pl.DataFrame(part).write_parquet(folder / f"year={key}" / f"part-{number}.parquet")
    (folder / "_SUCCESS").touch()
    assert read(folder).rows() == [(1.0, None, 2023), (2.5, "x", 2024)]
    pl.DataFrame({"c": [1]}).write_parquet(folder / "z.parquet")
    with pytest.raises(HedgerowError, match="must have the same columns"):
        read(folder)


def test_text_in_parquet_is_typed_but_whole_numbers_stay_codes(read):
    table = pl.DataFrame(
        {"zip": ["10001"], "price": ["$1.50"], "day": ["25 Jan 2024"], "list": [[1]]}
    )
    assert read(table_writers.parquet(table)).row(0) == ("10001", 1.5, dt.date(2024, 1, 25), [1])


@pytest.mark.usefixtures("small_blocks")
def test_json_keys_and_types_may_come_late(read):
    text = '{"a": 1, "b": 1}\n' * 200 + '{"b": "x", "a": 2.5, "c": {"d": [1], "e": true}}\n'
    table = read(text, types={"b": "category"})
    assert table.columns == ["a", "b", "c.d", "c.e"]
    assert (table.row(0), table.row(-1)) == ((1.0, "1", None, None), (2.5, "x", "[1]", True))
    assert read('[{"a": 1},\n {"a": 2}]').rows() == [(1,), (2,)]
    with pytest.raises(HedgerowError, match=r"Line 202 .* not valid JSON"):
        read(text + '{"a": \n')


ARFF = """% A comment
@RELATION 'the weather'
@attribute 'wind speed' REAL
@attribute grade {1, 2, 'very good'}
@DATA
1.234, 2
?,'very good'
% another
5,1
"""


def test_arff_as_scipy_reads_it(read):
    records, _ = scipy.io.arff.loadarff(
        io.StringIO(ARFF.replace(", 2\n", ",2\n").replace(",'very good'\n", ",1\n"))
    )
    table = read(ARFF)
    np.testing.assert_array_equal(table["wind speed"], records["wind speed"])
    assert table["grade"].to_list() == ["2", "very good", "1"]
    assert read(ARFF + "{}\n{0 7, 1 2} % sparse\n")[-2:].rows() == [(0, "1"), (7, "2")]
    dated = '@relation r\n@attribute d date "dd/MM/yyyy"\n@data\n04/03/2024\n'
    assert read(dated).item() == dt.date(2024, 3, 4)
    with pytest.raises(HedgerowError, match=r"Line 10 .* 3 values"):
        read(ARFF + "1,2,3\n")

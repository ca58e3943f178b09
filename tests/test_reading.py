import datetime as dt

import polars as pl
import pytest

from hedgerow import HedgerowError, read_table
from hedgerow.errors import Notice

CLEAN = (
    "zip,city,joined,rate,paid\n02134,Málaga,2024-01-25,1.5,true\n"
    "731,NA,,NA,False\n10,Zürich,2024-02-01,3,\n"
)
EXPECTED = pl.DataFrame(
    {
        "zip": ["02134", "731", "10"],
        "city": ["Málaga", "NA", "Zürich"],
        "joined": [dt.date(2024, 1, 25), None, dt.date(2024, 2, 1)],
        "rate": [1.5, None, 3.0],
        "paid": [True, False, None],
    }
)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (path := tmp_path / "name[1].csv").write_bytes(text.encode(encoding))
        return read_table(path)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", [",", ";", "\t", "|", ", "])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_dialects_and_encodings(read, encoding, separator, newline):
    assert read(CLEAN.replace(",", separator).replace("\n", newline), encoding).equals(EXPECTED)


def test_empty_rows_and_columns_are_left_out(read):
    with pytest.warns(Notice, match="1 empty row"):
        assert read("\n" + CLEAN.replace("\n", ",\n") + ",,,,,\n\n").equals(EXPECTED)


def test_a_row_of_totals_is_left_out(read):
    with pytest.warns(Notice, match="totals"):
        assert read(CLEAN + "Total,,,4.5,\n").equals(EXPECTED)


def test_a_late_value_decides_the_type(read):
    assert read("a,b\n" + "1,1\n" * 5000 + "2.6,007\n").row(-1) == (2.6, "007")


def test_times_with_and_without_zones(read):
    times = read("t,x\n2024-01-01T12:00+02:00,1\n2024-01-01T10:00Z,1\n2024-01-01 10:00,1\n,1\n")[
        "t"
    ]
    assert times.to_list() == [dt.datetime(2024, 1, 1, 10)] * 3 + [None]


def test_letter_case_joins_words_but_not_grades(read):
    with pytest.warns(Notice, match='"YES" is "yes"'):
        assert read("w,g\nyes,a\nyes,A\nYES,a\n").rows() == [
            ("yes", "a"),
            ("yes", "A"),
            ("yes", "a"),
        ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\n1,5;x\n2,25;y\n", 'Column "a" holds numbers with marks'),
        ('a,b\n"$1,200",x\n$3,y\n', 'Column "a" holds numbers with marks'),
        ("a,b\n25/01/2024,x\n1/2/2024,y\n", 'Column "a" holds dates in another spelling'),
        ("Title\n" + CLEAN, "title above the header"),
        ("Title,,,,\n" + CLEAN, "title above the header"),
        (CLEAN * 9 + "a\0b,,,,\n", "Line 37 .* NUL"),
        ("PAR1 and no more", "Cannot read"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused(read, text, message):
    with pytest.raises(HedgerowError, match=message):
        read(text)

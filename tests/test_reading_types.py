"""From a column's text to its type and values."""

import datetime as dt
import math

import polars as pl
import pytest

import hedgerow
from hedgerow import HedgerowError

JAN_25, MARCH_4 = dt.date(2024, 1, 25), dt.date(2024, 3, 4)
MANY = [str(number * 7 % 101) for number in range(60)]


@pytest.fixture
def column(read):
    def column(*cells, separator="\t", name="x", **options):
        lines = [f"k{separator}{name}", *(f'a{separator}"{cell}"' for cell in cells)]
        return read("\n".join(lines), **options)[name].to_list()

    return column


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", " 2 ", "+3", "-4"], [1, 2, 3, -4]),
        (["1", "2.5", "1e-3", ".5", "5."], [1.0, 2.5, 0.001, 0.5, 5.0]),
        (["1,5", "1,234", "2"], [1.5, 1.234, 2.0]),
        (["1.234,5", "1.234", "12"], [1234.5, 1234.0, 12.0]),
        (["1.234.567", "1.234", "12"], [1234567, 1234, 12]),
        (["1,234,567", "1,234", "12"], [1234567, 1234, 12]),
        (["1,234.5", "1,234", "1.234"], [1234.5, 1234.0, 1.234]),
        (["1 234,5", "1\xa0234", "1\u202f000\u202f000"], [1234.5, 1234.0, 1e6]),
        (["1'234.50", "1\u2019000"], [1234.5, 1000.0]),
        (["12,34,567.5", "1,000"], [1234567.5, 1000.0]),
        (["$1,200", "-$3", "$-4", "($5)", "$ (6)", "7 USD", "$-"], [1200, -3, -4, -5, -6, 7, 0]),
        (["1.234,50 €", "€ 3", "12,- €", "EUR 4"], [1234.5, 3.0, 12.0, 4.0]),
        (["7%", "12.5 %", "-3%", "0.5"], [0.07, 0.125, -0.03, 0.5]),
        (["7%", "12", "30"], [7, 12, 30]),
        (["\u22121.5", "\u20132", "3-", "(4)", "\uff15"], [-1.5, -2.0, -3.0, -4.0, 5.0]),
        (["850", "1.230", "12.345"], [850, 1230, 12345]),
        (["860 232,360", "1,234"], [860232.36, 1.234]),
        (["1,5E+03", "2"], [1500.0, 2.0]),
        (["1.5 kg", "20kg", "3"] + ["4 kg"] * 9, [1.5, 20.0, 3.0] + [4.0] * 9),
        (
            ["1", "NA", "n/a", "#DIV/0!", "-", "\u2014", "NULL", "None", "?", "\\N"],
            [1] + [None] * 9,
        ),
        (["1.5", "NaN", "inf", "-Infinity"], [1.5, None, math.inf, -math.inf]),
        (["TRUE", "false", "NA", "Wahr"], [True, False, None, True]),
        (["9:30", "09:30:15", "9:30 PM"], [dt.time(9, 30), dt.time(9, 30, 15), dt.time(21, 30)]),
        (["25:30:00", "0:01:00"], [dt.timedelta(hours=25.5), dt.timedelta(minutes=1)]),
    ],
    ids=str,
)
def test_values(column, cells, expected):
    values = column(*cells)
    assert (values, list(map(type, values))) == (expected, list(map(type, expected)))


@pytest.mark.parametrize(
    "cells",
    [
        ["00731", "731"],
        ["9007199254740993", "9007199254740992"],
        ["12345678901234567890123", "1"],
        ["+442071234567", "+14155550123"],
        ["NA", "EU", "None"],
        ["NA", "NA"],
        ["yes", "no"],
        ["2", "3", "4", "more"],
        ["1A", "2A", "3B"],
        ["36 months", "60 months"],
        ["1,2", "1,2,3", "2"],
        ["1.2.10", "1.3.11", "2.0.12"],
        ["10.0.0.1", "192.168.100.200"],
        ["1-2", "3-5"],
        ["12 Market 2020", "March"],
        ["Inf", "Nan"],
        ["20-45-67", "31-99-02"],
        ["a", "A", "b"],
        ["Aa", "AA", "aa"],
    ],
    ids=str,
)
def test_what_stays_text(column, cells):
    assert column(*cells) == cells


def test_a_late_value_decides_the_type(read):
    assert read("a,b,c\n" + "1,1,NA\n" * 5000 + "2.6,007,3\n").row(-1) == (2.6, "007", 3)


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-01-25", "2024-03-04"),
        ("2024/1/25", "2024.03.04"),
        ("25/01/2024", "04/03/2024"),
        ("1/25/2024", "3/4/24"),
        ("25-01-24", "04-03-24"),
        ("25.01.24", "4.3.2024"),
        ("25. 1. 2024", "4. 3. 2024"),
        ("25 Jan 2024", "4-MAR-24"),
        ("January 25th, 2024", "Monday, March 4, 2024"),
        ("25JAN2024", "2024-Mar-04"),
        ("25. Januar 2024", "4 de marzo de 2024"),
        ("25 janv. 2024", "4. März 2024"),
        ("2024年1月25日", "2024년 3월 4일"),
        ("2024-01-25 00:00:00", "2024-03-04T00:00:00.000Z"),
        ("2024-01-25", "04 Mar 2024"),
    ],
    ids=str,
)
def test_dates(column, cells):
    assert column(*cells, "n/a") == [JAN_25, MARCH_4, None]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-25 14:30",
        "2024-01-25T14:30:00.000000000",
        "2024-01-25T16:30:00+02:00",
        "2024-01-25 09:00:00 -0530",
        "2024-01-25 15:30:00+01",
        "2024-01-25 14:30:00 UTC",
        "1/25/2024 2:30 PM",
        "1/25/24, 2:30:00\u202fp.m.",
        "25.01.2024 14:30",
        "Thu, 25 Jan 2024 09:30:00 EST",
        "Thu Jan 25 14:30:00 2024",
        "January 25, 2024 at 3:30pm GMT+1",
        "25JAN2024:14:30:00",
        "25-JAN-24 02.30.00.000000000 PM",
        "2024-01-25-14.30.00.000000",
        "25.01.2024 14:30 Uhr",
        "Thu Jan 25 2024 15:30:00 GMT+0100 (Central European Standard Time)",
    ],
)
def test_times_are_in_utc(column, cell):
    assert column(cell, "") == [dt.datetime(2024, 1, 25, 14, 30), None]


def test_times_with_and_without_zones(column, read):
    cells = ("2024-01-01T12:00+02:00", "2024-01-01T05:00:00-05:00", "2024-01-01 10:00", "")
    assert column(*cells) == [dt.datetime(2024, 1, 1, 10)] * 3 + [None]
    assert "taken as UTC" in read.notices


@pytest.mark.parametrize(
    "form", ["%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%Y-%m-%dT%H:%M:%S.%fZ"]
)
def test_a_long_column_of_times(column, form):
    times = [dt.datetime(2020, 1, 1, 9) + dt.timedelta(minutes=97 * row) for row in range(21_000)]
    cells = [time.strftime(form) for time in times]
    assert column(*cells) == times
    assert column(*cells, "NA", "25 Jan 2024")[-3:] == [times[-1], None, dt.datetime(2024, 1, 25)]
    if form[1] == "d":
        with pytest.raises(HedgerowError, match="cannot have the month first"):
            column(*cells, date_order="mdy")


def test_other_ways_to_write_dates(column, read):
    assert column("2024-03", "Mar 2024", "03/2024") == [dt.date(2024, 3, 1)] * 3
    assert column("Mar-24", "25.1.24", types={"x": "date"}) == [dt.date(2024, 3, 1), JAN_25]
    column(*(f"Jan-{year}" for year in range(10, 25)))
    assert "looks like dates" in read.notices
    column("22/01/15", "23/02/15", "24/03/01")
    assert "could start with the year" in read.notices
    assert column("1:02.5") == [dt.time(0, 1, 2, 500_000)]
    assert column("20240125", name="order_date") == [JAN_25]
    assert column("20240101", "20240102") == [20240101, 20240102]
    assert column("45316", "20240125", "1706140800", types={"X": "date"}) == [JAN_25] * 3
    assert column("25/01/55", "04/03/39") == [dt.date(1955, 1, 25), dt.date(2039, 3, 4)]
    assert "1940 to 2039" in read.notices


@pytest.mark.parametrize(
    ("cells", "separator", "message", "option", "first"),
    [
        (["04/03/2024", "05/06/2024"], ",", "day and month", {"date_order": "dmy"}, MARCH_4),
        (
            ["03/04/2024", "05/06/2024"],
            ",",
            "day and month",
            {"date_order": "month-first"},
            MARCH_4,
        ),
        (["25/01/2024", "01/26/2024"], ",", "has both", {"date_order": "dmy"}, JAN_25),
        (["24-01-25", "24-03-04"], ",", "day, month and year", {"date_order": "ymd"}, JAN_25),
        (["1,234", "5,678"], "\t", "--decimal", {"decimal": ","}, 1.234),
        (["1.234", "5.678"], ";", "--decimal", {"decimal": "comma"}, 1234),
        (["1,234", "1.5", "2,5"], ";", "has both", {"decimal": "."}, 1234),
        (["$1", "€2"], ",", 'mixes "\\$", "€"', {"types": {"x": "number"}}, 1),
    ],
)
def test_an_ambiguous_column_is_refused_until_an_option_settles_it(
    column, cells, separator, message, option, first
):
    with pytest.raises(HedgerowError, match=f'"x".*{message}'):
        column(*cells, separator=separator)
    assert column(*cells, separator=separator, **option)[0] == first


def test_an_option_that_the_cells_contradict_is_refused(column):
    with pytest.raises(HedgerowError, match="line 2, which cannot have the month first"):
        column("25/01/2024", date_order="mdy")
    with pytest.raises(HedgerowError, match="no value that is a number"):
        column("a", types={"x": "number"})


def test_another_column_can_settle_a_convention(read):
    assert read("a;b;c;d\n1.234;2,5;04/03/2024;25/01/2024\n").row(0) == (1234, 2.5, MARCH_4, JAN_25)
    assert read("a;b\n1.234;2.5\n").row(0) == (1.234, 2.5)
    assert read('a,b\n"1,234",1.234\n').row(0) == (1234, 1.234)


def test_stray_words_never_pass_in_silence(column, read):
    assert column(*MANY, "about 5", "tbd")[-3:] == [9, None, None]
    assert 'in 2 rows, read as missing: first "about 5" in line 62' in read.notices
    assert column(*MANY, *["unknown"] * 80)[0] == 0
    assert "80 rows" in read.notices
    assert column("1", "2", "abc") == ["1", "2", "abc"]
    assert "is read as labels" in read.notices
    assert column(*MANY, "C12", "C13", "C14")[-1] == "C14"
    assert column(*["2024-01-25"] * 20, "2024-02-30")[-2:] == [JAN_25, None]
    assert '"2024-02-30" in line 22' in read.notices


def test_labels_that_look_the_same(column, read):
    cells = ["São Paulo", " São\xa0Paulo", "Sa\u0303o Paulo\u200b", "SÃO  PAULO", "\uff33ão Paulo."]
    assert column(*cells) == ["São Paulo"] * 5
    assert '"SÃO  PAULO" is "São Paulo"' in read.notices
    assert column("Y", "Y", "y", "N") == ["Y", "Y", "Y", "N"]
    assert column("ab", "AB ", types={"x": "code"}) == ["ab", "AB"]


def test_two_of_many_labels_are_joined(column):
    keys = [f"K{number % 30_000}" for number in range(60_000)]
    assert column(*keys, "Straße 1", "Straße 1", "STRASSE  1")[-2:] == ["Straße 1"] * 2
    assert column(*keys) == keys


def test_each_kind_of_column_is_named(rng):
    words = ["late", "broken", "refund", "thanks", "parcel", "again", "never", "good"]
    order = rng.permutation(100)
    table = pl.DataFrame(
        {
            "customer": range(501, 601),
            "order_id": order * 7,
            "key": [f"K-{own:x}" for own in order],
            "year": range(1900, 2000),
            "income": order * 7,
            "store_id": order % 5,
            "note": [" ".join(rng.choice(words, 5)) for _ in order],
            "zip": [f"0{own % 9}" for own in order],
            "nothing": [None] * 100,
            "tags": [[1]] * 100,
        }
    )
    assert [own.type for own in hedgerow.inspect(table).columns] == [
        *["identifier"] * 3,
        *["number"] * 3,
        *["text", "code", "empty", "other"],
    ]

"""Finding the table in a text file."""

import datetime as dt
import gzip

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from hedgerow import HedgerowError

HEADER = "zip,city,joined,rate,paid\n"
BODY = (
    "02134,Málaga,2024-01-25,1.5,true\n731,NA,2024-03-01,NA,False\n10,Zürich,2024-02-01,3,true\n"
    "10,Málaga,2024-02-02,4,true\n731,Málaga,2024-02-03,2,false\n"
)
CLEAN = HEADER + BODY
EXPECTED = pl.DataFrame(
    {
        "zip": ["02134", "731", "10", "10", "731"],
        "city": ["Málaga", "NA", "Zürich", "Málaga", "Málaga"],
        "joined": [dt.date(2024, *day) for day in ((1, 25), (3, 1), (2, 1), (2, 2), (2, 3))],
        "rate": [1.5, None, 3.0, 4.0, 2.0],
        "paid": [True, False, True, True, False],
    }
)


def test_every_messy_file(read, messy):
    clean = read(messy / "clean.csv")
    assert read.notices == ""
    assert (clean.shape, clean["rate"].null_count(), clean["joined"].dtype) == ((60, 9), 5, pl.Date)
    assert ("00501" in clean["zip"], "NA" in clean["region"], "None" in clean["plan"]) == (1, 1, 1)
    for path in messy.iterdir():
        if path.suffix != ".md" and not path.name.startswith("refuse"):
            assert_frame_equal(read(path), clean, check_exact=True)
            if path.name.startswith(("title", "totals", "footer", "label")):
                assert read.notices
    with pytest.raises(HedgerowError, match=r"Line 31 .* extra cell"):
        read(messy / "refuse-long-row.csv")
    with pytest.raises(HedgerowError, match=r'"joined".* day and month .* --date-order'):
        read(messy / "refuse-ambiguous-dates.csv")


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("separator", [",", ";", "\t", "|", ", "])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_dialects_and_encodings(read, encoding, separator, newline):
    text = CLEAN.replace(",", separator).replace("\n", newline)
    assert_frame_equal(read(text.encode(encoding)), EXPECTED)
    assert ("--encoding" in read.notices) == (encoding == "cp1252")


@pytest.mark.parametrize(("encoding", "city"), [("cp1251", "Москва"), ("cp932", "やまだ")])
def test_another_encoding_is_announced_and_can_be_named(read, encoding, city):
    content = f"city,n\n{city},1\n".encode(encoding)
    read(content)
    assert "--encoding" in read.notices
    assert read(content, encoding=encoding)["city"][0] == city


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(read, encoding):
    text = "a,b\n" + "Leeds,1\n" * 900 + "Zürich,2\n"
    assert read(text.encode(encoding))["a"][-1] == "Zürich"
    with pytest.raises(HedgerowError, match=r"Line 1,803 .* not utf-8 .* --encoding"):
        read(text.encode() + text[4:].encode("cp1252"))


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        ("Customers\n\n" + CLEAN, "1 row above the header: line 1 "),
        ("Customers,,,,\n,,,,\n" + CLEAN, "1 empty row: line 2 "),
        ("Customers, by city, March, 2024\n" + CLEAN, "line 1 "),
        ("# a, b, c, d, e\n# f\n" + CLEAN, "2 rows above the header: lines 1, 2 "),
        ("Report:,Customers\nRows:,5\n" + CLEAN, "2 rows above"),
        ("Who,,When,How much,\n" + CLEAN, "1 row above"),
        ("Who,Who,When,Money,Money\n" + CLEAN, "1 row above"),
        (HEADER + ",,,(%),\n" + BODY, "below the header: line 2 "),
        ("```csv\n" + CLEAN + "```\n", "line 8 "),
        (CLEAN.replace("\n10,Z", "\n# checked\n  \n10,Z"), "1 row of comments: line 4 "),
        (CLEAN + "Total,,,10.5,\n", "1 row of totals: line 7 "),
        (CLEAN + ",Summe,,10.5,\nAverage,,,2.6,\n", "2 rows of totals"),
        (CLEAN + ",,,10.5,\n", "1 row of totals"),
        (CLEAN.replace("\n10,Z", "\nSubtotal,,,1.5,\n10,Z"), "1 row of totals: line 4 "),
        (CLEAN + "TOTAL,,,10.5,\n\nSource: billing,,,,\n* estimated\n", "2 rows of notes"),
        (CLEAN + "\n(5 rows affected)\n", "1 row of notes: line 8 "),
        (CLEAN + "Figures are provisional,,,,\n", "1 row of notes"),
        (CLEAN + ",,,,\n" * 300 + "\x1a", "301 empty rows"),
        (CLEAN.replace("\n", ",,\n"), ""),
        (HEADER + BODY.replace("\n", ",\n"), ""),
        (HEADER.replace("\n", ",\n") + BODY, ""),
        ("," + CLEAN.replace("\n", "\n,")[:-1], ""),
        (CLEAN.replace("true\n731,NA", "true,\n731,NA"), ""),
        ("sep=;\n" + CLEAN.replace(",", ";"), ""),
        (CLEAN.replace("Málaga", "Málaga\0"), ""),
        (HEADER + "---,----,------,----,----\n" + BODY, "line 2 "),
        ((HEADER + "-----+-----\n" + BODY + "(5 rows)\n").replace(",", " | "), "line 2 "),
        (
            "|"
            + (HEADER + "---,:--,---,---,---\n" + BODY)
            .replace(",", "|")
            .replace("\n", "|\n|")[:-1],
            "line 2 ",
        ),
        (
            HEADER + "Code,Town,Start,Share,Done\n" + ",".join(["{id}"] * 5) + "\n" + BODY,
            "2 rows of units",
        ),
        (CLEAN + "Total,,,10.5,\nAverage,,,2.6,\n", "2 rows of totals"),
        (CLEAN + "Total,All towns,,10.5,\n", "1 row of totals"),
        (CLEAN.replace("02134", '="02134"'), ""),
    ],
    ids=lambda text: ascii(text[:12] + text[-12:]),
)
def test_what_surrounds_the_table_is_left_out(read, text, notice):
    assert_frame_equal(read(text), EXPECTED)
    assert notice in read.notices


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("part", [CLEAN, "\ufeff" + CLEAN, f"Customers\n\n{CLEAN}Total,,,10.5,\n"])
def test_exports_that_were_joined(read, part):
    assert_frame_equal(read(part * 60), pl.concat([EXPECTED] * 60))
    assert "59 repeated header rows" in read.notices


@pytest.mark.parametrize(
    "text",
    [
        "name,age,city\nAnn,31,Leeds\nBo,45,York\nCy,,\n",
        "name,age,city\nAnn,31,Leeds\nBo,45,York\n,52,\n",
        "rating,n,m\nAverage,1,2\nGood,2,3\nAverage,3,5\n",
        "rating,n,m\nPoor,1,2\nGood,2,9\nAverage,3,5\n",
        "sex,n,note\nTotal,1,a\nMale,2,b\nTotal,3,\n",
        "name,age\nAnn,unknown\nBo,45\nCy,3\n",
        "review,label\nit was a good film,yes\nnot for me at all,no\nNote: the end is dull,\n",
        "country,2019,2020\nUK,1,2\nFR,3,4\nDE,5,6\n",
        "0,1,2\n5,6,7\n8,9,1\n2,2,2\n",
        "#,name\n1,a\n2,b\n3,c\n",
        "a,b\nx,y\nz,w\nu,v\n",
        "name,age,n,plan\nAnn,30,2,x\nBo,3,1,x\nMax,40,3,\n",
        "name,age,n,plan\nAnn,30,2,x\nBo,3,1,x\nMary Ann Lee,,,\n",
        "name,age,n,plan\nAnn,unknown,refused,x\nBo,40,3,y\nCy,50,3,z\n",
        "id,a,b\nS0,<0.01,<0.05\nS1,1,2\nS2,3,4\n",
        "test,n,note\nIron,5,a\nBilirubin total,50,\nZinc,3,b\n",
    ],
)
def test_rows_of_data_are_never_left_out(read, text):
    table = read(text)
    assert (len(table), table.columns) == (3, text.split("\n")[0].split(","))


@pytest.mark.parametrize("amount", ["{}", "{} EUR", "CHF {}.00", "₹{}"])
def test_each_page_loses_its_totals(read, amount):
    rows = zip(
        ["a", "b", "a", "b", "Total"], map(amount.format, (10, 20, 30, 40, 100)), strict=True
    )
    page = "k,v\n" + "".join(f"{key},{value}\n" for key, value in rows)
    assert read(page * 30)["v"].to_list() == [10, 20, 30, 40] * 30
    assert len(read(page, all_rows=True)) == 5
    assert 'has "Total" in line 6, which is kept' in read.notices


def test_backslashes_and_stray_quotes_stay(read):
    text = "a,n\nC:\\temp\\new,\\N\n" + "x,1\n" * 99 + '"say \\"hi\\", ok",2\n'
    assert read(text)[[0, -1]].rows() == [("C:\\temp\\new", None), ('say "hi", ok', 2)]
    assert read('a\tn\n"Weird Al" Live\t1\n').row(0) == ('"Weird Al" Live', 1)


def test_a_comma_beside_another_separator_is_text(read):
    assert read("Name, Vorname;n\nMeier, Anna;1\nKoch, Jan;2\n").columns == ["Name, Vorname", "n"]


def test_spaces_as_r_writes_them(read):
    text = '"a" "b c"\n"1" 5   "x y"\n"2" 6 "z" \n"3" 7 "z"\n'
    assert read(text, separator="space").rows() == [(1, 5, "x y"), (2, 6, "z"), (3, 7, "z")]
    read("a b\n1 2\n3 4\n")
    assert "--separator space" in read.notices


def test_blank_and_repeated_names(read):
    assert read(",a,a,a_2,,b\n0,1,2,3,,\n1,4,5,6,,\n").columns == [
        "column_1",
        "a",
        "a_3",
        "a_2",
        "b",
    ]
    assert 'no name: "column_1"' in read.notices
    assert 'repeated name: "a_3"' in read.notices


def test_names_that_polars_would_take_for_patterns(read):
    assert read("*,^a$,\n1,2,\n").to_dicts() == [{"*": 1, "^a$": 2}]


def test_one_column(read):
    assert read("x\n1\n\n2\n\n")["x"].to_list() == [1, None, 2]
    assert read("x\n1,5\n2,25\n")["x"].to_list() == [1.5, 2.25]


def test_the_layout_can_be_given(read):
    assert read("1 2\n3 4\n", separator="space", header_row=0).to_dicts() == [
        {"column_1": 1, "column_2": 2},
        {"column_1": 3, "column_2": 4},
    ]
    assert read("a,b\nc,d\n5,6\n", header_row=2).to_dicts() == [{"c": 5, "d": 6}]


@pytest.mark.parametrize(
    "text",
    [
        'a,b\n"x, ""y""",1\n"two\nlines",2\n',
        'a, b\n "x, ""y""", 1\n"two\nlines", 2\n',
        'a,b\n"x, \\"y\\"",1\n"two\nlines",2\n',
        "a,b\n'x, \"y\"',1\n'two\nlines',2\n",
    ],
)
def test_quotes(read, text):
    assert read(text).rows() == [('x, "y"', 1), ("two\nlines", 2)]


@pytest.mark.usefixtures("small_blocks")
def test_cells_of_many_lines_cross_chunks_and_lines_are_still_counted(read):
    rows = [(row, "line\n" * (row % 300) + "end", '5"') for row in range(0, 600, 17)]
    text = "n,text,size\n" + "".join(f'{n},"{cell}",{size}\n' for n, cell, size in rows)
    assert read(text).rows() == rows
    with pytest.raises(HedgerowError, match=f"Line {text.count(chr(10)) + 1:,} "):
        read(text + "1,a,b,c\n2,a,b\n")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        (",,\n,,\n", {}, "is empty"),
        (BODY, {}, "Line 1 .* looks like data.* --header-row 0"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n4.7,3.2,setosa\n", {}, "looks like data"),
        (
            "33,pink,0.07\n69,blue,0.89\n52,blue,0.92\n39,red,0.41\n27,red,0.7\n",
            {},
            "looks like data",
        ),
        ("x,y,z\n" * 3 + "x,z,y\nz,y,z\n" * 3, {}, "looks like data"),
        (CLEAN + "10,Leeds\n" + BODY, {}, "Line 7 .* 2 cells"),
        (CLEAN + "10,Leeds,2024-01", {}, "Line 7 .* 3 cells"),
        (CLEAN + "10,Leeds,2024-01-01,1,5,true\n", {}, 'Line 7 .* extra cell is "true"'),
        (CLEAN + "10,Leeds,2024-01-01,1,5,\n", {}, "Line 7 .* 6 cells"),
        ("a,b\n1,2,5\n2,3,5\n", {}, "Line 2 .* 3 cells"),
        (CLEAN + '10,Leeds,2024-01-01,1,"true\n' + BODY, {}, "Line 7 .* never closed"),
        (
            CLEAN + '1,"x,2024-01-01,1,true\n' + BODY + '1,5",2024-01-01,1,true\n',
            {},
            "Line 7 .* quote",
        ),
        (CLEAN + "city,zip,joined,rate,paid\n" + BODY, {}, "Line 7 .* second header"),
        ("<html><table>", {}, "is HTML"),
        (bytes(range(256)), {}, "not a table"),
        (gzip.compress(CLEAN.encode())[:-9], {}, "cut short"),
        (CLEAN, {"header_row": 90}, "another --header-row"),
        (CLEAN, {"encoding": "rot13"}, "no encoding"),
        (CLEAN, {"encoding": "ascii"}, "Line 2 .* not ascii"),
        (CLEAN, {"separator": "::"}, "one ASCII character"),
        (CLEAN, {"sheet": "a"}, "not a workbook"),
        (CLEAN, {"types": {"zap": "code"}}, 'Did you mean "zip"'),
        (CLEAN, {"types": {"zip": "cod"}}, 'Did you mean "code"'),
    ],
    ids=lambda own: own if isinstance(own, str) and "\n" not in own else "",
)
def test_what_cannot_be_read_rightly_is_refused(read, content, options, message):
    with pytest.raises(HedgerowError, match=message):
        read(content, **options)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: b"a,b\n" + b"x" * 10_000_001 + b",1\n", "Line 2 .* limit of 10 MB"),
        (lambda: b"a,b\n" + b"x,1\n" * 300 + b"x" * 10_000_001 + b",1\n", "Line 302 .* 10 MB"),
        (lambda: b"a,b\n" + b"x" * 70_000_000, "Line 2 .* limit of 64 MB"),
        (lambda: b"a," * 100_001 + b"a\n", "100,002 columns"),
        (lambda: gzip.compress(b"a,b\n" + (b"x" * 999 + b",1\n") * 110_000, 9), "500 times"),
        (lambda: b'{"a":' * 40 + b"1" + b"}" * 40, "limit of 32 levels"),
        (lambda: b'{"a":' + b"[" * 100_000, "limit of 32 levels"),
    ],
)
def test_limits(read, make, message, monkeypatch):
    if "times" in message:
        monkeypatch.setattr("hedgerow.tables.sources.source.MOST_EXPANSION", 100)
        message = "100 times"
    with pytest.raises(HedgerowError, match=message):
        read(make())

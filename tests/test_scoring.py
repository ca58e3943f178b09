"""A scoring table is read as the training table was, and `predict` streams it."""

import datetime as dt
import gzip
import io
import json
import warnings
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from python_calamine import load_workbook

import hedgerow
import table_writers
from hedgerow import HedgerowError
from hedgerow.errors import Notice
from hedgerow.tables.options import ReadOptions
from hedgerow.tables.parsing.remembered import Findings
from hedgerow.tables.records import RecordReader, RowError
from hedgerow.tables.rereading import Rereader
from hedgerow.tables.sources.opening import open_source

HEADER = "zip;joined;amount;rate;plan"
ROW = "02134;04/03/2024;1.234;7%;Plus"
MARCH_4 = dt.datetime(2024, 3, 4, tzinfo=dt.UTC).timestamp()
ENCODED = [1, MARCH_4, 1234, 0.07, 1]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rng, folder = np.random.default_rng(1), tmp_path_factory.mktemp("trained")
    lines = [HEADER + ";y"]
    for row in range(200):
        day, amount = dt.date(2024, 1, 1) + dt.timedelta(row), rng.integers(1000, 4000)
        cells = [rng.choice(["00501", "02134", "10001"]), f"{day:%d/%m/%Y}"]
        cells += [
            f"{amount // 1000}.{amount % 1000:03},50",
            f"{row % 9}%",
            rng.choice(["Plus", "None"]),
        ]
        lines.append(";".join([*cells, "high" if amount > 2000 else "low"]))
    (folder / "train.csv").write_text("\n".join(lines))
    hedgerow.train(folder / "train.csv", "y", models="cart", out=folder / "model")
    return folder / "model"


@pytest.fixture
def encode(model, tmp_path):
    """The five columns as the model sees them. `encode.notices` then holds the notices."""

    def encode(content, **options):
        (path := tmp_path / "new").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        source, batches = open_source(path, ReadOptions(**options))
        rereader = Rereader(hedgerow.load(model).pipeline.schema, source)
        matrix = np.vstack([own for batch in batches for own in rereader.matrices(*batch)])
        encode.notices = "\n".join(rereader.findings.notices())
        return matrix[:, :5].tolist()

    return encode


@pytest.mark.parametrize(
    "content",
    [
        f"{HEADER}\n{ROW}",
        f"{HEADER}\n{ROW}".replace(";", ","),
        f"Applicants\n\n{HEADER.upper()}\n{ROW}\n".replace(";", "\t"),
        "Plan , rate,amount,joined,zip,other\n PLUS,0.07,1234.0,2024-03-04,2134,x\n",
        f"{HEADER}\n2134.0;45355;1 234 €;7 %;plus",
        '{"zip": 2134, "joined": "4/3/24", "amount": 1234, "rate": 0.07, "plan": "Plus"}',
        table_writers.xlsx(
            {"s": [HEADER.split(";"), [2134, dt.date(2024, 3, 4), 1234, 0.07, "Plus"]]}
        ),
    ],
    ids=range(7),
)
def test_one_row_is_read_as_in_training(encode, content):
    assert encode(content) == [ENCODED]


def test_a_frame_of_text_is_read_as_in_training(model, make_frame):
    frame = make_frame(
        {name: [cell] for name, cell in zip(HEADER.split(";"), ROW.split(";"), strict=True)}
    )
    assert hedgerow.load(model).predict(frame).tolist() == ["low"]
    assert list(hedgerow.predict(model, frame)["prediction"]) == ["low"]


def test_a_file_that_proves_other_conventions_is_read_by_them(encode):
    rows = "".join(f"02134;3/{day}/2024;{day}.5;7%;Plus\n" for day in (13, 14, 15))
    assert encode(f"{HEADER}\n02134;3/4/2024;1.234;7%;Plus\n{rows}")[0] == [
        1,
        MARCH_4,
        1.234,
        0.07,
        1,
    ]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([ROW, ROW.replace("04/03", "04/13")], "month first, but training had the day first"),
        ([ROW] * 900 + [ROW.replace("04/03", f"04/{day}") for day in (13, 14, 15)], "earlier rows"),
        ([ROW.replace("7%", "7")], "had percent signs in training"),
    ],
    ids=["a slip", "late", "percent"],
)
def test_what_contradicts_training_without_settling_it_is_refused(encode, rows, message):
    with pytest.raises(HedgerowError, match=message):
        encode("\n".join([HEADER, *rows]))


def test_a_typed_12_is_not_taken_for_1200_percent(encode, model):
    row = {"zip": 2134, "joined": "4/3/24", "amount": 1234, "rate": 7, "plan": "Plus"}
    with pytest.raises(HedgerowError, match=r'percent signs in training.* such as "7"'):
        encode(json.dumps(row))
    with pytest.raises(HedgerowError, match="percent signs in training"):
        hedgerow.load(model).predict(pl.DataFrame([row]))
    assert encode(json.dumps(row), types={"rate": "number"})[0][3] == 7

    reader = RecordReader(hedgerow.load(model).pipeline.schema)
    for rates in ([0.07, 7], ["7%", "7"], ["700%", 7.0]):
        with pytest.raises(RowError, match='Row 2, column "rate"'):
            list(reader.matrices([row | {"rate": own} for own in rates], Findings()))


def test_typed_shares_above_one_are_taken_where_training_had_them(tmp_path):
    lines = [f"{100 + row}%,{row % 7}.5" for row in range(60)]
    (path := tmp_path / "rows.csv").write_text("\n".join(["growth,y", *lines]))
    model = hedgerow.train(path, "y", models="cart")
    expected = hedgerow.predict(model, path)["prediction"]
    np.testing.assert_array_equal(model.predict(hedgerow.read_table(path)), expected)


@pytest.mark.usefixtures("small_blocks")
def test_new_levels_and_unreadable_values_are_counted(encode):
    rows = encode("\n".join([HEADER, *[ROW, "99999;soon;lots;n/a;"] * 300]))
    assert rows[0] == ENCODED
    assert np.isnan(rows[1]).all()
    assert sorted(encode.notices.splitlines()) == [
        f'Column "{name}" has {finding} in 300 rows, scored as missing: first "{cell}" in line 3.'
        for name, finding, cell in (
            ("amount", "a value that could not be read as a number", "lots"),
            ("joined", "a value that could not be read as a date", "soon"),
            ("zip", "a level that training never saw", "99999"),
        )
    ]


@pytest.mark.filterwarnings("ignore::hedgerow.errors.Notice")
def test_short_years_and_times_of_day_are_remembered():
    days = [dt.date(2024, 1, 1) + dt.timedelta(day) for day in range(300)]
    table = pl.DataFrame(
        {"day": [f"{own:%y/%m/%d}" for own in days], "at": "14:30", "y": np.arange(300.0)}
    )
    model = hedgerow.train(table, "y", models="cart", date_order="ymd")
    assert model.predict(pl.DataFrame({"day": ["24/10/20"], "at": "9:00"}))[0] > 280
    with pytest.warns(Notice, match="could not be read as a time"):
        model.predict(pl.DataFrame({"day": ["24/10/20"], "at": "1430"}))


def test_a_slip_is_not_taken_for_another_order(encode):
    assert np.isnan(encode(f"{HEADER}\n{ROW}".replace("04/03/2024", "31/04/24"))[0][1])


def test_a_key_that_json_leaves_out_is_a_gap_unless_it_is_misspelt(encode):
    assert encode('{"zip": "02134"}')[0][0] == 1
    assert '"amount" has no key in 1 row' in encode.notices
    with pytest.raises(HedgerowError, match='Did you mean "amout"'):
        encode('{"zip": "02134", "amout": 1}')


@pytest.fixture
def long_file(tmp_path):
    rows = [f"{row};00501;25/01/2024;{row * 7},5;7%;None;{row or ''};={row}" for row in range(600)]
    rows[-1] = rows[-1].replace(";599;", ";0599;")
    (path := tmp_path / "new.csv").write_text("\n".join([f"^n$;{HEADER};late;", *rows]))
    return path


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".jsonl", ".xlsx"])
def test_batches_change_nothing(run, model, long_file, suffix, request):
    whole = run("predict", model, long_file, "--out", f"whole{suffix}")
    request.getfixturevalue("small_blocks")
    piped = run(
        "predict",
        model,
        "-",
        "--out",
        f"parts{suffix}",
        stdin=gzip.compress(long_file.read_bytes()),
    )
    assert "Wrote 600 rows" in whole.stderr
    assert "Wrote 600 rows" in piped.stderr
    if suffix == ".parquet":
        assert_frame_equal(pl.read_parquet("parts.parquet"), pl.read_parquet("whole.parquet"))
    else:
        assert Path(f"parts{suffix}").read_bytes() == Path(f"whole{suffix}").read_bytes()


@pytest.mark.usefixtures("small_blocks")
def test_cells_come_out_unchanged_in_every_format(run, model, long_file):
    text = run("predict", model, long_file).stdout.splitlines()
    assert text[0].startswith("^n$,zip,joined,amount,rate,plan,late,,prediction,")
    assert text[2].startswith('1,00501,25/01/2024,"7,5",7%,None,1,\'=1,low,')
    expected = [1, "00501", "25/01/2024", "7,5", "7%", "None", "1", "=1", "low"]
    assert (
        list(json.loads(run("predict", model, long_file, "--json").stdout)[1].values())[:9]
        == expected
    )
    run("predict", model, long_file, "--out", "out.xlsx")
    assert (
        load_workbook("out.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()[2][:9]
        == expected
    )
    with zipfile.ZipFile("out.xlsx") as archive:
        assert b"<f>" not in archive.read("xl/worksheets/sheet1.xml")


@pytest.mark.usefixtures("small_blocks")
def test_a_late_error_leaves_an_earlier_output_alone(run, model, long_file):
    Path("out.csv").write_text("earlier")
    long_file.write_text(long_file.read_text() + "\n1;2;3\n")
    assert "Line 602 " in run("predict", model, long_file, "--out", "out.csv").stderr
    assert Path("out.csv").read_text() == "earlier"
    assert not list(Path().glob(".*"))


@pytest.mark.usefixtures("small_blocks")
def test_rows_are_written_before_the_rest_are_read(model, long_file):
    from hedgerow.workflow.predicting import write_predictions

    file, sizes = io.BytesIO(), {}
    with warnings.catch_warnings(action="ignore", category=Notice):
        write_predictions(
            model, long_file, file, ".csv", 1, lambda step: sizes.update({step: file.tell()})
        )
    assert len(sizes) > 5
    assert list(sizes)[-1] == "scored 600 rows, 100%"
    assert 0 < list(sizes.values())[3] < file.tell() / 2


@pytest.mark.usefixtures("small_blocks")
def test_json_with_late_keys_keeps_its_types(run, model):
    first = {"zip": "10001", "joined": None, "amount": 3000, "rate": 0.1, "plan": "Plus", "n": "5"}
    Path("new.jsonl").write_text("\n".join(map(json.dumps, [first] * 50 + [first | {"late": 1}])))
    rows = json.loads(run("predict", model, "new.jsonl", "--json").stdout)
    assert list(rows[0].items())[:8] == [*first.items(), ("late", None), ("prediction", "high")]
    assert rows[-1]["late"] == 1

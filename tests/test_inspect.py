"""The `inspect` verb, in its three forms."""

import datetime as dt
import html.parser
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import scipy.stats

import hedgerow
from hedgerow.tables.associations import associations

HOSTILE = "<script>alert(1)</script>\x1b[2J\"'"


@pytest.fixture
def table_csv(run):
    rows = [
        f"{row % 30 if row else -999};{row},5;25.01.2024;{'ab'[row % 3 > 0]}x;" for row in range(90)
    ]
    Path("table.csv").write_text("\n".join(["Title", "age;price;day;plan;none", *rows]))
    return "table.csv"


def test_text_and_json_say_the_same(run, table_csv):
    summary = json.loads(run("inspect", table_csv, "--json").stdout)
    text = run("inspect", table_csv).stdout
    assert summary == hedgerow.inspect(table_csv).summary()
    assert [summary[key] for key in ("rows", "separator", "header_row", "encoding")] == [
        90,
        ";",
        2,
        "ascii",
    ]
    age, price, day, plan, none = summary["columns"]
    assert [own["type"] for own in summary["columns"]] == [
        "number",
        "number",
        "date",
        "category",
        "empty",
    ]
    assert (price["min"], price["median"], price["max"], day["min"]) == (
        0.5,
        44.5,
        89.5,
        "2024-01-25",
    )
    assert price["histogram"] == np.histogram(np.arange(90) + 0.5, 20)[0].tolist()
    assert plan["levels"] == [{"value": "bx", "count": 60}, {"value": "ax", "count": 30}]
    assert none["gaps"] == 90
    assert "-999" in age["oddities"][0]
    for words in (
        *summary["notices"],
        *age["oddities"],
        "semicolons",
        "0.5 to 89.5",
        "bx (60)",
        "█▄",
    ):
        assert words in text


def test_the_options_reach_the_reader(run, table_csv):
    assert (
        "age     code"
        in run("inspect", table_csv, "--type", "age=code", "--header-row", "2").stdout
    )
    assert run("inspect", table_csv, "--type", "code").exit_code == 2
    assert "would be overwritten" in run("inspect", table_csv, "--report", table_csv).stderr


def test_any_column_can_be_shown_and_text_stays_text(run):
    columns = {
        HOSTILE: [HOSTILE, "b", None],
        "wide": [-1e308, 1e308, np.inf],
        "nan": [np.nan] * 3,
        "unsigned": pl.Series([0, 2**64 - 1, 5], dtype=pl.UInt64),
        "zoned": pl.Series([dt.datetime(2024, 1, 1)] * 3).dt.replace_time_zone("Asia/Tokyo"),
        "wait": [dt.timedelta(day) for day in range(3)],
        "at": [dt.time(hour) for hour in range(3)],
        "exact": pl.Series([1, 2, 3], dtype=pl.Decimal(5, 2)),
        "flag": [True, False, None],
        "^list$": [[1], [], None],
    }
    pl.DataFrame(columns).write_parquet("table.parquet")
    assert "\x1b" not in run("inspect", "table.parquet", "--report", "page.html").stdout
    summary = json.loads(
        run("inspect", "table.parquet", "--json").stdout, parse_constant=pytest.fail
    )
    assert [sum(own["histogram"]) for own in summary["columns"]] == [2, 2, 0, 3, 3, 3, 3, 3, 2, 0]
    parser, tags = html.parser.HTMLParser(), set()
    parser.handle_starttag = lambda tag, attributes: tags.update([tag, *dict(attributes)])
    parser.feed(Path("page.html").read_text(encoding="utf-8"))
    assert "table" in tags
    assert not tags & {"script", "src", "href"}


def test_associations_match_scipy(rng):
    x, group = rng.normal(size=5000), rng.integers(4, size=5000)
    y, near = x + group, np.where(rng.random(5000) < 0.6, group, 0)
    labels = [pl.Series(own.astype(str)) for own in (group, near, rng.integers(40, size=5000))]
    found = associations([pl.Series(x), pl.Series(y), *labels])
    counts = scipy.stats.contingency.crosstab(group, near).count
    kruskal = scipy.stats.kruskal(*(y[group == own] for own in range(4))).statistic
    assert found[0, 1] == pytest.approx(scipy.stats.spearmanr(x, y).statistic)
    assert found[2, 3] == pytest.approx(scipy.stats.contingency.association(counts), abs=0.002)
    assert found[1, 2] == pytest.approx(np.sqrt(kruskal / 4999), abs=0.002)
    assert found[4, :4].max() < 0.06

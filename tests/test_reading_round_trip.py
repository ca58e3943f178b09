"""A random table, written in a random dialect, comes back equal or is refused as ambiguous."""

import csv
import datetime as dt
import io
import random
import re

import pytest

from hedgerow import HedgerowError

WORDS = [
    "Lamp",
    "São Paulo",
    "Zürich",
    "NA",
    "None",
    'TV 32"',
    "a,b",
    "x;y",
    "O'Brien",
    "p|q",
    "€ off",
]
WORDS += ["two\nlines", "C:\\dir", "'quoted'", "Total", "#1 pick", "tab\there", "5 star", "end\\"]
NAMES = ["city", "Net amount", "größe", "a,b", "x;y", "rate %", 'size"', "when", "k", "2024", "#"]
DATES = [
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d %b %Y",
    "%B %d, %Y",
    "%d-%b-%y",
    "%d/%m/%y",
]


def random_column(rng, n_rows, decimal, date_format):
    """Its values, and a function that writes one."""
    kind = rng.choice(["whole", "fraction", "label", "code", "date", "time", "truth"])
    group = rng.choice(["", "", "." if decimal == "," else ",", "\xa0"])
    places, frame = rng.choice([1, 2, 3, 4]), rng.choice(["{}", "{}", "€{}", "{} €", " {} "])
    size, words = 10 ** rng.randint(1, 7), rng.sample(WORDS, 4)

    def number(value):
        text = f"{value:,}" if kind == "whole" else f"{value:,.{places}f}"
        return frame.format(text.translate({ord(","): group, ord("."): decimal}))

    def moment():
        return dt.datetime(2015, 1, 1, 0, 1) + dt.timedelta(hours=rng.randrange(80_000))

    draw, write = {
        "whole": (lambda: rng.randrange(-size, size), number),
        "fraction": (lambda: round(rng.uniform(-size, size), places), number),
        "label": (lambda: rng.choice([*words, "plain"]), str),
        "code": (lambda: f"{rng.randrange(500):05}", str),
        "date": (lambda: moment().date(), lambda own: own.strftime(date_format)),
        "time": (moment, lambda own: own.strftime(f"{date_format} %I:%M %p")),
        "truth": (lambda: rng.random() < 0.5, lambda own: str(own).upper()),
    }[kind]
    gap = "" if kind in ("label", "code") else rng.choice(["", "", "NA", "-", "#N/A"])
    values = [draw() for _ in range(n_rows)]
    return values, lambda value: gap if value is None else write(value)


def random_file(seed):
    rng = random.Random(seed)
    n_rows, names = rng.choice([1, 3, 8, 30, 250]), ["name", *rng.sample(NAMES, rng.randint(1, 6))]
    rng.shuffle(names)
    decimal, date_format = rng.choice(".,"), rng.choice(DATES)
    columns = [random_column(rng, n_rows, decimal, date_format) for _ in names]
    for values, _ in columns[1:]:
        values[1:] = [None if rng.random() < 0.1 else value for value in values[1:]]
    rows = list(zip(*(values for values, _ in columns), strict=True))
    written = [
        [write(value) for value, (_, write) in zip(row, columns, strict=True)] for row in rows
    ]
    above = rng.choice([[], [], [["Export of 3 March"], []], [["# made by a program"]]])
    below = rng.choice([[], [], [[], ["Source: billing"]], [[""] * len(names)]])
    csv.writer(
        file := io.StringIO(),
        delimiter=rng.choice(",;\t|"),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator=rng.choice(["\n", "\r\n"]),
    ).writerows([*above, names, *written, *below])
    return (
        file.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])),
        names,
        rows,
    )


@pytest.mark.parametrize(
    "seeds", [range(start, start + 50) for start in range(0, 200, 50)], ids=str
)
def test_random_tables(read, seeds):
    refusals = []
    for seed in seeds:
        content, names, rows = random_file(seed)
        try:
            table = read(content)
        except HedgerowError as error:
            refusals.append(str(error))
        else:
            assert (seed, table.columns, table.rows()) == (seed, names, rows)
    assert all(re.search("cannot be told apart", message) for message in refusals), refusals
    assert len(refusals) <= 8

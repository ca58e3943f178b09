"""Seeded damage to model files, tables and requests. Each must give a result or a clear error.

    python tests/fuzzing.py FIRST_SEED models=9000 tables=2000 requests=3000

prints one case for each place that failed. It caps its own memory and each case's processor time,
so it needs a process of its own.
"""

import asyncio
import copy
import faulthandler
import functools
import gzip
import json
import logging
import os
import resource
import signal
import sys
import tempfile
import traceback
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import httpx
import numpy as np
import polars as pl

import hedgerow
import table_writers
from fixtures.make import FOLDER, RECIPES, ROWS, TABLE
from hedgerow.models.archive import open_archive, write_archive
from table_writers import mutated
from test_model_file import corruptions, places

MOST_BYTES = (2 << 30) + (128 << 20) * os.cpu_count()  # each thread reserves a stack and buffers
MOST_SECONDS = 30  # a first case may compile

VALUES = [
    *(None, True, False, 0, 1, 2, -1, 2**31, 2**63, 10**400, 0.5, 1e308, -1e-320, np.nan, np.inf),
    *("", " ", "a", "\0", "\ud800", "^.*$", "*", "٣", "1,5", "1e999", "9" * 5000, "(5)%", "-$"),
    *("2024-02-30", "0000-01-01", "9999-12-31T23:59:60-23:59", "1/2/3", "25:61", "1 Mar 99999"),
    *([], [[]], [None], [1, "a"], {}, {"": {}}, {"a": [1]}),
]
LINES = [
    *("", " ", "Total", "Total,1,2", "Page 1 of 2", "# note", "---", "|--|--|", "sep=;", '"', "'"),
    *(
        "\ufeff",
        "\x1eend",
        "\x1a",
        "\x0c",
        "\u2028",
        "(3 rows)",
        "," * 300,
        "[",
        "]",
        "{}",
        "{0 1}",
    ),
    *("@data", "@relation r", "@attribute a {", "// note", '{"a": {"b": 1}, "a.b": 2}'),
]


def pick(items, rng):
    return items[rng.integers(len(items))]


def damage(document, rng):
    """Change one value anywhere in it."""
    holder, key = document, None
    # An even choice among all the places would mostly land in the longest list.
    while key is None or (rng.random() < 0.9 and next(places(holder[key]), None)):
        holder = holder if key is None else holder[key]
        key = pick(list(holder) if isinstance(holder, dict) else range(len(holder)), rng)
    value, change = holder[key], rng.integers(8)
    if change == 0 and len(holder) > 1:
        del holder[key]
    elif change == 1:
        other, its_key = pick(list(places(document)), rng)
        holder[key] = copy.deepcopy(other[its_key])
    elif change == 2 and isinstance(value, list):
        value += value[:1]
    elif isinstance(value, np.ndarray):
        kinds = ("u8", "i1", "f2", "?") if value.dtype.kind in "uifb" else ()
        holder[key] = pick([*corruptions(value, rng), value[:0], *map(value.astype, kinds)], rng)
    elif change == 3 and isinstance(value, int):
        holder[key] += pick((-1, 1), rng)
    else:
        holder[key] = copy.deepcopy(pick(VALUES, rng))


@functools.cache
def new_rows():
    return hedgerow.read_table(ROWS)


def try_a_model(rng, folder):
    source, path = FOLDER / f"{pick(list(RECIPES), rng)}.hedgerow", folder / "model"
    if (depth := rng.integers(10)) == 0:
        path.write_bytes(mutated(source.read_bytes(), rng))
    elif depth == 1:  # behind a checksum that is right
        with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
            chosen = pick(old.namelist(), rng)
            for name in old.namelist():
                new.writestr(
                    name, mutated(old.read(name), rng) if name == chosen else old.read(name)
                )
    else:
        with open_archive(source) as document:
            pass
        damage(document["pipeline"] if depth < 6 else document, rng)
        write_archive(path, document)
    model = hedgerow.load(path)
    hedgerow.predict(path, new_rows())
    use = rng.integers(5)
    if use == 0:
        str(hedgerow.explain(path))
    elif use == 1:
        hedgerow.export(path, "sql")
    elif use == 2 and isinstance(model, hedgerow.Model):
        str(model), str(hedgerow.drift(path, new_rows()))
    elif use == 3 and isinstance(model, hedgerow.Model):
        str(hedgerow.explain(path, new_rows()[:2])), str(hedgerow.evaluate(path, new_rows()))


def try_a_table(rng, folder):
    # A workbook takes a process to read, and its layout is found by the code that CSV uses.
    form = pick(["csv"] * 30 + ["jsonl", "arff", "parquet"] * 6 + ["xlsx"], rng)
    table = TABLE[
        : pick((1, 2, 5, 30, 120), rng), rng.permutation(10)[: rng.integers(1, 6)].tolist()
    ]
    for _ in range(rng.integers(3)):
        cells = table[pick(table.columns, rng)].cast(pl.String)
        cell = str(pick(VALUES, rng)).encode(errors="replace").decode()
        rows = np.unique(rng.integers(len(cells), size=pick((1, 200), rng)))
        table = table.with_columns(cells.scatter(rows, cell))
    content = table_writers.FORMATS[form](table)
    if form in ("csv", "jsonl", "arff"):
        lines = content.splitlines()
        for _ in range(rng.integers(4)):
            line = pick(lines, rng) if rng.random() < 0.3 else pick(LINES, rng).encode()
            at = pick((0, 1, len(lines), rng.integers(len(lines))), rng)
            lines[at:at] = [line] * pick((1, 1, 2, 150), rng)
        content = pick((b"\n", b"\r\n", b"\r"), rng).join(lines)
    if form == "csv":
        content = content.replace(b",", pick((b",", b";", b"\t", b" | ", b", ", b" "), rng))
        content = content.decode().encode(
            pick(["utf-8"] * 6 + ["utf-16", "cp1252"], rng), "replace"
        )
    if rng.random() < 0.1:
        content = gzip.compress(content, mtime=0)
    if content and rng.random() < 0.5:
        content = mutated(content, rng)
    (path := folder / "table").write_bytes(content)
    hedgerow.read_table(path)


class Raising(logging.Handler):
    """The server logs a failure while it handles it."""

    def emit(self, record):
        raise sys.exception()


@functools.cache
def client_of(name, folder):
    from hedgerow.server.app import create_app
    from hedgerow.server.watching import log

    log.handlers = [Raising()]
    app = create_app(FOLDER / f"{name}.hedgerow", folder, None, 1)
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")


def try_a_request(rng, folder):
    client = client_of(pick(("features", "polynomial", "knn", "C50Classifier"), rng), folder)
    route, option = pick([("/predict", {}), ("/predict", {"level": 0.5}), ("/explain", {})], rng)
    question = {"rows": new_rows()[: rng.integers(1, 4)].to_dicts(), **option}
    for _ in range(rng.integers(1, 3)):
        damage(question, rng)
    body = json.dumps(question, default=str).encode()
    body = mutated(body, rng) if rng.random() < 0.2 else body
    response = asyncio.run(client.post(route, content=body))
    if response.is_client_error:
        raise hedgerow.HedgerowError(response.json()["detail"])
    assert None not in response.json()["predictions"]


class TooSlow(BaseException):
    pass


def too_slow(*_):
    raise TooSlow


def fuzz(attempt, seeds, folder):
    outcomes, faults = Counter(), {}
    for seed in seeds:
        signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
        faulthandler.dump_traceback_later(10 * MOST_SECONDS, exit=True)  # stuck outside Python
        try:
            attempt(np.random.default_rng(seed), folder)
            outcomes["accepted"] += 1
        except hedgerow.HedgerowError:
            outcomes["refused"] += 1
        except (Exception, TooSlow, pl.exceptions.PanicException) as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [frames[0], *(own for own in frames if "hedgerow" in Path(own.filename).parts)][
                -1
            ]
            place = f"{Path(last.filename).name}:{last.lineno}"
            faults.setdefault(place, f"seed {seed}: {error!r:.200}")
    signal.setitimer(signal.ITIMER_PROF, 0)
    return {**outcomes, "faults": faults}


def main(first, *counts):
    attempts = {"models": try_a_model, "tables": try_a_table, "requests": try_a_request}
    warnings.simplefilter("ignore")
    faulthandler.enable()
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    signal.signal(signal.SIGPROF, too_slow)
    with tempfile.TemporaryDirectory() as folder:
        found = {
            kind: fuzz(attempts[kind], range(int(first), int(first) + int(count)), Path(folder))
            for kind, count in (own.split("=") for own in counts)
        }
    print(json.dumps(found, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])

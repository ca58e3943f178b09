"""Running an export in the real engines. Each gives a frame with the columns that predict adds."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
import warnings
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import psycopg

import hedgerow
from hedgerow.errors import Notice
from hedgerow.tables.values import level_text

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

RUNTIMES = ("onnx", "duckdb", "sqlite", "postgres")
_TYPES = {
    **{pl.String: "TEXT", pl.Boolean: "BOOLEAN", pl.Date: "DATE", pl.Datetime: "TIMESTAMP"},
    **{pl.Time: "TIME", pl.Int64: "BIGINT", pl.Duration: "INTERVAL"},
}


def postgres_folder():
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).parent


@contextlib.contextmanager
def started_postgres():
    """On a socket in a folder of its own. PostgreSQL refuses to run as root."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *words):
            command = [postgres_folder() / program, "-D", f"{folder}/data", *words]
            subprocess.run(command, user=user, cwd=folder, check=True, capture_output=True)

        call("initdb", "-U", "test", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync")
        options = f"-c listen_addresses='' -k {folder} -c fsync=off -c timezone=Asia/Tokyo"
        call("pg_ctl", "-l", f"{folder}/log", "-o", options, "start")
        try:
            with psycopg.connect(
                host=folder, user="test", dbname="postgres", autocommit=True
            ) as own:
                yield own
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def in_sql(dialect, query, frame, postgres=None, table="data"):
    table = quoted(table)
    if dialect == "duckdb":
        with duckdb.connect(config={"memory_limit": "2GB"}) as engine:
            engine.register("arrow", frame.to_arrow())
            engine.execute(f"SET TimeZone = 'Asia/Tokyo'; CREATE TABLE {table} AS FROM arrow")
            return _fetched(engine.execute(query))
    columns = ", ".join(
        f"{quoted(name)} {_TYPES.get(own.base_type(), 'DOUBLE PRECISION')}"
        for name, own in frame.schema.items()
    )
    if dialect == "postgres":
        with postgres.transaction(force_rollback=True):
            postgres.execute(f"CREATE TABLE {table} ({columns})")
            with postgres.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                for row in frame.iter_rows():
                    copy.write_row(row)
            return _fetched(postgres.execute(query))
    with contextlib.closing(sqlite3.connect(":memory:")) as engine:
        engine.execute(f"CREATE TABLE {table} ({columns})")
        rows = zip(*(_for_sqlite(own) for own in frame.iter_columns()), strict=True)
        engine.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * frame.width)})", rows)
        return _fetched(engine.execute(query))


def _for_sqlite(column):
    return column.cast(pl.String) if column.dtype.is_temporal() else column


def _fetched(cursor):
    names = [own[0] for own in cursor.description]
    return pl.DataFrame(cursor.fetchall(), names, orient="row", infer_schema_length=None)


def in_onnx(content, frame):
    import onnxruntime

    session = onnxruntime.InferenceSession(content)
    feeds = {
        own.name: frame[own.name].cast(pl.Float64).to_numpy()
        if own.type == "tensor(double)"
        else frame[own.name].cast(pl.String).fill_null("").to_numpy()
        for own in session.get_inputs()
    }
    columns = {}
    for own, values in zip(session.get_outputs(), session.run(None, feeds), strict=True):
        if values.ndim == 1:
            columns[own.name] = values.tolist()
        else:
            suffix = own.name.removeprefix("probabilities")
            labels = json.loads(session.get_modelmeta().custom_metadata_map[f"classes{suffix}"])
            for label, shares in zip(labels, values.T, strict=True):
                columns[f"probability{suffix}_{level_text(label)}"] = shares
    return pl.DataFrame(columns)


def exported_answers(runtime, model, frame, postgres=None):
    with warnings.catch_warnings(action="ignore", category=Notice):
        if runtime == "onnx":
            return in_onnx(hedgerow.export(model, "onnx"), frame)
        return in_sql(runtime, hedgerow.export(model, "sql", dialect=runtime), frame, postgres)


def predicted(model, frame):
    with warnings.catch_warnings(action="ignore", category=Notice):
        return hedgerow.predict(model, frame)[:, frame.width :]


def largest_error(found, expected):
    """Relative, once the labels are known to be equal."""
    assert found.columns == expected.columns
    errors = [0.0]
    for own, wanted in zip(found.iter_columns(), expected.iter_columns(), strict=True):
        if wanted.dtype.is_float():
            own, wanted = own.cast(pl.Float64).to_numpy(), wanted.to_numpy()  # noqa: PLW2901
            errors.append(np.max(np.abs(own - wanted) / np.maximum(np.abs(wanted), 1e-290)))
        else:
            assert own.to_list() == wanted.to_list()
    return np.max(errors)


def with_hard_cases(model, frame, rng):
    """The rows, and then copies with gaps, new levels, and values on or beside thresholds."""
    pipeline, columns = model.pipeline, []
    thresholds = _thresholds(pipeline)
    for own in frame.iter_columns():
        values, draws = own.to_list(), rng.random(len(own))
        cuts = thresholds.get(own.name, []) if own.dtype.is_numeric() else []
        is_label = own.name in (pipeline.schema.names[at] for at in pipeline.schema.categories)
        for row, draw in enumerate(draws):
            if draw < 0.1:
                values[row] = None
            elif draw < 0.15 and is_label and own.dtype == pl.String:
                values[row] = "a new level"
            elif draw < 0.4 and len(cuts):
                cut = rng.choice(cuts)
                values[row] = cut if draw < 0.3 else np.nextafter(cut, np.inf)
        dtype = pl.Float64 if len(cuts) else own.dtype
        columns.append(own.cast(dtype).append(pl.Series(values, dtype=dtype, strict=False)))
    return pl.DataFrame(columns)


def _thresholds(pipeline):
    from hedgerow.models.node_table import NodeTable

    found = {}
    for own in pipeline.predictors:
        if hasattr(own.form, "trees") and not own.design:
            table = NodeTable(own.form, None)
            cuts = zip(table.columns[~table.is_leaf], table.thresholds[~table.is_leaf], strict=True)
        else:
            rules = getattr(own.form, "conditions", ())
            cuts = [(one.column, one.high or one.low or 0) for rule in rules for one in rule]
        for index, cut in cuts:
            is_number = index < pipeline.schema.n_inputs and index not in pipeline.schema.categories
            if is_number and np.isfinite(cut):
                found.setdefault(pipeline.schema.column(index).name, set()).add(float(cut))
    return {name: np.array(sorted(own)) for name, own in found.items()}

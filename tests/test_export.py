import datetime as dt

import numpy as np
import onnx
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hedgerow
from hedgerow import HedgerowError
from hedgerow.catalogue.learners import LEARNERS
from hedgerow.exports.sql.dialects import DIALECTS
from runtimes import (
    RUNTIMES,
    exported_answers,
    in_onnx,
    in_sql,
    largest_error,
    postgres_folder,
    predicted,
    started_postgres,
    with_hard_cases,
)

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.errors.Notice")


@pytest.fixture(scope="module")
def postgres():
    if not postgres_folder():
        yield None
        return
    with started_postgres() as connection:
        yield connection


@pytest.fixture(params=RUNTIMES)
def runtime(request, postgres):
    if request.param == "postgres" and postgres is None:
        pytest.skip("PostgreSQL is not installed")
    return request.param


@pytest.fixture
def agree(postgres):
    def check(model, frame, runtimes=RUNTIMES):
        expected = predicted(model, frame)
        for runtime in runtimes:
            if runtime != "postgres" or postgres:
                found = exported_answers(runtime, model, frame, postgres)
                assert largest_error(found, expected) < 1e-8, runtime

    return check


def mixed_table(n_classes, n_rows=240):
    rng = np.random.default_rng(n_classes)
    size, colour, shop = (
        rng.normal(size=n_rows),
        rng.integers(4, size=n_rows),
        rng.integers(80, size=n_rows),
    )
    days, member = rng.integers(900, size=n_rows), rng.random(n_rows) < 0.4
    signal = (
        size + colour % 2 + (shop % 3 == 0) + member + (days % 7 > 4) + rng.normal(size=n_rows) / 3
    )
    edges = np.quantile(signal, np.arange(1, max(2, n_classes)) / max(2, n_classes))
    return pl.DataFrame(
        {
            "size": pl.Series(np.where(rng.random(n_rows) < 0.1, np.nan, size), nan_to_null=True),
            "colour": np.array(["red", "Green", "it's blue", None])[colour].tolist(),
            "shop": [f"shop {own}" for own in shop],
            "opened": np.datetime64("2021-06-01") + days,
            "paid": np.datetime64("2024-01-01", "ms") + rng.integers(10**7, size=n_rows) * 1000,
            "member": member,
            "y": np.array(["a", "b", "c"])[np.searchsorted(edges, signal)]
            if n_classes
            else np.exp(signal / 2),
        }
    )


def trained(table, **options):
    return hedgerow.train(table, "y", holdout=0.3, effort="quick", **options)


SMALL = {
    **{name: {"n_estimators": 6} for name in ("forest", "extra-trees", "bagging", "adaboost")},
    **{"boosting": {"n_estimators": 15}, "c50": {"trials": 3}},
    "mlp": {"hidden_layer_sizes": (5, 4), "steps": 40},
}
EVERY_FORM = [
    (name, n_classes)
    for name, own in LEARNERS.items()
    for n_classes in (0, 2, 3)
    if (n_classes or own.takes_numbers) and name not in ("linear", "lasso", "bagging", "ridge")
]


@pytest.mark.parametrize(("name", "n_classes"), EVERY_FORM)
def test_every_learner_gives_what_predict_gives(name, n_classes, agree, rng):
    table = mixed_table(n_classes)
    model = trained(table, models=name, keep=name, set=SMALL.get(name))
    rows = with_hard_cases(model, table.drop("y")[:80], rng)
    agree(model, rows, ["onnx"] if name in ("svm", "knn") else RUNTIMES)


@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (0, {"keep": "blend", "set": {"log_target": True}}),
        (0, {"keep": "stack", "pca": 4}),
        (0, {"keep": "boosting", "set": {"loss": "poisson"}, "select": "univariate"}),
        (2, {"keep": "stack", "metric": "f1"}),
        (3, {"keep": "stack", "costs": {("a", "b"): 5}}),
        (3, {"keep": "blend", "metric": "balanced_accuracy"}),
        (3, {"keep": "readable", "costs": {("a", "b"): 5}}),
    ],
)
def test_every_later_stage_is_exported(n_classes, options, agree, rng):
    table, options = mixed_table(n_classes), dict(options)
    fixed = {"n_estimators": 8} | options.pop("set", {})
    model = trained(table, models="boosting,forest,ridge,cart,blend,stack", set=fixed, **options)
    agree(model, with_hard_cases(model, table.drop("y")[:80], rng))


def test_estimators_of_plain_arrays_and_of_several_outputs(agree, rng):
    X = rng.normal(size=(200, 3))
    frame = pl.DataFrame(X, ["x0", "x1", "x2"])
    y = np.column_stack([X[:, 0] > 0, (X[:, 1] > 0) * 2 + (X[:, 2] > 0)])
    for model in (
        hedgerow.RandomForestClassifier(5, random_state=0).fit(X, y),
        hedgerow.DecisionTreeClassifier().fit(X, y),
        hedgerow.DecisionTreeClassifier().fit(X, y[:, 0] > 0),
        hedgerow.ExtraTreesRegressor(3, random_state=0).fit(X, X[:, :2] + 9),
        hedgerow.DecisionTreeRegressor().fit(X, np.full(200, 7.0)),
        hedgerow.GradientBoostingRegressor(
            loss="quantile", quantile=[0.45, 0.5, 0.55], n_estimators=9
        ).fit(X, X[:, 0] + 9),
    ):
        agree(model, frame.with_columns(x0=pl.when(pl.col("x1") < 1).then("x0")))


def test_close_numbers_and_times_stay_apart(agree):
    for values in (
        [20240101.0, 20240102.0],
        [1_700_000_000.0, 1_700_000_001.0],
        [0.1, np.nextafter(0.1, 1)],
        [dt.datetime(2024, 2, 29, 23, 59, 59), dt.datetime(2024, 3, 1)],
        [dt.time(9, 30), dt.time(9, 30, 1)],
        [1.0, float("inf")],
    ):
        frame = pl.DataFrame({"x": values})
        model = hedgerow.DecisionTreeClassifier().fit(frame, [0, 1])
        assert predicted(model, frame)["prediction"].to_list() == [0, 1]
        agree(model, frame)


def test_sqlite_reads_every_threshold_exactly(rng):
    numbers = [
        *(rng.normal(size=3000) * 10.0 ** rng.integers(-9, 9, 3000)),
        *rng.random(3000).round(6),
    ]
    whens = " ".join(
        f"WHEN {at} THEN {DIALECTS['sqlite'].bound(float(own))}" for at, own in enumerate(numbers)
    )
    found = in_sql(
        "sqlite", f"SELECT CASE n {whens} END FROM data", pl.DataFrame({"n": range(6000)})
    )
    assert found.to_series().to_list() == numbers


def test_deep_bushy_and_long_models_fit_the_engines(agree, rng):
    line = pl.DataFrame({"x": np.arange(1500.0)})
    deep = hedgerow.DecisionTreeClassifier().fit(line, np.arange(1500) % 2)
    assert deep.get_depth() == 1499
    agree(deep, line[::7])
    line = pl.DataFrame({"x": np.arange(8192.0)})
    agree(hedgerow.DecisionTreeRegressor().fit(line, line["x"] + 1), line[::99])
    forest = hedgerow.RandomForestRegressor(2, bootstrap=False).fit(
        line[:2048], line["x"][:2048] + 1
    )
    agree(forest, line[::99])
    long = hedgerow.GradientBoostingRegressor(n_estimators=2500, max_depth=1, early_stopping=False)
    agree(long.fit(line[:500], rng.normal(9, size=500)), line[:500:9])


def test_large_ensembles_are_lists_for_duckdb(agree, rng):
    for name, n_classes in (("forest", 3), ("boosting", 3), ("boosting", 0)):
        table = mixed_table(n_classes, 600)
        model = trained(table, models=name, set={"n_estimators": 150})
        assert "list_reduce" in hedgerow.export(model, "sql", dialect="duckdb")
        agree(model, with_hard_cases(model, table.drop("y"), rng), ["duckdb"])


def test_more_terms_than_an_engine_has_columns(agree, rng):
    table = pl.DataFrame(
        {f"c{at}": [f"l{own}" for own in rng.integers(45, size=400)] for at in range(50)}
    )
    labelled = table.with_columns(y=np.arange(400) % 3)
    model = trained(labelled, models="logistic", keep="logistic", set={"C": 1})
    assert model.pipeline.predictors[0].design.width > 2000
    agree(model, table[:20])


HOSTILE = [
    "a'; DROP TABLE data; --",
    'b" {} %s',
    "c\\",
    "日本語\nz",
    "*/ d",
    "İSTANBUL",
    "ΟΔΟΣ",
    "x" * 70,
]


def test_names_and_values_stay_text(runtime, postgres):
    codes = np.arange(64) % 8
    columns = {name: np.where(codes == at, name, "-").tolist() for at, name in enumerate(HOSTILE)}
    frame = pl.DataFrame(columns | {"v1": codes * 0.0, "step_1": codes * 0.0})
    labels = np.array([own[:20] for own in HOSTILE])[codes]
    for model in (
        hedgerow.DecisionTreeClassifier(),
        hedgerow.RandomForestClassifier(9, random_state=0),
        hedgerow.RuleSetClassifier(),
    ):
        model.fit(frame, labels)
        found = exported_answers(runtime, model, frame, postgres)
        assert found["prediction"].to_list() == labels.tolist()
    if runtime != "onnx":
        for table in ("step_1", 'my "table"; --', "a.b"):
            asked = f'"{table}"' if "." in table else table
            query = hedgerow.export(model, "sql", dialect=runtime, table=asked, carry=HOSTILE[:2])
            found = in_sql(runtime, query, frame, postgres, table)
            assert found[:, :2].equals(frame[:, :2])


def test_levels_match_as_predict_matches_them(agree):
    towns = ["New York", "new york ", "New\xa0York", "Zürich", "ZÜRICH", "Paris.", "Paris", "Paris"]
    table = pl.DataFrame(
        {
            "town": towns * 30,
            "zip": ["00501", "10001", "02134"] * 80,
            "grade": ["a", "A", "B", "b", "A+"] * 48,
            "y": np.array([1, 1, 1, 5, 5, 9, 9, 9] * 30)
            + np.arange(240) % 3 * 10
            + np.arange(240) % 5 * 100.0,
        }
    )
    model = trained(table, models="ridge", keep="ridge")
    rows = table.drop("y")[:40]
    agree(model, rows)
    agree(
        model,
        rows.with_columns(
            pl.col("town").str.to_uppercase().str.replace("\xa0", " "), pl.col("zip").cast(pl.Int64)
        ),
    )


@pytest.mark.parametrize("learner", ["ridge", "cart"])
def test_a_respelled_level_is_that_level_and_a_new_one_is_new(learner, agree):
    towns = ["New York", "L'Aquila", "Stoke-on-Trent", "Washington D.C.", "Bogotá", "Area 51"]
    table = pl.DataFrame({"town": towns * 20, "y": [1.5, 20, 40, 60, 80, 99] * 20})
    model = trained(table, models=learner, keep=learner)
    spelled = ["new  york", "New\tYork", "New\xa0York", "New York.", "L\u2019Aquila", "Bogotá."]
    spelled += ["Stoke\u2013on\u2013Trent", "Washington D.C"]
    new = ["NewYork", "New  Haven", "New York..", "Area 51.", "O\u2019Fallon\t", None]
    agree(model, pl.DataFrame({"town": spelled + new}))
    for cell in ("New \t\n    York", "\t\tL\u2019Aquila. ", "Stoke\u2013on-Trent"):
        agree(model, frame := pl.DataFrame({"town": [cell]}), RUNTIMES[1:])
        with pytest.raises(Exception, match='"town" must be spelled as in training'):
            exported_answers("onnx", model, frame)


@pytest.mark.parametrize(
    "spell",
    [
        lambda at: f"${1000 + 37 * at:,}.50",
        lambda at: f"{1000 + 37 * at:,}".replace(",", ".") + ",25 €",
        lambda at: f"{at / 4}%",
        lambda at: f"(${1000 + at:,}.50)" if at % 2 else "#N/A" if at % 5 else f"${at}.25\r",
        lambda at: f"{at},5" if at % 9 else "n/a",
        lambda at: f"{at}.5" if at % 9 else "",
        lambda at: f"{1 + at % 28}/{1 + at % 12}/{2020 + at % 3}",
        lambda at: f"{1 + at % 12:02}-{1 + at % 28:02}-2021 {at % 24}:30",
        lambda at: (
            f"2021-03-{1 + at % 28:02}T{at % 24:02}:30:00{['Z', '+05:30', '-08:00'][at % 3]}"
        ),
        lambda at: f"{at % 40}:{at % 60:02}:07",
        lambda at: ["TRUE", "false", "NA"][at % 3],
    ],
)
def test_cells_may_stay_as_the_training_file_wrote_them(spell, agree, tmp_path, rng):
    raw = pl.DataFrame({"x": [spell(at) for at in range(150)]})
    raw.with_columns(y=rng.normal(9, size=150)).write_csv(path := tmp_path / "raw.csv")
    model = trained(path, models="ridge", keep="ridge")
    kind = model.pipeline.schema.column(0).kind
    assert kind != "category"
    agree(model, raw, RUNTIMES[kind in ("number", "boolean") :])
    if kind != "duration":
        agree(model, hedgerow.read_table(path).drop("y"))


@pytest.mark.parametrize(
    ("column", "cell"), [("size", "12 apples"), ("opened", "01/02/2024"), ("member", "perhaps")]
)
def test_text_that_an_export_cannot_read_stops_it(column, cell, runtime, postgres):
    table = mixed_table(0)
    model = trained(table, models="ridge", keep="ridge")
    rows = table[:3].with_columns(pl.lit(cell).alias(column))
    with pytest.raises(Exception, match=f"{cell}|{column}"):
        exported_answers(runtime, model, rows, postgres)


@pytest.mark.parametrize(
    ("spell", "cells"),
    [
        (lambda at: f"{at + 1}.{at:03},25", ["0.125", "1234.567", "1.234"]),
        (lambda at: f"${at + 1},{at:03}.25", ["0,125", "12,5", "1,234"]),
        (lambda at: f"{at / 4}%", ["12", "0.12", "1_0%"]),
        (lambda at: f"{at}.5", ["1_000", "0x10", "-nan", "1e2", "+.5", "5."]),
        (lambda at: f"{at % 24:02}:30", ["3600", "9:30 PM"]),
        (lambda at: f"2023-{at % 12 + 1:02}-11", ["2023-02-30", "2023-06-01 04:00 PM"]),
        (lambda at: ("red", "blue")[at % 2], ["red\r", "\xa0red", "red\t"]),
    ],
)
def test_other_spellings_are_read_as_predict_reads_them_or_stop(spell, cells, runtime, postgres):
    raw = pl.DataFrame({"x": list(map(spell, range(150)))})
    model = trained(raw.with_columns(y=raw["x"].rank() + 9), models="ridge", keep="ridge")
    kind = model.pipeline.schema.column(0).kind
    for cell in cells if runtime != "onnx" or kind in ("category", "date") else ():
        frame = pl.DataFrame({"x": [cell]})
        try:
            found = exported_answers(runtime, model, frame, postgres)
        except Exception:
            assert kind != "category"
        else:
            assert largest_error(found, predicted(model, frame)) < 1e-8


def test_a_spelling_of_training_that_an_export_cannot_read_is_announced(rng):
    days = [f"{at % 28 + 1} Jan 2024" for at in range(60)]
    model = trained(pl.DataFrame({"day": days, "y": rng.random(60)}), models="ridge")
    with pytest.warns(hedgerow.errors.Notice, match='"day" was written like "9 Jan 9999"'):
        hedgerow.export(model, "sql")


def test_a_word_that_stood_for_a_gap_in_training_is_one_in_sql(agree, rng):
    sizes = rng.normal(size=200)
    cells = ["Not given" if at % 40 == 0 else f"{own:.2f}" for at, own in enumerate(sizes)]
    table = pl.DataFrame({"size": cells, "y": sizes > 0})
    agree(trained(table, models="cart"), table.drop("y"), RUNTIMES[1:])


def test_an_absent_column_is_an_error_in_sqlite():
    model = hedgerow.DecisionTreeClassifier().fit(pl.DataFrame({"x": ["a", "b"]}), [0, 1])
    with pytest.raises(Exception, match="no such column"):
        exported_answers("sqlite", model, pl.DataFrame({"z": ["a"]}))


def test_calendar_parts_of_every_kind_of_day(agree):
    days = np.datetime64("1899-01-01") + np.arange(0, 75_000, 13)
    table = pl.DataFrame({"day": days, "y": np.arange(len(days)) % 17 + 20.0})
    leaps = [
        dt.date(year, 3, 1) - dt.timedelta(back)
        for year in (1900, 2000, 2024, 2100)
        for back in (0, 1, 60, 61)
    ]
    agree(
        trained(table, models="ridge", keep="ridge"),
        pl.DataFrame({"day": [*table["day"][::9], *leaps]}),
    )


@settings(max_examples=15)
@given(
    st.integers(0, 10**6),
    st.sampled_from(["C45Classifier", "ExtraTreesClassifier", "RuleSetClassifier"]),
)
def test_random_models_agree(seed, name):
    rng, table = np.random.default_rng(seed), mixed_table(3, 90).sample(60, seed=seed)
    model = getattr(hedgerow, name)(
        **{"n_estimators": 3, "random_state": seed} if "Extra" in name else {}
    )
    rows = with_hard_cases(model.fit(table.drop("y"), table["y"]), table.drop("y"), rng)
    for runtime in ("onnx", "sqlite"):
        assert largest_error(exported_answers(runtime, model, rows), predicted(model, rows)) < 1e-8


def test_a_readable_tree_gives_readable_sql():
    frame = pl.DataFrame({"age": [20, 30, 40, 50, 60, 70], "job": list("ababcc")})
    model = hedgerow.DecisionTreeClassifier().fit(frame, ["no", "yes", "no", "yes", "yes", "yes"])
    query = hedgerow.export(model, "sql", table="people")
    assert (
        """CASE\n    WHEN "job" = 'a' THEN 'no'\n    ELSE 'yes'\n  END AS "prediction",""" in query
    )
    assert 'FROM "people" AS t' in query


def test_what_cannot_be_exported_is_refused_with_the_remedy(rng):
    words = rng.choice(["good", "bad", "food", "slow", "warm", "room", "very", "staff"], (200, 7))
    table = mixed_table(2, 200).with_columns(
        review=pl.Series([" ".join(own) for own in words]), y=(words == "good").any(axis=1)
    )
    for target in ("onnx", "sql"):
        with pytest.raises(HedgerowError, match=f'free text "review".*--export-to {target}'):
            hedgerow.export(trained(table, models="cart"), target)
        model = trained(table, models="cart", export_to=target)
        assert "review" not in model.pipeline.schema.names
        assert hedgerow.export(model, target)
    with pytest.raises(HedgerowError, match=r"support vectors \(svm\).*--export-to sql"):
        hedgerow.export(trained(mixed_table(2), models="svm", keep="svm"), "sql")
    with pytest.raises(HedgerowError, match='no equivalent of "knn"'):
        trained(table, models="knn", export_to="sql")
    noise = rng.random((4000, 2)), rng.integers(20, size=4000)
    with pytest.raises(HedgerowError, match="over 5,000,000 values"):
        hedgerow.export(hedgerow.RandomForestClassifier().fit(*noise), "sql")
    alike = hedgerow.DecisionTreeClassifier().fit(pl.DataFrame({"a": [0, 1], "A": [1, 0]}), [0, 1])
    with pytest.raises(HedgerowError, match="cannot tell the columns"):
        hedgerow.export(alike, "sql")


def test_the_command(run, tmp_path):
    table = mixed_table(2)
    (model := trained(table)).save(tmp_path / "m.hedgerow")
    assert run("export", "m.hedgerow", "--out", "m.onnx").exit_code == 0
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    content = (tmp_path / "m.onnx").read_bytes()
    assert largest_error(in_onnx(content, table), predicted(model, table)) < 1e-8
    assert in_onnx(content, table[:0]).is_empty()
    query = run("export", "m.hedgerow", "--to", "SQL", "--dialect", "sqlite", "--readable").stdout
    assert (
        in_sql("sqlite", query, table)["prediction"].to_list()
        == model.readable.predict(table).tolist()
    )
    for words, message in (
        ((), "Give --to"),
        (("--to", "onnx"), "Give --out"),
        (("--to", "pmml"), '"onnx", "sql"'),
        (("--to", "sql", "--dialect", "mysql"), '"duckdb"'),
        (("--to", "sql", "--out", "m.hedgerow"), "is an input"),
        (("--to", "sql", "--carry", "prediction"), "its own column"),
    ):
        done = run("export", "m.hedgerow", *words)
        assert (done.exit_code, message in done.stderr) == (2, True)

"""`train` and `predict`, in Python and as commands."""

import datetime as dt
import json

import numpy as np
import polars as pl
import pytest

import hedgerow
from hedgerow.errors import Notice


def test_the_main_job(run, credit_csv, tmp_path):
    lines = credit_csv.read_text().splitlines()
    (tmp_path / "credit.csv").write_text("\n".join(lines[:801]))
    (tmp_path / "new.csv").write_text("\n".join(lines[:1] + lines[801:]))
    trained = run("train", "credit.csv", "--target", "class", "--out", "credit.hedgerow")
    assert all(
        name in trained.stdout for name in ("baseline", "cart", "forest", "extra-trees", "boosting")
    )
    assert not any(name in trained.output for name in ("svm", "knn", "training rows"))
    assert not hedgerow.load("credit.hedgerow").pipeline.holds_rows
    assert run("export", "credit.hedgerow", "--out", "credit.sql").exit_code == 0
    assert run("predict", "credit.hedgerow", "new.csv", "--out", "scored.csv").exit_code == 0

    scored, given = (pl.read_csv(name) for name in ("scored.csv", "new.csv"))
    assert scored.columns == [*given.columns, "prediction", "probability_bad", "probability_good"]
    assert scored.select(given.columns).equals(given)
    assert (scored["prediction"] == scored["class"]).mean() > 0.72
    np.testing.assert_array_equal(
        scored[:, -2:], hedgerow.load("credit.hedgerow").predict_proba(given)
    )
    assert (
        run("predict", "credit.hedgerow", "new.csv").stdout == (tmp_path / "scored.csv").read_text()
    )
    assert (
        json.loads(run("predict", "credit.hedgerow", "new.csv", "--json").stdout)
        == scored.to_dicts()
    )


def test_one_seed_gives_one_file_from_any_source(run, credit_csv, tmp_path):
    table = hedgerow.read_table(credit_csv)
    table.write_parquet("credit.parquet")
    summary = json.loads(
        run("train", credit_csv, "--target", "class", "--out", "0", "--json").stdout
    )
    hedgerow.train("credit.parquet", "class", out="1", jobs=1)
    model = hedgerow.train(table.to_pandas(), "class", out="2", jobs=3)
    assert len({(tmp_path / name).read_bytes() for name in "012"}) == 1
    assert model.leaderboard.columns == ["model", "score", "std", "seconds"]
    assert summary["model"] == model.name == model.leaderboard.sort("score")["model"][0]
    assert hedgerow.load("0").score_estimate == model.score_estimate == summary["score_estimate"]


def test_regression_and_the_baselines_score(make_frame, rng):
    x = rng.random(500)
    model = hedgerow.train(make_frame({"x": x, "y": 10 * x}), "y", effort="quick")
    scores = dict(model.leaderboard.select("model", "score").rows())
    assert scores["baseline"] == pytest.approx(10 * x.std(), rel=0.02)
    scored = hedgerow.predict(model, make_frame({"x": [0.5]}))
    assert type(scored) is make_frame
    assert scored["prediction"][0] == pytest.approx(5, abs=0.1)
    assert (
        hedgerow.train(make_frame({"x": x, "y": 10 * x}), "y", metric="R2", effort="quick").name
        != "baseline"
    )


def test_a_random_target_scores_at_chance(rng):
    columns = {f"c{size}": rng.integers(size, size=3000).astype(str) for size in (50, 1000, 10**6)}
    model = hedgerow.train(
        pl.DataFrame({**columns, "y": rng.integers(2, size=3000)}),
        "y",
        metric="accuracy",
        effort="quick",
        types=dict.fromkeys(columns, "category"),
    )
    assert model.leaderboard["score"].max() < 0.53


def test_blank_targets_and_a_class_that_a_fold_lacks(make_frame):
    y = [1] * 14 + [3] + [7] * 13 + [None] * 2
    with pytest.warns(Notice, match='2 rows with no "y"'):
        model = hedgerow.train(make_frame({"x": range(30), "y": y}), "y")
    assert (model.record.rows, model.classes_.tolist()) == (28, [1, 3, 7])
    assert model.predict(make_frame({"x": [0, 25]})).tolist() == [1, 7]
    assert model.predict_proba(make_frame({"x": [0]})).min() > 0


ROWS = "size,price\n" + "".join(f"{row},{row * 1.5}\n" for row in range(20))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (ROWS, "--target prise", 'No column "prise" in homes.csv. Did you mean "price"?'),
        (ROWS, "--target zzz", 'Its columns are "size", "price".'),
        ("", "--target price", "homes.csv is empty. It needs a header line"),
        ("size,price\n", "--target price", "no rows in homes.csv"),
        (
            "size,price\n1,a\n2,a\n",
            "--target price",
            'only one value, "a", so there is nothing to learn. Add rows',
        ),
        ("size,price\n1,\n2,\n", "--target price", "empty in every row"),
        ("size,price\n1,a\n2,b\n", "--target price", "At least 4"),
        (ROWS + "1,2,3\n", "--target price", "Line 22 of homes.csv has 3 cells"),
        (ROWS + "7\n", "--target price", "Line 22 of homes.csv has 1 cell,"),
        (ROWS + "1,inf\n", "--target price", "infinity"),
        (ROWS, "--target price --ignore size", "no column in homes.csv to predict"),
        (ROWS, "--target price --task classification", "too many for classes"),
        (ROWS, "--target price --models forrest", 'Did you mean "forest"?'),
        (ROWS, "--target price --metric accuracy", "for regression"),
        (ROWS, "--target price --out homes.csv", "would be overwritten"),
        (ROWS, "--target price --out nowhere/model", "no folder nowhere"),
        (ROWS, "--target \x1b[2J", 'No column "\\x1b[2J"'),
    ],
    ids=lambda value: value[-24:],
)
def test_bad_training_input(run, tmp_path, content, options, message):
    (tmp_path / "homes.csv").write_text(content)
    (tmp_path / "model").write_text("earlier")
    result = run("train", "homes.csv", "--out", "model", *options.split())
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr
    assert (tmp_path / "model").read_text() == "earlier"
    assert (tmp_path / "homes.csv").read_text() == content


@pytest.fixture
def score(run, tmp_path):
    """Score text with a model that maps each code to its own class."""
    rows = "00731,1,first\n731,1,second\nNA,1,third\n,1,blank\n" * 20
    (tmp_path / "codes.csv").write_text("code,size,y\n" + rows)
    run("train", "codes.csv", "--target", "y", "--out", "model", "--models", "forest")

    def score(content, *options):
        (tmp_path / "new.csv").write_text(content)
        return run("predict", "model", "new.csv", *options)

    return score


def test_cells_come_out_as_they_went_in(score):
    result = score("size,code\n1.50,731\n1e0,00731\nn/a,NA\n1,\n1,9\n")
    assert [line.split(",")[:3] for line in result.stdout.splitlines()[1:]] == [
        ["1.50", "731", "second"],
        ["1e0", "00731", "first"],
        ["n/a", "NA", "third"],
        ["1", "", "blank"],
        ["1", "9", "blank"],
    ]
    assert "never saw in 1 row" in result.stderr
    assert "second" in score("Code,SIZE\n731,1\n").stdout.splitlines()[1]
    assert len(score("code,size\n").stdout.splitlines()) == 1


def test_formulas_stay_text_and_an_old_prediction_is_kept(score):
    result = score("code,size,prediction\n731,-1,=1+1\n731,1,-\n731,1,@sum\n731,1,-5.5\n")
    scored = pl.read_csv(result.stdout.encode())
    assert scored["input_prediction"].to_list() == ["'=1+1", "-", "'@sum", "-5.5"]
    assert "2 cells" in result.stderr


@pytest.mark.parametrize(
    ("name", "read"), [("out.parquet", pl.read_parquet), ("out.JSONL", pl.read_ndjson)]
)
def test_output_format_follows_the_name(score, name, read):
    score("code,size\n00731,2\n", "--out", name)
    assert read(name).row(0)[:3] == ("00731", 2, "first")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("code,sise\n1,1\n", "", '"size" in new.csv, and the model needs it. Did you mean "sise"?'),
        ("", "", "new.csv is empty"),
        ("code,size\n1,1\n", "--out out.doc", "End it in .csv"),
        ("code,size\n1,1\n", "--out new.csv", "would be overwritten"),
    ],
)
def test_bad_scoring_input(score, content, options, message):
    result = score(content, *options.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.filterwarnings("ignore::hedgerow.errors.Notice")
@pytest.mark.parametrize(
    ("file", "target", "least"),
    [("soybean.csv", "class", 0.91), ("vote.csv", "Class", 0.94), ("titanic.csv", "Survived", 0.8)],
)
def test_real_tables(shared_data, file, target, least):
    assert (
        hedgerow.train(shared_data / file, target, metric="accuracy", effort="quick").score_estimate
        > least
    )


@pytest.mark.parametrize(
    "column",
    [
        pl.Series([" A", " B"]),
        pl.Series([dt.time(9), dt.time(10)]),
        pl.Series([1, 2], dtype=pl.Int128),
    ],
)
def test_a_model_from_a_frame_scores_that_frames_csv(column, tmp_path):
    frame = pl.concat([pl.DataFrame({"x": column, "y": [0, 1]})] * 10)
    frame.write_csv(tmp_path / "rows.csv")
    scored = hedgerow.predict(hedgerow.train(frame, "y", models="cart"), tmp_path / "rows.csv")
    assert scored["prediction"].to_list() == frame["y"].to_list()


def test_bytes_and_names_that_cannot_be_handled_get_a_message(run, score, tmp_path):
    (tmp_path / "bytes.csv").write_bytes(b"code,size\n731,1\n\x81\x8d\xff\xfe,1\n")
    pl.DataFrame({"code": ["731"], "size": [1], "blob": [b"\xff"]}).write_parquet("blob.parquet")
    for words, message in (
        (["bytes.csv"], "bytes.csv is"),
        (["blob.parquet", "--json"], 'cannot hold column "blob"'),
        (["codes.csv", "--out", "x" * 300 + ".csv"], "too long"),
    ):
        result = run("predict", "model", *words)
        assert (result.exit_code, result.stdout) == (2, "")
        assert message in result.stderr


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cart", "checking_status in {"),
        ("id3", "checking_status = <0"),
        ("c45", "takes every branch"),
        ("c50", "checking_status in {"),
        ("rules", "Rule 1: covers"),
        ("boosting", "not made to be read"),
    ],
)
def test_explain_prints_the_model_and_its_importances(name, expected, run, credit_csv):
    run("train", credit_csv, "--target", "class", "--models", name, "--folds", 2, "--out", "model")
    text, importances = run("explain", "model").stdout.split("\n\nImportance\n")
    assert expected in text
    found = json.loads(run("explain", "model", "--json").stdout)
    assert found["text"] == text
    assert sum(found["importances"].values()) == pytest.approx(1)
    assert importances.split()[0] == max(found["importances"], key=found["importances"].get)


def test_learners_of_classes_step_aside_for_a_number(run, credit_csv):
    refused = run("train", credit_csv, "--target", "age", "--models", "cart,c45")
    assert refused.exit_code == 2
    assert '"c45" can only predict classes' in refused.stderr
    assert "c45" not in hedgerow.train(credit_csv, "age", folds=2).leaderboard["model"]


def test_rules_are_learned_for_the_costs(credit_csv):
    options = {"models": "rules", "costs": {("bad", "good"): 5}, "metric": "cost"}
    model = hedgerow.train(credit_csv, "class", **options)
    assert model.score_estimate < 0.92 * model.record.baseline_score

import asyncio
import itertools
import json
import os
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect, sync_playwright

import hedgerow
from hedgerow.server.app import create_app
from hedgerow.tables.parsing.remembered import Findings
from hedgerow.tables.records import RecordReader, RowError
from hedgerow.tables.rereading import encode_frame
from hedgerow.workflow.answering import Answerer
from runtimes import largest_error, predicted, with_hard_cases
from servers import as_frame, eventually, served
from test_export import mixed_table, trained

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.errors.Notice")

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def table():
    table = mixed_table(3).with_columns(pl.col("colour").replace("red", MARKUP))
    return table.rename({"member": "</script>member"})


@pytest.fixture(scope="module")
def model(table):
    return trained(table, models="boosting,logistic,blend", keep="blend")


@pytest.fixture(scope="module")
def model_file(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("served") / "model.hedgerow")
    return path


@pytest.fixture(scope="module")
def server(model_file):
    with served(model_file) as own:
        yield own


@pytest.fixture(scope="module")
def row(table):
    return json.loads(json.dumps(table.drop_nulls().row(0, named=True), default=str))


def answerer_of(fitted):
    return Answerer(fitted.pipeline, fitted if isinstance(fitted, hedgerow.Model) else None, "", 1)


def test_answers_are_those_of_predict_in_one_request_or_in_many_at_once(server, model, table, rng):
    frame = with_hard_cases(model, table.drop("y"), rng)
    expected, rows = predicted(model, frame), frame.to_dicts()
    reply = server.predict(rows).json()
    assert largest_error(as_frame(reply), expected) < 1e-9
    assert any('"a new level" in row' in own for own in reply["notices"])
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda own: as_frame(server.predict([own]).json()), rows)
    assert largest_error(pl.concat(replies), expected) < 1e-9
    assert server.predict([]).json()["predictions"] == []


def test_reasons_are_those_of_explain(server, model, table):
    found = server.predict(table[:3].to_dicts(), "/explain", reasons=2).json()["explanations"]
    for own, expected in zip(
        found, hedgerow.explain(model, table[:3], reasons=2).rows, strict=True
    ):
        assert own["prediction"] == expected.prediction
        assert [(one["column"], one["effect"]) for one in own["reasons"]] == [
            (one.column, pytest.approx(one.effect)) for one in expected.reasons
        ]


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("size", "secret-big", 'has "secret-big", where the model needs a number'),
        ("size", [1], "has a list"),
        ("colour", {"a": 1}, "has an object"),
        ("opened", "2024-02-31", "where the model needs a date"),
        ("opened", "01/02/2024", "could be read in two ways"),
        ("</script>member", 7, "where the model needs true or false"),
    ],
)
def test_a_bad_row_is_named_with_its_column_and_cause(server, row, column, value, cause):
    response = server.predict([row, row | {column: value}])
    assert response.status_code == 422
    assert (response.json()["row"], response.json()["column"]) == (2, column)
    assert f'Row 2, column "{column}"' in response.json()["detail"]
    assert cause in response.json()["detail"]
    assert "secret" not in server.log.read_text() + server.client.get("/metrics").text


def test_keys_match_in_any_case_and_an_absent_one_is_an_error(server, row):
    shouted = {name.upper(): own for name, own in row.items()}
    assert server.predict([shouted]).json() == server.predict([row]).json()
    misspelt = {name.replace("size", "sise"): own for name, own in row.items()}
    assert 'is absent. Did you mean "sise"?' in server.predict([misspelt]).json()["detail"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "not valid JSON"),
        (b'{"rows": ["\xff"]}', 400, "not valid JSON"),
        (b"[]", 422, 'no list named "rows"'),
        (b'{"rows": [3]}', 422, "Row 1 is not an object"),
        (b'{"rows": [], "levle": 1}', 422, '"levle"'),
        (b'{"rows": [], "level": 0.9}', 422, "Intervals are for numbers"),
        (b'{"rows": ' + b"[" * 40 + b"]" * 40 + b"}", 400, "nested over the limit"),
        (b"[" * 100_000, 400, "nested over the limit"),
        (b'{"rows": [' + b"{}," * 100_000 + b"{}]}", 413, "over 100,000 rows"),
        (b"[" + b"[]," * 2_000_000, 413, "objects and lists"),
        (b" " * 32_000_001, 413, "32,000,000 bytes"),
        ([b" " * 1_000_000] * 33, 413, "32,000,000 bytes"),
    ],
    ids=itertools.count(),
)
def test_bad_bodies_and_the_limits(server, body, status, cause):
    response = server.client.post("/predict", content=body)
    assert response.status_code == status
    assert cause in response.json()["detail"]


_CELLS = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=12),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)


@settings(max_examples=150)
@given(place=st.integers(0, 6), value=_CELLS)
def test_no_cell_makes_the_server_fail(server, row, place, value):
    assert server.predict([row | {list(row)[place]: value}]).status_code in (200, 400, 422)


SPELLINGS = {
    "comma": lambda at: f"{at},5",
    "money": lambda at: f"${at * 997:,}.25",
    "share": lambda at: f"{at}%",
    "marked": lambda at: "unknown" if at % 20 == 0 else f"{at}.5",
    "day first": lambda at: f"{at % 28 + 1}/{at % 12 + 1:02}/2023",
    "month first": lambda at: f"{at % 12 + 1}/{at % 28 + 1}/2023 09:{at % 60:02}",
    "named month": lambda at: f"{at % 28 + 1} Mar 2022",
    "zoned": lambda at: f"2024-03-{at % 28 + 1:02}T10:00:00+02:00",
    "clock": lambda at: f"{at % 24:02}:15",
    "truth": lambda at: ("TRUE", "FALSE", "")[at % 3],
    "label": lambda at: ("North", "north ", "South", "NA")[at % 4],
    "code": lambda at: f"{at % 5:03}",
    "words": lambda at: (
        f"{' é'[: at % 3]}A {('good', 'Bad')[at % 2]}_room, ${at}: so warm at night!"
    ),
}


def test_no_rows_for_a_model_with_free_text(rng):
    texts = [" ".join(rng.choice(["late", "paid", "call", "back", "soon"], 8)) for _ in range(80)]
    schema = trained(
        pl.DataFrame({"note": texts, "y": rng.random(80)}), models="cart"
    ).pipeline.schema
    assert schema.features
    assert [own.shape for own in RecordReader(schema).matrices([], Findings())] == [
        (0, schema.n_columns)
    ]


def test_cells_may_stay_as_the_training_file_wrote_them(rng):
    frame = pl.DataFrame({name: list(map(own, range(80))) for name, own in SPELLINGS.items()})
    schema = trained(frame.with_columns(y=rng.random(80)), models="cart").pipeline.schema
    assert schema.names == frame.columns
    reader, rows, (expected,) = RecordReader(schema), frame.to_dicts(), encode_frame(schema, frame)
    np.testing.assert_array_equal(next(reader.matrices(rows, Findings())), expected)
    for at in range(0, 80, 5):
        np.testing.assert_array_equal(
            next(reader.matrices([rows[at]], Findings()))[0], expected[at]
        )


def test_a_row_reads_the_same_beside_any_others(tmp_path):
    sums = [f"{at + 1}.{at:03},50" for at in range(60)]
    days = [f"{at % 28 + 1}/{at % 12 + 1}/23" for at in range(60)]
    model = trained(pl.DataFrame({"sum": sums, "day": days, "y": np.arange(60.0)}), models="ridge")
    row, others = {"sum": 1.234, "day": "01/02/23"}, [{"sum": "n/a", "day": None}]
    alone = answerer_of(model).predict([row])["predictions"][0]
    assert answerer_of(model).predict([row, *others])["predictions"][0] == pytest.approx(alone)
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, [row, *others])))
    assert hedgerow.predict(model, path)["prediction"][0] == pytest.approx(alone)
    with pytest.raises(RowError, match='Row 2, column "day"'):
        answerer_of(model).predict([row, *(row | {"day": f"02/{own}/23"} for own in range(13, 20))])


def test_rows_may_be_nested_as_the_training_file_had_them(tmp_path):
    rows = [{"home": {"rooms": at % 9}, "tags": ["a"] * (at % 2), "y": at % 9} for at in range(60)]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    model = trained(path, models="cart")
    expected = hedgerow.predict(model, path)["prediction"].to_list()
    assert answerer_of(model).predict(rows)["predictions"] == expected


def test_numbers_have_intervals_and_overflow_is_refused():
    table = mixed_table(0)
    model, rows = trained(table, models="ridge"), json.loads(table[:5].write_json())
    reply = answerer_of(model).predict(rows, 0.8)
    bounds = model.bounds(np.array(reply["predictions"]), 0.8)
    assert [reply["lower"], reply["upper"]] == bounds.T.tolist()
    assert reply["probabilities"] is None
    with pytest.raises(RowError, match="Row 2 has a number so large"):
        answerer_of(model).reply(np.array([[1.0], [np.inf]]), Findings(), None)


def test_an_estimator_of_plain_arrays_takes_lists(rng):
    X, y = rng.random((50, 3)), rng.integers(3, size=(50, 2))
    fitted = hedgerow.DecisionTreeClassifier().fit(X, y)
    assert np.array_equal(answerer_of(fitted).predict(X.tolist())["predictions"], y)
    with pytest.raises(RowError, match="has 2 values, and the model needs 3"):
        answerer_of(fitted).predict([[1, 2]])


def test_the_description_follows_the_schema_and_its_example_works(server, table):
    from fastapi.openapi.models import OpenAPI

    description = server.client.get("/openapi.json").json()
    OpenAPI.model_validate(description)
    row = description["components"]["schemas"]["Row"]
    assert set(row["required"]) == set(table.columns) - {"y"}
    assert MARKUP in row["properties"]["colour"]["examples"]
    assert server.predict(row["examples"]).json()["notices"] == []


def test_a_failure_is_logged_without_its_message(model_file, row, tmp_path, monkeypatch, caplog):
    app = create_app(model_file, tmp_path, None, 1)
    monkeypatch.setattr("hedgerow.models.pipeline.Pipeline.answers", lambda *_: int(row["shop"]))

    async def ask():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            return await client.post("http://127.0.0.1/predict", json={"rows": [row]})

    assert asyncio.run(ask()).status_code == 500
    assert "ValueError in /predict" in caplog.text
    assert row["shop"] not in caplog.text


def test_without_a_token_only_this_machine_is_served(server, model_file, run, monkeypatch):
    assert server.client.get("/metrics", headers={"Host": "example.test"}).status_code == 403
    assert server.client.get("/metrics", headers={"Host": "localhost:80"}).status_code == 200
    monkeypatch.setenv("HEDGEROW_TOKEN", " ")
    monkeypatch.setattr("socket.socket.bind", lambda *_: pytest.fail("it was about to listen"))
    result = run("serve", model_file, "--host", "0.0.0.0")
    assert (result.exit_code, "Set HEDGEROW_TOKEN" in result.stderr) == (2, True)


def test_a_bad_start_names_its_cause(server, model_file, run):
    assert "Address already in use" in run("serve", model_file, "--port", server.port).stderr
    assert "Cannot open absent" in run("serve", "absent", "--port", 0).stderr
    Path("text").write_text("no model")
    assert "error: text is damaged" in run("serve", "text", "--port", 0).stderr


def test_files_are_swapped_and_requests_in_hand_are_finished(model_file, table, row, tmp_path):
    path, other = Path(shutil.copy(model_file, tmp_path)), trained(table, models="cart")
    with served(path) as server:

        def health():
            return server.client.get("/health").json()

        first = server.predict([row]).json()
        path.write_bytes(path.read_bytes()[:500])
        assert "is damaged" in eventually(lambda: health()["refused_file"])
        assert server.predict([row]).json() == first
        other.save(path)
        eventually(lambda: server.predict([row]).raise_for_status().json() != first)
        second = as_frame(server.predict([row]).json())
        assert largest_error(second, predicted(other, table.drop_nulls()[:1])) < 1e-9
        assert health()["refused_file"] is None

        body = json.dumps({"rows": [row]}).encode()
        head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
        with socket.create_connection(("127.0.0.1", server.port), 60) as connection:
            connection.sendall(head + b"Content-Length: %d\r\n\r\n" % len(body))
            assert b"100 Continue" in connection.recv(100)
            server.process.terminate()
            eventually(lambda: _is_closed(server.port))
            connection.sendall(body)
            assert connection.recv(100).startswith(b"HTTP/1.1 200")
        assert server.process.wait(60) == 0


def _is_closed(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_workers_share_their_counts_and_restart_on_the_last_good_file(model_file, row, tmp_path):
    path = Path(shutil.copy(model_file, tmp_path))
    with served(path, "--workers", "2") as server:
        server.client.headers["Connection"] = "close"
        first, *_ = [server.predict([row]).json() for _ in range(20)]
        counts = server.client.get("/metrics").text
        assert 'hedgerow_requests_total{route="/predict",status="200"} 20.0' in counts
        path.write_text("no model")
        pid = server.process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children")
        for child in children.read_text().split() if children.exists() else ():
            if b"spawn_main" in Path(f"/proc/{child}/cmdline").read_bytes():
                os.kill(int(child), signal.SIGKILL)
                eventually(lambda own=child: own not in children.read_text().split())
        assert server.predict([row]).json() == first
    assert server.process.returncode == 0


def test_the_page_in_a_browser_behind_a_token(model_file, model):
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no Chromium on the path")
    with served(model_file, HEDGEROW_TOKEN="sesame") as server, sync_playwright() as driver:
        for route in ("/metrics", "/openapi.json"):
            wrong = {"Authorization": "Bearer sesam"}
            assert server.client.get(route, headers=wrong).status_code == 401
        assert server.predict([]).status_code == server.predict([], "/explain").status_code == 401
        assert server.client.get("/health").json() == {"status": "ok"}

        page, asked, faults = driver.chromium.launch(executable_path=program).new_page(), [], []
        page.on("request", lambda request: asked.append(request))  # noqa: PLW0108
        page.on("pageerror", lambda error: faults.append(error.message))
        page.goto(str(server.client.base_url))
        page.get_by_label("token").fill("sesame")
        page.get_by_role("button", name="Open").click()
        page.get_by_label("size").fill("2.5")
        page.get_by_label("colour").fill(MARKUP + "!")
        page.get_by_role("button", name="Predict").click()
        expect(page.locator("#result")).to_contain_text("size: 2.5")
        expect(page.locator("#result")).to_contain_text(MARKUP)
        sent = pl.DataFrame(asked[-1].post_data_json["rows"])
        expect(page.locator("#answer")).to_have_text(str(model.predict(sent)[0]))

        page.get_by_label("opened").fill("soon")
        page.get_by_role("button", name="Predict").click()
        expect(page.locator("#problem")).to_contain_text('column "opened", has "soon"')
        assert page.locator("img").count() == 0
        assert not faults
        assert {httpx.URL(own.url).port for own in asked} == {server.port}

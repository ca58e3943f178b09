"""Features from dates and free text, and identifiers."""

import datetime as dt
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import hedgerow
from hedgerow.errors import Notice
from hedgerow.tables.features import CALENDAR_PARTS, CalendarParts, NGrams, choose_terms
from hedgerow.tables.frames import Cells

FILLER = ["the", "parcel", "came", "on", "time", "and", "was", "as", "shown", "in", "a", "box"]


def test_calendar_parts_match_pandas(rng):
    seconds = np.append(rng.integers(-(10**9), 3 * 10**9, 2000), np.nan)
    parts = np.empty((len(seconds), len(CALENDAR_PARTS)))
    CalendarParts(0, CALENDAR_PARTS).fill(seconds[:, None], (), parts)
    times = pd.Series(pd.to_datetime(seconds, unit="s")).dt
    hours = times.hour + times.minute / 60 + times.second / 3600
    expected = [times.month, times.day, times.day_of_week + 1, times.day_of_year, hours]
    np.testing.assert_allclose(parts, np.transpose(expected))


def test_terms_match_a_plain_search(rng):
    words = [*FILLER, *(f"{stem}{end}" for stem in "bcdfgh" for end in ("ying", "ation", "ED"))]
    texts = [", ".join(rng.choice(words, rng.integers(6))) for _ in range(300)]
    terms = choose_terms(texts, 40)
    assert {term.count(" ") for term in terms} >= {1, 2, 3}  # pieces, words and pairs
    found = np.empty((len(texts) + 1, len(terms)))
    NGrams(0, terms).fill(None, [Cells(None, np.append(np.arange(300), -1), texts)], found)
    spaced = [" " + " ".join(re.findall(r"\w+", text.lower())) + " " for text in [*texts, ""]]
    np.testing.assert_array_equal(found, [[term in text for term in terms] for text in spaced])


def test_weekends_are_learned_for_later_years(make_frame, tmp_path):
    days = [dt.date(2020, 1, 1) + dt.timedelta(day) for day in range(900)]
    is_weekend = [day.weekday() > 4 for day in days]
    table = make_frame({"day": [f"{day:%d/%m/%Y}" for day in days[:600]], "y": is_weekend[:600]})
    hedgerow.train(table, "y", models="cart", out=tmp_path / "model")
    model = hedgerow.load(tmp_path / "model")
    assert model.predict(make_frame({"day": days[600:]})).tolist() == is_weekend[600:]
    assert "weekday of day <= 5.5" in hedgerow.explain(model).text
    assert hedgerow.explain(model).importances == {"day": 1}


def test_the_time_between_two_dates_is_a_feature(rng):
    start = np.datetime64("2020-01-01") + rng.integers(2000, size=400)
    wait = rng.integers(9, size=400)
    table = pl.DataFrame({"paid": start + wait, "sent": start, "y": wait > 4})
    model = hedgerow.train(table, "y", models="cart", metric="accuracy")
    assert model.score_estimate == 1
    assert "days from sent to paid <= 4.5" in hedgerow.explain(model).text


@pytest.mark.parametrize("name", ["cart", "rules", "boosting"])
def test_words_are_learned_and_stored(name, rng, tmp_path, monkeypatch):
    is_angry = rng.random(600) < 0.4
    texts = [
        " ".join(rng.permutation([*rng.choice(FILLER, 6), "REFUND!" * own]))
        for own in is_angry.tolist()
    ]
    table = pl.DataFrame({"note": texts, "y": is_angry})
    hedgerow.train(table[:400], "y", models=name, out=tmp_path / "model")
    monkeypatch.setattr("hedgerow.tables.rereading.MOST_CELLS", 5000)
    model = hedgerow.load(tmp_path / "model")
    assert model.predict(table[400:]).tolist() == is_angry[400:].tolist()
    assert model.predict(pl.DataFrame({"note": [None]})).tolist() == [False]
    assert model.predict(table[:0]).tolist() == []


def test_an_identifier_is_left_out_and_cannot_leak(rng):
    table = pl.DataFrame({"Id": range(300), "x": rng.random(300), "y": np.arange(300) > 150})
    with pytest.warns(Notice, match='Left out column "Id", an identifier'):
        model = hedgerow.train(table, "Y", models="cart", metric="accuracy")
    assert model.score_estimate < 0.6
    assert len(model.predict(table.select("x"))) == 300
    kept = hedgerow.train(table, "y", models="cart", metric="accuracy", types={"Id": "number"})
    assert kept.score_estimate > 0.95

import itertools
import json
import re
from collections import Counter
from fractions import Fraction
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hedgerow
from hedgerow import HedgerowError

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.errors.Notice")

GOODS = ["milk", "bread", "café, ground", "eggs", "NA", "<b>jam</b>", "tea"]


def naive(baskets, support, confidence, widest, longest):
    counts = Counter(
        subset
        for own in baskets
        for size in range(1, longest + 1)
        for subset in itertools.combinations(sorted(own), size)
    )
    frequent = {own: count for own, count in counts.items() if count >= support * len(baskets)}
    rules = {}
    for items, count in frequent.items():
        for size in range(1, min(widest + 1, len(items))):
            for right in itertools.combinations(items, size):
                left = tuple(own for own in items if own not in right)
                if count >= confidence * counts[left]:
                    rules[left, right] = count * len(baskets) / (counts[left] * counts[right])
    return len(frequent), rules


def lifts(found):
    sides = found.table.select("antecedent", "consequent", "lift").iter_rows()
    return {(tuple(left), tuple(right)): lift for left, right, lift in sides}


@given(
    baskets=st.lists(st.sets(st.sampled_from(GOODS), min_size=1), min_size=1, max_size=150),
    support=st.fractions(Fraction(1, 30), 1, max_denominator=30),
    confidence=st.fractions(0, 1, max_denominator=12),
    widest=st.integers(1, 4),
    longest=st.integers(2, 8),
)
def test_rules_equal_a_count_of_every_subset(baskets, support, confidence, widest, longest):
    shares = {"support": float(support), "confidence": float(confidence)}
    found = hedgerow.associate(baskets, **shares, max_right=widest, max_length=longest)
    assert (found.itemsets, lifts(found)) == naive(baskets, support, confidence, widest, longest)
    assert found.table["lift"].is_sorted(descending=True)


def test_counts_equal_those_of_arules(shared_data):
    reference = json.loads((shared_data.parent / "reference" / "association.json").read_text())
    for own in reference["results"]["groceries"]:
        options = {"support": own["min_support"], "confidence": own["min_confidence"]}
        found = hedgerow.associate(shared_data / "groceries.txt", **options)
        assert found.itemsets_by_size == own["itemsets_by_size"]
        assert len(found.table) == own["rules_one_item_consequent"]
        assert found.table["lift"][0] == pytest.approx(own["top_by_lift"][0]["lift"])
        wide = hedgerow.associate(shared_data / "groceries.txt", max_right=9, **options)
        assert len(wide.table) == own["rules_any_consequent"]


@pytest.fixture
def baskets(rng):
    return [rng.choice(GOODS, rng.integers(1, 5), replace=False).tolist() for _ in range(120)]


def lines(baskets, separator=",", width=0):
    quoted = ([f'"{one}"' if separator in one else one for one in own] for own in baskets)
    return "".join(separator.join(own + [""] * (width - len(own))) + "\r\n" for own in quoted)


def long_table(baskets):
    rows = [(f"A{at}", item) for at, own in enumerate(baskets) for item in own + own[:1]]
    return pl.DataFrame(rows, ["Order ID", "Product"], orient="row")


FILES = {
    "plain.txt": lines,
    "spaced.TXT": lambda own: "\n" + lines(own, ", ").replace("milk", "Milk", 1) + "\n\n",
    "tabs.txt": lambda own: lines(own, "\t"),
    "ragged.csv": lines,
    "padded.csv": lambda own: lines(own, ";", 4),
    "headed.csv": lambda own: "Item 1,Item 2,Item 3,Item 4\n" + lines(own, ",", 4),
    "long.csv": lambda own: long_table(own).write_csv(),
    "wider.csv": lambda own: long_table(own).with_columns(qty=1).write_csv(),
    "details.csv": lambda own: (
        long_table(own)
        .select(order_date=pl.col("Order ID").str.len_chars(), item_price=1, product_category=1)
        .hstack(long_table(own))
        .write_csv()
    ),
    "members.csv": lambda own: (
        long_table(own).rename({"Order ID": "Member_number"}).with_columns(n=1).write_csv()
    ),
    "keyed.csv": lambda own: (
        "tid,a,b,c,d\n" + lines([[str(at), *one] for at, one in enumerate(own)], ",", 5)
    ),
    "quoted.csv": lambda own: lines([[f'"{item}"' for item in one] for one in own], "\0").replace(
        "\0", ","
    ),
    "one cell.csv": lambda own: "".join(f'"{";".join(one)}"\n' for one in own),
    "unnamed.csv": lambda own: "a,b\n" + long_table(own).write_csv(include_header=False),
    "listed.csv": lambda own: pl.DataFrame(
        {"n": range(120), "items": list(map(";".join, own))}
    ).write_csv(),
    "marks.csv": lambda own: pl.DataFrame(
        {item: [int(item in one) for one in own] for item in GOODS}
    ).write_csv(),
}


@pytest.mark.parametrize("name", FILES)
def test_every_layout_gives_the_same_rules(name, baskets, tmp_path):
    (path := tmp_path / name).write_bytes(FILES[name](baskets).encode())
    found = hedgerow.associate(path, support=0.05, confidence=0.25)
    assert (found.itemsets, lifts(found)) == naive(baskets, Fraction(1, 20), 0.25, 1, 4)


def test_frames_of_lists_and_named_columns(baskets):
    _, expected = naive(baskets, Fraction(1, 20), 0.25, 1, 4)
    odd = long_table(baskets).rename({"Order ID": "who", "Product": "what"}).with_columns(n=1)
    for data, options in (
        (pl.DataFrame({"bought": baskets}), {}),
        (pl.DataFrame({"id": range(120), "bought": baskets}).to_pandas(), {}),
        (odd.to_pandas(), {"basket": "who", "item": "what"}),
    ):
        assert lifts(hedgerow.associate(data, support=0.05, confidence=0.25, **options)) == expected


def test_an_ordinary_table_has_an_item_for_each_value_or_range():
    ages = np.arange(1, 101)
    table = pl.DataFrame({"age": ages, "retired": np.where(ages > 75, "yes", "no"), "k": ages % 2})
    found = hedgerow.associate(table.reverse(), support=0.25, confidence=1, ignore="k")
    assert lifts(found)[("age=76 to 100",), ("retired=yes",)] == 4
    assert found.items == 6


def test_an_explosion_stops_and_its_remedy_works(rng):
    dense = [np.flatnonzero(own).tolist() for own in rng.random((300, 60)) < 0.6]
    with pytest.raises(HedgerowError, match="over 3,000,000 itemsets") as caught:
        hedgerow.associate(dense, support=0.01)
    better = float(re.search(r"Try --support ([\d.]+\d)", str(caught.value))[1])
    assert 0 < len(hedgerow.associate(dense, support=better).table) <= 20_000
    assert hedgerow.associate(dense).is_support_chosen
    with pytest.raises(HedgerowError, match="in nearly every basket"):
        hedgerow.associate([list(range(80))] * 5, support=0.5)


def test_the_command(run, baskets):
    Path("till.txt").write_text(lines(baskets), "utf-8")
    words = ("--support", 0.05, "--confidence", 0.3, "--out", "rules.csv", "--report", "rules.html")
    found = json.loads(run("associate", "till.txt", *words, "--json").stdout)
    written = pl.read_csv("rules.csv")
    assert written["antecedent"].to_list() == [
        ", ".join(own["antecedent"]) for own in found["rules"]
    ]
    page = Path("rules.html").read_text("utf-8")
    assert "&lt;b&gt;jam" in page
    assert "<b>jam" not in page
    assert "0 rules" in run("associate", "till.txt", "--support", 1, "--report", "none.html").stdout
    assert "such as 0.01 for 1%" in run("associate", "till.txt", "--support", 5).stderr

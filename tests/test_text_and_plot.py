import datetime as dt
import io
import itertools

import matplotlib.pyplot as plt
import polars as pl
import pytest

import hedgerow
from hedgerow import DecisionTreeClassifier, DecisionTreeRegressor


def test_text_names_levels_gaps_and_classes():
    frame = pl.DataFrame(
        {
            "sky": ["sun", "sun", "sun", "fog", "rain", "rain", None, "fog"],
            "wind": [1.0, 9.0, None, 2.0, 2.0, 9.0, 1.0, None],
        }
    )
    y = ["walk", "sail", "sail", "rest", "rest", "rest", "rest", "rest"]
    tree = DecisionTreeClassifier().fit(frame, y)
    assert sorted(tree.to_text().splitlines()) == [
        "sky = sun",
        "sky in {fog, rain} or missing: rest (100%), 5 rows",
        "|   wind <= 5: walk (100%), 1 row",
        "|   wind > 5 or missing: sail (100%), 2 rows",
    ]
    assert "sky = sun: sail (67%), 3 rows, 2 leaves below" in tree.to_text(max_depth=1)


@pytest.mark.parametrize(
    ("values", "left", "right"),
    [
        ([dt.date(2024, 1, 1), dt.date(2024, 1, 4)], "<= 2024-01-02", "> 2024-01-02"),
        (
            [dt.datetime(2024, 1, 1, 9), dt.datetime(2024, 1, 1, 10)],
            "<= 2024-01-01 09:30:00 UTC",
            "> 2024-01-01 09:30:00 UTC",
        ),
        ([False, True], "is false", "is true"),
        ([True, None], "is present", "is missing"),
        (["x,1", "y:2"], '= "x,1"', '= "y:2"'),
        (["", "\x1b[2J\n"], '= ""', '= "\\u001b[2J\\n"'),
    ],
)
def test_conditions_are_in_the_columns_own_terms(values, left, right):
    tree = DecisionTreeRegressor().fit(pl.DataFrame({'a, [b] "ж"': values}), [1, 2.5])
    assert tree.to_text() == f'a, [b] "ж" {left}: 1, 1 row\na, [b] "ж" {right}: 2.5, 1 row'


def test_a_lone_leaf_and_given_names():
    assert DecisionTreeRegressor().fit([[1], [2]], [3, 3]).to_text() == "3, 2 rows"
    assert (
        DecisionTreeRegressor()
        .fit([[1], [2]], [3, 4])
        .to_text(feature_names=["age"])
        .startswith("age <= 1.5")
    )


def test_plot_boxes_fit_and_do_not_overlap(credit_csv):
    table = hedgerow.read_table(credit_csv).rename(
        {"checking_status": r"$\frac{ <b> " + "long name " * 9 + "$"}
    )
    ax = (
        DecisionTreeClassifier(random_state=0)
        .fit(table.drop("class"), table["class"])
        .plot(max_depth=3)
    )
    ax.figure.savefig(io.BytesIO(), format="png")
    boxes = [text.get_bbox_patch().get_window_extent() for text in ax.texts]
    plt.close(ax.figure)
    assert len(boxes) == 15
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.get_points())


def test_forty_leaves_with_long_labels_stay_legible(credit_csv):
    table = hedgerow.read_table(credit_csv)
    X = table.drop("class").rename(lambda name: f"{name} of the applicant when last asked")
    tree = hedgerow.C45Classifier(min_cases=11).fit(X, table["class"])
    ax = tree.plot()
    ax.figure.savefig(io.BytesIO(), format="png")
    boxes = [text.get_bbox_patch().get_window_extent() for text in ax.texts]
    plt.close(ax.figure)
    assert len(boxes) > tree.get_n_leaves() >= 35
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert min(text.get_size() for text in ax.texts) >= 8
    assert not any("…" in text.get_text() or "below" in text.get_text() for text in ax.texts)


def test_graphviz_source_keeps_the_users_text_as_text():
    frame = pl.DataFrame({'a"] \\N': ["&lt;", "b", "c"] * 2})
    source = hedgerow.ID3Classifier().fit(frame, ["x", "y", "z"] * 2).to_graphviz()
    assert r'''[label="a\"] \\N = &amp;lt;\nx (100%), 2 rows"''' in source
    assert source.count("0 -> ") == 3

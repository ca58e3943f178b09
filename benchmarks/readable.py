"""C4.5, C5.0 and rule sets: accuracy beside recorded J48 and C5.0 results, and speed beside J48."""

import json
import subprocess
import tempfile
from pathlib import Path
from statistics import mean

import numpy as np
import polars as pl
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from datasets import whole_table
from hedgerow import C45Classifier, C50Classifier, RuleSetClassifier
from measuring import median_seconds, print_header, print_row

WEKA = Path("/usr/share/java/weka.jar")  # Debian's `weka`. The timer also needs a JDK.
TIMER = """
public class Timer {
    public static void main(String[] paths) throws Exception {
        var file = new java.io.BufferedReader(new java.io.FileReader(paths[0]));
        var rows = new weka.core.Instances(file);
        rows.setClassIndex(rows.numAttributes() - 1);
        for (int run = 0; run < 4; run++) {
            long started = System.nanoTime();
            new weka.classifiers.trees.J48().buildClassifier(rows);
            System.out.println((System.nanoTime() - started) / 1e9);
        }
    }
}
"""


def accuracy(folder):
    """The references lie in `reference/`, beside the folder of tables."""
    j48, c50 = (
        json.loads((folder.parent / "reference" / f"{name}.json").read_text())
        for name in ("j48", "c50")
    )
    print_header(
        "Ten-fold accuracy and size, each beside the reference's",
        "Set",
        "C4.5",
        "Leaves",
        "Rules",
        "Conditions",
        "C5.0, 10 trials",
    )
    lines = []
    for name, recorded in c50["results"].items():
        X, y = whole_table(folder, name)
        X, tree = X.drop(c50["dropped_columns"].get(name, [])), j48["results"][name]["pruned"]
        lines.append(
            [
                (_ten_fold(C45Classifier(), X, y), tree["cv_accuracy"]),
                (C45Classifier().fit(X, y).get_n_leaves(), tree["leaves"]),
                (_ten_fold(RuleSetClassifier(), X, y), recorded["rules_cv_accuracy"]),
                (
                    sum(len(rule.conditions) for rule in RuleSetClassifier().fit(X, y).rules_),
                    recorded["total_conditions"],
                ),
                (_ten_fold(C50Classifier(trials=10), X, y), recorded["boosted10_cv_accuracy"]),
            ]
        )
        print_row(name, *(f"{ours:.4g} / {theirs:.4g}" for ours, theirs in lines[-1]))
    print_row("mean", *(f"{ours:.4g} / {theirs:.4g}" for ours, theirs in np.mean(lines, axis=0)))


def speed(folder):
    print_header(
        "C4.5 and rules, on all rows",
        "Set",
        "C4.5 (s)",
        "J48",
        "Ratio",
        "Rules (s)",
        "In fits of C4.5",
    )
    for name in ("adult", "letter", "covertype_50k"):
        X, y = whole_table(folder, name)
        tree, rules = (
            median_seconds(model.fit, X, y, repeats=5)
            for model in (C45Classifier(), RuleSetClassifier())
        )
        peer = ["not installed", ""]
        if WEKA.exists():
            theirs = _j48_seconds(X, y)
            peer = [f"{theirs:.2f}", f"{theirs / tree:.0f}"]
        print_row(name, f"{tree:.3f}", *peer, f"{rules:.3f}", f"{rules / tree:.1f}")

    print_header(
        "Rules on more rows of adult, drawn at random", "Rows", "Seconds", "Times the last"
    )
    (X, y), last = whole_table(folder, "adult"), None
    order = np.random.default_rng(0).permutation(10 * len(y)) % len(y)
    for rows in (
        np.random.default_rng(0).permutation(len(y))[: len(y) // 10],
        np.arange(len(y)),
        order,
    ):
        time = median_seconds(RuleSetClassifier().fit, X[rows], y[rows], repeats=3)
        print_row(f"{len(rows):,}", f"{time:.3f}", f"{time / last:.1f}" if last else "")
        last = time


def _ten_fold(model, X, y):
    folds = np.empty(len(y), int)
    folds[np.random.default_rng(0).permutation(len(y))] = np.arange(len(y)) % 10
    return np.mean(cross_val_predict(model, X, y, cv=PredefinedSplit(folds)) == y)


def _j48_seconds(X, y):
    """Its build alone, after a first one that warms the JVM."""
    table = X.with_columns(target=pl.Series(y.astype(str)))
    is_text = [dtype == pl.String for dtype in table.dtypes]
    table = table.with_columns(pl.col(pl.String).rank("dense"))
    kinds = (
        "{" + ",".join(map(str, range(1, column.max() + 1))) + "}" if text else "numeric"
        for column, text in zip(table, is_text, strict=True)
    )
    header = [
        "@relation rows",
        *(f"@attribute x{at} {kind}" for at, kind in enumerate(kinds)),
        "@data",
        "",
    ]
    with tempfile.TemporaryDirectory() as folder:
        source, rows = Path(folder, "Timer.java"), Path(folder, "rows.arff")
        source.write_text(TIMER)
        rows.write_text("\n".join(header) + table.write_csv(include_header=False, null_value="?"))
        times = subprocess.check_output(["java", "-cp", WEKA, source, rows], text=True).split()
    return mean(map(float, times[1:]))

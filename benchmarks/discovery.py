"""The verbs without a target, beside mlxtend and scikit-learn, and on large inputs."""

import functools
import tempfile
import time
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
from sklearn.ensemble import IsolationForest
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import hedgerow
from commands import seconds_and_megabytes
from datasets import clean_array, whole_table
from hedgerow.discover.clustering import METHODS
from hedgerow.errors import Notice
from measuring import median_seconds, print_header, print_row, seconds


def associate(data, n_rounds):
    """Ours starts from the lists of items. mlxtend is handed its table of truth values."""
    from mlxtend import frequent_patterns
    from mlxtend.preprocessing import TransactionEncoder

    def of_table(name):
        rows = pl.read_csv(data / name, infer_schema=False).to_dicts()
        return [[f"{key}={value}" for key, value in own.items() if value] for own in rows]

    groceries = [own.split(",") for own in (data / "groceries.txt").read_text().splitlines()]
    columns = ("Set", "Support", "Itemsets", "Rules", "Seconds", "mlxtend's fastest", "Ratio")
    print_header("Association rules, at a confidence of 0.8", *columns, "Ratio, itemsets alone")
    for name, baskets, support in (
        ("groceries", groceries, 0.001),
        ("vote", of_table("vote.csv"), 0.15),
        ("german_credit", of_table("german_credit.csv"), 0.1),
    ):
        encoder = TransactionEncoder().fit(baskets)
        marks, theirs = pd.DataFrame(encoder.transform(baskets), columns=encoder.columns_), {}

        def mine(baskets=baskets, support=support):
            return hedgerow.associate(baskets, support=support, confidence=0.8, max_right=99)

        found, ours = mine(), median_seconds(mine, repeats=2 * n_rounds)
        for method, options in (("fpgrowth", {}), ("apriori", {"low_memory": True}), ("hmine", {})):
            start = time.perf_counter()
            itemsets = getattr(frequent_patterns, method)(marks, support, **options)
            theirs[method] = time.perf_counter() - start
        start, best = time.perf_counter(), min(theirs, key=theirs.get)
        itemsets = itemsets.astype({"support": float})
        rules = frequent_patterns.association_rules(itemsets, len(marks), min_threshold=0.8 - 1e-9)
        whole = theirs[best] + time.perf_counter() - start
        assert (len(itemsets), len(rules)) == (found.itemsets, len(found.table))
        alone = median_seconds(
            lambda own=baskets, least=support: hedgerow.associate(own, support=least, confidence=1),
            repeats=2 * n_rounds,
        )
        figures = f"{ours:.3f}", f"{whole:.2f} ({best})", f"{whole / ours:.0f}"
        sizes = f"{found.itemsets:,}", f"{len(rules):,}"
        print_row(name, support, *sizes, *figures, f"{theirs[best] / alone:.0f}")


def outliers(data, n_rounds):
    """Ours is the whole verb on a frame, with its odd columns. scikit-learn gets a clean array."""
    frame, labels = whole_table(data, "kddcup99")
    classes, counts = np.unique(labels, return_counts=True)
    is_attack = labels != ("normal" if "normal" in classes else classes[np.argsort(counts)[-2]])
    is_kept = ~is_attack | (np.random.default_rng(0).random(len(labels)) < 0.008)
    columns = ("Rows", "Attacks", "Seconds", "scikit-learn", "Ratio", "ROC AUC", "scikit-learn")
    print_header("Isolation forest on kddcup99: fit and score", *columns)
    for table, truth in ((frame, is_attack), (frame.filter(is_kept), is_attack[is_kept])):
        cells, runs = clean_array(table).astype(np.float32), []
        hedgerow.outliers(table[:2000])
        for seed in range(7 * n_rounds):  # one seed's area is off by about 0.01
            start = time.perf_counter()
            ours, middle = hedgerow.outliers(table, seed=seed).scores, time.perf_counter()
            with joblib.parallel_config("threading", n_jobs=-1):
                peer = IsolationForest(n_jobs=-1, random_state=seed).fit(cells)
                theirs, end = -peer.score_samples(cells), time.perf_counter()
            areas = (roc_auc_score(truth, own) for own in (ours, theirs))
            runs.append((middle - start, end - middle, *areas))
        (ours, theirs), areas = np.median(runs, axis=0)[:2], np.mean(runs, axis=0)[2:]
        times = f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"
        print_row(
            f"{len(table):,}", f"{truth.mean():.0%}", *times, *(f"{own:.3f}" for own in areas)
        )


def cluster(data, n_rounds, n_rows=300_000):
    """The whole command, from and to CSV, with its report."""
    rng = np.random.default_rng(0)
    truth = rng.choice(5, n_rows, p=[0.4, 0.3, 0.2, 0.07, 0.03])
    cells = (rng.normal(0, 8, (5, 8))[truth] + rng.normal(size=(n_rows, 8))) * 10.0 ** np.arange(
        -3, 5
    )
    tables = {
        "five groups": pl.DataFrame(cells),
        "flights": whole_table(data, "flights")[0][:n_rows],
    }
    print_header(f"cluster on {n_rows:,} rows", "Table", "Method", "Seconds", "MB", "Adjusted Rand")
    with tempfile.TemporaryDirectory() as folder:
        path, out, page = (Path(folder, own) for own in ("in.csv", "out.csv", "page.html"))
        for name, table in tables.items():
            table.write_csv(path)
            for method in METHODS:
                options = "--method", method, "--out", out, "--report", page
                taken, peak = seconds_and_megabytes("cluster", path, *options)
                rand = adjusted_rand_score(truth, pl.read_csv(out)["cluster"])
                print_row(name, method, f"{taken:.1f}", peak, f"{rand:.3f}" * (name != "flights"))


def plan(data, n_rounds, side=317):
    """Four actions in each state, with three outcomes each."""
    rng, n_states = np.random.default_rng(0), side * side
    state, action, slip = np.indices((n_states - 1, 4, 3)).reshape(3, -1)
    steps = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])[(action + slip - 1) % 4]
    row, column = (np.transpose(np.divmod(state, side)) + steps).clip(0, side - 1).T
    ends = row * side + column
    shared = {"state": state, "action": action, "probability": np.array([0.1, 0.8, 0.1])[slip]}
    print_header(f"plan for {n_states:,} states", "Process", "Discount", "policy, s", "value, s")
    warnings.simplefilter("ignore", Notice)
    for name, targets, rewards, discounts in (
        (
            "random",
            rng.integers(n_states, size=len(state)),
            rng.normal(size=len(state)),
            (0.95, 0.999),
        ),
        ("grid, with a cost for each step", ends, -1.0, (0.99, 1)),
        ("grid, with one far reward", ends, 1.0 * (ends == n_states - 1), (0.99, 1)),
    ):
        table = pl.DataFrame(shared).with_columns(next_state=targets, reward=rewards)
        for discount in discounts:
            times = (
                seconds(functools.partial(hedgerow.plan, table, discount=discount, method=own))
                for own in ("policy", "value")
            )
            print_row(name, discount, *(f"{own:.1f}" for own in times))

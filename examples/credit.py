"""Credit decisions with unequal costs: from a file, through rules, to SQL."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
from sklearn.model_selection import cross_val_predict

import hedgerow

out = Path("build/credit")
out.mkdir(parents=True, exist_ok=True)

loans = hedgerow.read_table("demo/credit.csv").drop("personal_status", "age", "foreign_worker")
costs = {("bad", "good"): 5}  # the cost of lending to a bad risk. Refusing a good one costs 1.

# 1. The model that costs least.
model = hedgerow.train(
    loans,
    target="class",
    costs=costs,
    metric="cost",
    export_to="sql",
    effort="quick",
    out=out / "credit.hedgerow",
    report=out / "report.html",
)
print(model, end="\n\n")

# 2. A few rules that a person can apply, and what they cost on rows that they have not seen.
rows, truth = loans.drop("class"), loans["class"].to_numpy()
rules = hedgerow.RuleSetClassifier(costs=costs, condition_price=3).fit(rows, truth)
guesses = cross_val_predict(rules, rows, truth, cv=5)
bills = np.where(truth == "bad", 5, 1) * (guesses != truth)
print(rules.to_text(), f"The rules' mean cost is {bills.mean():.3f}.", sep="\n\n", end="\n\n")

# 3. The reasons for two decisions.
applicants = hedgerow.read_table("demo/applicants.csv").with_row_index("id")
print(hedgerow.explain(model, applicants[:2]), end="\n\n")

# 4. Both as SQL, which must decide as they do.
with closing(sqlite3.connect(":memory:")) as database:
    database.execute(f"CREATE TABLE applicants ({', '.join(applicants.columns)})")
    places = ", ".join("?" * applicants.width)
    database.executemany(f"INSERT INTO applicants VALUES ({places})", applicants.rows())
    for name, fitted in {"model": model, "rules": rules}.items():
        query = hedgerow.export(
            fitted, out=out / f"{name}.sql", dialect="sqlite", table="applicants", carry="id"
        )
        decisions = [decision for _, decision, *_ in sorted(database.execute(query))]
        assert decisions == list(fitted.predict(applicants))
        print(f"{name}.sql lends to {decisions.count('good')} of {len(decisions)} applicants.")

"""The verbs without a target: `cluster`, `outliers`, `reduce`, `associate` and `plan`."""

from typing import Annotated, Any

import typer

from hedgerow.cli.arguments import AsJson, Data, Jobs, Report, option
from hedgerow.cli.findings import Ignore, Out, Save, Seed, flag, run


def cluster(
    data: Data,
    method: Annotated[
        str, option("NAME", "kmeans, cmeans, hierarchical, dbscan or hdbscan.")
    ] = "kmeans",
    k: Annotated[
        int | None, typer.Option("--k", "-k", metavar="N", help="Clusters.", show_default="chosen")
    ] = None,
    out: Out = None,
    save: Save = None,
    report: Report = None,
    ignore: Ignore = None,
    all_columns: Annotated[
        bool, flag("--all-columns", "Keep columns that are unrelated to all others.")
    ] = False,
    radius: Annotated[
        float | None, option("R", "For dbscan, in standard deviations.", "chosen")
    ] = None,
    min_size: Annotated[
        int | None, option("N", "The fewest rows in a dense cluster.", "1% of them")
    ] = None,
    linkage: Annotated[str | None, option("NAME", "average, complete or single.", "ward")] = None,
    fuzziness: Annotated[float | None, option("M", "For cmeans, above 1.", "2 or less")] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    **overrides: Any,
) -> None:
    """Find groups of alike rows, and describe each."""
    run("cluster", locals())


def outliers(
    data: Data,
    method: Annotated[str, option("NAME", "forest, or lof for local outlier factor.")] = "forest",
    share: Annotated[
        float | None, option("S", "The share of rows to flag.", "those that stand out")
    ] = None,
    out: Out = None,
    save: Save = None,
    report: Report = None,
    ignore: Ignore = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    as_json: AsJson = False,
    **overrides: Any,
) -> None:
    """Score how odd each row is, and name the columns that make it so."""
    run("outliers", locals())


def reduce(
    data: Data,
    method: Annotated[str, option("NAME", "pca, lda, factor or tsne.")] = "pca",
    components: Annotated[int | None, option("N", "Coordinates for each row.", "chosen")] = None,
    target: Annotated[str | None, option("COL", "The classes for lda. It is no input.")] = None,
    colour: Annotated[
        str | None, typer.Option("--colour", "--color", metavar="COL", help="Colours the plot.")
    ] = None,
    out: Out = None,
    report: Report = None,
    ignore: Ignore = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    **overrides: Any,
) -> None:
    """Give each row a few coordinates in place of its many columns."""
    run("reduce", locals())


def associate(
    data: Data,
    support: Annotated[
        float | None, option("S", "The least share of baskets that hold a rule.", "chosen")
    ] = None,
    confidence: Annotated[float, option("C", "How often a rule must be right.")] = 0.5,
    out: Out = None,
    report: Report = None,
    max_length: Annotated[int | None, option("N", "The most items in a rule.", "any")] = None,
    max_right: Annotated[int, option("N", "The most items on its right side.")] = 1,
    layout: Annotated[str | None, option("NAME", "baskets, long or table.", "found")] = None,
    basket: Annotated[str | None, option("COL", "In a long table, the basket's key.")] = None,
    item: Annotated[str | None, option("COL", "In a long table, the item.")] = None,
    ignore: Ignore = None,
    as_json: AsJson = False,
    **overrides: Any,
) -> None:
    """Find rules of which items go together. A .txt file has one basket a line."""
    run("associate", locals())


def plan(
    data: Annotated[
        str,
        typer.Argument(
            metavar="TRANSITIONS",
            help="A table of state, action, next_state, probability and reward.",
        ),
    ],
    discount: Annotated[
        float | None, option("G", "The worth of a reward one step later.", "0.95; 1 with --horizon")
    ] = None,
    horizon: Annotated[int | None, option("N", "Stop after this many steps.", "never")] = None,
    method: Annotated[str, option("NAME", "policy or value iteration.")] = "policy",
    terminal: Annotated[
        list[str] | None, option("STATE", "A state that ends it. Repeatable.")
    ] = None,
    log: Annotated[bool, flag("--log", "Each row is one observed step.")] = False,
    all_steps: Annotated[bool, flag("--all-steps", "With --horizon, give every step.")] = False,
    out: Out = None,
    report: Report = None,
    as_json: AsJson = False,
    **overrides: Any,
) -> None:
    """Find the best action in each state of a Markov decision process."""
    run("plan", locals())

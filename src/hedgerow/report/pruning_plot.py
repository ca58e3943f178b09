"""Training and validation error against the size of a tree."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from hedgerow.engine.arrays import Floats


def plot_curve(curve: dict[str, Floats], chosen: int, error_name: str, ax: Axes | None) -> Axes:
    if ax is None:
        ax = plt.figure(figsize=(7, 4.2), layout="constrained").add_subplot()
    sizes, errors, spread = curve["n_leaves"], curve["validation_error"], curve["standard_error"]
    ax.plot(sizes, curve["train_error"], ".-", markersize=4, label="training")
    (line,) = ax.plot(sizes, errors, ".-", markersize=4, label="validation, ± 1 standard error")
    ax.fill_between(
        sizes, errors - spread, errors + spread, color=line.get_color(), alpha=0.2, linewidth=0
    )
    leaves = f"{sizes[chosen]:,.0f} {'leaf' if sizes[chosen] == 1 else 'leaves'}"
    label = f"smallest within 1 standard error: {leaves}"
    ax.axvline(sizes[chosen], color="0.4", linestyle="--", linewidth=1, label=label)
    ax.set(xscale="log", xlabel="leaves", ylabel=error_name)
    ax.set_ylim(bottom=0)
    ax.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5)),
        major_formatter=StrMethodFormatter("{x:,.0f}"),
        minor_formatter=NullFormatter(),
    )
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(edgecolor="none", framealpha=0.95)
    return ax

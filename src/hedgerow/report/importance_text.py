"""Columns' importances as a list with bars."""

from hedgerow.errors import counted, printable

_BAR_CHARACTERS, _MOST_LINES = 30, 40


def importance_text(importances: dict[str, float]) -> str:
    """For shares in falling order."""
    shown = [(printable(name), share) for name, share in importances.items() if share > 0][
        :_MOST_LINES
    ]
    if not shown:
        return "The model uses no column."
    width, lines = max(len(name) for name, _ in shown), ["Importance"]
    largest = max(share for _, share in shown)
    for name, share in shown:
        bar = "#" * round(_BAR_CHARACTERS * share / largest)
        lines.append(f"  {name:{width}}  {share:6.1%}  {bar}".rstrip())
    if rest := list(importances.values())[len(shown) :]:
        lines.append(f"  {counted(len(rest), 'other column')}: {sum(rest):.1%}")
    return "\n".join(lines)

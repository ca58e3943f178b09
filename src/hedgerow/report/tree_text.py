"""A tree as indented text."""

from hedgerow.report.tree_words import TreeWords


def tree_text(words: TreeWords, max_depth: int | None = None) -> str:
    table, lines = words.table, []
    waiting = [(0, 0, "")]  # a stack, since a tree may be deeper than Python can recurse
    while waiting:
        node, depth, line = waiting.pop()
        if table.is_leaf[node] or depth == max_depth:
            rest = "" if table.is_leaf[node] else f", {words.hidden(node)}"
            lines.append(
                f"{line}{': ' if line else ''}{words.answer(node)}, {words.size(node)}{rest}"
            )
            continue
        if line:
            lines.append(line)
        start, (left, right) = "|   " * depth + words.column(node), words.sides(node)
        waiting.append((table.lefts[node] + 1, depth + 1, f"{start} {right}"))
        waiting.append((table.lefts[node], depth + 1, f"{start} {left}"))
    return "\n".join(lines)

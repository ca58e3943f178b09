"""Reading printed trees and rules as a person would, with no help from the package."""

import datetime as dt
import json
import re

_LEVEL = re.compile(r'"(?:[^"\\]|\\.)*"|[^,{}"\s][^,{}"]*')


def holds(condition, row):
    """`row` maps column names, which are single words, to values or None."""
    name = next(word for word in condition.split() if word in row)
    value = row[name]
    if value is None or condition == f"{name} is missing":
        return value is None and condition.endswith(" missing")
    before, test = condition.removesuffix(" or missing").split(f"{name} ", 1)
    sign, _, other = test.partition(" ")
    if other.startswith("any known level"):
        return value not in map(_unquoted, _LEVEL.findall(other.partition(" but ")[2]))
    if sign == "is":
        return other == "present" or value == (other == "true")
    if sign in ("=", "in"):
        return value in map(_unquoted, _LEVEL.findall(other))
    is_above = not before or value > _like(value, before.removesuffix(" < "))
    return is_above and (value <= _like(value, other)) == (sign == "<=")


def by_rules(text, row):
    for rule in text.split("\n\n"):
        lines = [line.strip().partition(" ") for line in rule.splitlines()[1:]]
        if lines and all(holds(condition, row) for _, _, condition in lines[:-1]):
            return _unquoted(lines[-1][2])
    raise AssertionError("there is no default")


def by_tree(text, row):
    depth = 0
    for line in text.split("\n\n")[0].splitlines():
        own = line.removeprefix("|   " * depth)
        if own.startswith("|"):
            continue
        leaf = re.fullmatch(r"(?:(.*): )?(\S+)(?: \(\d+%\))?, [\d.,]+ rows?", own)
        condition = leaf[1] if leaf else own
        if not condition or holds(condition, row):
            if leaf:
                return leaf[2]
            depth += 1
    raise AssertionError("no branch takes the row")


def _unquoted(text):
    return json.loads(text) if text.startswith('"') else text


def _like(value, text):
    return (
        type(value).fromisoformat(text.removesuffix(" UTC"))
        if isinstance(value, dt.date)
        else float(text)
    )

"""Settling a column's decimal mark or date order, from its own cells and then from the others'."""

from collections.abc import Iterable

from hedgerow.errors import HedgerowError
from hedgerow.tables.parsing.cells import Evidence
from hedgerow.tables.parsing.dates import Dates
from hedgerow.tables.parsing.numbers import MARKS, Numbers
from hedgerow.tables.sources.source import Source

MEANINGS = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
    "ymd": "the year first",
}


def given_convention(parsed: Numbers | Dates, source: Source) -> str | None:
    return source.options.decimal if isinstance(parsed, Numbers) else source.options.date_order


def agreed(conventions: Iterable[str | None], parsed: Numbers | Dates) -> str | None:
    """The one convention, of the kind that this column needs, on which other columns agree."""
    found = {own for own in conventions if own and (own in MARKS) == isinstance(parsed, Numbers)}
    return found.pop() if len(found) == 1 else None


def settle(name: str, parsed: Numbers | Dates, source: Source, *hints: str | None) -> str | None:
    """None where the column reads the same under any. An ambiguous column is refused."""
    evidence = parsed.evidence
    if given := given_convention(parsed, source):
        return given
    if evidence.unlikely and evidence.unlikely in hints:
        return evidence.unlikely
    if evidence.clash and (evidence.doubtful or isinstance(parsed, Dates)):
        raise ambiguity(
            name, parsed, source, f'has both "{evidence.clash[0]}" and "{evidence.clash[-1]}"'
        )
    if evidence.proven or not evidence.doubtful:
        return evidence.proven
    for hint in (*hints, _custom(parsed, evidence, source)):
        if hint in evidence.suited:
            return hint
    raise ambiguity(name, parsed, source, f'has values such as "{evidence.doubtful}"')


def _custom(parsed: Numbers | Dates, evidence: Evidence, source: Source) -> str | None:
    """What nearly everyone means, where the file proves nothing."""
    if isinstance(parsed, Dates):
        is_dotted = parsed.have("has_dots") and "ymd" not in evidence.suited
        return source.date_order or ("dmy" if is_dotted else None)
    is_point, is_euros = "," not in (evidence.doubtful or ""), "€" in parsed.units
    if parsed.units.keys() & {"$", "£"} or (source.separator == "," and not is_euros):
        return "."
    if parsed.look_whole:
        return "," if is_point else "."
    return "." if is_point and source.separator is None and not is_euros else None


def ambiguity(name: str, parsed: Numbers | Dates, source: Source, finding: str) -> HedgerowError:
    if isinstance(parsed, Numbers):
        cause, options = "decimals and thousands", "--decimal point or --decimal comma"
    else:
        has_years = "ymd" in parsed.evidence.suited
        cause = "day, month and year" if has_years else "day and month"
        options = (
            "--date-order dmy, mdy or ymd" if has_years else "--date-order dmy or --date-order mdy"
        )
    return HedgerowError(
        f'Column "{name}" of {source.name} {finding}, so {cause} cannot be told apart. '
        f"Give {options}."
    )

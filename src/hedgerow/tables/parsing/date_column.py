"""Deciding whether a column that is mostly dates is one of dates, and reading it."""

from hedgerow.tables.parsing.conventions import MEANINGS, settle
from hedgerow.tables.parsing.dates import FIRST_YEAR, Dates
from hedgerow.tables.parsing.strays import FEW_WORDS, SOME, Strays
from hedgerow.tables.parsing.typed_column import Draft, TypedColumn
from hedgerow.tables.schema import Notation

_FEW_DAYS = 12  # with more values than this, a date's first part is hardly a year


def date_column(draft: Draft, dates: Dates, hint: str | None) -> TypedColumn | None:
    """`hint` is the order of the file's other dates."""
    as_dates = dates.values_in_any_order()
    others, evidence = Strays(draft.cells, as_dates), dates.evidence
    if not draft.asked and others.share > SOME and len(others.texts) > FEW_WORDS:
        draft.keep_as_labels(others, "date")
        return None
    order, given = settle(draft.name, dates, draft.source, hint), draft.source.options.date_order
    values = as_dates if dates.is_plain and not given else dates.values(order or evidence.suited[0])
    strays = Strays(draft.cells, values)
    if given and strays.share - others.share > SOME and not evidence.clash:
        raise draft.error(
            f"has {strays.first(draft.place)}, which cannot have {MEANINGS[given]}. "
            "Change --date-order, or leave it out."
        )
    if order and evidence.doubtful and not (evidence.proven or given):
        draft.notices.append(
            f'is read with {MEANINGS[order]}, which dates such as "{evidence.doubtful}" do not '
            "prove. --date-order changes that."
        )
    elif evidence.unlikely and not given and dates.odd["a"].n_unique() <= _FEW_DAYS:
        draft.notices.append(
            f"is read with {MEANINGS[order or evidence.suited[0]]}, though its dates could start "
            "with the year. --date-order changes that."
        )
    if dates.have("has_short_year") and not values.dt.year().is_between(1970, 2029).all():
        draft.notices.append(f"has two-digit years, read as {FIRST_YEAR} to {FIRST_YEAR + 99}.")
    if dates.mix_zones:
        draft.notices.append("has times with and without a zone. Those without are taken as UTC.")
    draft.make_gaps(strays, "a date")
    return draft.finish(values, Notation(order))

"""Columns that stay text: categories, codes, identifiers and free text."""

import re
from typing import cast

import polars as pl

from hedgerow.errors import listed
from hedgerow.tables.parsing.cells import sample
from hedgerow.tables.spellings import AS_FORMULA, INVISIBLE, appearance, same_labels

_FEWEST_ROWS = 20  # with fewer, values may all differ by chance
_MOST_ROWS_SEEN = 50_000
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|\p{Thai}{1,5}|\S*\p{L}\S*"
_KEY_NAME = re.compile(
    r"(?i:(^|[\W_])(u?u?id|guid|key|no|nr|number|ref|serial|pk)\.?$|^id[\W_])"
    r"|(?i:^(row|user|customer|patient|record)id$)|[a-z](I[Dd]|No|Key|Number)$"
)
_COUNTER_NAME = re.compile(  # these may also name a measurement
    r"(?i)(^|[\W_])(num|index|idx|row)\.?$|^(unnamed: 0|column_1|__index_level_0__|#)$"
)
_MANY_LABELS = 1000
_ONE_CASE = (r"^[A-Z0-9_/-]+$", r"^[a-z0-9_/-]+$")
_MEASURE_NAME = re.compile(
    r"(?i)^[a-z]_?\d*$|year|month|week|day|hour|time|period|step|epoch|age$|rank|size|value|dose"
    r"|count|amount|level|score|feature|price"
)


def tidy(cells: pl.Series) -> pl.Series:
    """Without outer or invisible spaces, in composed Unicode, and with a gap for a blank."""
    may_change = cells.str.contains(r'^$|^\s|^="|\s$|[^\t-~]')
    if not may_change.any():
        return cells
    tidied = (
        cells.filter(may_change)
        .str.replace_all(f"[{INVISIBLE}]", "")
        .str.replace_all(r"\p{Zs}", " ")
        .str.strip_chars()
        .str.replace(AS_FORMULA, "$1")
        .str.normalize("NFC")
        .replace("", None)
    )
    return cells.clone().scatter(may_change.arg_true(), tidied)


def text_role(cells: pl.Series) -> str:
    """`text` for sentences, `identifier` where nearly all values differ, or else `category`."""
    seen = cells.gather_every(len(cells) // _MOST_ROWS_SEEN | 1).drop_nulls()
    n_distinct = seen.n_unique()
    if n_distinct < _FEWEST_ROWS:
        return "category"
    n_words = sample(seen).str.count_matches(_WORD).mean()
    assert isinstance(n_words, float)
    if n_words >= 6 or (n_words >= 3 and n_distinct >= 0.3 * len(seen)):
        return "text"
    if n_distinct < 0.95 * len(seen):
        return "category"
    if n_words >= 2.25:
        return "text"
    n_in_all = n_distinct if len(seen) == cells.count() else cast(int, cells.approx_n_unique())
    return "identifier" if n_in_all > 0.9 * cells.count() else "category"


def is_named_as_key(name: str) -> bool:
    return bool(_KEY_NAME.search(name))


def are_row_numbers(name: str, numbers: pl.Series) -> bool:
    """Whole numbers that all differ, and that count the rows or have a name such as `id`."""
    if len(numbers) < _FEWEST_ROWS or not numbers.dtype.is_integer():
        return False
    if is_named_as_key(name) or _COUNTER_NAME.search(name):
        present = numbers.drop_nulls()
        return len(present) >= _FEWEST_ROWS and present.n_unique() >= 0.95 * len(present)
    if numbers.has_nulls() or numbers[-1] - numbers[0] != len(numbers) - 1:
        return False
    return not _MEASURE_NAME.search(name) and bool((numbers.diff() == 1).all())


def as_labels(
    name: str | None, cells: pl.Series, keeps_case: bool = False
) -> tuple[pl.Series, list[str]]:
    """Each label in its commonest spelling, and notices of what was joined or kept apart.

    `name` is that of a column which takes --type.
    """
    if len(cells) > _MOST_ROWS_SEEN and _are_plain_keys(cells):
        return cells, []
    written = cells.unique().drop_nulls()
    tidied = tidy(written)
    if not tidied.equals(written):
        cells = cells.replace(written, tidied)
    same, apart = same_labels(_close_to_another(tidied.drop_nulls().unique()))
    if keeps_case:
        same, apart = [group for group in same if len(set(map(appearance, group))) == 1], []
    notices = []
    if same:
        counts = dict(cells.alias("label").value_counts().iter_rows())
        usual: dict[str, str] = {}
        for group in same:
            commonest = max(group, key=lambda label: (counts[label], label))
            usual |= {label: commonest for label in group if label != commonest}
        cells = cells.replace(usual)
        examples = ", ".join(f'"{rare[:60]}" is "{usual[rare][:60]}"' for rare in sorted(usual)[:3])
        notices.append(
            f"has labels that differ only in letter case or spelling, which are joined: {examples}"
            f"{' and others' * (len(usual) > 3)}."
            + f' To keep them apart, give --type "{name}=code".'
            * (name is not None)
        )
    if apart:
        notices.append(
            f"has codes that differ only in letter case, kept apart: {listed(apart[0])}."
        )
    return cells, notices


def _are_plain_keys(cells: pl.Series) -> bool:
    """Millions of keys in one letter case have nothing to join, and are slow to tell apart."""
    probe = sample(cells)
    return 2 * probe.n_unique() > len(probe) and any(
        probe.str.contains(own).all() and cells.str.contains(own).all() for own in _ONE_CASE
    )


def _close_to_another(labels: pl.Series) -> pl.Series:
    """Of many labels, only those need a closer look that share their letters and digits."""
    if len(labels) <= _MANY_LABELS:
        return labels
    letters = labels.str.normalize("NFKC").str.to_uppercase().str.replace_all(r"[^\p{L}\p{N}]", "")
    return labels.filter(letters.is_duplicated())

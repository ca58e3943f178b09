"""Weka's ARFF, dense or sparse. The header states each column's type."""

import re
from collections.abc import Iterator

import polars as pl

from hedgerow.errors import HedgerowError, counted
from hedgerow.tables.sources.decoding import Chunk
from hedgerow.tables.sources.source import Batch, Source

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|[a-z]+)(.*)")
_TOKEN = re.compile(rf"{_QUOTED}|[{{}}%]|[^\s,{{}}%]+")
_ESCAPE, _ESCAPED = re.compile(r"\\(.)"), {"n": "\n", "r": "\r", "t": "\t"}
_TYPES = {"numeric": "number", "real": "number", "integer": "number", "{": "category"}
_BATCH_CELLS = 2_000_000


def read_arff(chunks: Iterator[Chunk], source: Source) -> Iterator[Batch]:
    source.format, source.is_untyped = "ARFF", True
    texts = (
        (line, text)
        for chunk in chunks
        for line, written in enumerate(chunk.text.splitlines(), chunk.first_line)
        if (text := written.decode().strip()) and not text.startswith("%")
    )
    zeros = _read_attributes(texts, source)
    rows: list[list[str | None]] = []
    lines: list[int] = []
    for line, text in texts:
        if len(rows) * len(zeros) > _BATCH_CELLS:
            yield _batch(rows, lines, zeros, source)
            rows, lines = [], []
        rows.append(_row(text, list(zeros.values()), line, source))
        lines.append(line)
    yield _batch(rows, lines, zeros, source)


def _batch(
    rows: list[list[str | None]], lines: list[int], zeros: dict[str, str | None], source: Source
) -> Batch:
    batch = Batch(pl.DataFrame(rows, dict.fromkeys(zeros, pl.String), orient="row"), lines)
    source.check_cells(batch)
    return batch


def _read_attributes(texts: Iterator[tuple[int, str]], source: Source) -> dict[str, str | None]:
    """Each column's name, and what a sparse row means by leaving it out."""
    zeros: dict[str, str | None] = {}
    for line, text in texts:
        if text.lower().startswith("@data") and zeros:
            return zeros
        if text.lower().startswith("@relation"):
            continue
        if not (attribute := _ATTRIBUTE.match(text)):
            raise source.error(line, "should declare an attribute, as in @attribute age numeric.")
        name, kind, rest = _value(attribute[1]) or "?", attribute[2].lower(), attribute[3]
        if name in zeros:
            raise source.error(line, f'declares "{name}" again. Rename one.')
        if kind not in (*_TYPES, "string", "date"):
            raise source.error(line, f'has type "{kind}". Use numeric, string, date or a list.')
        if kind != "string":
            source.declared[name] = _TYPES.get(kind, kind)
        if kind == "date" and (order := re.search(r"d.*M.*y|M.*d.*y", rest[:100])):
            source.date_order = "dmy" if order[0][0] == "d" else "mdy"
        first_level = _value([*_TOKEN.findall(rest), "?"][0]) if kind == "{" else None
        zeros[name] = "0" if _TYPES.get(kind) == "number" else first_level
        source.check_width(len(zeros))
    raise HedgerowError(f"{source.name} has no @data line. Add it after the attributes.")


def _row(text: str, zeros: list[str | None], line: int, source: Source) -> list[str | None]:
    tokens = _TOKEN.findall(text)
    tokens = tokens[: tokens.index("%")] if "%" in tokens else tokens
    if len(tokens) > 3 and (tokens[-3], tokens[-1]) == ("{", "}"):
        raise source.error(line, "has a weight, in braces. Make the weights a column.")
    if tokens[:1] != ["{"]:
        if len(tokens) != len(zeros):
            raise source.error(
                line,
                f"has {counted(len(tokens), 'value')}, and there are {len(zeros)} attributes. "
                "Write ? for a gap, and put quotes around a value with a space or a comma.",
            )
        return list(map(_value, tokens))
    places, values = tokens[1:-1:2], tokens[2:-1:2]
    is_sound = all(own.isdecimal() and len(own) < 9 and int(own) < len(zeros) for own in places)
    if not is_sound or len(places) != len(values) or tokens[-1] != "}":
        raise source.error(line, "is not a sparse row of these attributes, as in {0 5, 3 yes}.")
    for place, value in zip(places, values, strict=True):
        zeros[int(place)] = _value(value)
    return zeros


def _value(token: str) -> str | None:
    if len(token) > 1 and token[0] in "'\"" and token[-1] == token[0]:
        return _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1], escape[1]), token[1:-1])
    return None if token == "?" else token

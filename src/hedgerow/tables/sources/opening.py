"""Opening a file, a folder or standard input, and choosing its reader by what it holds."""

import contextlib
import gzip
import io
import itertools
import os
import re
import sys
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path

from hedgerow.errors import HedgerowError
from hedgerow.files import PathLike
from hedgerow.tables.options import ReadOptions
from hedgerow.tables.sources.arff import read_arff
from hedgerow.tables.sources.decoding import Chunk, text_chunks
from hedgerow.tables.sources.json_lines import read_json
from hedgerow.tables.sources.lists import has_lists, read_lists
from hedgerow.tables.sources.parquet import read_parquet, read_parquet_folder
from hedgerow.tables.sources.source import Batch, Source

STANDARD_INPUT = "-"

_BLOCK_BYTES = 1 << 22
_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1\x15", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(rb'(\s*+(//|```).*+)*+\s*+(\[\s*+)?\{\s*+["}]')
_ARFF = re.compile(rb"(?i)(\s*+%.*+)*+\s*+@relation\b")
_PAGE = re.compile(rb"(?i)\s*+<(\?xml|!doctype|html|table)\b")


def open_source(
    path: PathLike, options: ReadOptions
) -> tuple[Source, Generator[Batch, None, None]]:
    """There is always a first batch, though it may have no rows."""
    name = os.fspath(path)
    source = Source("standard input" if name == STANDARD_INPUT else name, options)
    return source, _batches(name, source)


def _batches(path: str, source: Source) -> Generator[Batch, None, None]:
    try:
        if path != STANDARD_INPUT and Path(path).is_dir():
            yield from read_parquet_folder(Path(path), source)
            return
        with _opened(path) as file:
            yield from _read(file, path, source)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise HedgerowError(
            f"Cannot unpack {source.name}: {error}. It is damaged or cut short: fetch it again."
        ) from error
    except OSError as error:
        raise HedgerowError(
            f"Cannot open {source.name}: {error.strerror or error}. Check the path."
        ) from error


@contextlib.contextmanager
def _opened(path: str) -> Iterator[io.BufferedReader]:
    if path != STANDARD_INPUT:
        with Path(path).open("rb") as file:
            yield file
        return
    file = io.BufferedReader(sys.stdin.buffer)  # type: ignore[arg-type]
    try:
        yield file
    finally:
        file.detach()


def _read(file: io.BufferedReader, path: str, source: Source) -> Iterator[Batch]:
    is_packed = file.peek(2).startswith(_GZIP)
    is_on_disk = path != STANDARD_INPUT and Path(path).is_file()
    blocks = _blocks(file, is_packed, Path(path).stat().st_size if is_on_disk else 0, source)
    first = next(blocks, b"")
    blocks = itertools.chain([first], blocks)
    if first.startswith(_WORKBOOKS):
        from hedgerow.tables.sources.workbook import read_workbook

        return read_workbook(b"".join(blocks), source)
    if source.options.sheet is not None:
        raise HedgerowError(f"{source.name} is not a workbook. Leave out --sheet.")
    if first.startswith(_PARQUET):
        return read_parquet(
            Path(path) if is_on_disk and not is_packed else b"".join(blocks), source
        )
    return _read_text(text_chunks(blocks, source), source)


def _read_text(chunks: Iterator[Chunk], source: Source) -> Iterator[Batch]:
    first = next(chunks, None)
    if first is None or first.text.isspace():
        needs = "a header line, and then a line for each row"
        raise HedgerowError(
            f"{source.name} is empty. It needs {'lines' if source.options.lists else needs}."
        )
    chunks = itertools.chain([first], chunks)
    if _JSON.match(first.text):
        return read_json(chunks, source)
    if _ARFF.match(first.text):
        return read_arff(chunks, source)
    if _PAGE.match(first.text):
        raise HedgerowError(
            f"{source.name} is HTML or XML. Open it in a spreadsheet, and save it as xlsx or CSV."
        )
    if has_lists(first, source):
        return read_lists(chunks, source)
    from hedgerow.tables.sources.delimited import read_delimited  # slow to import

    return read_delimited(chunks, source)


def _blocks(file: io.BufferedReader, is_packed: bool, size: int, source: Source) -> Iterator[bytes]:
    """The unpacked bytes. A block ends with a line where it can, so that none need be copied."""
    counter = _Counter(file)
    stream = gzip.GzipFile(fileobj=counter) if is_packed else file  # type: ignore[call-overload]
    n_bytes = 0
    while block := stream.read(_BLOCK_BYTES) + stream.readline(_BLOCK_BYTES):
        n_bytes += len(block)
        if is_packed:
            source.check_expansion(counter.n_bytes, n_bytes)
        if size:
            source.share_read = min(1, (counter.n_bytes or n_bytes) / size)
        yield block


class _Counter:
    """Counts the bytes that are read, since a pipe cannot tell."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file, self.n_bytes = file, 0

    def read(self, size: int) -> bytes:
        content = self._file.read(size)
        self.n_bytes += len(content)
        return content

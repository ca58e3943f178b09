"""Reading a request's body, within the limits."""

import asyncio
import itertools
from typing import Any, NamedTuple

from pydantic_core import from_json
from starlette.requests import Request

from hedgerow.errors import HedgerowError, listed
from hedgerow.tables.sources.source import MOST_NESTING

MOST_BYTES = 32_000_000
MOST_BRACKETS = 1_000_000  # each becomes a Python object of some 60 bytes or more
MOST_ROWS, MOST_EXPLAINED_ROWS = 100_000, 100
MOST_SECONDS = 60  # for the body to arrive

_NESTED = frozenset({dict, list})
_SHAPE = 'Send {"rows": [{"column": value}]}.'


class RefusedError(HedgerowError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Question(NamedTuple):
    rows: list[Any]
    level: float | None = None
    reasons: int = 3


async def read_body(request: Request) -> bytes:
    chunks, n_bytes, stated = [], 0, int(request.headers.get("content-length", 0))
    try:
        async with asyncio.timeout(MOST_SECONDS):
            while max(n_bytes, stated) <= MOST_BYTES:
                message = await request.receive()
                if message["type"] != "http.request":
                    raise RefusedError(400, "The connection closed before the body's end.")
                chunks.append(message["body"])
                n_bytes += len(message["body"])
                if not message["more_body"] and n_bytes <= MOST_BYTES:
                    return b"".join(chunks)
    except TimeoutError:
        raise RefusedError(408, f"The body took over {MOST_SECONDS} seconds to arrive.") from None
    raise RefusedError(413, f"The body is over the limit of {MOST_BYTES:,} bytes. Send fewer rows.")


def parse(body: bytes, option: str, most_rows: int) -> Question:
    """`option` is the key that may stand beside "rows"."""
    if (n_brackets := body.count(b"{") + body.count(b"[")) > MOST_BRACKETS:
        raise RefusedError(413, f"The body has over {MOST_BRACKETS:,} objects and lists.")
    try:
        document = from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        if "recursion" in str(error):
            raise _too_deep() from None
        raise RefusedError(400, f"The body is not valid JSON: {error}. {_SHAPE}") from None
    if not (isinstance(document, dict) and isinstance(rows := document.get("rows"), list)):
        raise RefusedError(422, f'The body has no list named "rows". {_SHAPE}')
    if len(rows) > most_rows:
        raise RefusedError(413, f"There are over {most_rows:,} rows, the limit. Send fewer.")
    if n_brackets > MOST_NESTING:
        _refuse_deep(document)
    if unknown := [key[:60] for key in document if key not in ("rows", option)]:
        raise RefusedError(422, f'The body has {listed(unknown)}. It takes "rows" and "{option}".')
    question = Question(**document)
    if question.level is not None and type(question.level) not in (int, float):
        raise RefusedError(422, '"level" must be a number, such as 0.9.')
    if type(question.reasons) is not int or not 1 <= question.reasons <= 50:
        raise RefusedError(422, '"reasons" must be a whole number from 1 to 50.')
    return question


def _refuse_deep(document: Any) -> None:
    containers = [document]
    for _ in range(MOST_NESTING):
        items = (own.values() if type(own) is dict else own for own in containers)
        containers = [own for own in itertools.chain.from_iterable(items) if type(own) in _NESTED]
        if not containers:
            return
    raise _too_deep()


def _too_deep() -> RefusedError:
    return RefusedError(400, f"The body is nested over the limit of {MOST_NESTING} levels.")

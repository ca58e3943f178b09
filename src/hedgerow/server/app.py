"""The routes."""

import asyncio
import contextlib
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from pydantic_core import to_json

from hedgerow.errors import HedgerowError
from hedgerow.report.pages import render
from hedgerow.server.access import refusal
from hedgerow.server.batching import Batcher
from hedgerow.server.bodies import MOST_EXPLAINED_ROWS, MOST_ROWS, RefusedError, parse, read_body
from hedgerow.server.description import describe
from hedgerow.server.metrics import CONTENT_TYPE, Metrics
from hedgerow.server.watching import Watcher, log
from hedgerow.tables.parsing.remembered import Findings
from hedgerow.tables.records import RowError

Route = Callable[[Request], Awaitable[Response]]

_SMALL_BYTES = 16_000  # a larger request goes to a thread, so that it holds up no other
_SECONDS_BETWEEN_LOOKS = 0.25


def create_app(path: Path, folder: Path, token: str | None, jobs: int) -> FastAPI:
    """It returns only once the model is warm."""
    routes = _Routes(Watcher(path, folder, jobs), token)
    app = FastAPI(
        openapi_url=None,
        lifespan=routes.watching,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    # Plain routes: validating each row as a pydantic model would take longer than scoring it.
    for method, name, route, is_open in (
        ("POST", "/predict", routes.predict, False),
        ("POST", "/explain", routes.explain, False),
        ("GET", "/health", routes.health, True),
        ("GET", "/metrics", routes.counts, False),
        ("GET", "/openapi.json", routes.description, False),
        ("GET", "/", routes.page, True),
        ("GET", "/docs", routes.page, True),
    ):
        app.add_route(name, routes.guarded(name, route, is_open), [method])
    return app


class _Routes:
    def __init__(self, watcher: Watcher, token: str | None) -> None:
        self._watcher, self._token = watcher, token
        self._metrics, self._batcher = Metrics(), Batcher()
        self._threads = ThreadPoolExecutor(2)  # which bounds the memory of parsed bodies
        self._page = render("serving.html", title="Try the model")

    @contextlib.asynccontextmanager
    async def watching(self, app: FastAPI) -> AsyncIterator[None]:
        async def watch() -> None:
            while True:
                await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
                if result := await asyncio.to_thread(self._watcher.look):
                    self._metrics.reloads.labels(result).inc()

        task = asyncio.create_task(watch())
        yield
        task.cancel()

    def guarded(self, name: str, route: Route, is_open: bool) -> Route:
        async def respond(request: Request) -> Response:
            start = time.perf_counter()
            try:
                refused = None if is_open else refusal(request, self._token)
                response = _failure(refused) if refused else await route(request)
            except HedgerowError as error:
                response = _failure(error)
            except Exception as error:  # its message is left out, as it may quote a row
                frames = "".join(traceback.format_tb(error.__traceback__))
                log.error("%s in %s\n%s", type(error).__name__, name, frames)
                response = _json({"detail": "The server failed. Its log says where."}, 500)
            self._metrics.count(name, response.status_code, time.perf_counter() - start)
            return response

        return respond

    async def predict(self, request: Request) -> Response:
        body, answerer = await read_body(request), self._watcher.current

        def whole() -> Response:
            question = parse(body, "level", MOST_ROWS)
            return self._answer(answerer.predict(question.rows, question.level))

        if len(body) > _SMALL_BYTES:
            return await asyncio.wrap_future(self._threads.submit(whole))
        question, findings = parse(body, "level", MOST_ROWS), Findings()
        matrix = np.concatenate(list(answerer.reader.matrices(question.rows, findings)))
        answers = await self._batcher.answers(answerer.pipeline, matrix)
        return self._answer(answerer.reply(answers, findings, question.level))

    async def explain(self, request: Request) -> Response:
        body, answerer = await read_body(request), self._watcher.current

        def whole() -> Response:
            question = parse(body, "reasons", MOST_EXPLAINED_ROWS)
            return self._answer(answerer.explain(question.rows, question.reasons))

        return await asyncio.wrap_future(self._threads.submit(whole))

    async def health(self, request: Request) -> Response:
        state = {"model": self._watcher.current.name, "refused_file": self._watcher.problem}
        return _json({"status": "ok"} | ({} if refusal(request, self._token) else state))

    async def counts(self, request: Request) -> Response:
        return Response(self._metrics.text(), media_type=CONTENT_TYPE)

    async def description(self, request: Request) -> Response:
        return _json(describe(self._watcher.current, self._token is not None))

    async def page(self, request: Request) -> Response:
        """It holds nothing of the model, and asks for the description."""
        return HTMLResponse(self._page, headers={"X-Frame-Options": "DENY"})

    def _answer(self, reply: dict[str, Any]) -> Response:
        self._metrics.rows.inc(len(reply["predictions"]))
        return _json(reply)


def _json(content: Any, status: int = 200) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return Response(to_json(content, inf_nan_mode="null"), status, headers, "application/json")


def _failure(error: HedgerowError) -> Response:
    place = {"row": error.row, "column": error.column} if isinstance(error, RowError) else {}
    status = error.status if isinstance(error, RefusedError) else 422
    return _json({"detail": str(error), **place}, status)

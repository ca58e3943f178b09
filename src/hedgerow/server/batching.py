"""Small requests that arrive together are scored together: 30 rows cost little more than one."""

import asyncio

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.models.pipeline import Pipeline


class Batcher:
    def __init__(self) -> None:
        self._waiting: dict[Pipeline, list[tuple[Floats, asyncio.Future[Floats]]]] = {}

    def answers(self, pipeline: Pipeline, matrix: Floats) -> asyncio.Future[Floats]:
        """No request waits for another: a batch is what one turn of the event loop brings."""
        loop = asyncio.get_running_loop()
        if pipeline not in self._waiting:
            self._waiting[pipeline] = []
            loop.call_soon(self._score, pipeline)
        self._waiting[pipeline].append((matrix, future := loop.create_future()))
        return future

    def _score(self, pipeline: Pipeline) -> None:
        waiting = [own for own in self._waiting.pop(pipeline) if not own[1].cancelled()]
        try:
            answers = pipeline.answers(np.concatenate([own for own, _ in waiting]), 1)
        except Exception as error:
            for _, future in waiting:
                future.set_exception(error)
            return
        start = 0
        for matrix, future in waiting:
            future.set_result(answers[start : (start := start + len(matrix))])

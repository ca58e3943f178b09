"""The boosted form: a baseline plus the sum of many trees, through a link."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.engine.nodes import LINE_BITS
from hedgerow.engine.replay import BLOCK, MAX_NODES, Script, replay, write_script
from hedgerow.models.ensemble import Ensemble
from hedgerow.models.links import LINKS
from hedgerow.tables.schema import Matrix
from hedgerow.threads import run_all, thread_count

_ROWS_FOR_REPLAY = 48
_BLOCK_CELLS, _MOST_BLOCKS = 1 << 17, 64
_LINKED_CELLS = 1 << 15
_STAGED_TREES = 32


@dataclass(frozen=True, eq=False)
class BoostedTrees(Ensemble):
    """A leaf holds one number. With `k` scores, tree `t` adds to score `t % k`."""

    baseline: Floats
    link: str

    @property
    def width(self) -> int:
        return 2 if self.link == "logistic" else len(self.baseline)

    @property
    def n_rounds(self) -> int:
        return self.trees.n_trees // len(self.baseline)

    def predict(self, matrix: Matrix, n_jobs: int | None = None) -> Floats:
        scores, link = self.scores(matrix, n_jobs), LINKS[self.link]
        if scores.size <= _LINKED_CELLS:
            return link(scores)
        answers = np.empty((len(scores), self.width))
        height = -(-_LINKED_CELLS // scores.shape[1])  # rows that stay in cache

        def link_rows(start: int) -> None:
            answers[start : start + height] = link(scores[start : start + height])

        run_all(link_rows, range(0, len(scores), height), thread_count(n_jobs))
        return answers

    def scores(self, matrix: Matrix, n_jobs: int | None = None) -> Floats:
        """The answers before the link."""
        n_rows, n_columns = matrix.shape
        sums = np.zeros((n_rows, len(self.baseline)))
        if (
            n_rows >= _ROWS_FOR_REPLAY
            and isinstance(matrix, np.ndarray)
            and (script := self._script)
        ):
            n_threads = self._thread_count(n_rows // 16, n_jobs)
            n_blocks = min(_BLOCK_CELLS // (BLOCK * n_columns), -(-n_rows // (BLOCK * n_threads)))
            height = BLOCK * min(max(1, n_blocks), _MOST_BLOCKS)
            parts = [slice(start, start + height) for start in range(0, n_rows, height)]
            run_all(lambda rows: replay(script, matrix[rows], sums[rows]), parts, n_threads)
        else:
            self._add_values(matrix, sums, n_jobs)
        sums += self.baseline
        return sums

    def staged_scores(self, matrix: Matrix, n_jobs: int | None = None) -> Iterator[Floats]:
        """The scores after each round."""
        n_scores = len(self.baseline)
        sums, step = np.zeros((matrix.shape[0], n_scores)), n_scores * -(-_STAGED_TREES // n_scores)
        for first in range(0, self.trees.n_trees, step):
            part = self.trees.part(first, min(first + step, self.trees.n_trees))
            leaves = replace(self, trees=part).leaves(matrix, n_jobs) + part.starts[:-1]
            values = part.values[part.nodes["word"][leaves] & LINE_BITS, 0]
            for tree in range(0, part.n_trees, n_scores):
                sums += values[:, tree : tree + n_scores]
                yield sums + self.baseline

    @functools.cached_property
    def _script(self) -> Script | None:
        return write_script(self.trees) if np.diff(self.trees.starts).max() <= MAX_NODES else None

"""The operations of `algebra` as SQL. A block is a list of expressions and literals."""

import collections
import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats
from hedgerow.exports.algebra import Block, Operand, Target, width_of
from hedgerow.exports.forest import Forest
from hedgerow.exports.levels import level_keys
from hedgerow.exports.sql import cells
from hedgerow.exports.sql.dialects import Dialect
from hedgerow.exports.sql.query import TABLE, Part, Query
from hedgerow.exports.sql.trees import TreeWriter
from hedgerow.report.words import cell_text
from hedgerow.tables.schema import Schema

_TEMPLATES = {
    **{"Add": "({} + {})", "Sub": "({} - {})", "Mul": "({} * {})", "Div": "({} / {})"},
    **{"LessOrEqual": "{} <= {}", "Greater": "{} > {}", "Equal": "{} = {}", "IsNaN": "{} IS NULL"},
    **{"Abs": "abs({})", "Exp": "exp({})", "Log": "ln({})", "Floor": "floor({})"},
    **{"Or": "({} OR {})", "Where": "CASE WHEN {} THEN {} ELSE {} END"},
}
_COMPARISONS = ("LessOrEqual", "Greater", "Equal")
_MOST_TERMS = 200  # each is one level of an engine's expression tree, which may have 1,000
_MOST_ARGUMENTS = 100


class SqlTarget(Target):
    name = "sql"

    def __init__(self, schema: Schema, dialect: Dialect, is_readable: bool) -> None:
        super().__init__(schema)
        self.dialect, self.is_readable, self.query = dialect, is_readable, Query(dialect)
        self._templates = _TEMPLATES | {
            "Max": dialect.greatest + "({}, {})",
            "Min": dialect.least + "({}, {})",
        }
        self._keys = functools.cache(lambda index: level_keys(schema.column(index)))
        self._input, self._code = functools.cache(self._new_input), functools.cache(self._new_code)

    def cell(self, name: str) -> str:
        return f"{TABLE}.{self.dialect.quoted(name)}"

    def read(self, index: int) -> Block:
        is_category = self.schema.column(index).kind == "category"
        return self._block([self._code(index) if is_category else self._input(index)])

    def _new_input(self, index: int) -> Part:
        column = self.schema.column(index)
        if column.kind == "category":
            parts = cells.level_key(self.query, self.cell(column.name), self._keys(index))
        else:
            parts = [
                cells.as_number(self.dialect, self.cell(column.name), column, self.is_readable)
            ]
        return self.query.add(parts, True, column.name if self.is_readable else None)

    def _new_code(self, index: int) -> Part:
        codes, gap = self._keys(index).codes, len(self.schema.column(index).levels)
        whens = "".join(f" WHEN {self.dialect.text(key)} THEN {own}" for key, own in codes.items())
        return self.query.add(["CASE ", self._input(index), f"{whens} ELSE {gap} END"], True)

    def named(self, block: Block, name: str) -> Block:
        return self._block([self.query.add(block.handle, True, name if self.is_readable else None)])

    def constant(self, values: Floats) -> Block:
        return self._block(list(map(self.dialect.number, values.tolist())))

    def apply(self, operation: str, *operands: Operand) -> Block:
        width = width_of(operands)
        literal = self.dialect.bound if operation in _COMPARISONS else self.dialect.number
        columns = [
            own.handle if isinstance(own, Block) else [literal(float(one)) for one in np.ravel(own)]
            for own in operands
        ]
        lines = zip(*(own * (width // len(own)) for own in columns), strict=True)
        if operation == "And":  # flat, so that a long rule stays in one piece
            return self._block([self.query.add([*_open(a), " AND ", *_open(b)]) for a, b in lines])
        return self._block([self.query.fill(self._templates[operation], *own) for own in lines])

    def take(self, block: Block, columns: Sequence[int]) -> Block:
        return self._block([block.handle[at] for at in columns])

    def join(self, blocks: Sequence[Block]) -> Block:
        return self._block([part for own in blocks for part in own.handle])

    def dot(self, block: Block, matrix: Floats) -> Block:
        def products(weights: list[float]) -> list[Sequence[Part]]:
            pairs = zip(block.handle, weights, strict=True)
            return [(own, f" * {self.dialect.number(weight)}") for own, weight in pairs if weight]

        return self._block([self._sum(products(own)) for own in matrix.T.tolist()])

    def reduce(self, operation: str, block: Block) -> Block:
        terms = [(own,) for own in block.handle]
        if operation == "Sum":
            return self._block([self._sum(terms)])
        grouped = _grouped(terms, f"{self.dialect.greatest}(", ", ", _MOST_ARGUMENTS)
        return self._block([self.query.add(grouped)])

    def _sum(
        self, terms: Sequence[Sequence[Part]], space: str = " ", is_kept: bool = False
    ) -> Part:
        if not terms:
            return self.dialect.number(0.0)
        return self.query.add(_grouped(terms, "(", f"{space}+ ", _MOST_TERMS), is_kept)

    def lookup(self, codes: Block, table: Floats) -> Block:
        columns = (list(map(self.dialect.number, own)) for own in table.T.tolist())
        return self._block([self.choice(codes.handle[0], own) for own in columns])

    def choice(self, code: Part, results: Sequence[str]) -> Part:
        commonest = collections.Counter(results).most_common(1)[0][0]
        whens = "".join(
            f" WHEN {at} THEN {own}" for at, own in enumerate(results) if own != commonest
        )
        return (
            self.query.add(["CASE ", code, f"{whens} ELSE {commonest} END"]) if whens else commonest
        )

    def first(self, conditions: Sequence[Block]) -> Block:
        places = list(map(str, range(len(conditions) + 1)))
        return self._block([self.cases([own.handle for own in conditions], places)])

    def cases(self, tests: Sequence[Sequence[Part]], results: Sequence[Part]) -> Part:
        """The result of the first test that holds, or else the last."""
        parts: list[Part] = ["CASE"]
        for test, result in zip(tests, results, strict=False):
            parts += ("\n    WHEN ", *test, " THEN ", result)
        return (
            self.query.add([*parts, "\n    ELSE ", results[-1], "\n  END"]) if tests else results[0]
        )

    def among(self, index: int, is_member: NDArray[np.bool_]) -> Block:
        test = self.level_test(index, is_member, np.ones_like(is_member))
        return self._block([self.query.add(test)])

    def level_test(
        self, index: int, is_member: NDArray[np.bool_], is_possible: NDArray[np.bool_]
    ) -> list[Part]:
        """A new level is a gap, so where gaps belong, the test names the levels that do not."""
        takes_gaps, text = is_member[-1] and is_possible[-1], self._input(index)
        is_named = (is_member != takes_gaps) & is_possible
        keys = [key for key, code in self._keys(index).codes.items() if is_named[code]]
        if not keys:
            return ["TRUE" if takes_gaps else "FALSE"]
        if len(keys) == 1:
            test = f" {'<>' if takes_gaps else '='} {self.dialect.text(keys[0])}"
        else:
            test = f"{' NOT' * int(takes_gaps)} IN {self.dialect.members(keys)}"
        return ["(", text, f"{test} OR ", text, " IS NULL)"] if takes_gaps else [text, test]

    def remark(self, index: int, threshold: float) -> str:
        """A date is compared in seconds, which no one can read."""
        column = self.schema.column(index)
        return f" /* {cell_text(column, threshold)} */" * (column.kind in ("date", "datetime"))

    def sum_trees(self, forest: Forest, values: Floats, n_turns: int = 1) -> Block:
        writer, sums = TreeWriter(self, forest), []
        for column in values.T:
            distinct, places = np.unique(
                np.where(forest.table.is_leaf, column, 0), return_inverse=True
            )
            results = np.array(list(map(self.dialect.number, distinct.tolist())), object)[
                places
            ].tolist()
            for turn in range(n_turns):
                trees = [
                    writer.parts(tree, results) for tree in range(turn, forest.n_trees, n_turns)
                ]
                sums.append(self._sum(trees, "\n  ", is_kept=True))
        return self._block(sums)

    def _block(self, parts: list[Part]) -> Block:
        return Block(self, parts, len(parts))


def _open(test: Part) -> Sequence[Part]:
    return (test,) if isinstance(test, str) else test.parts


def joined(terms: Sequence[Sequence[Part]], joint: str) -> list[Part]:
    return [part for term in terms for part in (joint, *term)][1:]


def _grouped(terms: Sequence[Sequence[Part]], start: str, joint: str, most: int) -> list[Part]:
    """All the terms joined, with at most so many inside one pair of brackets."""
    while len(terms) > 1:
        groups = (terms[first : first + most] for first in range(0, len(terms), most))
        terms = [
            [start, *joined(group, joint), ")"] if len(group) > 1 else group[0] for group in groups
        ]
    return ["(", *terms[0], ")"] if terms[0][0] != start else list(terms[0])

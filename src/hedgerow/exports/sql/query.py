"""Expressions, and laying them out as the steps of one query.

SQL has no variables. An expression that is shared, deep or named is *kept*: it becomes a column of
one step, which later steps carry for as long as it is needed.
"""

import collections
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from hedgerow.errors import HedgerowError
from hedgerow.exports.sql.dialects import Dialect

TABLE = "t"  # SQLite would take a bare name that is no column for a string

_CONSTANTS = "m"
_LONGEST_NAME = 60


@dataclass(eq=False)
class Expression:
    parts: Sequence["str | Expression"]
    is_kept: bool = False
    name: str | None = None


Part = str | Expression


class Query:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._expressions: list[Expression] = []  # each comes after those that it uses
        self._constants: dict[str, str] = {}  # with their names

    def add(
        self, parts: Sequence[Part], is_kept: bool = False, name: str | None = None
    ) -> Expression:
        self._expressions.append(Expression(parts, is_kept, name))
        return self._expressions[-1]

    def constant(self, text: str) -> str:
        """A large value, as a column of a table of one row that the steps are joined to."""
        return f"{_CONSTANTS}." + self._constants.setdefault(text, f"c{len(self._constants)}")

    def fill(self, template: str, *values: Part) -> Expression:
        """Each `{}` takes the next value. Users' text is never a template."""
        pairs = itertools.zip_longest(template.split("{}"), values, fillvalue="")
        return self.add([part for pair in pairs for part in pair])

    def text(self, outputs: dict[str, Part], table: Sequence[str]) -> str:
        final = self.add(
            [
                part
                for at, (name, own) in enumerate(outputs.items())
                for part in (",\n  " if at else "  ", own, f" AS {self.dialect.quoted(name)}")
            ],
            is_kept=True,
        )
        uses = self._uses(final)
        least_size = 0
        while (steps := self._steps(uses, least_size)) is None:
            if (least_size := 2 * least_size + 8) > 10_000:
                raise HedgerowError(
                    f"The query needs more than the {self.dialect.most_columns:,} columns that "
                    f"{self.dialect.name} allows. Train again with --export-to sql, or --select."
                )
        return self._written(steps, list(uses), table)

    def _uses(self, final: Expression) -> dict[Expression, collections.Counter[Expression]]:
        """For each expression that is needed, in order, those that it names."""
        uses, needed = {}, {final}
        for own in reversed(self._expressions):
            if own in needed:
                uses[own] = collections.Counter(
                    part for part in own.parts if isinstance(part, Expression)
                )
                needed.update(uses[own])
        return dict(reversed(uses.items()))

    def _steps(
        self, uses: dict[Expression, collections.Counter[Expression]], least_size: int
    ) -> list[dict[Expression, bool]] | None:
        """Each step's columns, and whether it makes them. None if one has too many.

        A shared expression of fewer than `least_size` parts is repeated rather than kept.
        """
        n_uses = collections.Counter[Expression]()
        for counts in uses.values():
            n_uses.update(counts)
        made: dict[Expression, int] = {}
        last_read: dict[Expression, int] = {}
        depths: dict[Expression, int] = {}
        sizes: dict[Expression, int] = {}
        reads: dict[Expression, set[Expression]] = {}
        for own, counts in uses.items():
            inlined = [part for part in counts if part not in made]
            depths[own] = 1 + max((depths[part] for part in inlined), default=0)
            sizes[own] = len(own.parts) + sum(counts[part] * sizes[part] for part in inlined)
            reads[own] = {part for part in counts if part in made}.union(
                *map(reads.__getitem__, inlined)
            )
            is_shared = n_uses[own] > 1 and sizes[own] >= least_size
            if own.is_kept or is_shared or (depths[own] >= self.dialect.deepest and counts):
                made[own] = 1 + max(map(made.__getitem__, reads[own]), default=-1)
                for part in reads[own]:
                    last_read[part] = max(last_read.get(part, 0), made[own])
        steps: list[dict[Expression, bool]] = [{} for _ in range(max(made.values()) + 1)]
        for own, first in made.items():
            for step in range(first, last_read.get(own, first + 1)):
                steps[step][own] = step == first
        return steps if max(map(len, steps)) <= self.dialect.most_columns else None

    def _written(
        self, steps: list[dict[Expression, bool]], needed: list[Expression], table: Sequence[str]
    ) -> str:
        names = self._names([own for step in steps for own, is_made in step.items() if is_made])
        texts: dict[Expression, str] = {}
        for own in needed:
            texts[own] = "".join(
                part if isinstance(part, str) else names.get(part) or texts[part]
                for part in own.parts
            )
        source = f"{'.'.join(map(self.dialect.quoted, table))} AS {TABLE}"
        stem = "part" if table[-1].lower().startswith("step_") else "step"
        clauses, fence, join = [], self.dialect.fence and f" {self.dialect.fence}", ""
        if self._constants:
            columns = ",\n  ".join(f"{text} AS {name}" for text, name in self._constants.items())
            clauses.append(f"{stem}_0 AS MATERIALIZED (SELECT\n  {columns})")
            join = f", {stem}_0 AS {_CONSTANTS}"
        for number, step in enumerate(steps[:-1], 1):
            carried = ", ".join(names[own] for own, is_made in step.items() if not is_made)
            made = [f"{texts[own]} AS {names[own]}" for own, is_made in step.items() if is_made]
            columns = ",\n  ".join(filter(None, [carried, *made]))
            clauses.append(f"{stem}_{number} AS (SELECT\n  {columns}\nFROM {source}{join}{fence})")
            source = f"{stem}_{number}"
        start = "WITH " + ",\n".join(clauses) + "\n" if clauses else ""
        return f"{start}SELECT\n{texts[needed[-1]]}\nFROM {source}{join}\n"

    def _names(self, kept: list[Expression]) -> dict[Expression, str]:
        """The given names where an engine can tell them apart, and otherwise numbers."""
        names, taken = {}, set()
        for own in kept:
            name = own.name or ""
            if 0 < len(name.encode()) <= _LONGEST_NAME and name.lower() not in taken:
                names[own] = self.dialect.quoted(name)
                taken.add(name.lower())
        free = (name for number in itertools.count(1) if (name := f"v{number}") not in taken)
        return names | {own: next(free) for own in kept if own not in names}

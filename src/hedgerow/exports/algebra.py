"""The few operations that a target must offer.

A *block* is some numbers for each row: a tensor in ONNX, and a list of expressions in SQL. A gap
is NaN in one and NULL in the other, and in both a comparison with it does not hold.
"""

import abc
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats
from hedgerow.tables.schema import Schema

if TYPE_CHECKING:
    from hedgerow.exports.forest import Forest


def _operator(name: str, is_reversed: bool = False) -> Any:
    def method(self: "Block", other: "Operand") -> "Block":
        return self.target.apply(name, *((other, self) if is_reversed else (self, other)))

    return method


@dataclass(frozen=True, eq=False)
class Block:
    """Reads like a NumPy matrix. A width of 1 is broadcast."""

    target: "Target"
    handle: Any
    width: int

    __array_ufunc__ = None  # so that an array on the left defers to these
    __add__, __radd__ = _operator("Add"), _operator("Add", True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", True)
    __le__, __gt__ = _operator("LessOrEqual"), _operator("Greater")
    __ge__ = _operator("LessOrEqual", True)
    __and__, __or__ = _operator("And"), _operator("Or")
    at_least, at_most, equals = _operator("Max"), _operator("Min"), _operator("Equal")

    def __getitem__(self, columns: Any) -> "Block":
        return self.target.take(self, np.atleast_1d(np.arange(self.width)[columns]).tolist())

    def __matmul__(self, matrix: Floats) -> "Block":
        return self.target.dot(self, matrix)

    def __floordiv__(self, divisor: float) -> "Block":
        return self.target.apply("Floor", self / divisor)

    def map(self, function: str) -> "Block":
        """Abs, Exp, Log or IsNaN."""
        return self.target.apply(function, self)

    def then(self, chosen: "Operand", otherwise: "Operand") -> "Block":
        return self.target.apply("Where", self, chosen, otherwise)

    def sum(self) -> "Block":
        return self.target.reduce("Sum", self)

    def max(self) -> "Block":
        return self.target.reduce("Max", self)


Operand = Block | float | Floats


class Target(abc.ABC):
    """Operations have ONNX's names."""

    name: str  # as `--to` takes it
    takes_rows = False  # forms that store training rows

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    @abc.abstractmethod
    def read(self, index: int) -> Block:
        """A table's column as the schema encodes it, but with one more code for a level's gap."""

    @abc.abstractmethod
    def constant(self, values: Floats) -> Block: ...

    @abc.abstractmethod
    def apply(self, operation: str, *operands: Operand) -> Block: ...

    @abc.abstractmethod
    def take(self, block: Block, columns: Sequence[int]) -> Block: ...

    @abc.abstractmethod
    def join(self, blocks: Sequence[Block]) -> Block: ...

    @abc.abstractmethod
    def dot(self, block: Block, matrix: Floats) -> Block: ...

    @abc.abstractmethod
    def reduce(self, operation: str, block: Block) -> Block: ...

    @abc.abstractmethod
    def lookup(self, codes: Block, table: Floats) -> Block:
        """For each row, the table's line that its code names."""

    @abc.abstractmethod
    def first(self, conditions: Sequence[Block]) -> Block:
        """The place of the first that holds, or else their count."""

    @abc.abstractmethod
    def sum_trees(self, forest: "Forest", values: Floats, n_turns: int = 1) -> Block:
        """`values` has a line for each node. With turns, tree `t` adds to column `t % n_turns`."""

    def among(self, index: int, is_member: NDArray[np.bool_]) -> Block:
        """Whether a category's code is one of these."""
        return self.lookup(self.read(index), is_member[:, None].astype(float)) > 0

    def nth_least(self, block: Block, count: int) -> Block:
        """For a target that takes rows."""
        raise NotImplementedError

    def named(self, block: Block, name: str) -> Block:
        """For a target that people read."""
        return block


def width_of(operands: Sequence[Operand]) -> int:
    return max(own.width if isinstance(own, Block) else np.size(own) for own in operands)

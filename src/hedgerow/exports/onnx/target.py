"""The operations of `algebra` as ONNX nodes. A block is a matrix of doubles."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto

from hedgerow.engine.arrays import Floats
from hedgerow.engine.nodes import MISSING_LEVEL
from hedgerow.errors import HedgerowError
from hedgerow.exports.algebra import Block, Operand, Target, width_of
from hedgerow.exports.forest import Forest
from hedgerow.exports.onnx.graph import Graph
from hedgerow.exports.onnx.texts import Texts, meaning
from hedgerow.tables.schema import Schema

_AT_MOST, _MEMBER = 0, 6  # TreeEnsemble's modes
_NUMERIC = ("number", "boolean", "empty")


class OnnxTarget(Target):
    name, takes_rows = "onnx", True

    def __init__(self, schema: Schema, graph: Graph) -> None:
        super().__init__(schema)
        self._graph, self._node, self._texts = graph, graph.node, Texts(graph, self._as_block)
        self._read: dict[int, Block] = {}
        for column in map(schema.column, range(schema.n_inputs)):
            element = TensorProto.DOUBLE if column.kind in _NUMERIC else TensorProto.STRING
            graph.add_input(column.name, element, meaning(column))
        n_rows = self._node("Shape", schema.column(0).name)
        self._zeros = self._as_block(self._node("ConstantOfShape", n_rows, value=np.zeros(1)))

    def read(self, index: int) -> Block:
        if index not in self._read:
            column = self.schema.column(index)
            if column.kind in _NUMERIC:
                self._read[index] = self._as_block(column.name)
            elif "" in column.levels:
                raise HedgerowError(
                    f'Column "{column.name}" has empty text as a level, and ONNX needs that for a '
                    "gap. Rename the level, and fit again."
                )
            else:
                readers = {"category": self._texts.codes, "duration": self._texts.durations}
                self._read[index] = readers.get(column.kind, self._texts.instants)(
                    column, column.name
                )
        return self._read[index]

    def constant(self, values: Floats) -> Block:
        return self._zeros + values

    def apply(self, operation: str, *operands: Operand) -> Block:
        inputs = (
            own.handle if isinstance(own, Block) else np.array(own, np.float64, ndmin=2)
            for own in operands
        )
        return Block(self, self._node(operation, *inputs), width_of(operands))

    def take(self, block: Block, columns: Sequence[int]) -> Block:
        if list(columns) == list(range(block.width)):
            return block
        return Block(self, self._node("Gather", block.handle, columns, axis=1), len(columns))

    def join(self, blocks: Sequence[Block]) -> Block:
        joined = self._node("Concat", *(own.handle for own in blocks), axis=1)
        return Block(self, joined, sum(own.width for own in blocks))

    def dot(self, block: Block, matrix: Floats) -> Block:
        return Block(self, self._node("MatMul", block.handle, matrix), matrix.shape[1])

    def reduce(self, operation: str, block: Block) -> Block:
        return Block(self, self._node(f"Reduce{operation}", block.handle, [1]), 1)

    def nth_least(self, block: Block, count: int) -> Block:
        least, _ = self._graph.nodes("TopK", 2, block.handle, [count], largest=0)
        return Block(self, least, count)[-1]

    def lookup(self, codes: Block, table: Floats) -> Block:
        return Block(self, self.pick(codes, table.astype(np.float64)), table.shape[1])

    def pick(self, codes: Block, table: Any) -> str:
        return self._node("Gather", table, self._places(codes))

    def flat(self, block: Block) -> str:
        return self._node("Squeeze", block.handle, [1])

    def first(self, conditions: Sequence[Block]) -> Block:
        holds = [own.then(1, 0) for own in conditions] + [self.constant(np.ones(1))]
        place = self._node("ArgMax", self.join(holds).handle, axis=1)
        return Block(self, self._node("Cast", place, to=TensorProto.DOUBLE), 1)

    def sum_trees(self, forest: Forest, values: Floats, n_turns: int = 1) -> Block:
        if values.shape[1] == 1:
            return self._walk(forest, values[:, 0], n_turns)
        # A leaf can hold only one number, so each tree gives its line of a table.
        is_leaf, lines = forest.table.is_leaf, np.zeros(len(values))
        table, lines[is_leaf] = np.unique(values[is_leaf], axis=0, return_inverse=True)
        reached, stored = self._walk(forest, lines, forest.n_trees), self._node("Identity", table)
        trees = (
            Block(self, self.pick(reached[tree], stored), values.shape[1])
            for tree in range(forest.n_trees)
        )
        return functools.reduce(Block.__add__, trees)

    def _walk(self, forest: Forest, weights: Floats, n_turns: int) -> Block:
        table, roots = forest.table, forest.starts[:-1]
        is_node = ~table.is_leaf
        is_node[roots] = True  # a tree of one leaf is a node with that leaf on both sides
        nodes, leaves = np.flatnonzero(is_node), np.flatnonzero(table.is_leaf)
        node_ids, leaf_ids = np.cumsum(is_node) - 1, np.cumsum(table.is_leaf) - 1
        (inputs, features), members = forest.matrix(self), _members(forest)
        sides = {}
        for side, children in (
            ("true", table.lefts[nodes]),
            ("false", table.lefts[nodes] + ~table.is_leaf[nodes]),
        ):
            is_leaf = table.is_leaf[children]
            sides[f"nodes_{side}leafs"] = is_leaf.astype(int).tolist()
            sides[f"nodes_{side}nodeids"] = np.where(
                is_leaf, leaf_ids[children], node_ids[children]
            ).tolist()
        is_subset = forest.is_subset[nodes]
        sums = self._node(
            "TreeEnsemble",
            inputs.handle,
            n_targets=n_turns,
            tree_roots=node_ids[roots].tolist(),
            nodes_featureids=features[nodes].tolist(),
            nodes_modes=np.where(is_subset, _MEMBER, _AT_MOST).astype(np.uint8),
            nodes_splits=np.where(is_subset | table.is_leaf[nodes], 0.0, table.thresholds[nodes]),
            nodes_missing_value_tracks_true=(~table.missing_right[nodes]).astype(int).tolist(),
            membership_values=members if len(members) else None,
            leaf_targetids=((np.searchsorted(roots, leaves, "right") - 1) % n_turns).tolist(),
            leaf_weights=weights[leaves],
            **sides,
        )
        return Block(self, sums, n_turns)

    def _places(self, codes: Block) -> str:
        return self._node("Cast", self.flat(codes), to=TensorProto.INT64)

    def _as_block(self, numbers: str) -> Block:
        return Block(self, self._node("Unsqueeze", numbers, [1]), 1)


def _members(forest: Forest) -> Floats:
    """For each split on a subset, the bits that go left, and then NaN."""
    subsets = np.flatnonzero(forest.is_subset)
    columns, is_member = forest.table.columns[subsets], np.zeros((len(subsets), 65), bool)
    for column in np.unique(columns).tolist():
        words, bits = forest.words[subsets[columns == column], None], forest.columns[column].bits
        known = np.unique(bits[~np.isnan(bits)]).astype(np.uint64)
        is_member[np.ix_(columns == column, known)] = (words >> known) & np.uint64(1) == 0
    is_member[:, MISSING_LEVEL] = ~is_member.any(axis=1)  # no level has it. A set may not be empty.
    is_member[:, -1] = True
    members = np.nonzero(is_member)[1]
    return np.where(members > MISSING_LEVEL, np.nan, members)

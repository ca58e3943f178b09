"""Sixteen numbers at once: a vector type for kernels, in portable LLVM.

Arithmetic, comparisons and bit operators work lane by lane, and a scalar operand is repeated
in every lane. Comparisons give lanes of booleans, called masks. Every operation is defined
exactly, sums included, so a model does not depend on how wide the CPU's registers are.

Loads and stores touch 16 items along an array's last axis: buffers end in `WIDTH` spare items.
A few loads take another number of items; lanes of different widths never mix.
Positions are never negative, and are checked under NUMBA_BOUNDSCHECK=1.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, models, register_model, type_callable

from hedgerow.engine.intrinsics import address, call, operation

WIDTH = 16
Lanes = Any  # for annotations: lanes exist only inside compiled code

_I1, _I16, _I32, _I64 = map(ir.IntType, (1, 16, 32, 64))


def has_avx512(part: str = "f") -> bool:
    """Whether `compress` and `pick` are single instructions on the kernels' CPU."""
    return f"+avx512{part}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


class LanesType(types.Type):
    def __init__(self, dtype: types.Type, width: int = WIDTH) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype} x {width})")


_MASK = LanesType(types.boolean)


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        item = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(item, lanes.width))


def _constant(item: ir.Type, values: Any) -> ir.Constant:
    values = list(values)
    return ir.Constant(ir.VectorType(item, len(values)), values)


def _repeat(builder: Any, scalar: Any, width: int = WIDTH) -> Any:
    vector = ir.Constant(ir.VectorType(scalar.type, width), ir.Undefined)
    vector = builder.insert_element(vector, scalar, _I32(0))
    return builder.shuffle_vector(vector, vector, _constant(_I32, [0] * width))


def _slice(builder: Any, lanes: Any, start: int, width: int) -> Any:
    return builder.shuffle_vector(lanes, lanes, _constant(_I32, range(start, start + width)))


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: LanesType) -> Any:
    if isinstance(given, LanesType):
        return value
    return _repeat(builder, context.cast(builder, value, given, wanted.dtype), wanted.width)


def _lanes_among(*operands: Any) -> LanesType | None:
    """The one lanes type among the operands: lanes of different types never mix silently."""
    found = {operand for operand in operands if isinstance(operand, LanesType)}
    return found.pop() if len(found) == 1 else None


def _suffix(vector: ir.VectorType) -> str:
    return f"v{vector.count}{vector.element.intrinsic_name}"


def _compare(builder: Any, symbol: str, dtype: Any, a: Any, b: Any) -> Any:
    if isinstance(dtype, types.Float):
        return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(symbol, a, b)
    return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(symbol, a, b)


def _register_operator(function: Any, emit: Callable[..., Any], gives_mask: bool = False) -> None:
    def result(a: Any, b: Any) -> Any:
        lanes = _lanes_among(a, b)
        return LanesType(types.boolean, lanes.width) if lanes and gives_mask else lanes

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        lanes = _lanes_among(*sig.args)
        assert lanes is not None
        a, b = (
            _as_lanes(context, builder, value, given, lanes)
            for value, given in zip(args, sig.args, strict=True)
        )
        return emit(builder, lanes.dtype, a, b)

    type_callable(function)(lambda context: result)
    for pair in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
        lower_builtin(function, *pair)(lower)


def _instruction(on_integers: str, on_floats: str = "") -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, a: Any, b: Any) -> Any:
        return getattr(builder, on_floats if isinstance(dtype, types.Float) else on_integers)(a, b)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, dtype, a, b: _compare(builder, symbol, dtype, a, b)


def _extreme(symbol: str) -> Callable[..., Any]:
    return lambda builder, dtype, a, b: builder.select(_compare(builder, symbol, dtype, a, b), a, b)


_add = _instruction("add", "fadd")
for _name, _emit in {
    "add": _add,
    "sub": _instruction("sub", "fsub"),
    "mul": _instruction("mul", "fmul"),
    "truediv": _instruction("", "fdiv"),
    "and": _instruction("and_"),
    "or": _instruction("or_"),
    "xor": _instruction("xor"),
    "lshift": _instruction("shl"),
    "rshift": _instruction("lshr"),
}.items():
    _register_operator(getattr(operator, f"__{_name}__"), _emit)
    _register_operator(getattr(operator, f"__i{_name}__"), _emit)
for _name, _symbol in {
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}.items():
    _register_operator(getattr(operator, _name), _comparison(_symbol), gives_mask=True)
type_callable(operator.invert)(lambda context: lambda mask: _MASK if mask == _MASK else None)
lower_builtin(operator.invert, LanesType)(lambda context, builder, sig, args: builder.not_(args[0]))


@operation(lambda: LanesType(types.int32))
def numbers(context: Any, builder: Any, sig: Any) -> Any:
    """0, 1, ..., 15."""
    return _constant(_I32, range(WIDTH))


@operation(lambda value: LanesType(types.unliteral(value)))
def repeat(context: Any, builder: Any, sig: Any, value: Any) -> Any:
    """The scalar in every lane."""
    return _repeat(builder, value)


@operation(lambda count: _MASK)
def first(context: Any, builder: Any, sig: Any, count: Any) -> Any:
    """A mask of the first `count` lanes: all of them if `count` is 16 or more."""
    count = _as_lanes(context, builder, count, sig.args[0], LanesType(types.int32))
    return builder.icmp_signed("<", _constant(_I32, range(WIDTH)), count)


@operation(lambda mask, a, b: _lanes_among(a, b) or LanesType(types.unliteral(a), mask.width))
def where(context: Any, builder: Any, sig: Any, mask: Any, a: Any, b: Any) -> Any:
    """`a` where the mask is set and `b` elsewhere."""
    a = _as_lanes(context, builder, a, sig.args[1], sig.return_type)
    return builder.select(mask, a, _as_lanes(context, builder, b, sig.args[2], sig.return_type))


@operation(lambda mask, sums, term: sums)
def add_where(context: Any, builder: Any, sig: Any, mask: Any, sums: Any, term: Any) -> Any:
    """`sums + term` where the mask is set and `sums` elsewhere, as one masked addition."""
    term = _as_lanes(context, builder, term, sig.args[2], sig.return_type)
    return builder.select(mask, builder.fadd(sums, term), sums)


@operation(lambda a, b, c: _lanes_among(a))
def multiply_add(context: Any, builder: Any, sig: Any, *operands: Any) -> Any:
    """`a * b + c`, rounded once."""
    pairs = zip(operands, sig.args, strict=True)
    a, b, c = (_as_lanes(context, builder, *pair, sig.return_type) for pair in pairs)
    return call(builder, f"llvm.fma.{_suffix(a.type)}", a.type, a, b, c)


@operation(lambda lanes, dtype: LanesType(dtype.instance_type, lanes.width))
def convert(context: Any, builder: Any, sig: Any, lanes: Any, dtype: Any) -> Any:
    """The same numbers in another type. Floats are truncated, and must fit."""
    source, target = sig.args[0].dtype, sig.return_type.dtype
    if isinstance(source, types.Float) != isinstance(target, types.Float):
        cast = builder.fptosi if isinstance(source, types.Float) else builder.sitofp
    else:
        cast = builder.trunc if target.bitwidth < source.bitwidth else builder.zext
    return cast(lanes, context.get_value_type(sig.return_type))


@operation(
    lambda value, dtype: (
        LanesType(dtype.instance_type) if isinstance(value, LanesType) else dtype.instance_type
    )
)
def reinterpret(context: Any, builder: Any, sig: Any, value: Any, dtype: Any) -> Any:
    """The same bits, of lanes or of a scalar, as another type of the same size."""
    return builder.bitcast(value, context.get_value_type(sig.return_type))


@operation(lambda a, b: _lanes_among(a) if a == b else None)
def minimum(context: Any, builder: Any, sig: Any, a: Any, b: Any) -> Any:
    return _extreme("<")(builder, sig.return_type.dtype, a, b)


@operation(lambda a, b: _lanes_among(a) if a == b else None)
def maximum(context: Any, builder: Any, sig: Any, a: Any, b: Any) -> Any:
    return _extreme(">")(builder, sig.return_type.dtype, a, b)


@operation(lambda array, at: array.dtype)
def item(context: Any, builder: Any, sig: Any, array: Any, at: Any) -> Any:
    """`array[at]`, without Numba's test for a negative position."""
    return builder.load(address(context, builder, sig, array, at, _I64(1)))


def loader(width: int) -> Any:
    """Make a `load` of this many items."""

    @operation(lambda array, at: LanesType(array.dtype, width))
    def load(context: Any, builder: Any, sig: Any, array: Any, at: Any) -> Any:
        """`array[at : at + width]`."""
        pointer = address(context, builder, sig, array, at, _I64(width))
        vector = context.get_value_type(sig.return_type)
        return builder.load(builder.bitcast(pointer, vector.as_pointer()), align=1)

    return load


load, load_pair = loader(WIDTH), loader(2)


@operation(lambda a, b: LanesType(a.dtype, 2 * a.width) if a == b else None)
def interleave(context: Any, builder: Any, sig: Any, a: Any, b: Any) -> Any:
    """`a[0], b[0], a[1], b[1]` and so on."""
    width = a.type.count
    picks = (at + side for at in range(width) for side in (0, width))
    return builder.shuffle_vector(a, b, _constant(_I32, picks))


@operation(lambda lanes: types.UniTuple(LanesType(lanes.dtype, lanes.width // 2), 2))
def separate(context: Any, builder: Any, sig: Any, lanes: Any) -> Any:
    """The reverse of `interleave`."""
    picks = (_constant(_I32, range(side, lanes.type.count, 2)) for side in (0, 1))
    sides = [builder.shuffle_vector(lanes, lanes, own) for own in picks]
    return context.make_tuple(builder, sig.return_type, sides)


@operation(lambda lanes: LanesType(lanes.dtype))
def head(context: Any, builder: Any, sig: Any, lanes: Any) -> Any:
    """The first sixteen of more lanes."""
    return _slice(builder, lanes, 0, WIDTH)


@operation(lambda lanes: lanes)
def last(context: Any, builder: Any, sig: Any, lanes: Any) -> Any:
    """The last lane in every lane."""
    return builder.shuffle_vector(lanes, lanes, _constant(_I32, [WIDTH - 1] * WIDTH))


@operation(lambda lanes: lanes)
def running_sums(context: Any, builder: Any, sig: Any, lanes: Any) -> Any:
    """Of integers: each lane plus all those before it."""
    for shift in (1, 2, 4, 8):
        picks = _constant(_I32, range(WIDTH - shift, 2 * WIDTH - shift))
        earlier = builder.shuffle_vector(ir.Constant(lanes.type, None), lanes, picks)
        lanes = builder.add(lanes, earlier)
    return lanes


@operation(lambda array, at, lanes: types.none)
def store(context: Any, builder: Any, sig: Any, array: Any, at: Any, lanes: Any) -> Any:
    """Write the lanes from `array[at]` on. A scalar is written 16 times."""
    lanes = _as_lanes(context, builder, lanes, sig.args[2], LanesType(sig.args[0].dtype))
    pointer = address(context, builder, sig, array, at, _I64(lanes.type.count))
    builder.store(lanes, builder.bitcast(pointer, lanes.type.as_pointer()), align=1)
    return context.get_dummy_value()


def _count(builder: Any, mask: Any) -> Any:
    return builder.ctpop(builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), _I64))


@operation(lambda array, at, lanes, mask: types.none)
def compress(
    context: Any, builder: Any, sig: Any, array: Any, at: Any, lanes: Any, mask: Any
) -> Any:
    """Write the lanes that the mask picks side by side from `array[at]`, and nothing more."""
    pointer = address(context, builder, sig, array, at, _count(builder, mask))
    # One register at a time: LLVM 22 splits a longer vector with a misaligned store, and crashes.
    item_bits = sig.args[0].dtype.bitwidth
    width = min(WIDTH, 512 // item_bits)
    # As integers: without AVX-512, it also crashes on compiling this for floats.
    lanes = builder.bitcast(lanes, ir.VectorType(ir.IntType(item_bits), WIDTH))
    for start in range(0, WIDTH, width):
        part, picked = _slice(builder, lanes, start, width), _slice(builder, mask, start, width)
        vector, suffix = part.type, _suffix(part.type)
        # Compressing straight to memory is microcoded on AMD Zen 4, so it takes two steps.
        name = f"llvm.experimental.vector.compress.{suffix}"
        packed = call(builder, name, vector, part, picked, ir.Constant(vector, None))
        n_picked = _count(builder, picked)
        low_bits = builder.sub(builder.shl(_I64(1), n_picked), _I64(1))
        filled = builder.bitcast(builder.trunc(low_bits, ir.IntType(width)), picked.type)
        target = builder.bitcast(pointer, vector.as_pointer())
        name = f"llvm.masked.store.{suffix}.p0"
        call(builder, name, ir.VoidType(), packed, target, _I32(1), filled)
        pointer = builder.gep(pointer, [n_picked])
    return context.get_dummy_value()


@operation(lambda octets, at: types.int32)
def read_word(context: Any, builder: Any, sig: Any, octets: Any, at: Any) -> Any:
    """The four bytes from `octets[at]`, as one little-endian integer."""
    pointer = address(context, builder, sig, octets, at, _I64(4))
    return builder.load(builder.bitcast(pointer, _I32.as_pointer()), align=1)


@operation(lambda octets, first, rows, at, shift: LanesType(types.int32))
def read_words(context: Any, builder: Any, sig: Any, *arguments: Any) -> Any:
    """`read_word(octets, first + (row << shift))` for each of the rows from `rows[at]`.

    Sixteen plain loads are a little quicker than a gather on AMD, and CPUs without one need them.
    """
    octets, first, rows, at, shift = arguments
    words = ir.Constant(ir.VectorType(_I32, WIDTH), ir.Undefined)
    rows = address(context, builder, types.void(*sig.args[2:4]), rows, at, _I64(WIDTH))
    for lane in range(WIDTH):
        offset = builder.shl(builder.load(builder.gep(rows, [_I64(lane)])), shift)
        place = builder.add(first, builder.zext(offset, _I64))
        pointer = address(context, builder, sig, octets, place, _I64(4))
        word = builder.load(builder.bitcast(pointer, _I32.as_pointer()), align=1)
        words = builder.insert_element(words, word, _I32(lane))
    return words


@operation(lambda octets, at, word: types.none)
def write_word(context: Any, builder: Any, sig: Any, octets: Any, at: Any, word: Any) -> Any:
    """The reverse of `read_word`."""
    pointer = address(context, builder, sig, octets, at, _I64(4))
    word = context.cast(builder, word, sig.args[2], types.int32)
    builder.store(word, builder.bitcast(pointer, _I32.as_pointer()), align=1)
    return context.get_dummy_value()


@operation(lambda array, at, offsets, mask, fill: fill)
def gather(
    context: Any, builder: Any, sig: Any, array: Any, at: Any, offsets: Any, mask: Any, fill: Any
) -> Any:
    """What lies at each `array[at + offset]`, read as the type of `fill`, where the mask is set."""
    size = context.get_abi_sizeof(context.get_data_type(sig.args[0].dtype))
    wide = builder.sext(offsets, ir.VectorType(_I64, WIDTH))
    reach = _I64(1)
    if context.enable_boundscheck:
        items_read = context.get_abi_sizeof(fill.type.element) // size
        ends = builder.add(wide, _constant(_I64, [max(1, items_read)] * WIDTH))
        ends = builder.select(mask, ends, _constant(_I64, [0] * WIDTH))
        reach = _fold(builder, _extreme(">"), types.uint64, ends)
    base = address(context, builder, sig, array, at, reach)
    pointers = ir.VectorType(fill.type.element.as_pointer(), WIDTH)
    addresses = _VectorAddress(builder, base, wide, pointers)
    name = f"llvm.masked.gather.{_suffix(fill.type)}.v{WIDTH}p0"
    return call(builder, name, fill.type, addresses, _I32(1), mask, fill)


@operation(lambda: types.boolean)
def on_avx512(context: Any, builder: Any, sig: Any) -> Any:
    """`has_avx512`, as a constant inside a kernel."""
    return context.get_constant(types.boolean, has_avx512())


@operation(lambda: types.boolean)
def can_place_bits(context: Any, builder: Any, sig: Any) -> Any:
    """Whether `bit_places` is a single instruction on the kernels' CPU."""
    return context.get_constant(types.boolean, has_avx512("vbmi2"))


@operation(lambda word: LanesType(types.uint8, 64))
def bit_places(context: Any, builder: Any, sig: Any, word: Any) -> Any:
    """64 lanes that begin with the places of the bits set. Call it only if `can_place_bits()`."""
    places = _constant(ir.IntType(8), range(64))
    if not has_avx512("vbmi2"):
        return places
    mask = builder.bitcast(word, ir.VectorType(_I1, 64))
    name = "llvm.experimental.vector.compress.v64i8"
    return call(builder, name, places.type, places, mask, places)


@operation(lambda table, places: table if table.dtype == types.float64 else None)
def pick(context: Any, builder: Any, sig: Any, table: Any, places: Any) -> Any:
    """`table[places % 16]` for 64-bit places. Call it only where `on_avx512()`."""
    if not has_avx512():
        return table
    low, high = _slice(builder, table, 0, 8), _slice(builder, table, 8, 8)
    halves = (
        call(builder, "llvm.x86.avx512.vpermi2var.pd.512", low.type, low, own, high)
        for own in (_slice(builder, places, 0, 8), _slice(builder, places, 8, 8))
    )
    return builder.shuffle_vector(*halves, _constant(_I32, range(WIDTH)))


class _VectorAddress(ir.Instruction):
    """`base + offsets` for lanes of offsets, which llvmlite's `gep` gives a scalar type."""

    def __init__(self, builder: Any, base: Any, offsets: Any, pointers: ir.VectorType) -> None:
        super().__init__(builder.block, pointers, "getelementptr", [base, offsets])
        builder._insert(self)

    def descr(self, buf: list[str]) -> None:
        base, offsets = self.operands
        buf.append(
            f"getelementptr inbounds {base.type.pointee}, {base.type} {base.get_reference()}, "
            f"{offsets.type} {offsets.get_reference()}\n"
        )


def _fold(builder: Any, combine: Callable[..., Any], dtype: Any, lanes: Any) -> Any:
    """Combine the two halves of the lanes, then the halves of that, down to one number."""
    width = WIDTH
    while width > 1:
        width //= 2
        low, high = _slice(builder, lanes, 0, width), _slice(builder, lanes, width, width)
        lanes = combine(builder, dtype, low, high)
    return builder.extract_element(lanes, _I32(0))


@operation(lambda lanes: lanes.dtype)
def total(context: Any, builder: Any, sig: Any, lanes: Any) -> Any:
    return _fold(builder, _add, sig.return_type, lanes)


@operation(lambda lanes: lanes.dtype)
def smallest(context: Any, builder: Any, sig: Any, lanes: Any) -> Any:
    return _fold(builder, _extreme("<"), sig.return_type, lanes)


@operation(lambda lanes: lanes.dtype)
def largest(context: Any, builder: Any, sig: Any, lanes: Any) -> Any:
    return _fold(builder, _extreme(">"), sig.return_type, lanes)


@operation(lambda mask: types.int64)
def count(context: Any, builder: Any, sig: Any, mask: Any) -> Any:
    """How many lanes of the mask are set."""
    return _count(builder, mask)


@operation(lambda mask: types.uint64)
def bits(context: Any, builder: Any, sig: Any, mask: Any) -> Any:
    """A word whose bit `k` is lane `k` of the mask."""
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), _I64)


@operation(lambda word: LanesType(types.boolean, 64))
def mask_of(context: Any, builder: Any, sig: Any, word: Any) -> Any:
    """The reverse of `bits`, for 64 lanes."""
    return builder.bitcast(word, ir.VectorType(_I1, 64))


@operation(lambda mask: types.int64)
def first_set(context: Any, builder: Any, sig: Any, mask: Any) -> Any:
    """The number of the first lane that is set, or 16."""
    return builder.zext(builder.cttz(builder.bitcast(mask, _I16), _I1(0)), _I64)

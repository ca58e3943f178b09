"""Single instructions that Numba has no word for, in portable LLVM."""

import platform
import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

_I1, _I8, _I32, _I64 = map(ir.IntType, (1, 8, 32, 64))


def operation(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(context, builder, signature, *arguments)` callable from compiled code."""

    def register(emit: Callable[..., Any]) -> Any:
        def function(*arguments: Any) -> Any:
            raise TypeError(f"{emit.__name__} can only be called from a kernel")

        function.__name__ = function.__qualname__ = emit.__name__
        function.__doc__ = emit.__doc__
        type_callable(function)(lambda context: result)
        lower_builtin(function, types.VarArg(types.Any))(
            lambda context, builder, sig, args: emit(context, builder, sig, *args)
        )
        return function

    return register


def call(builder: Any, name: str, result: ir.Type, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def address(context: Any, builder: Any, sig: Any, array: Any, at: Any, reach: Any) -> Any:
    """The address of `array[at]`, of which `reach` items are about to be touched."""
    array_type, at_type = sig.args[:2]
    assert array_type.layout == "C"
    view = context.make_array(array_type)(context, builder, array)
    several = isinstance(at_type, types.BaseTuple)
    given = (
        zip(cgutils.unpack_tuple(builder, at), at_type, strict=True) if several else [(at, at_type)]
    )
    indices = [context.cast(builder, index, kind, types.intp) for index, kind in given]
    if context.enable_boundscheck:
        shape = cgutils.unpack_tuple(builder, view.shape)
        with builder.if_then(builder.icmp_signed(">", reach, _I64(0))):
            last = builder.add(indices[-1], builder.sub(reach, _I64(1)))
            for index, size in (*zip(indices, shape, strict=True), (last, shape[-1])):
                cgutils.do_boundscheck(context, builder, index, size)
    return cgutils.get_item_pointer(context, builder, array_type, view, indices)


@operation(lambda word: types.int64)
def count_bits(context: Any, builder: Any, sig: Any, word: Any) -> Any:
    return builder.ctpop(word)


@operation(lambda word: types.int64)
def lowest_bit(context: Any, builder: Any, sig: Any, word: Any) -> Any:
    """The place of the lowest bit that is set, or 64."""
    return builder.cttz(word, _I1(0))


@operation(lambda array, at: types.none)
def prefetch(context: Any, builder: Any, sig: Any, array: Any, at: Any) -> Any:
    """Ask for `array[at]` to be brought into cache. The position may lie outside the array."""
    pointer = builder.bitcast(address(context, builder, sig, array, at, _I64(0)), _I8.as_pointer())
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, _I32(0), _I32(3), _I32(1))
    return context.get_dummy_value()


@operation(lambda longs, at: types.int64)
def acquire(context: Any, builder: Any, sig: Any, longs: Any, at: Any) -> Any:
    """Read `longs[at]`, and see all that its writer did before the `release`."""
    return builder.load_atomic(address(context, builder, sig, longs, at, _I64(1)), "acquire", 8)


@operation(lambda longs, at, value: types.none)
def release(context: Any, builder: Any, sig: Any, longs: Any, at: Any, value: Any) -> Any:
    builder.store_atomic(value, address(context, builder, sig, longs, at, _I64(1)), "release", 8)
    return context.get_dummy_value()


@operation(lambda longs, at, value: types.int64)
def raise_to(context: Any, builder: Any, sig: Any, longs: Any, at: Any, value: Any) -> Any:
    """Make `longs[at]` at least `value`, atomically. Returns what it was."""
    pointer = address(context, builder, sig, longs, at, _I64(1))
    return builder.atomic_rmw("max", pointer, value, "acq_rel")


@operation(lambda longs, at: types.int64)
def increment(context: Any, builder: Any, sig: Any, longs: Any, at: Any) -> Any:
    """Add one to `longs[at]`, atomically and as a `release`. Returns what it was."""
    pointer = address(context, builder, sig, longs, at, _I64(1))
    return builder.atomic_rmw("add", pointer, _I64(1), "release")


@operation(lambda: types.none)
def pause(context: Any, builder: Any, sig: Any) -> Any:
    """Tell the core that this is a waiting loop."""
    if platform.machine() in ("x86_64", "AMD64"):
        call(builder, "llvm.x86.sse2.pause", ir.VoidType())
    return context.get_dummy_value()


@operation(lambda: types.int32)
def yield_cpu(context: Any, builder: Any, sig: Any) -> Any:
    """Let another thread run here, if one is waiting."""
    return call(builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield", _I32)

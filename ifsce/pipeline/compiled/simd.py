"""Sixteen float32 values that a kernel treats as one number, so that independent fits share instructions.

Lanes support `+ - * /` and `<`, with each other and with scalars. Each function here is defined twice: by
its NumPy body, which runs when the compiler is off, and by the LLVM instructions above it. LLVM maps those to
whatever vectors the processor has. Nothing is reordered or fused, so the width does not change a result.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending
from numba.core import cgutils, types
from numpy.typing import NDArray

from ifsce.pipeline.compiled.kernels import helper

WIDTH = 16
Lanes = Any

_extending: Any = extending
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(ir.IntType(32), WIDTH)
_MANTISSA_BITS = 23


class _Vector(types.Type):
    """numba's name for an LLVM vector."""

    def __init__(self, element: str) -> None:
        super().__init__(f"Lanes[{element}]")
        self.element = element


_NUMBERS, _FLAGS = _Vector("float32"), _Vector("bool")


@_extending.register_model(_Vector)
class _Model(_extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(
            manager, vector, _FLOATS if vector == _NUMBERS else ir.VectorType(ir.IntType(1), WIDTH)
        )


def _compiles_to[Function: Callable[..., Any]](
    result: Any, emit: Callable[..., Any]
) -> Callable[[Function], Function]:
    """In kernels, the function becomes `emit(builder, *operands)`.

    Scalars reach `emit` spread over the lanes, and an array with an index reaches it as one pointer.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = []
        arguments = zip(signature.args, values, strict=True)
        for kind, value in arguments:
            if isinstance(kind, types.Array):
                index_kind, index = next(arguments)
                place = [
                    context.cast(builder, item, item_kind, types.intp)
                    for item, item_kind in zip(cgutils.unpack_tuple(builder, index), index_kind, strict=True)
                ]
                array = context.make_array(kind)(context, builder, value)
                first = cgutils.get_item_pointer(context, builder, kind, array, [*place, cgutils.intp_t(0)])
                value = builder.bitcast(first, _FLOATS.as_pointer())
            elif not isinstance(kind, _Vector):
                single = context.cast(builder, value, kind, types.float32)
                value = builder.insert_element(_FLOATS(ir.Undefined), single, ir.IntType(32)(0))
                value = builder.shuffle_vector(value, value, _INTS([0] * WIDTH))
            operands.append(value)
        emitted = emit(builder, *operands)
        return context.get_dummy_value() if result == types.none else emitted

    def register(function: Function) -> Function:
        def typer(*kinds: Any) -> Any:
            ours = function.__module__ == __name__ or any(isinstance(kind, _Vector) for kind in kinds)
            return result if ours else None

        # numba reads the number of arguments from the typer's own signature.
        typers = {1: lambda a: typer(a), 2: lambda a, b: typer(a, b), 3: lambda a, b, c: typer(a, b, c)}
        if function.__module__ == __name__:
            count = function.__code__.co_argcount
            _extending.type_callable(function)(lambda context: typers[count])
            _extending.lower_builtin(function, *[types.Any] * count)(lower)
        else:
            _extending.type_callable(function)(lambda context: typers[2])
            for kinds in (_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector):
                _extending.lower_builtin(function, *kinds)(lower)
        return function

    return register


for _operators, _instruction in (
    ((operator.add, operator.iadd), ir.IRBuilder.fadd),
    ((operator.sub, operator.isub), ir.IRBuilder.fsub),
    ((operator.mul, operator.imul), ir.IRBuilder.fmul),
    ((operator.truediv, operator.itruediv), ir.IRBuilder.fdiv),
):
    for _operator in _operators:
        _compiles_to(_NUMBERS, _instruction)(_operator)
_compiles_to(_FLAGS, lambda builder, a, b: builder.fcmp_ordered("<", a, b))(operator.lt)


@_compiles_to(_NUMBERS, lambda builder, value: value)
def spread(value: float) -> Lanes:
    """The same value in every lane."""
    return np.full(WIDTH, value, np.float32)


@_compiles_to(_NUMBERS, lambda builder, pointer: builder.load(pointer, align=4))
def load(array: NDArray[np.float32], index: tuple[Any, ...]) -> Lanes:
    """`array[index]`, of a C-contiguous array whose last axis is the lanes."""
    return array[index].copy()


@_compiles_to(types.none, lambda builder, pointer, value: builder.store(value, pointer, align=4))
def store(array: NDArray[np.float32], index: tuple[Any, ...], value: Lanes) -> None:
    array[index] = value


@_compiles_to(_NUMBERS, ir.IRBuilder.select)
def where(condition: Lanes, chosen: Lanes, otherwise: Lanes) -> Lanes:
    return np.asarray(np.where(condition, chosen, otherwise), np.float32)


def _trailing_zeros(builder: Any, flags: Any) -> Any:
    bits = builder.bitcast(flags, ir.IntType(WIDTH))
    return builder.zext(builder.cttz(bits, cgutils.false_bit), ir.IntType(64))


@_compiles_to(types.int64, _trailing_zeros)
def first_true(condition: Lanes) -> int:
    """The first lane in which the condition holds, or WIDTH."""
    return int(condition.argmax()) if condition.any() else WIDTH


@_compiles_to(_NUMBERS, lambda builder, value: builder.sitofp(builder.bitcast(value, _INTS), _FLOATS))
def _bits(value: Lanes) -> Lanes:
    """The bit pattern, read as an integer."""
    return value.view(np.int32).astype(np.float32)


@_compiles_to(_NUMBERS, lambda builder, value: builder.bitcast(builder.fptosi(value, _INTS), _FLOATS))
def _from_bits(value: Lanes) -> Lanes:
    return value.astype(np.int32).view(np.float32)


def add_pixel(sums: NDArray[np.int32], row: Any, rgb: NDArray[np.uint8], place: Any) -> None:
    """Add three bytes and a 1 to a row of (rows, 4), as one vector. `rgb` must have a byte after them."""
    sums[row] += (*rgb[place : place + 3], 1)


_extending.type_callable(add_pixel)(lambda context: lambda sums, row, rgb, place: types.none)


@_extending.lower_builtin(add_pixel, *[types.Array, types.Integer] * 2)  # type: ignore[untyped-decorator]
def _add_pixel(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    def data(at: int) -> Any:
        return context.make_array(signature.args[at])(context, builder, values[at]).data

    row, place = (context.cast(builder, values[at], signature.args[at], types.intp) for at in (1, 3))
    narrow, wide = (ir.VectorType(ir.IntType(bits), 4) for bits in (8, 32))
    pixel = builder.load(builder.bitcast(builder.gep(data(2), [place]), narrow.as_pointer()), align=1)
    terms = builder.insert_element(builder.zext(pixel, wide), wide.element(1), wide.element(3))
    total = builder.gep(builder.bitcast(data(0), wide.as_pointer()), [row])
    builder.store(builder.add(builder.load(total, align=4), terms), total, align=4)
    return context.get_dummy_value()


@helper
def lesser(a: Lanes, b: Lanes) -> Lanes:
    return where(a < b, a, b)


@helper
def greater(a: Lanes, b: Lanes) -> Lanes:
    return where(b < a, a, b)


@helper
def lane_sum(value: Lanes, spare: NDArray[np.float32]) -> Any:
    """The sum of the lanes, by way of a spare array (1, lanes)."""
    store(spare, (0,), value)
    total = np.float32(0)
    for lane in range(4):
        total += (spare[0, lane] + spare[0, lane + 8]) + (spare[0, lane + 4] + spare[0, lane + 12])
    return total


@helper
def _rounded(x: Lanes) -> Lanes:
    # The sum is so large that float32 has no room for its fraction.
    return x + 1.5 * 2**_MANTISSA_BITS - 1.5 * 2**_MANTISSA_BITS


@helper
def _power_of_two(whole: Lanes) -> Lanes:
    return _from_bits((whole + 127.0) * 2.0**_MANTISSA_BITS)


@helper
def exp2(x: Lanes) -> Lanes:
    """2**x for x from -126 to 127, to a relative 4e-7: the nearest whole power times a Taylor series."""
    whole = _rounded(x)
    y = (x - whole) * 0.6931471805599453
    series = 1.0 + y * (1.0 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720))))))
    return series * _power_of_two(whole)


@helper
def log2(x: Lanes) -> Lanes:
    """The logarithm of x from 2**-126 to 2**126: the nearest whole exponent plus the series of artanh."""
    whole = _rounded(_bits(x) * 0.5**_MANTISSA_BITS - 127.0)
    power = _power_of_two(whole)
    y = (x - power) / (x + power)
    square = y * y
    return whole + y * (1.0 + square * (1 / 3 + square * (1 / 5 + square * (1 / 7)))) * 2.8853900817779268

"""`np.empty`, `np.zeros`, `min` and `max` as a few instructions in the kernel that calls them.

numba compiles its own as separate functions, once for each type and number of axes. That would add a fifth to
a first run.
"""

import operator
from types import FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_numba: Any = numba
_ALIGNMENT = 32  # bytes, as numba's own
_TOO_LARGE = cgutils.intp_t(2**62)


def _allocator(zeroed: bool) -> Any:
    def allocate(_: Any, shape: Any, dtype: Any = None) -> Any:
        axes: Any = shape.types if hasattr(shape, "types") else (shape,)
        if not all(isinstance(axis, types.Integer) for axis in axes):
            return None
        # `np.int32` and `array.dtype` hold their element, and `bool` is a function.
        element = getattr(dtype, "dtype", None) or _numba.from_dtype(np.dtype(dtype and dtype.typing_key))
        kind = types.Array(element, len(axes), "C")

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            given = [values[0]] if axes[0] is shape else cgutils.unpack_tuple(builder, values[0])
            lengths = [context.cast(builder, *pair, types.intp) for pair in zip(given, axes, strict=True)]
            item = context.get_data_type(element)
            steps = [cgutils.intp_t(context.get_abi_sizeof(item))]
            for length in reversed(lengths):
                # A negative or overflowing size becomes one that no machine has, which raises MemoryError.
                product = builder.umul_with_overflow(steps[0], length)
                step, overflows = (builder.extract_value(product, field) for field in range(2))
                too_large = builder.or_(overflows, builder.icmp_unsigned(">", step, _TOO_LARGE))
                steps.insert(0, builder.select(too_large, _TOO_LARGE, step))
            size, *strides = steps
            memory = context.nrt.meminfo_alloc_aligned(builder, size, _ALIGNMENT)
            data = context.nrt.meminfo_data(builder, memory)
            if zeroed:
                cgutils.memset(builder, data, size, 0)
            array = context.make_array(kind)(context, builder)
            first = builder.bitcast(data, item.as_pointer())
            layout = {"shape": lengths, "strides": strides, "itemsize": strides[-1]}
            context.populate_array(array, data=first, meminfo=memory, **layout)
            return array._getvalue()

        return kind(shape, dtype or types.none), emit

    return intrinsic(allocate)


def _chooser(beats: Any) -> Any:
    """The first number, unless a later one beats it. That is Python's rule, and so NaN goes alike."""

    def choose(typing: Any, *numbers: Any) -> Any:
        given = [types.unliteral(each) for each in numbers]
        kind = typing.unify_types(*given)

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            pairs = zip(cgutils.unpack_tuple(builder, values[0]), given, strict=True)
            best, *others = (context.cast(builder, *pair, kind) for pair in pairs)
            compare = context.get_function(beats, types.boolean(kind, kind))
            for other in others:
                best = builder.select(compare(builder, (other, best)), other, best)
            return best

        return (kind(types.StarArgTuple.from_types(given)), emit) if len(given) > 1 else None

    return intrinsic(choose)


_CHOOSERS = {"min": _chooser(operator.lt), "max": _chooser(operator.gt)}
_numpy = ModuleType("numpy")
vars(_numpy).update(vars(np), empty=_allocator(zeroed=False), zeros=_allocator(zeroed=True))


class _Names(dict[str, Any]):
    """A module's names, as they are when they are looked up, but for `np`, `min` and `max`."""

    def __init__(self, module: dict[str, Any]) -> None:
        super().__init__(_CHOOSERS, np=_numpy, __name__=module["__name__"])
        self._module = module

    def __missing__(self, name: str) -> Any:
        return self._module[name]


def with_quick_allocation(function: Any) -> Any:
    """A twin of a function, for the compiler alone, with these. Its `min` and `max` take only numbers."""
    names = _Names(function.__globals__)
    twin = FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
    twin.__qualname__, twin.__dict__["__wrapped__"] = function.__qualname__, function
    return twin

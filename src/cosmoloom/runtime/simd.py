"""Short vectors for numba kernels.

Left to itself the compiler will not keep a tile of running sums in registers, which is where the
speed of a small matrix product comes from. These are LLVM's own vectors, so they compile for any
processor, and their width is set by the caller, so every processor adds in the same order.

Arrays must be C-contiguous. `start` counts elements from their beginning and is not checked.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, models, overload, register_model

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES  # type: ignore[attr-defined]
WIDE_REGISTERS = "+avx512f" in _FEATURES
"""Whether the registers hold 512 single-precision numbers between them, and not just 128."""

Intrinsic = tuple[Any, Callable[..., Any]]
"""A signature, and the function that emits its instructions."""


class Vector(types.Type):
    """The numba type of `width` numbers of one `dtype`, held in registers."""

    def __init__(self, dtype: types.Float, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def _instruction(definition: Callable[..., Intrinsic]) -> Callable[..., Any]:
    """Make a function for kernels to call, from one that is given the types of its arguments."""
    return intrinsic(prefer_literal=True)(definition)


@_instruction
def load(_: Any, array: Any, start: Any, width: Any) -> Intrinsic:
    """Read `width` consecutive elements; `width` is a constant."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, values, signature.return_type)
        return builder.load(address, align=1)

    return Vector(array.dtype, width.literal_value)(array, types.intp, width), emit


@_instruction
def store(_: Any, array: Any, start: Any, vector: Any) -> Intrinsic:
    """Write consecutive elements, converted to the array's precision."""
    stored = Vector(array.dtype, vector.width)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        converted = _convert(context, builder, values[2], vector, stored)
        builder.store(converted, _address(context, builder, array, values, stored), align=1)

    return types.void(array, types.intp, vector), emit


@_instruction
def fill(_: Any, value: Any, width: Any) -> Intrinsic:
    """Return `width` copies of a number."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        single = ir.VectorType(values[0].type, 1)(ir.Undefined)
        single = builder.insert_element(single, values[0], cgutils.int32_t(0))
        return _shuffle(builder, single, single, [0] * width.literal_value)

    return Vector(value, width.literal_value)(value, width), emit


@_instruction
def join(_: Any, first: Any, second: Any) -> Intrinsic:
    """Return one vector followed by another of the same type."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _shuffle(builder, values[0], values[1], range(2 * first.width))

    return Vector(first.dtype, 2 * first.width)(first, first), emit


@_instruction
def add_pairs(_: Any, vector: Any) -> Intrinsic:
    """Return ``vector[0::2] + vector[1::2]``."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        halves = (range(first, vector.width, 2) for first in (0, 1))
        return builder.fadd(*(_shuffle(builder, values[0], values[0], half) for half in halves))

    return Vector(vector.dtype, vector.width // 2)(vector), emit


@_instruction
def multiply_add(_: Any, first: Any, second: Any, addend: Any) -> Intrinsic:
    """Return ``first * second + addend``, in one instruction where the processor has it."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        product = builder.fmul(values[0], values[1], flags=["contract"])
        return builder.fadd(product, values[2], flags=["contract"])

    return first(first, first, first), emit


@_instruction
def at_most(_: Any, vector: Any, limits: Any) -> Intrinsic:
    """Return an integer whose bit ``i`` says whether ``vector[i] <= limits[i]``."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *values), ir.IntType(vector.width))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(vector, vector), emit


@_instruction
def inverse_root(_: Any, vector: Any) -> Intrinsic:
    """Return one over the root of eight single-precision lanes, to 4 parts in 10,000 or better.

    The last bits differ between makes of processor.
    """

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        kind, estimated = values[0].type, "+avx2" in _FEATURES
        name = "llvm.x86.avx.rsqrt.ps.256" if estimated else "llvm.sqrt.v8f32"
        root = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name)
        found = builder.call(root, values)
        return found if estimated else builder.fdiv(kind([1.0] * 8), found)

    return vector(vector), emit


@_instruction
def spread(_: Any, vector: Any, index: Any) -> Intrinsic:
    """Return each run of four lanes filled with its lane `index`, which is a constant."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        picks = (i - i % 4 + index.literal_value for i in range(vector.width))
        return _shuffle(builder, values[0], values[0], picks)

    return vector(vector, index), emit


@_instruction
def clip(_: Any, vector: Any, lows: Any, highs: Any) -> Intrinsic:
    """Return each lane, or the nearer of its limits if it lies beyond them."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        raised = builder.select(builder.fcmp_ordered(">", *values[:2]), *values[:2])
        return builder.select(builder.fcmp_ordered("<", raised, values[2]), raised, values[2])

    return vector(vector, vector, vector), emit


@_instruction
def lane(_: Any, vector: Any, index: Any) -> Intrinsic:
    """Return ``vector[index]``."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return vector.dtype(vector, types.intp), emit


def _address(context: Any, builder: Any, array: Any, values: Any, vector: Vector) -> Any:
    data = context.make_array(array)(context, builder, values[0]).data
    pointer = context.get_value_type(vector).as_pointer()
    return builder.bitcast(builder.gep(data, [values[1]]), pointer)


def _shuffle(builder: Any, first: Any, second: Any, picks: Iterable[int]) -> Any:
    lanes = list(picks)
    return builder.shuffle_vector(first, second, ir.VectorType(cgutils.int32_t, len(lanes))(lanes))


def _convert(context: Any, builder: Any, value: Any, source: Vector, target: Vector) -> Any:
    widening = target.dtype.bitwidth > source.dtype.bitwidth
    return (builder.fpext if widening else builder.fptrunc)(value, context.get_value_type(target))


def _define_operator(operation: Callable[..., Any], instruction: str) -> None:
    """Make `operation` act lane by lane on two vectors, in the precision of the first."""

    @_instruction
    def apply(_: Any, first: Any, second: Any) -> Intrinsic:
        def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            converted = _convert(context, builder, values[1], second, first)
            return getattr(builder, instruction)(values[0], converted)

        return first(first, second), emit

    overload(operation)(
        lambda first, second: (
            (lambda first, second: apply(first, second)) if isinstance(first, Vector) else None
        )
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")

"""The few machine operations that Numba does not offer. They can be called from kernels only."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, extending, types

from islands.kernels.decorators import inlined

intrinsic: Callable[[Any], Any] = extending.intrinsic  # whose own annotations count the typing context as an argument
_FLOAT = types.float64


def _fused(builder: Any, operands: Any) -> Any:
    double = ir.DoubleType()
    function = builder.module.declare_intrinsic("llvm.fma", [double], ir.FunctionType(double, [double] * 3))
    return builder.call(function, operands)


def _address(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    return context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c with one rounding. Unlike `fastmath`, it is the same in a loop's vector body and in its tail."""
    return _FLOAT(_FLOAT, _FLOAT, _FLOAT), lambda context, builder, signature, args: _fused(builder, args)


@intrinsic
def polynomial(typing: Any, x: Any, coefficients: Any) -> Any:
    """Horner's rule, unrolled, over a tuple of coefficients with the constant term first."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total = builder.extract_value(args[1], len(coefficients) - 1)
        for power in reversed(range(len(coefficients) - 1)):
            total = _fused(builder, [total, args[0], builder.extract_value(args[1], power)])
        return total

    return _FLOAT(_FLOAT, coefficients), generate


@intrinsic
def to_bits(typing: Any, x: Any) -> Any:
    return types.int64(_FLOAT), lambda context, builder, signature, args: builder.bitcast(args[0], ir.IntType(64))


@intrinsic
def from_bits(typing: Any, bits: Any) -> Any:
    return _FLOAT(types.int64), lambda context, builder, signature, args: builder.bitcast(args[0], ir.DoubleType())


@intrinsic
def _raw_pointer(typing: Any, source: Any, offset: Any) -> Any:
    """The address of an element of a C-ordered array, or one further on from another pointer.

    Unlike a slice it counts no references and wraps no negative index, so loops over it vectorise. It does not keep
    the array alive: take it only from an argument of the kernel.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.gep(_address(context, builder, source, args[0]), args[1:])

    return types.CPointer(source.dtype)(source, types.int64), generate


@inlined
def _checked_pointer(source: Any, offset: int) -> Any:
    """A pointer has no bounds to check, and the rest of its array has."""
    return source.reshape(-1)[offset:]


pointer: Any = _checked_pointer if config.BOUNDSCHECK else _raw_pointer  # type: ignore[attr-defined]


@intrinsic
def transpose_tile(typing: Any, out: Any, out_stride: Any, source: Any, source_stride: Any) -> Any:
    """Transposes 8 by 8 values in registers, by three rounds of interleaving."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def line(start: Any, stride: Any, number: int) -> Any:
            address = builder.gep(start, [builder.mul(stride, stride.type(number))])
            return builder.bitcast(address, ir.VectorType(ir.DoubleType(), 8).as_pointer())

        written, read = _address(context, builder, out, args[0]), _address(context, builder, source, args[2])
        rows = [builder.load(line(read, args[3], number), align=8) for number in range(8)]
        halves = [ir.VectorType(ir.IntType(32), 8)([h + n // 2 + n % 2 * 8 for n in range(8)]) for h in (0, 4)]
        for _ in range(3):
            rows = [builder.shuffle_vector(rows[n], rows[n + 4], half) for n in range(4) for half in halves]
        for number, row in enumerate(rows):
            builder.store(row, line(written, args[1], number), align=8)
        return context.get_dummy_value()

    return types.none(out, types.int64, source, types.int64), generate

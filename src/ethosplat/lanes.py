"""Sixteen float32 values as one numba value, held in SIMD registers.

Numba's own vectorizer gives up on loops as short as a Gaussian's footprint. These operations are
LLVM vector instructions, which it fits to whatever width the processor has. ``+``, ``-``, ``*``
and ``/`` work lane by lane, and a plain number stands for sixteen copies of itself.

Numba's cache watches only a kernel's own file: after an edit here, delete ``__pycache__``.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_jitable, register_model

WIDTH = 16
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)

Lanes = Any
intrinsic: Any = extending.intrinsic  # Its declared type keeps an argument that callers omit.
lanewise = register_jitable(forceinline=True, error_model="numpy")
"""For a helper that only kernels call, and whose lanes stay in their registers."""


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")


@register_model(_LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _lower(emit: Callable[..., Any], *kinds: Any, result: Any = _LANES) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, *pair) for pair in pairs))

    return result(*kinds), generate


def _call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, values, **options)


def _define(function: Any, instruction: str) -> None:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, instruction)(a, b, flags=("contract",))

    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _lower(emit, a, b)

    @overload(function)
    def choose(a, b):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        return (lambda a, b: apply(a, b)) if _LANES in (a, b) else None


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, index_kinds = signature.args[:2]
    pairs = zip(cgutils.unpack_tuple(builder, values[1]), index_kinds, strict=True)
    index = [context.cast(builder, *pair, types.intp) for pair in pairs]
    array = context.make_array(kind)(context, builder, values[0])
    pointer = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(pointer, _FLOATS.as_pointer())


def _fits(array: Any, index: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C" and array.ndim == len(index)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Read the values that start at an index tuple of a contiguous array, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4, typ=_FLOATS)

    return (_LANES(array, index), generate) if _fits(array, index) else None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Invert `load`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return (types.void(array, index, _LANES), generate) if _fits(array, index) else None


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """Copy a number into every lane."""
    return _lower(lambda builder, value: value, number)


@intrinsic
def if_above(_: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
    """Take ``yes`` where ``a > b``, and ``no`` elsewhere, which includes NaN."""

    def emit(builder: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), yes, no)

    return _lower(emit, a, b, yes, no)


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    """Take the square root of each lane."""
    return _lower(lambda builder, a: _call(builder, "sqrt", _FLOATS, a), a)


@intrinsic
def total(_: Any, a: Any) -> Any:
    """Add up the lanes."""

    def emit(builder: Any, a: Any) -> Any:
        zero = ir.FloatType()(-0.0)
        return _call(builder, "vector.reduce.fadd", zero.type, zero, a, fastmath=("reassoc",))

    return _lower(emit, a, result=types.float32)


@intrinsic
def _round(_: Any, a: Any) -> Any:
    return _lower(lambda builder, a: _call(builder, "rint", _FLOATS, a), a)


@intrinsic
def _times_power_of_two(_: Any, a: Any, whole: Any) -> Any:
    def emit(builder: Any, a: Any, whole: Any) -> Any:
        exponent = builder.shl(builder.fptosi(whole, _INTEGERS), _INTEGERS([23] * WIDTH))
        return builder.bitcast(builder.add(builder.bitcast(a, _INTEGERS), exponent), _FLOATS)

    return _lower(emit, a, whole)


@lanewise
def at_least(a: Lanes, low: Lanes) -> Lanes:
    """Raise ``a`` to ``low``. NaN stays NaN."""
    return if_above(low, a, low, a)


@lanewise
def at_most(a: Lanes, high: Lanes) -> Lanes:
    """Lower ``a`` to ``high``. NaN stays NaN."""
    return if_above(a, high, high, a)


@lanewise
def exp2(a: Lanes) -> Lanes:
    """Return ``2 ** a`` for ``a`` from -40 to 40, to a relative error under 3e-7."""
    whole = _round(a)
    x = a - whole
    series = 5.550734e-2 + x * (9.671513e-3 + x * 1.326472e-3)
    return _times_power_of_two(1.0 + x * (0.693147 + x * (0.2402224 + x * series)), whole)

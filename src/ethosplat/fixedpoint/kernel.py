"""The one operation of a network in fixed point: rows that are gathered, times a matrix.

Numba's loops never become the instruction that multiplies and adds pairs of 16-bit integers, which
does twice the work of a float32 one. So the inner loops are written as LLVM's vectors. Integer sums
are exact, and AVX2 gives the same bits as AVX-512.
"""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from ethosplat.jit import kernel

LANES = 16  # outputs that are summed side by side
TILE = 8  # rows that are summed side by side, which hides the latency of each sum
LEAST = -32768  # of an int16
MOST = 32767

_I16, _I32, _I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_SUMS, _OUTPUTS = ir.VectorType(_I32, LANES), ir.VectorType(_I16, LANES)
_PAIRS = ir.VectorType(_I16, 2 * LANES)


@cache
def has_feature(name: str) -> bool:
    """Tell whether numba compiles for a CPU with some instructions. `multiply` needs ``avx2``."""
    asked = config.CPU_FEATURES  # type: ignore[attr-defined]
    features = get_host_cpu_features() if asked is None else asked
    return f"+{name}" in features.split(",")


def _pick(builder: Any, first: Any, lanes: Any, second: Any = None) -> Any:
    mask = ir.Constant(ir.VectorType(_I32, len(lanes)), list(lanes))
    return builder.shuffle_vector(first, first if second is None else second, mask)


def _spread(builder: Any, value: Any) -> Any:
    """Repeat an int32 in every lane."""
    return _pick(builder, builder.insert_element(_SUMS(None), value, _I32(0)), [0] * LANES)


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _pair_products(builder: Any, wide: bool, a: Any, b: Any) -> Any:
    """Multiply two vectors of int16, and add neighboring products, with AVX-512 or AVX2."""
    if wide:
        return _call(builder, "llvm.x86.avx512.pmaddw.d.512", _SUMS, a, b)
    half = ir.VectorType(_I32, LANES // 2)
    low, high = (
        _call(builder, "llvm.x86.avx2.pmadd.wd", half, *(_pick(builder, x, k) for x in (a, b)))
        for k in (range(LANES), range(LANES, 2 * LANES))
    )
    return _pick(builder, low, range(LANES), high)


@intrinsic
def _tile(typing: Any, arrays: Any, starts: Any, sizes: Any) -> Any:
    """Do `multiply`'s work for one tile of rows, and one block of outputs. Tell if all fit."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = has_feature("avx512bw")
        whole, offsets, numbers = (cgutils.unpack_tuple(builder, value) for value in values)
        inputs, added, outputs, places, weights, biases = (
            builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
            for kind, array, offset in zip(arrays, whole, offsets, strict=True)
        )
        taps, pairs, channel = numbers[:3]
        shift, floor = (_spread(builder, builder.trunc(value, _I32)) for value in numbers[3:])

        def at(pointer: Any, offset: Any, kind: Any) -> Any:
            return builder.bitcast(builder.gep(pointer, [offset]), kind.as_pointer())

        def load(pointer: Any, offset: Any, kind: Any) -> Any:
            return builder.load(at(pointer, offset, kind), align=2)

        def start(memory: Any, tap: Any, row: int) -> Any:
            index = builder.add(builder.mul(tap, _I64(TILE)), _I64(row))
            return builder.gep(memory, [load(places, index, _I32)])

        together = TILE if wide else TILE // 2  # as the registers allow
        bits = _SUMS(None)  # of all values less LEAST, of which those that fit have only 16
        for first in range(0, TILE, together):
            rows, bias = range(first, first + together), load(biases, channel, _SUMS)
            sums = [cgutils.alloca_once_value(builder, bias) for _ in rows]
            with cgutils.for_range(builder, taps) as tap:
                runs = [start(inputs, tap.index, row) for row in rows]
                with cgutils.for_range(builder, pairs) as pair:
                    done = builder.add(builder.mul(tap.index, pairs), pair.index)
                    factors = load(weights, builder.mul(done, _I64(2 * LANES)), _PAIRS)
                    for total, own in zip(sums, runs, strict=True):
                        two = _spread(builder, load(own, builder.mul(pair.index, _I64(2)), _I32))
                        more = _pair_products(builder, wide, factors, builder.bitcast(two, _PAIRS))
                        builder.store(builder.add(builder.load(total), more), total)
            for row, total in zip(rows, sums, strict=True):
                product = builder.ashr(builder.load(total), shift)
                skip = builder.sext(load(start(added, taps, row), channel, _OUTPUTS), _SUMS)
                value = builder.add(_call(builder, "llvm.smax.v16i32", _SUMS, product, floor), skip)
                # A sum that has wrapped may look negative, so it is checked before the ReLU too.
                for checked in (product, value):
                    bits = builder.or_(bits, builder.sub(checked, _SUMS([LEAST] * LANES)))
                output = at(start(outputs, builder.add(taps, _I64(1)), row), channel, _OUTPUTS)
                builder.store(builder.trunc(value, _OUTPUTS), output, align=2)
        beyond = builder.icmp_unsigned(">", bits, _SUMS([MOST - LEAST] * LANES))
        return builder.icmp_unsigned("==", builder.bitcast(beyond, _I16), _I16(0))

    return types.boolean(arrays, starts, sizes), generate


@kernel
def multiply(
    inputs: np.ndarray,
    added: np.ndarray,
    outputs: np.ndarray,
    layers: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
) -> None:
    """Write ``max((inputs @ weights + biases) >> shift, floor) + added`` for each row.

    No index is checked. The last three arrays are flat, and hold one layer after another.

    Parameters
    ----------
    inputs, added, outputs
        Flat int16. For several layers, they are the same array.
    layers
        (layers, 6) of each one's tiles, blocks, taps, pairs, shift and floor.
    places
        (tiles, taps + 2, TILE) int32: where each of a row's runs of inputs starts, then
        what is added to its outputs, and then the outputs.
    weights
        (blocks, taps, pairs, LANES, 2) int16.
    biases
        (blocks, LANES) int32.

    Raises
    ------
    OverflowError
        If an output does not fit in 16 bits. The caller then turns to floating point.
    """
    arrays = inputs, added, outputs, places, weights, biases
    place, weight, bias, fits = 0, 0, 0, True
    for k in range(len(layers)):
        tiles, blocks, taps, pairs = layers[k, 0], layers[k, 1], layers[k, 2], layers[k, 3]
        size = taps * pairs * 2 * LANES
        for _ in range(tiles):
            for block in range(blocks):
                starts = 0, 0, 0, place, weight + block * size, bias
                sizes = taps, pairs, block * LANES, layers[k, 4], layers[k, 5]
                fits &= _tile(arrays, starts, sizes)  # type: ignore[call-arg]
            place += (taps + 2) * TILE
        weight, bias = weight + blocks * size, bias + blocks * LANES
    if not fits:
        raise OverflowError


@kernel
def tiled(inputs: np.ndarray, added: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Return `multiply`'s places from (rows, taps) and (rows,) ones, repeating the last row."""
    rows, taps = inputs.shape
    places = np.empty(((rows + TILE - 1) // TILE, taps + 2, TILE), np.int32)
    for tile in range(len(places)):
        for k in range(TILE):
            row = min(tile * TILE + k, rows - 1)
            for tap in range(taps):
                places[tile, tap, k] = inputs[row, tap]
            places[tile, taps, k], places[tile, taps + 1, k] = added[row], outputs[row]
    return places

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ethosplat.fixedpoint.kernel import multiply, tiled
from ethosplat.fixedpoint.layers import ONE, Layer, packed, whole_lanes


def gathered_product(rows, outputs, taps, run, relu, largest=3.0, spread=2.0):
    """Return the kernel's outputs, plain integers' and floats', for rows gathered at random."""
    rng = np.random.default_rng(rows)
    weights, biases = rng.normal(0, 0.1, (outputs, taps, run)), rng.normal(0, 1, outputs)
    weights[0, 0, 0], room = largest, whole_lanes(outputs)
    memory = rng.normal(0, spread * ONE, 2000 + rows * room).astype(np.int16)
    inputs, added = rng.integers(0, 1900, (rows, taps)), rng.integers(0, 1900, rows)
    runs = memory[inputs[..., None] + np.arange(run)].astype(int)
    extra = memory[added[:, None] + np.arange(outputs)].astype(int)
    layer, before = Layer.rounded(weights, biases, relu), memory[:2000].copy()
    places = tiled(inputs, added, 2000 + room * np.arange(rows))
    multiply(memory, memory, memory, *packed([(layer, places)]))
    np.testing.assert_array_equal(memory[:2000], before)

    def finish(sums):
        return (sums.clip(0) if relu else sums) + extra

    whole = np.rint(weights * 2**layer.shift).astype(int)
    exact = (np.einsum("rtk,otk->ro", runs, whole) + layer.biases[:outputs]) >> layer.shift
    floats = np.einsum("rtk,otk->ro", runs, weights) + biases * ONE
    return memory[2000:].reshape(rows, room)[:, :outputs], finish(exact), finish(floats)


@pytest.mark.parametrize("shape", [(1, 4, 1, 2), (13, 40, 9, 6), (24, 16, 3, 48)])
@pytest.mark.parametrize("relu", [False, True])
def test_the_kernel_is_exact_in_integers_and_unbiased_against_floats(shape, relu):
    found, exact, floats = gathered_product(*shape, relu)
    np.testing.assert_array_equal(found, exact)
    assert np.abs(found - floats).max() < 1.5
    assert abs((found - floats).mean()) < 0.2


def test_a_large_weight_fits():
    found, exact, floats = gathered_product(64, 16, 1, 8, False, largest=60.0, spread=0.4)
    np.testing.assert_array_equal(found, exact)
    assert np.abs(found).max() > 8000 and np.abs(found - floats).max() < 2


def one_sum(row, lane, terms, added=0, relu=False):
    """Return the sum of eight terms and one more, which only one output of a layer takes."""
    weights, source = np.zeros((32, 1, 8)), np.zeros((16, 8), np.int16)
    extra = np.zeros((16, 32), np.int16)
    weights[lane], source[row, : len(terms)], extra[row, lane] = 2, terms, added
    return Layer.rounded(weights, np.zeros(32), relu)(source, add=extra)[row, lane]


@pytest.mark.parametrize(("row", "lane"), [(0, 0), (7, 15), (12, 21)])
def test_an_output_that_does_not_fit_is_an_error(row, lane):
    assert one_sum(row, lane, [16383], 1) == 32767 and one_sum(row, lane, [-16384]) == -32768
    for terms, added, relu in [
        ([16383], 2, False),
        ([-16384], -1, False),
        ([20000], -20000, False),
        ([20000] * 8, 0, True),  # The 32-bit sum wraps, to what the ReLU would hide.
    ]:
        with pytest.raises(OverflowError):
            one_sum(row, lane, terms, added, relu)


@pytest.mark.slow
def test_avx2_alone_gives_the_same_integers(tmp_path):
    check = "from test_kernel import *; a, b, _ = gathered_product(13, 40, 9, 6, True)"
    check += "; test_an_output_that_does_not_fit_is_an_error(7, 15)"
    older = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2"}
    subprocess.run(
        [sys.executable, "-c", f"{check}; assert (a == b).all()"],
        cwd=Path(__file__).parent,
        env=os.environ | older | {"NUMBA_CACHE_DIR": str(tmp_path)},
        check=True,
    )

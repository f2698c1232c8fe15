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
        return (sums.clip(0 if relu else -32768, 32767) + extra).clip(-32768, 32767)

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


def test_a_large_weight_fits_and_outputs_saturate_rather_than_wrap():
    found, exact, floats = gathered_product(64, 16, 1, 8, False, largest=60.0)
    np.testing.assert_array_equal(found, exact)
    assert (found.min(), found.max()) == (-32768, 32767)
    assert np.abs(found - floats).max() < 8


@pytest.mark.slow
def test_avx2_alone_gives_the_same_integers(tmp_path):
    check = "from test_kernel import *; a, b, _ = gathered_product(13, 40, 9, 6, True)"
    older = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2"}
    subprocess.run(
        [sys.executable, "-c", f"{check}; assert (a == b).all()"],
        cwd=Path(__file__).parent,
        env=os.environ | older | {"NUMBA_CACHE_DIR": str(tmp_path)},
        check=True,
    )

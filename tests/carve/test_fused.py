import os
import subprocess
import sys

import pytest
import triton

INTERPRETED = """
from ethosplat.carve import batched, ellipsoids, fused, hull

views = ellipsoids.film(2, 4, size=64)
views.masks[0, 0, 30:] = views.masks[1, 2] = 2
views.masks[0, 1:, 20:34] = 3
views.viewmats[1, 0, 2, 3] = 20.0
_, masks, matrices, _, needed = hull._inputs(views, ellipsoids.SCALE.voxel_mm)
wanted = batched.occupy(masks, matrices, needed)
found = fused.occupy(masks, matrices, needed, block=1 << 16)
print(int(wanted.flatten(1).sum(1).min()), int((found != wanted).sum()))
"""


@pytest.mark.slow
def test_the_interpreted_kernel_matches_plain_pytorch():
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    output = subprocess.check_output([sys.executable, "-c", INTERPRETED], env=environment)
    occupied, different = map(int, output.split())
    assert occupied > 5000
    assert different <= 4


def test_the_kernel_compiles_for_an_h100(tmp_path, monkeypatch):
    from triton.backends.compiler import GPUTarget

    from ethosplat.carve import fused

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    constants = fused.CONSTANTS | {"VIEWS": 6, "BLOCK": 1024}
    pointers = {"masks": "*u8", "matrices": "*fp32", "needed": "*i32", "solid": "*u8"}
    signature = pointers | {"height": "i32", "width": "i32"} | dict.fromkeys(constants, "constexpr")
    source = triton.compiler.ASTSource(fused.vote, signature, constants)
    compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32))
    assert ".target sm_90" in compiled.asm["ptx"]
    assert compiled.asm["cubin"]

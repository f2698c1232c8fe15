import inspect
import subprocess
import sys

import gsplat
import numba
import numpy as np
import pytest
import torch
from gsplat.cuda import _torch_impl as theirs
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ethosplat.errors import InputError
from ethosplat.render import cuda, projection, reference
from ethosplat.render.gaussians import Gaussians
from ethosplat.render.renderer import render


def scene(seed, count=70, width=30, height=21, sets=2, views=3):
    """Gaussians that overlap, saturate, lie outside the image and behind the cameras."""
    rng = np.random.default_rng(seed)
    shape = (sets, count)
    viewmats = np.tile(np.eye(4), (sets, views, 1, 1))
    turns = Rotation.from_quat(rng.normal(size=(sets * views, 4))).as_matrix()
    viewmats[..., :3, :3] = turns.reshape(sets, views, 3, 3)
    viewmats[..., :3, 3] = rng.normal([0, 0, 40], 2, (sets, views, 3))
    intrinsics = np.tile(
        [[40, 0, width * 0.45], [0, 46, height * 0.6], [0, 0, 1]], (sets, views, 1, 1)
    )
    fields = (
        rng.normal(size=(*shape, 3)) * rng.choice([2, 8, 30], (*shape, 1)),
        rng.normal(size=(*shape, 4)),
        np.exp(rng.normal(0.5, 0.8, (*shape, 3))),
        rng.uniform(-0.2, 1.4, shape).clip(0, 1),
        rng.random((*shape, 3)),
    )
    *fields, viewmats, intrinsics = (
        torch.tensor(a).float() for a in (*fields, viewmats, intrinsics)
    )
    return Gaussians(*fields), viewmats, intrinsics, width, height


def images_and_gradients(function, gaussians, viewmats, intrinsics, *size, to=torch.float32):
    leaves = Gaussians(*(field.detach().to(to).requires_grad_() for field in gaussians))
    images = function(leaves, viewmats.to(to), intrinsics.to(to), *size)
    rng = np.random.default_rng(0)
    loss = sum(
        (image * torch.tensor(rng.normal(size=image.shape)).to(image)).sum() for image in images
    )
    return [
        value.detach().cpu().double() for value in (*images, *torch.autograd.grad(loss, leaves))
    ]


def assert_close(ours, theirs, tolerance):
    for name, a, b in zip(("rgb", "alpha", *Gaussians._fields), ours, theirs, strict=True):
        assert a.shape == b.shape, name
        assert (a - b).norm() <= tolerance * b.norm() + 1e-6, name


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 120), st.integers(1, 33), st.integers(1, 33))
def test_images_and_gradients_match_the_reference(seed, count, width, height):
    inputs = scene(seed, count, width, height)
    expected = images_and_gradients(reference.render, *inputs, to=torch.float64)
    assert_close(images_and_gradients(render, *inputs), expected, 2e-3)


def test_projection_and_its_gradients_match_gsplat():
    batch, viewmats, intrinsics, width, height = scene(1, count=160, sets=1, views=1)
    gaussians = Gaussians(*(field[0] for field in batch))
    gaussians.scales[::2] *= 3
    fields = tuple(field.numpy() for field in gaussians._replace(opacities=torch.ones(160)))
    slots, table = np.arange(160), np.zeros((projection.TABLE_ROWS, 160), np.float32)
    projection.pack(fields, slots, table)
    camera = viewmats[0, 0].numpy(), intrinsics[0, 0].numpy(), width, height
    footprints = projection.project(table, 160, *camera)

    means, quats, scales = (field.double().requires_grad_() for field in gaussians[:3])
    covariances, _ = theirs._quat_scale_to_covar_preci(quats, scales, compute_preci=False)
    radii, centers, depths, conics, _ = theirs._fully_fused_projection(
        means, covariances, viewmats[0].double(), intrinsics[0].double(), width, height
    )
    expected = torch.cat([centers[0], conics[0], depths[0, :, None]], -1).T
    seen = (radii[0] > 0).all(-1).numpy()
    assert 50 < seen.sum() < 160
    assert (centers[0, seen] < -0.15 * width).any(), "the margin is not exercised"
    np.testing.assert_allclose(footprints[:6, seen], expected.detach()[:, seen], 1e-3, 1e-5)

    g = np.zeros((projection.GRADIENT_ROWS, 160), np.float32)
    g[:5] = np.random.default_rng(0).normal(size=(5, 160)) * seen
    g_table, ours = np.zeros_like(table), tuple(np.zeros_like(field) for field in fields)
    projection.project_backward(table, 160, *camera, g, g_table)
    projection.pack_backward(fields, slots, g_table, ours)
    wanted = torch.autograd.grad((expected[:5] * torch.tensor(g[:5])).sum(), (means, quats, scales))
    for a, b in zip(ours[:3], wanted, strict=True):
        np.testing.assert_allclose(a, b, 1e-3, 1e-4)


def test_the_number_of_threads_changes_no_bit():
    inputs, threads = scene(2, count=500), numba.get_num_threads()
    try:
        numba.set_num_threads(2)
        many = images_and_gradients(render, *inputs)
        numba.set_num_threads(1)
        one = images_and_gradients(render, *inputs)
    finally:
        numba.set_num_threads(threads)
    assert all(torch.equal(a, b) for a, b in zip(one, many, strict=True))


def test_one_set_and_shared_views_need_no_batch_axis():
    gaussians, viewmats, intrinsics, *size = scene(3)
    full = render(gaussians, viewmats, intrinsics, *size)
    shared = render(gaussians, viewmats[1].numpy(), intrinsics[1].double(), *size)
    alone = render(Gaussians(*(f[1] for f in gaussians)), viewmats[1], intrinsics[1], *size)
    for a, b, c in zip(full, shared, alone, strict=True):
        assert torch.equal(a[1], b[1]) and torch.equal(a[1], c)


def test_missing_slots_and_steps_draw_nothing():
    gaussians, *cameras = scene(4)
    arrays = {name: field.numpy().copy() for name, field in gaussians._asdict().items()}
    for array in arrays.values():
        array[0, 40:] = array[1] = np.nan
    rgb, alpha, *gradients = images_and_gradients(render, Gaussians.from_arrays(arrays), *cameras)
    expected, _ = render(Gaussians(*(field[:, :40] for field in gaussians)), *cameras)
    assert torch.equal(rgb[0].float(), expected[0])
    assert not alpha[1].any()
    assert all(g.isfinite().all() and not g[0, 40:].any() for g in gradients)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
def test_a_diverged_gaussian_or_camera_spares_the_rest(bad):
    gaussians, viewmats, *rest = scene(5)
    expected, _ = render(Gaussians(*(field[:, 1:] for field in gaussians)), viewmats, *rest)
    gaussians.opacities[:, 0], gaussians.means[0, 0], gaussians.scales[1, 0] = 1, bad, bad
    viewmats[:, 0] = bad
    rgb, _ = render(gaussians, viewmats, *rest)
    assert torch.equal(rgb[:, 1:], expected[:, 1:])


def test_fields_that_disagree_are_refused():
    gaussians, *cameras = scene(6)
    with pytest.raises(ValueError, match="shapes"):
        render(gaussians._replace(colors=gaussians.colors[:, :5]), *cameras)


@pytest.mark.parametrize("turn", [(0, 0, 0), (0, 0, np.pi), (np.pi, 0, 0), (0.3, -2, 1)])
def test_moving_the_gaussians_is_moving_the_cameras_back(turn):
    gaussians, viewmats, *rest = scene(7)
    matrix = torch.eye(4).repeat(2, 1, 1)
    matrix[1, :3, :3] = torch.tensor(Rotation.from_rotvec(turn).as_matrix())
    matrix[:, :3, 3] = torch.tensor([3.0, -2.0, 1.0])
    moved, _ = render(gaussians.transformed(matrix), viewmats, *rest)
    expected, _ = render(gaussians, viewmats @ matrix[:, None], *rest)
    assert (moved - expected).abs().mean() < 1e-5


def test_the_gpu_path_matches_the_cpu(monkeypatch):
    """Without a GPU, the reference stands in for gsplat's kernel, and takes its arguments."""
    signature = inspect.signature(gsplat.rasterization)

    def stand_in(*args, **kwargs):
        given = signature.bind(*args, **kwargs).arguments
        gaussians = Gaussians(*(given[name] for name in Gaussians._fields))
        cameras = (given[name] for name in ("viewmats", "Ks", "width", "height"))
        rgb, alpha = reference.render(gaussians, *cameras)
        return rgb, alpha[..., None], {}

    if torch.cuda.is_available():
        inputs, tolerance = scene(9, count=400, width=70, height=50), 5e-3
        found = images_and_gradients(render, *inputs, to="cuda")
    else:
        monkeypatch.setattr(gsplat, "rasterization", stand_in)
        monkeypatch.setattr(cuda, "compile_kernels", lambda: None)
        inputs, tolerance = scene(8), 2e-3
        found = images_and_gradients(cuda.render, *inputs)
    assert_close(found, images_and_gradients(render, *inputs), tolerance)


def test_missing_gsplat_names_the_remedy(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "gsplat.cuda", None)
    monkeypatch.setattr(cuda, "build_folder", lambda: tmp_path)
    cuda.compile_kernels.cache_clear()
    with pytest.raises(InputError, match=r"pip install '\.\[cuda\]'"):
        cuda.compile_kernels()


# Like gsplat's, this stand-in builds in PyTorch's folder, and fails if another build is under way.
BUILDER = """
import os, pathlib, time
folder = pathlib.Path(os.environ["TORCH_EXTENSIONS_DIR"])
if not (folder / "built").exists():
    (folder / "building").mkdir()
    time.sleep(1)
    (folder / "built").write_text(os.environ["TORCH_CUDA_ARCH_LIST"])
_C = 1
"""


@pytest.mark.slow
def test_jobs_that_share_a_cache_build_once_for_each_architecture(tmp_path):
    (tmp_path / "gsplat/cuda").mkdir(parents=True)
    for name, text in (("__init__", ""), ("cuda/__init__", ""), ("cuda/_backend", BUILDER)):
        (tmp_path / f"gsplat/{name}.py").write_text(text)
    program = """
import os, torch
from ethosplat.render import cuda
os.environ.pop("TORCH_CUDA_ARCH_LIST", None)
os.environ["TORCH_EXTENSIONS_DIR"] = "cache"
torch.cuda.is_available = lambda: True
for major in (9, 9, 8):
    torch.cuda.get_device_capability = lambda: (major, 0)
    if not os.fork():
        cuda.compile_kernels()
        os._exit(0)
raise SystemExit(any([os.wait()[1] for _ in range(3)]))
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert sorted(file.read_text() for file in tmp_path.glob("cache/*/built")) == ["8.0", "9.0"]

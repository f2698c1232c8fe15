"""The CPU renderer, as a differentiable PyTorch function.

One thread draws a whole view, and gradients are added up in the order of the views, so no result
depends on the number of threads.
"""

from typing import Any

import numpy as np
import torch
from numba import get_num_threads, prange
from torch import Tensor

from ethosplat.jit import kernel
from ethosplat.lanes import WIDTH
from ethosplat.render import projection
from ethosplat.render.compositing import composite, composite_backward, depth_order
from ethosplat.render.gaussians import MIN_ALPHA, Gaussians
from ethosplat.render.projection import GRADIENT_ROWS, TABLE_ROWS, project, project_backward


def render(
    gaussians: Gaussians, viewmats: Tensor, intrinsics: Tensor, width: int, height: int
) -> tuple[Tensor, Tensor]:
    """Render a batch of contiguous float32 inputs, as `renderer.render` describes."""
    return _Render.apply(viewmats.detach(), intrinsics.detach(), width, height, *gaussians)


class _Render(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, viewmats: Tensor, intrinsics: Tensor, width: int, height: int, *fields: Tensor
    ) -> tuple[Tensor, Tensor]:
        sets = list(zip(*_arrays(*fields), strict=True))
        ctx.slots = [np.flatnonzero(row > MIN_ALPHA) for row in fields[3].detach().numpy()]
        ctx.counts = np.array([len(slots) for slots in ctx.slots], np.int64)
        # Whole lanes, and an odd number of them, which keeps the rows apart in the cache.
        columns = (-(-ctx.counts.max(initial=0) // WIDTH) | 1) * WIDTH
        ctx.tables = np.zeros((len(sets), TABLE_ROWS, columns), np.float32)
        for arrays, slots, table in zip(sets, ctx.slots, ctx.tables, strict=True):
            projection.pack(arrays, slots, table)
        alpha = viewmats.new_empty(*viewmats.shape[:2], height, width)
        rgb = viewmats.new_empty(*alpha.shape, 3)
        # On one thread, the loop is not worth compiling, and would keep other threads waiting.
        draw = _draw if get_num_threads() > 1 else _draw.py_func
        draw(ctx.tables, ctx.counts, *_arrays(viewmats, intrinsics, rgb, alpha))
        ctx.save_for_backward(viewmats, intrinsics, rgb, alpha, *fields)
        return rgb, alpha

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, g_rgb: Tensor, g_alpha: Tensor) -> tuple[Tensor | None, ...]:
        views, fields = ctx.saved_tensors[:4], ctx.saved_tensors[4:]
        g_tables = _draw_backward(ctx.tables, ctx.counts, *_arrays(*views, g_rgb, g_alpha))
        out = [torch.zeros_like(field) for field in fields]
        sets, g_sets = zip(*_arrays(*fields), strict=True), zip(*_arrays(*out), strict=True)
        for arguments in zip(sets, ctx.slots, g_tables, g_sets, strict=True):
            projection.pack_backward(*arguments)
        return None, None, None, None, *out


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


@kernel(parallel=True, nogil=False)
def _draw(
    tables: np.ndarray,
    counts: np.ndarray,
    viewmats: np.ndarray,
    intrinsics: np.ndarray,
    rgb: np.ndarray,
    alpha: np.ndarray,
) -> None:
    sets, views, height, width = alpha.shape
    for image in prange(sets * views):
        b, c = divmod(np.int64(image), views)
        footprints = project(tables[b], counts[b], viewmats[b, c], intrinsics[b, c], width, height)
        composite(tables[b], footprints, depth_order(footprints, counts[b]), rgb[b, c], alpha[b, c])


@kernel(parallel=True, nogil=False)
def _draw_backward(
    tables: np.ndarray,
    counts: np.ndarray,
    viewmats: np.ndarray,
    intrinsics: np.ndarray,
    rgb: np.ndarray,
    alpha: np.ndarray,
    g_rgb: np.ndarray,
    g_alpha: np.ndarray,
) -> np.ndarray:
    sets, views, height, width = alpha.shape
    g = np.zeros((sets, views, GRADIENT_ROWS, tables.shape[2]), np.float32)
    for image in prange(sets * views):
        b, c = divmod(np.int64(image), views)
        footprints = project(tables[b], counts[b], viewmats[b, c], intrinsics[b, c], width, height)
        order = depth_order(footprints, counts[b])
        images = rgb[b, c], alpha[b, c], g_rgb[b, c], g_alpha[b, c]
        composite_backward(tables[b], footprints, order, *images, g[b, c])
    out = np.zeros_like(tables)
    for s in range(sets):
        for c in range(views):
            camera = viewmats[s, c], intrinsics[s, c], width, height
            project_backward(tables[s], counts[s], *camera, g[s, c], out[s])
    return out

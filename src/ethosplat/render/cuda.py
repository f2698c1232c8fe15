"""The GPU renderer: gsplat."""

from functools import cache

from torch import Tensor

from ethosplat.errors import InputError
from ethosplat.render.gaussians import BLUR, NEAR, Gaussians


@cache
def compile_kernels() -> None:
    """Build gsplat's CUDA kernels, or load them if they are built.

    The first build takes minutes, and two at once collide, so run it before jobs fan out.
    """
    try:
        from gsplat.cuda import _backend
    except ModuleNotFoundError as error:
        raise InputError(
            f"Rendering on a GPU needs gsplat ({error}). Run `pip install 'ethosplat[cuda]'`, "
            "or set `device: cpu` in config/config.yaml."
        ) from error
    if _backend._C is None:
        raise InputError(
            "gsplat found no CUDA toolkit to compile its kernels with. Set CUDA_HOME to a toolkit "
            "that has nvcc and matches PyTorch's CUDA, or set `device: cpu` in config/config.yaml."
        )


def render(
    gaussians: Gaussians, viewmats: Tensor, intrinsics: Tensor, width: int, height: int
) -> tuple[Tensor, Tensor]:
    """Render a batch of contiguous float32 inputs, as `renderer.render` describes."""
    compile_kernels()
    from gsplat import rasterization

    # Most of an animal's Gaussians are in every view, so packing would only add a pass.
    rgb, alpha, _ = rasterization(
        *gaussians, viewmats, intrinsics, width, height, near_plane=NEAR, eps2d=BLUR, packed=False
    )
    return rgb, alpha[..., 0]

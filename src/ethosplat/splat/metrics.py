"""How close a render is to a masked photograph."""

import cv2
import numpy as np


def iou(a: np.ndarray, b: np.ndarray) -> float:
    """Intersection over union of two boolean images, 0 if both are empty."""
    return float(np.count_nonzero(a & b) / max(int(np.count_nonzero(a | b)), 1))


def image_scores(
    rgb: np.ndarray, alpha: np.ndarray, photo: np.ndarray, mask: np.ndarray, ssim: bool = True
) -> dict[str, float]:
    """Score a render (premultiplied, 0 to 1) against a uint8 photo and its boolean mask.

    Both are put on white. L1 sums the color error over pixels and channels, and divides by the
    mask's area. PSNR and SSIM average over the whole image, so they rise with its empty share.
    SSIM takes most of the time, and is NaN unless it is asked for.
    """
    # Far from both, the images are equal, which needs no arithmetic.
    x, y, width, height = cv2.boundingRect(((alpha > 0) | mask).view(np.uint8))
    window = np.s_[max(y - 11, 0) : y + height + 11, max(x - 11, 0) : x + width + 11]
    share = mask[window].size / mask.size
    drawn = (rgb[window] + (1 - alpha[window])[..., None]).clip(0, 1).astype(np.float64)
    real = np.where(mask[window][..., None], photo[window] / 255, 1)
    return {
        "iou": iou(alpha > 0.5, mask),
        "l1": float(np.abs(drawn - real).sum() / np.count_nonzero(mask)),
        "psnr": float(-10 * np.log10(max(share * np.square(drawn - real).mean(), 1e-10))),
        "ssim": 1 - share * (1 - _ssim(drawn, real)) if ssim else np.nan,
    }


def _ssim(a: np.ndarray, b: np.ndarray) -> float:
    """Structural similarity with the usual 11-pixel Gaussian window."""

    def local(image: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(image, (11, 11), 1.5)

    mean_a, mean_b = local(a), local(b)
    product, squares = mean_a * mean_b, mean_a**2 + mean_b**2
    brightness = (2 * product + 0.01**2) / (squares + 0.01**2)
    covariance, variances = local(a * b) - product, local(a * a + b * b) - squares
    structure = (2 * covariance + 0.03**2) / (variances + 0.03**2)
    return float((brightness * structure).mean())

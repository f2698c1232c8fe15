import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, map_coordinates

from ethosplat.masks import curves, lines
from ethosplat.masks.background import LOGARITHM
from ethosplat.masks.lines import ANGLES, SIZE
from ethosplat.masks.resampling import KNOT_SPACING
from ethosplat.masks.tail import _starts

TICKS = (np.arange(-1, SIZE // KNOT_SPACING + 1) + 0.5) * KNOT_SPACING - 0.5
KNOTS = np.stack(np.meshgrid(TICKS, TICKS), -1)  # of a crop that is its own window
OPEN = np.zeros((2, SIZE, SIZE), np.uint8)


def textures(*size):
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(2, *size, 3)), (0, 1, 1, 0))
    return (128 + 100 * noise).clip(0, 255).astype(np.uint8)


def test_pixels_are_interpolated_in_their_own_window_and_hidden_beyond_it():
    windows, turn = textures(150, 190), np.array([[0.6, 0.1], [-0.1, 0.6]])
    knots = np.stack([np.nan * KNOTS, KNOTS @ turn + 3])
    views = lines.unread_views([textures(200, 40), windows], knots, OPEN.copy())
    pixels = np.arange(0, SIZE**2, 37)
    x, y = (np.column_stack([pixels % SIZE, pixels // SIZE]) @ turn + 3.0001).T
    planes = windows.transpose(0, 3, 1, 2).reshape(6, 150, 190)
    wanted = [map_coordinates(plane, [y, x], float, order=1, mode="nearest") for plane in planes]
    assert np.abs(lines.cut(views, 1, SIZE**2 + pixels).T - wanted).max() < 1
    clear = np.min(np.abs([x, x - 189, y, y - 149]), 0) > 0.01
    outside = (np.minimum(x, y) < 0) | (x > 189) | (y > 149)
    assert ((views.kinds[SIZE**2 + pixels] == lines.HIDDEN) == outside)[clear].all()
    assert 0.1 < outside.mean() < 0.9
    lines.cut(views, 0, pixels)
    assert (views.kinds[pixels] == lines.HIDDEN).all()


def test_the_evidence_is_that_of_whole_crops_in_whatever_order_it_is_asked():
    rng, windows, noise = np.random.default_rng(0), textures(SIZE, SIZE), np.float32(0.1)
    kinds = rng.integers(3, size=OPEN.shape, dtype=np.uint8)
    (i, j), angle = rng.integers(20, 50, (2, 3000)), rng.integers(ANGLES, size=3000)
    logs = LOGARITHM[windows]
    light = logs.mean(-1, keepdims=True)
    now, was = np.concatenate([light, 1.5 * (logs[..., ::2] - light)], -1)
    aside = np.rint(lines.SIDE * 1j * np.exp(1j * np.pi * angle / ANGLES))
    y, x = aside.imag.astype(int), aside.real.astype(int)
    own, left, right = ((now - was)[i + k * y, j + k * x] for k in (0, 1, -1))
    ridge = now[i, j] - (now[i + y, j + x] + now[i - y, j - x]) / 2
    a, b, seen, change = np.linalg.norm([own - left, own - right, ridge, own], axis=-1)
    both = np.vecdot(own - left, own - right) / np.maximum(a, b)
    contrast = np.min([both, change, np.sqrt(2) * seen], 0)
    least = np.where(kinds[1, i, j] == lines.THIN, 0.5, -1.2)
    wanted = np.log(np.maximum(contrast / noise, 0.01)).clip(least, lines.HIT)
    wanted[kinds[1, i, j] == lines.HIDDEN] = lines.OUT_OF_SIGHT

    views = lines.unread_views([windows[::-1], windows], np.stack([KNOTS] * 2), kinds)
    numbers = (((SIZE + i) * SIZE + j) * ANGLES + angle).astype(np.int32)
    found = [lines.evidence(views, 1, noise, part) for part in np.array_split(numbers, 7)]
    np.testing.assert_allclose(np.concatenate(found), wanted, atol=1 / 32 + 1e-3)
    assert len(np.unique(wanted)) > 500


@pytest.mark.parametrize("degrees", range(0, 360, 50))
def test_a_clear_line_gives_each_link_all_its_evidence_in_any_direction(degrees):
    ahead = np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    offsets = np.stack(np.meshgrid(*[np.arange(SIZE) + 0.5 - SIZE / 2] * 2), -1)
    on_line = np.linalg.norm(offsets - (offsets @ ahead).clip(0, 50)[..., None] * ahead, axis=-1)
    windows = np.full((2, SIZE, SIZE, 3), 120, np.uint8)
    windows[0, on_line < 1.5] = 40
    views = lines.unread_views([windows], KNOTS[None], OPEN[:1].copy())
    x, y = root = np.array([-63.3, 117.7])
    from_above = np.float32([[[1, 0, 0, SIZE / 2 - x], [0, 1, 0, SIZE / 2 - y], [0, 0, 0, 1]]])
    from_above *= np.float32(417.3)  # so that projections are rounded
    starts = np.array([[x, y, 0, *way, 0] for way in (-ahead, ahead)])
    curve = curves.best_curve(views, np.float32([0.03]), from_above, starts, (-1.0, 1.0))
    np.testing.assert_allclose(curve[10, :2], root + 50 * ahead, atol=1.5)
    # A link's length in an image is rounded to half pixels.
    assert curve[10, 3] == pytest.approx(10 * lines.HIT, rel=0.07) and len(curve) == 11


def test_no_curve_starts_at_a_height_where_the_body_has_no_point():
    body = np.array([[3.0, 0, -9], [0, 2, 9]])
    starts = _starts(body)
    assert len(starts) == 2 * 48 and np.array_equal(np.unique(starts[:, :3], axis=0), body[::-1])

"""Scenes of plain gray solids, which a stand-in for SAM2 tells apart by their gray."""

from types import SimpleNamespace
from unittest.mock import patch

import av
import cv2
import numpy as np
import pytest

from ethosplat.masks import sizing
from ethosplat.masks.prompting import Sighting, changed_shares, segment_at
from ethosplat.masks.sizing import like_the_median, measure_lone
from ethosplat.masks.subject import Follower, Subject, find_subject, is_crossed
from ethosplat.synthetic.capsules import Capsule, mesh
from ethosplat.synthetic.raster import draw_mesh
from ethosplat.synthetic.studio import Studio
from ethosplat.video.reader import Frame

CAMERAS, SIZE, GROUND = Studio((256, 192), camera_count=4).cameras, 96, 220


class ByGray:
    """Offers what has a prompt's gray, which it rates best, and all that is joined to that."""

    size = SIZE

    def encode_each(self, crops):
        return [rgb[..., 0] for rgb in crops]

    def predict(self, gray, size, positive=(), box=None):
        point = np.reshape(box if box is not None and not len(positive) else positive, (-1, 2))
        x, y = (size * point.mean(0)).astype(int).clip(0, size - 1)
        _, things = cv2.connectedComponents(((gray > 0) & (gray < GROUND - 20)).view(np.uint8))
        part, whole = np.abs(gray - float(gray[y, x])) < 15, (things == things[y, x]) & (things > 0)
        return np.stack([part, whole, whole]), np.array([0.97, 0.9, 0.9])

    def predict_each(self, gray, size, points):
        return tuple(
            map(np.array, zip(*(self.predict(gray, size, p) for p in points), strict=True))
        )


def solid(start, end, radius, gray, squash=(0, 0, 0)):
    ends, cell = np.array([start, end], float), min(radius / 4, 8)
    corner = ends.min(0) - radius - 2 * cell
    shape = ((ends.max(0) + radius + 3 * cell - corner) / cell).astype(int).tolist()
    vertices, faces = mesh([Capsule(0, ends, (radius, radius), 0.1, squash)], corner, shape, cell)
    return vertices, faces, np.full(vertices.shape, float(gray))


def film(*solids):
    """Draw each solid over those before it."""
    frames = []
    for camera in CAMERAS:
        image = np.full((192, 256, 3), GROUND, np.uint8)
        for own in solids:
            box, rgba = draw_mesh(camera, *own)
            image[box] = np.where(rgba[..., 3:] > 127, own[2][0], image[box])
        frames.append(Frame(av.VideoFrame.from_ndarray(image, format="rgb24")))
    return frames


def test_a_large_animal_is_found_whole_though_only_a_limb_moves():
    trunk = solid((-70, 0, 20), (70, 0, 20), 65, 60)
    paws = [np.array([120, y, 110]) for y in (-70, 0, 70)]
    steps = [film(trunk, solid((70, 0, 50), paw, 16, 130)) for paw in paws]
    seen = Sighting(steps[0], CAMERAS, paws[0], steps)
    subject = find_subject(ByGray(), seen, SIZE)
    true_mm3 = np.pi * 65**2 * (140 + 65 * 4 / 3)
    assert subject.spread_out and 0.9 < subject.found.bulk_mm3 / true_mm3 < 1.5
    follower = Follower(ByGray(), subject, subject.found.scale.extent_mm, steered=False)
    ((_, later),) = follower.follow([Sighting(steps[2], CAMERAS, paws[2], steps)])
    assert later.body.mean(0) == pytest.approx([0, 0, 20], abs=12)


@pytest.mark.parametrize("views", [[0, 1, 2, 3], [0, 3]])
def test_an_arena_is_not_taken_for_the_animal_that_crosses_it(views):
    arena = solid((-30, 0, -10), (30, 0, -10), 105, 150, squash=(0, 0, 0.6))
    places = [np.array([x, 0, 10]) for x in (0, -55, 55)]
    steps = [film(arena, solid(at - (0, 12, 0), at + (0, 12, 0), 15, 40)) for at in places]  # noqa: RUF005
    steps = [[frames[k] for k in views] for frames in steps]
    seen = Sighting(steps[0], [CAMERAS[k] for k in views], places[0], steps)
    found = find_subject(ByGray(), seen, SIZE).found
    assert found.confirmed and 0.7 < found.bulk_mm3 / (np.pi * 15**2 * 44) < 1.7


@pytest.mark.parametrize("count", [3, 5])
def test_an_arena_is_not_taken_for_a_crowd_that_fills_much_of_it(count):
    arena = solid((-30, 0, -10), (30, 0, -10), 105, 150, squash=(0, 0, 0.6))
    angles = 2 * np.pi * np.arange(count) / count
    places = np.column_stack([62 * np.cos(angles), 52 * np.sin(angles), np.full(count, 15)])
    mice = [solid(at - (0, 10, 0), at + (0, 10, 0), 21, 40) for at in places]  # noqa: RUF005
    steps = [film(arena, *mice), film(arena), film(arena)]
    subject = find_subject(ByGray(), Sighting(steps[0], CAMERAS, places[0], steps), SIZE)
    assert not subject.spread_out
    assert subject.found.bulk_mm3 < 2 * count * np.pi * 21**2 * 48


@pytest.mark.parametrize("partners", [[], [(-10, -75, 0)]])
def test_a_floor_that_is_masked_around_the_animal_is_not_taken_for_it(partners):
    class FondOfFloors(ByGray):
        def predict(self, gray, size, positive=(), box=None):
            masks, ratings = super().predict(gray, size, positive, box)
            floor = np.abs(gray - 150.0) < 15
            whole_frame = (gray == 0).mean() > 0.3
            return np.stack([floor if whole_frame else masks[0]] * 3), ratings

    arena = solid((-30, 0, -10), (30, 0, -10), 105, 150, squash=(0, 0, 0.6))
    places = [np.array([x, y, 25]) for x, y in ((110, 0), (-110, 0), (0, 85))]

    def animal(at, radius, gray):
        return solid(at - (0, 12, 0), at + (0, 12, 0), radius, gray)  # noqa: RUF005

    steps = [film(arena, animal(at, 25, 40)) for at in places]
    others = [animal(places[0] + aside, 29, 90) for aside in partners]
    steps[0] = film(arena, animal(places[0], 25, 40), *others)
    found = find_subject(FondOfFloors(), Sighting(steps[0], CAMERAS, places[0], steps), SIZE).found
    assert found.confirmed and 0.7 < found.bulk_mm3 / (np.pi * 25**2 * 57) < 1.7


def test_more_steps_are_measured_while_the_first_disagree_and_an_arena_does_not_count():
    arena = solid((-30, 0, -10), (30, 0, -10), 105, 150, squash=(0, 0, 0.6))
    at, empty = np.array([0, 0, 10]), [film(arena)] * 2

    def sighting(radius):
        frames = film(arena, solid(at - (0, 12, 0), at + (0, 12, 0), radius, 40))  # noqa: RUF005
        return Sighting(frames, CAMERAS, at, [frames, *empty])

    class FondOfArenas(ByGray):
        def predict(self, gray, size, positive=(), box=None):
            masks, ratings = super().predict(gray, size, positive, box)
            return masks[[1, 1, 1]], ratings

    small, mouse, large = (find_subject(ByGray(), sighting(r), SIZE) for r in (15, 20, 30))
    whole = Subject(crowd := sighting(36), segment_at(FondOfArenas(), crowd, 700, SIZE), True)
    assert whole.found.bulk_mm3 > 10 * mouse.found.bulk_mm3

    def measured(*answers):
        steps = [own.seen._replace(label=k) for k, own in enumerate(answers)]
        source = SimpleNamespace(recording=SimpleNamespace(input_cameras=CAMERAS))
        source.varied = lambda count: steps[:count]
        found = [own._replace(seen=seen) for own, seen in zip(answers, steps, strict=True)]
        with patch.object(sizing, "find_subject", side_effect=found) as find:
            bodies = measure_lone(None, [source], [], SIZE)[1]
        return find.call_count, sorted(own.seen.label for own in like_the_median(bodies))

    assert measured(*[mouse] * 7) == (3, [0, 1, 2])
    assert measured(small, large, whole, *[mouse] * 4) == (7, [3, 4, 5, 6])
    assert measured(whole, whole, mouse, whole, whole, whole, mouse) == (7, [2, 6])
    # One stray body does not outvote what all other steps show.
    assert measured(mouse, *[whole] * 6) == (7, [1, 2, 3, 4, 5, 6])


def test_a_large_animal_that_grooms_in_front_of_its_trunk_is_not_crossed():
    trunk = solid((-70, 0, 20), (70, 0, 20), 65, 60)
    steps = [film(trunk, solid((x, 0, 30), (x, 0, 40), 14, 130)) for x in (0, -35, 35)]
    seen = Sighting(steps[0], CAMERAS, np.array([-60, 0, 20]), steps)
    found = segment_at(ByGray(), seen, 500, SIZE)
    outline, core = changed_shares(seen, found)
    assert found.bulk_mm3 > 2e6 and outline < core and not is_crossed(seen, found)

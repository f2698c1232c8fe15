"""One frame's mask from points and a box."""

import av
import cv2
import numpy as np
import pytest
import torch

from ethosplat.masks.clicks import mask_prompt, unmet
from ethosplat.masks.sam import Sam2Predictor
from ethosplat.masks.windows import Window
from ethosplat.project.config import MasksConfig
from ethosplat.project.paths import Project
from ethosplat.project.prompts import Prompt
from ethosplat.video.reader import Frame

# Each part's gray, and its left, top, right and bottom.
PARTS = {
    "body": (20, (300, 200, 380, 260)),
    "ear": (60, (300, 185, 315, 200)),
    "tail": (100, (380, 228, 440, 236)),
    "shadow": (140, (310, 260, 370, 275)),
}
ON = {name: ((x + x2) / 2, (y + y2) / 2) for name, (_, (x, y, x2, y2)) in PARTS.items()}
BOX = (298, 183, 442, 277)


def frame_of(image):
    return Frame(av.VideoFrame.from_ndarray(image, "gray" if image.ndim == 2 else "rgb24"))


@pytest.fixture(scope="module")
def frame():
    image = np.full((480, 640), 220, np.uint8)
    for gray, (x, y, x2, y2) in PARTS.values():
        image[y:y2, x:x2] = gray
    return frame_of(image)


class Careless:
    """Has SAM2's habits: a box misses the tail, and a click on the body also drops the ear."""

    size = 256

    def encode(self, rgb):
        return rgb[..., 0].astype(int)

    def predict(self, gray, size, positive=(), box=None, negative=()):
        part = {name: abs(gray - own) < 20 for name, (own, _) in PARTS.items()}
        body, ground = part["body"], gray > 200
        if box is None:
            x, y = (np.reshape(positive, (-1, 2))[0] * size).astype(int)
            options = [abs(gray - gray[y, x]) < 20, ~ground, ground]
        elif np.size(positive) + np.size(negative):
            options = [body if np.size(negative) else body | part["shadow"], ground, ground]
        else:
            options = [body | part["ear"] | part["shadow"], ground, ground]
        return np.stack(options), np.array([0.9, 0.8, 0.1])


def parts_of(found):
    shares = {
        name: found.at(np.dstack(np.mgrid[x + 2 : x2 - 2, y + 2 : y2 - 2])).mean()
        for name, (_, (x, y, x2, y2)) in PARTS.items()
    }
    assert all(share < 0.1 or share > 0.9 for share in shares.values()), shares
    assert not found.at(np.array([[420.0, 200]]))[0]
    return " ".join(name for name, share in shares.items() if share > 0.9)


@pytest.mark.parametrize(
    ("box", "clicked", "avoided", "parts"),
    [
        (BOX, "", "", "body ear shadow"),
        (BOX, "body", "", "body ear shadow"),
        (BOX, "", "shadow", "body ear"),
        (BOX, "body tail", "shadow", "body ear tail"),
        ((298, 183, 382, 277), "tail", "", "body ear tail shadow"),
        (None, "body", "", "body"),
        (None, "body tail", "", "body ear tail shadow"),
        (None, "body tail ear", "shadow", "body ear tail"),
    ],
)
def test_each_point_changes_the_part_that_it_lies_on(frame, box, clicked, avoided, parts):
    positive, negative = ([ON[name] for name in names.split()] for names in (clicked, avoided))
    prompt = Prompt(box=box, positive=positive, negative=negative)
    found = mask_prompt(Careless(), frame, prompt)
    assert parts_of(found) == parts and unmet(prompt, found) == []


def test_a_click_on_a_part_means_the_animal_if_its_size_is_known(frame):
    found = mask_prompt(Careless(), frame, Prompt(positive=[ON["ear"]]), usual_area=6000)
    assert parts_of(found) == "body ear tail shadow"
    assert found.window.side == pytest.approx(1.4 * 140, rel=0.1)


def test_a_point_that_would_cost_the_animal_is_named_and_not_followed(frame):
    prompt = Prompt(box=BOX, positive=[ON["body"]], negative=[(310, 210)])
    found = mask_prompt(Careless(), frame, prompt)
    assert parts_of(found) == "body ear shadow" and unmet(prompt, found) == [(310, 210)]


def test_an_animal_that_fills_the_frame_is_masked_up_to_its_edges():
    image = np.full((300, 100), 20, np.uint8)
    found = mask_prompt(Careless(), frame_of(image), Prompt(positive=[(50, 150)]))
    assert found.window == Window(-100, 0, 300)
    assert np.abs(found.pixels.min(0)).max() < 1
    assert np.abs(found.pixels.max(0) - (99, 299)).max() < 1


@pytest.mark.parametrize(("center", "corner"), [((5, 5), (0, 0)), ((639, 300.5), (540, 251))])
def test_a_window_stays_in_the_frame(frame, center, corner):
    assert Window.around(center, 100, frame.size) == (*corner, 100)


def test_a_windows_image_lies_at_its_pixels(frame):
    window = Window(290, 180, 100)
    x, y = window.grid(200)[window.cut(frame, 200)[..., 0] < 30].T
    assert np.allclose([x.max(), y.max()], [379.5, 259.5], atol=1)
    assert np.allclose(window.shares([(289.5, 279.5)]), [(0, 1)])


@pytest.mark.slow
def test_a_box_around_the_real_mouse_and_its_tail_keeps_both_ears(shared, tmp_path):
    video = cv2.VideoCapture(min(shared.glob("data/cylinder_mouse/Videos/CameraL/*/*.mp4")))
    video.set(cv2.CAP_PROP_POS_FRAMES, 250)
    frame = frame_of(cv2.cvtColor(video.read()[1], cv2.COLOR_BGR2RGB))
    sam = Sam2Predictor(Project(tmp_path), MasksConfig(), torch.device("cpu"))
    ears_and_tail, floor = [(989, 736), (1043, 726), (1082, 870)], [(1020, 875), (1085, 760)]
    for clicks in ([], [(1030, 795)]):
        found = mask_prompt(sam, frame, Prompt(box=(982, 720, 1092, 878), positive=clicks))
        assert found.at(np.array(ears_and_tail + floor)).tolist() == [True] * 3 + [False] * 2

"""A small rig with known truth, and the boards that it films."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ethosplat.board.description import Board
from ethosplat.board.observations import Observations
from ethosplat.rig.camera import Camera

SIZE = (480, 360)
TEXELS = 48  # Along a square's side.


def camera_above(name, azimuth_deg, roll_deg):
    """A camera 420 mm from the origin and 25 degrees off the z axis, which faces the origin."""
    pose = Rotation.from_euler("ZXZ", [azimuth_deg, 180 + 25, roll_deg], degrees=True)
    matrix = np.array(
        [[470 + azimuth_deg / 10, 0, 244], [0, 471 + azimuth_deg / 10, 175], [0, 0, 1]]
    )
    distortion = np.array([-0.2, 0.06, 0.001, -0.001, 0])
    return Camera(name, matrix, distortion, pose.as_matrix().T, np.array([0, 0, 420.0]), SIZE)


@dataclass(frozen=True)
class Shoot:
    """A board waved under three cameras, each rolled differently about its axis."""

    board: Board = Board(7, 6, 30, 22, "DICT_4X4_50")  # noqa: RUF009
    cameras: tuple = tuple(map(camera_above, ("cam1", "cam2", "cam10"), (0, 120, 240), (0, 60, 30)))
    count: int = 12
    tilt_deg: float = 22
    seed: int = 0

    def but(self, **changes):
        return replace(self, **changes)

    def with_lens(self, **changes):
        return self.but(cameras=tuple(replace(camera, **changes) for camera in self.cameras))

    @cached_property
    def poses(self):
        rng = np.random.default_rng(self.seed)
        angles = rng.uniform(-1, 1, (self.count, 3)) * [180, self.tilt_deg, self.tilt_deg]
        shifts = rng.uniform(-35, 35, (self.count, 3))
        return Rotation.from_euler("zyx", angles, degrees=True).as_matrix(), shifts

    def corners(self):
        """(C, F, N, 2) exactly where the corners appear."""
        turns, shifts = self.poses
        world = self.board.points @ turns.mT + shifts[:, None]
        return np.array([camera.project(world) for camera in self.cameras])

    def observations(self, noise_px=0.1):
        corners = self.corners()
        corners += np.random.default_rng(self.seed).normal(0, noise_px, corners.shape)
        names, sizes = [c.name for c in self.cameras], [c.size for c in self.cameras]
        return Observations(self.board, names, sizes, np.arange(self.count), corners)

    def pictures(self, camera, legacy=False):
        """Every frame of one camera, traced ray by ray and averaged down from twice the size."""
        board = self.board
        if board.dictionary:
            layout = board.layouts()[legacy]
            squares = layout.generateImage((board.columns * TEXELS, board.rows * TEXELS))
        else:
            cells = np.indices((board.rows, board.columns)).sum(0) % 2
            squares = (255 * cells).astype(np.uint8).repeat(TEXELS, 0).repeat(TEXELS, 1)
        paper = np.pad(squares, TEXELS, constant_values=255) // 4 * 3 + 30
        knots = np.dstack(np.meshgrid(*((np.arange(side // 4) + 0.5) * 4 - 0.5 for side in SIZE)))
        rays = cv2.resize(camera.rays(knots).astype("f4"), None, fx=8, fy=8)
        scale, (height, width) = TEXELS / board.square_mm, paper.shape
        to_mm = np.linalg.inv(
            [[scale, 0, (width - 1) / 2], [0, -scale, (height - 1) / 2], [0, 0, 1]]
        )
        for turn, shift in zip(*self.poses, strict=True):
            to_ray = np.column_stack([turn[:, :2], shift - camera.position]) @ to_mm
            x, y, w = cv2.split(cv2.transform(rays, np.linalg.inv(to_ray)))
            image = cv2.remap(paper, x / w, y / w, cv2.INTER_LINEAR, borderValue=90)
            yield cv2.resize(cv2.GaussianBlur(image, (0, 0), 1), SIZE, interpolation=cv2.INTER_AREA)

    def save_stills(self, folder, name="{camera}/{frame}.png", develop=lambda image: image):
        for camera in self.cameras:
            for frame, image in enumerate(self.pictures(camera)):
                path = folder / name.format(camera=camera.name, frame=frame)
                path.parent.mkdir(exist_ok=True)
                assert cv2.imwrite(str(path), develop(image))

    def assert_found(self, cameras, mm=1.0, px=0.3):
        """The cameras stand as the true ones do, and see the working volume as they do."""
        assert [camera.name for camera in cameras] == [camera.name for camera in self.cameras]
        true, found = (np.array([c.position for c in rig]) for rig in (self.cameras, cameras))
        spans = [np.linalg.norm(places[:, None] - places, axis=-1) for places in (true, found)]
        assert np.abs(spans[0] - spans[1]).max() < mm

        points = np.random.default_rng(1).uniform(-70, 70, (60, 3))
        pixels = [camera.project(points) for camera in self.cameras]
        rays = np.stack([c.rays(own) for c, own in zip(cameras, pixels, strict=True)], 1)
        across = np.eye(3) - rays[..., None] * rays[..., None, :]
        again = np.linalg.solve(across.sum(1), (across @ found[..., None]).sum(1))[..., 0]
        for camera, own in zip(cameras, pixels, strict=True):
            assert np.linalg.norm(camera.project(again) - own, axis=-1).mean() < px
        points, again = points - points.mean(0), again - again.mean(0)
        assert np.abs(Rotation.align_vectors(points, again)[0].apply(again) - points).mean() < 0.2


@pytest.fixture(scope="session")
def shoot():
    return Shoot()

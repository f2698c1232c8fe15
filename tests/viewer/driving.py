"""The viewer's page in a browser."""

import base64
import io

import numpy as np
from PIL import Image


class Viewer:
    """The page, driven by steps' rows."""

    def __init__(self, page, address, start):
        self.page, self.address, self.start = page, address, start
        self.live = address.startswith("http")

    def ask(self, code):
        """Evaluate code that may use the page's parts."""
        return self.page.evaluate(f"opened.then(({{ view3d, ethogram, map, player }}) => {code})")

    def arrive(self, row):
        self.page.wait_for_selector(f"body[data-step='{self.start + row}']", state="attached")

    def go(self, row):
        self.page.fill("#step", str(self.start + row))
        self.page.locator("#step").blur()
        self.arrive(row)

    def picture(self, selector="#splats"):
        if selector == "#splats":
            self.ask("view3d.draw()")
        url = self.page.eval_on_selector(selector, "canvas => canvas.toDataURL()")
        image = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
        return np.asarray(image.convert("RGB"), int)

    def animal(self):
        return self.picture().min(axis=-1) < 130  # The floor's lines are lighter.

    def point(self, selector, x, y):
        """Move the mouse to a pixel of an element."""
        self.page.eval_on_selector(selector, "element => element.scrollIntoView()")
        box = self.page.locator(selector).bounding_box()
        self.page.mouse.move(box["x"] + x, box["y"] + y)

    def click(self, selector, x, y):
        self.point(selector, x, y)
        self.page.mouse.down()
        self.page.mouse.up()

    def camera(self):
        """Return the 3D view as the pipeline's viewmat from the floor frame, and intrinsics."""
        self.ask("view3d.draw()")  # Only drawing brings the camera's matrices up to date.
        view, projection, width, height = self.ask(
            "[view3d.camera.matrixWorldInverse.elements, view3d.camera.projectionMatrix.elements,"
            " byId('splats').width, byId('splats').height]"
        )
        focal = projection[5] * height / 2
        intrinsics = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
        return np.diag([1, -1, -1, 1]) @ np.reshape(view, (4, 4)).T, intrinsics

"""Drawing a group's animals into one picture."""

import av
import numpy as np
import pytest
from grouped import COATS, START, pixel_of, write_trio
from PIL import Image
from typer.testing import CliRunner

from ethosplat import InputError
from ethosplat.cli import app


@pytest.fixture(scope="module")
def render(tmp_path_factory):
    project = write_trio(tmp_path_factory.mktemp("trio"))

    def run(name, file, *words):
        words = ["render", name, "-d", project.root, "-o", project / file, *words]
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        if file.endswith(".png"):
            return np.array(Image.open(project / file)), result.output
        with av.open(project / file) as movie:
            return next(movie.decode(video=0)).to_ndarray(format="rgb24"), result.output

    return run


def coats(image):
    """Tell which pixels have each animal's color."""
    return {n: np.abs(image[..., :3] - 255 * np.array(c)).max(-1) < 25 for n, c in COATS.items()}


def test_a_picture_has_one_animal_or_else_all_with_the_nearer_in_front(render):
    words = "--step", START + 10, "--camera", "east"
    alone, together = (
        coats(render("a", "a.png", *words, *more)[0]) for more in ([], ["--together"])
    )
    x, y = map(int, pixel_of("a", "east", 10))
    assert alone["a"][y, x] and not (alone["b"] | alone["c"]).any()
    assert together["b"][y, x] and together["a"].any() and together["c"].any()
    _, said = render("c", "c.png", "--step", START + 15, "--camera", "top", "--together")
    assert "a is not drawn" in said and "identity in doubt" in said
    with pytest.raises(InputError, match="filmed alone"):
        render("lone", "c.png", *words, "--together")


def test_movies_show_the_partners_where_the_video_does(render):
    words = "--start", START + 10, "--stop", START + 11, "--size", 192, "--together"
    frame, _ = render("a", "a.mp4", *words, "--camera", "top")
    real, drawn = coats(frame[:, :192]), coats(frame[:, 196:])
    for name in "ab":
        assert (real[name] & drawn[name]).sum() > 0.7 * (real[name] | drawn[name]).sum() > 0
    assert all(
        own.sum() > 100 for own in coats(render("a", "a.mp4", *words, "--turntable")[0]).values()
    )

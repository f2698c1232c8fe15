"""Bases of rendered views. That a stored one gives what it gave is tested in tests/upgrade."""

import numpy as np
import pytest
import timm
import torch

from ethosplat.embedding.basis import Basis, needs_resnet
from ethosplat.embedding.embedder import Embedder
from ethosplat.embedding.rendered import views
from ethosplat.render.gaussians import Gaussians
from ethosplat.store.weights import save_weights


def test_the_views_integrate_the_harmonics_exactly():
    weights = np.repeat(np.polynomial.legendre.leggauss(4)[1], 8) * np.pi / 4
    matrix = views.harmonics()
    np.testing.assert_allclose(matrix / weights @ matrix.conj().T, np.eye(10), atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("color", [True, False])
def test_one_without_a_network_of_its_own_follows_timms_resnet(mouse, color, tmp_path):
    rng, file = np.random.default_rng(0), tmp_path / "basis.safetensors"
    mean, weights = rng.random(5120, "f4"), rng.normal(size=(5120, 50)).astype("f2")
    save_weights(file, {"mean": mean, "weights": weights}, {"view_size": 40, "color": color})
    splats = Gaussians(*(field[::20] for field in mouse.gaussians))
    splats = splats._replace(colors=(splats.means > 0).float())
    found = Embedder(Basis.load(file), torch.device("cpu"))(splats, 150)

    network = timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=0).eval()
    images = views.render_views(splats if color else views.to_gray(splats), 150, 40)
    images = (images - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    with torch.no_grad():
        values = network(images.flatten(0, 1).permute(0, 3, 1, 2)).view(3, 32, 512).numpy()
    expected = (np.abs(views.harmonics() @ values).reshape(3, -1) - mean) @ weights
    assert np.abs(found - expected).mean() < 0.1 * expected.std(0).mean()
    assert needs_resnet(file) and Basis.load(file).method == "exact"

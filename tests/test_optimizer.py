import pytest
import torch

from ethosplat.optimizer import Muon


@pytest.mark.parametrize("bfloat16", [True, False])
@pytest.mark.parametrize("shape", [(32, 96), (96, 32), (24, 8, 3, 3)])
def test_muon_moves_as_pytorchs_does(shape, bfloat16, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: bfloat16)
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = torch.nn.Parameter(start.clone()), torch.nn.Parameter(start.flatten(1).clone())
    mine = Muon([ours])
    mine.param_groups[0]["lr"] = 0.01
    reference = torch.optim.Muon([theirs], 0.01, 0.02, adjust_lr_fn="match_rms_adamw")
    for _ in range(4):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.flatten(1).clone()
        mine.step()
        reference.step()
    assert (ours.flatten(1) - theirs).norm() < 0.05 * (theirs - start.flatten(1)).norm()

from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from vitbook.training.muon import Muon, orthogonalise
from vitbook.training.optimisers import build_optimisers, rate_factor
from vitbook.training.recipe import Recipe


@given(st.integers(1, 12), st.integers(1, 12))
def test_orthogonalising_applies_a_polynomial_to_the_singular_values(rows, columns):
    matrices = torch.randn(3, rows, columns, dtype=torch.float64)
    matrices /= matrices.norm(dim=(1, 2), keepdim=True)
    u, s, vt = torch.linalg.svd(matrices, full_matrices=False)
    for _ in range(5):
        s = 3.4445 * s - 4.7750 * s**3 + 2.0315 * s**5
    torch.testing.assert_close(orthogonalise(matrices), u * s[:, None] @ vt)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_muon_follows_torchs(dtype):
    ours = [torch.nn.Parameter(torch.randn(shape) / 10) for shape in ((24, 8), (8, 24), (24, 8))]
    start, theirs = deepcopy(ours), deepcopy(ours)
    optimisers = Muon(ours, torch.tensor(0.1), 0.5, 0.9, dtype), torch.optim.Muon(theirs, 0.1, 0.5, 0.9)
    for _ in range(4):
        for mine, other in zip(ours, theirs, strict=True):
            mine.grad = 1e-6 * torch.randn_like(mine)  # small enough to underflow float16 unless scaled first
            other.grad = mine.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    for mine, other, first in zip(ours, theirs, start, strict=True):
        assert (mine - other).norm() < 0.04 * (other - first).norm()  # torch's rounds to bfloat16


def test_parameters_are_dealt_by_role(small_vit, cpu):
    model = small_vit(depth=1)
    model.norm.requires_grad_(False)
    names = {parameter: name for name, parameter in model.named_parameters()}
    adamw, muon = build_optimisers(model, Recipe(epochs=1, muon_lr=0.02, weight_decay=0.3), cpu)
    decayed, spared = ({names[p] for p in group["params"]} for group in adamw.param_groups)
    matrices = {names[p] for group in muon.param_groups for p in group["params"]}
    assert matrices == {
        f"blocks.0.{layer}.weight" for layer in ("attn.qkv", "attn.proj", "mlp.fc1", "mlp.fc2")
    }
    assert decayed == {"patch_embed.proj.weight", "head.weight"}
    assert spared == set(names.values()) - matrices - decayed - {"norm.weight", "norm.bias"}
    assert [group["weight_decay"] for group in adamw.param_groups] == [0.3, 0]


def test_muon_without_blocks_is_refused(cpu):
    with pytest.raises(ValueError, match="Muon"):
        build_optimisers(torch.nn.Linear(2, 3), Recipe(epochs=1, muon_lr=0.02), cpu)


def test_the_schedule_by_hand():
    assert [rate_factor(step, 10, 0.2, 0.4) for step in range(10)] == [0.5, 1, 1, 1, 1, 1, 1, 0.75, 0.5, 0.25]
    assert [rate_factor(step, 3, 0, 0) for step in range(3)] == [1, 1, 1]


@pytest.mark.parametrize("change", [{"epochs": 0}, {"batch_size": 2.5}, {"lr": -1}, {"warmup": 100}])
def test_a_senseless_recipe_is_refused(recipe, change):
    with pytest.raises(ValueError, match=next(iter(change))):
        replace(recipe, **change)


def test_muon_steps_a_kernel_as_it_would_the_flattened_matrix():
    kernel = torch.nn.Parameter(torch.randn(5, 2, 3, 3))
    matrix = torch.nn.Parameter(kernel.detach().flatten(1).clone())
    optimisers = [Muon([parameter], torch.tensor(0.1), 0.2) for parameter in (kernel, matrix)]
    for _ in range(3):
        kernel.grad = torch.randn_like(kernel).contiguous(memory_format=torch.channels_last)
        matrix.grad = kernel.grad.flatten(1).clone()
        for optimiser in optimisers:
            optimiser.step()
    torch.testing.assert_close(kernel.flatten(1), matrix)

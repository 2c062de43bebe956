"""The reference file holds a tiny random model, and what the authors' code computed with it."""

import json
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.torch import load_file

from vitbook import TransFG, ViT, contrastive_loss, load_weights
from vitbook.data.preprocessing import Preprocessing
from vitbook.interpret import attention_maps
from vitbook.layers import selection
from vitbook.layers.attention import attention_weights
from vitbook.models.cost import count_parameters
from vitbook.models.textbook import TextbookTransFG
from vitbook.models.variants import variant
from vitbook.runtime import Runtime
from vitbook.tasks.fine_grained import FineGrained

FILE = Path(__file__).parents[1] / "reference" / "transfg.safetensors"
REFERENCE = load_file(FILE)
IMAGES = REFERENCE["input.pixels"] / 127.5 - 1


@pytest.fixture(params=["rebuilding", "gradient"])
def model(request, monkeypatch):
    """The reference model, with the CPU's way of multiplying by a map and with the GPU's."""
    monkeypatch.setattr(selection, "mix_by_rebuilding", getattr(selection, f"mix_by_{request.param}"))
    with safe_open(FILE, "pt") as file:
        model = TransFG(ViT(**json.loads(file.metadata()["config"]))).eval()
    load_weights(
        model, {k.removeprefix("weights."): v for k, v in REFERENCE.items() if k.startswith("weights.")}
    )
    return model


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_it_matches_the_official_code(model, mode):
    labels, task = REFERENCE["input.labels"], FineGrained(Preprocessing((40, 40)), margin=0.4)
    with mode():
        ours = {
            "patches": model.select_parts(IMAGES),
            "features": model.features(IMAGES),
            "logits": model(IMAGES),
            "contrastive_loss": contrastive_loss(model.features(IMAGES), labels),
            "loss": task.loss(model, REFERENCE["input.pixels"], labels),
        }
    torch.testing.assert_close(
        ours, {name: REFERENCE[f"expected.{name}"] for name in ours}, atol=1e-4, rtol=0
    )


def test_its_gradients_are_the_textbook_forms(model):
    gradients = [
        torch.autograd.grad(form(IMAGES).square().sum(), list(model.parameters()))
        for form in (model, TextbookTransFG(model.vit))
    ]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_16_bits_pick_the_best_patch_or_one_that_ties_with_it(model, precision):
    maps = attention_maps(model, IMAGES)
    exact = (maps[2] @ maps[1] @ maps[0])[:, :, 0, 1:]
    with Runtime.detect("cpu", precision).autocast():
        picked = model.select_parts(IMAGES)
    assert len(maps) == 3 and (exact.gather(2, picked[..., None])[..., 0] >= 0.97 * exact.amax(dim=2)).all()


def test_a_compiled_model_gives_the_same_logits(model):
    torch.compiler.reset()
    torch.testing.assert_close(torch.compile(model, backend="aot_eager")(IMAGES), model(IMAGES))


@given(st.integers(1, 3), st.integers(1, 3), st.sampled_from([1, 2, 9, 400]), st.integers(1, 5))
def test_both_ways_multiply_a_row_by_the_map(b, heads, n, d):
    row, (q, k) = torch.rand(b, heads, n), 2 * torch.randn(2, b, heads, n, d)
    expected = torch.einsum("bhi,bhij->bhj", row, attention_weights(q, k))
    for mix in (selection.mix_by_rebuilding, selection.mix_by_gradient):
        torch.testing.assert_close(mix(row, q, k), expected, atol=1e-4, rtol=1e-4)


def test_training_keeps_no_map(model):
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t.shape[-2:]) or t, lambda t: t):
        model(IMAGES)
        ours, kept = kept, []
        TextbookTransFG(model.vit)(IMAGES)
    assert (37, 37) not in ours and (37, 37) in kept


def test_it_has_the_published_size_and_shares_the_vits_weights():
    with torch.device("meta"):
        vit = ViT(**variant("B/16", image_size=448, stride=12, num_classes=200))
    assert count_parameters(TransFG(vit)) == 86_853_320 and set(TransFG(vit).parameters()) == set(
        vit.parameters()
    )


@pytest.mark.parametrize("change", [{"pool": "mean"}, {"depth": 1}])
def test_it_refuses_a_vit_that_cannot_select(small_vit, change):
    with pytest.raises(ValueError, match="class token and at least two"):
        TransFG(small_vit(**change))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_a_gpu_matches_the_official_code(model):
    with torch.inference_mode():
        logits = model.cuda()(IMAGES.cuda()).cpu()
    torch.testing.assert_close(logits, REFERENCE["expected.logits"], atol=1e-4, rtol=0)

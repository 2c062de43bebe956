import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from vitbook import load_weights
from vitbook.weights import resize_positions

grids = st.tuples(st.integers(2, 6), st.integers(2, 6))


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({}, {}),
        ({"qkv_bias": False},) * 2,
        ({"global_pool": "avg", "class_token": False, "fc_norm": False}, {"pool": "mean"}),
    ],
)
def test_timm_logits(timm_vit, small_vit, theirs, ours):
    source, model, images = timm_vit(**theirs), small_vit(**ours), torch.randn(5, 3, 8, 12)
    load_weights(model, source.state_dict())
    torch.testing.assert_close(model(images), source(images))


def test_transformers_logits(transformers_vit, small_vit):
    source, model, images = transformers_vit(), small_vit(image_size=12, eps=1e-12), torch.randn(5, 3, 12, 12)
    load_weights(model, source.state_dict())
    torch.testing.assert_close(model(images), source(images).logits)


def test_our_own_weights_load_through_wrappers(small_vit, randomise):
    source, model, images = (
        randomise(small_vit(patch_norm=True)),
        small_vit(patch_norm=True),
        torch.randn(2, 3, 8, 12),
    )
    load_weights(model, {f"module._orig_mod.{name}": value for name, value in source.state_dict().items()})
    assert torch.equal(model(images), source(images))


@given(grids, grids, st.booleans())
def test_resizing_is_linear_along_each_axis(old, new, has_class):
    table = torch.randn(1, has_class + old[0] * old[1], 3)
    expected = table[0, int(has_class) :].view(*old, 3).numpy()
    for axis in (0, 1):
        places = np.linspace(0, old[axis] - 1, new[axis])
        expected = np.apply_along_axis(
            lambda line, at=places: np.interp(at, range(len(line)), line), axis, expected
        )
    resized = resize_positions(table, old, new)
    np.testing.assert_allclose(resized[0, int(has_class) :].view(*new, 3), expected, atol=1e-5)
    assert torch.equal(resized[0, :has_class], table[0, :has_class])


def test_positions_are_resized_and_the_checkpoint_is_left_alone(timm_vit, small_vit):
    state, model = timm_vit(img_size=12).state_dict(), small_vit(image_size=(20, 12))
    load_weights(model, state)
    old, new = state["pos_embed"][0, 1:].view(3, 3, 16), model.pos_embed[0, 1:].view(5, 3, 16)
    torch.testing.assert_close(new[::2], old)
    torch.testing.assert_close(new[1], (old[0] + old[1]) / 2)


@pytest.mark.parametrize(
    ("source_size", "size"), [((8, 32), (8, 32)), ((16, 16), (8, 32)), ((8, 12), (12, 12))]
)
def test_a_grid_that_cannot_be_told_must_be_given(timm_vit, small_vit, source_size, size):
    state, model = timm_vit(img_size=source_size).state_dict(), small_vit(image_size=size)
    with pytest.raises(ValueError, match=r"pass grid="):
        load_weights(model, state)
    load_weights(model, state, grid=(source_size[0] // 4, source_size[1] // 4))
    torch.testing.assert_close(model.pos_embed[0, [0, 1, -1]], state["pos_embed"][0, [0, 1, -1]])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"depth": 3}, "blocks.2.mlp.fc2.bias: not in the model"),
        ({"depth": 1}, "blocks.1.attn.qkv.weight: missing from the checkpoint"),
        ({"num_classes": 7}, r"head.weight: \(7, 16\) in the checkpoint, \(3, 16\) in the model"),
        ({"init_values": 0.1}, "blocks.0.ls1.gamma: not in the model"),
        ({"embed_dim": 32}, r"pos_embed: \(1, 7, 32\)"),
        ({"patch_size": (2, 8), "img_size": (4, 24)}, r"patch_embed.proj.weight: \(16, 3, 2, 8\)"),
    ],
)
def test_a_misfit_is_refused_by_name_and_changes_nothing(timm_vit, small_vit, changes, message):
    model = small_vit()
    with pytest.raises(ValueError, match=message):
        load_weights(model, timm_vit(**changes).state_dict())
    torch.testing.assert_close(model.state_dict(), small_vit().state_dict(), rtol=0, atol=0)


def test_a_wrapped_state_dict_is_pointed_out(small_vit):
    with pytest.raises(ValueError, match="'model'.*pass the entry"):
        load_weights(small_vit(), {"model": small_vit().state_dict()})

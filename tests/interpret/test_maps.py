import pytest
import torch
from timm.models.vision_transformer import VisionTransformer

from vitbook import load_weights
from vitbook.interpret import attention_maps, class_attention, rollout


def test_maps_equal_those_inside_timm(small_vit, randomise):
    theirs = randomise(
        VisionTransformer((8, 12), 4, num_classes=3, embed_dim=16, depth=2, num_heads=2, mlp_ratio=1.5)
    )
    seen = []
    for block in theirs.blocks:
        block.attn.fused_attn = False
        block.attn.attn_drop.register_forward_hook(lambda _module, _inputs, output: seen.append(output))
    ours, images = small_vit(), torch.randn(5, 3, 8, 12)
    load_weights(ours, theirs.state_dict())
    theirs(images)
    torch.testing.assert_close(attention_maps(ours, images), torch.stack(seen))
    torch.testing.assert_close(class_attention(ours, images)[1, :, :, 1, 2], seen[1][:, :, 0, 6])


def test_class_attention_needs_a_class_token(small_vit):
    with pytest.raises(ValueError, match="no class token"):
        class_attention(small_vit(pool="mean"), torch.zeros(1, 3, 8, 12))


def test_maps_times_values_give_the_fused_output(small_vit, randomise):
    model, images = randomise(small_vit()), torch.randn(5, 3, 8, 12)
    x = model.embed(images)
    for block, maps in zip(model.blocks, attention_maps(model, images), strict=True):
        q, k, v = block.attn.project(block.norm1(x))
        torch.testing.assert_close(maps @ v, torch.nn.functional.scaled_dot_product_attention(q, k, v))
        x = block(x)


def test_a_compiled_model_gives_the_same_maps(small_vit):
    compiled, images = torch.compile(small_vit(), backend="eager"), torch.randn(5, 3, 8, 12)
    compiled(images)
    torch.testing.assert_close(attention_maps(compiled, images), attention_maps(small_vit(), images))


def test_rollout_is_how_much_of_each_input_reaches_each_output():
    maps, inputs = torch.randn(3, 2, 4, 5, 5).softmax(-1), torch.randn(2, 5, 6)
    x = inputs
    for layer, rolled in zip(maps, rollout(maps), strict=True):
        x = (x + (layer @ x[:, None]).mean(1)) / 2
        torch.testing.assert_close(rolled @ inputs, x)

import pytest
import torch
from timm.models.vision_transformer import VisionTransformer

from vitbook import load_weights
from vitbook.interpret import attention_maps, class_attention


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

import pytest
import timm
import transformers


@pytest.fixture
def timm_vit(randomise):
    def build(**changes):
        arguments = {"img_size": (8, 12), "patch_size": 4, "embed_dim": 16, "depth": 2, "num_heads": 2}
        arguments |= {"mlp_ratio": 1.5, "num_classes": 3} | changes
        model = randomise(timm.create_model("vit_tiny_patch16_224", **arguments))
        model.arguments = arguments
        return model

    return build


@pytest.fixture
def transformers_vit(randomise):
    def build(kind=transformers.ViTForImageClassification, **changes):
        shape = {"image_size": 12, "patch_size": 4, "hidden_size": 16, "num_hidden_layers": 2}
        shape |= {"num_attention_heads": 2, "intermediate_size": 24, "id2label": dict(enumerate("abc"))}
        return randomise(kind(transformers.ViTConfig(**shape | changes)))

    return build

from dataclasses import replace

import pytest
import torch

from vitbook import load_classifier
from vitbook.data.preprocessing import Preprocessing
from vitbook.experiments import build, build_model, find_recipe, run_recipe


@pytest.fixture
def start(tmp_path, save_vit, colours, monkeypatch):
    """A pretrained model with unusual preprocessing and, as it happens, as many classes as the new data."""
    preprocessing = Preprocessing((32, 32), 3, (0.1, 0.5, 0.7), (0.3, 0.2, 0.6), 0.8, interpolation="bicubic")
    model = save_vit(preprocessing, ("x", "y", "z")).model
    monkeypatch.setattr(build, "load_dataset", lambda *_: colours)
    recipe = find_recipe("transfer-finetune", "quick")
    return model, replace(recipe, pretrained=str(tmp_path), model={"image_size": 24}, lr=0.1, epochs=20)


def test_the_old_head_goes_even_if_it_fits(start, colours):
    old, recipe = start
    model = build_model(recipe, colours)
    assert not model.head.weight.any() and not model.head.bias.any()
    torch.testing.assert_close(model.blocks.state_dict(), old.blocks.state_dict())


def test_the_sliced_arm_really_slices(start, colours):
    old, recipe = start
    assert torch.equal(
        build_model(replace(recipe, sliced_positions=True), colours).pos_embed, old.pos_embed[:, :37]
    )


def test_the_saved_model_sees_images_as_training_did(start, colours, tmp_path, cpu):
    run = run_recipe(start[1], runtime=cpu, run_folder=tmp_path / "run", progress=False)
    saved = load_classifier(tmp_path / "run")
    logits = saved.model(torch.stack([saved.preprocess(image) for image in colours.test.images]))
    loss = torch.nn.functional.cross_entropy(logits, colours.test.labels).item()
    assert loss == pytest.approx(run.history.final["loss"], rel=0.02) and loss < 0.5
    assert saved.class_names == colours.class_names

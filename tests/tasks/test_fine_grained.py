import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.transforms.functional import center_crop

from vitbook import TransFG, contrastive_loss, load_classifier, read_image
from vitbook.data.augmentation import centre_crop, random_crop
from vitbook.data.preprocessing import Preprocessing
from vitbook.experiments import build_model, find_recipe, load_data, run_recipe


def test_the_loss_of_three_directions_worked_by_hand():
    angles = torch.tensor([0, math.pi / 3, math.pi / 2])
    features = torch.stack([angles.cos(), angles.sin()], dim=1) * torch.tensor([[1], [5], [0.1]])
    assert contrastive_loss(features, torch.tensor([0, 0, 1])).item() == pytest.approx(0.21467, abs=1e-5)


@given(st.integers(1, 8), st.integers(1, 5))
def test_the_loss_ignores_order_and_rotation(b, dim):
    features, labels, order = torch.randn(b, dim), torch.randint(3, (b,)), torch.randperm(b)
    turned = features[order] @ torch.linalg.qr(torch.randn(dim, dim)).Q
    torch.testing.assert_close(contrastive_loss(turned, labels[order]), contrastive_loss(features, labels))


def test_a_column_of_labels_is_refused():
    with pytest.raises(ValueError, match=r"\(b,\) labels"):
        contrastive_loss(torch.randn(4, 3), torch.zeros(4, 1))


def test_each_image_gets_its_own_window_and_every_place_occurs():
    image = torch.arange(2 * 5 * 7).view(2, 5, 7)
    windows = random_crop(image.expand(200, -1, -1, -1), (3, 4))
    corners = [divmod(window[0, 0, 0].item(), 7) for window in windows]
    assert set(corners) == {(y, x) for y in range(3) for x in range(4)}
    assert all(
        torch.equal(w, image[:, y : y + 3, x : x + 4]) for w, (y, x) in zip(windows, corners, strict=True)
    )


@given(st.integers(4, 12), st.integers(5, 12))
def test_the_centre_is_torchvisions(height, width):
    images = torch.rand(1, 1, height, width)
    assert torch.equal(centre_crop(images, (4, 5)), center_crop(images, [4, 5]))


@pytest.fixture
def recipe(tmp_path, save_vit, photo_folders):
    save_vit(Preprocessing((32, 32)), patch_size=16, num_classes=7, depth=3)
    small = {
        "pretrained": str(tmp_path),
        "data": str(photo_folders),
        "model": {"image_size": 40, "stride": 12},
    }
    return replace(find_recipe("birds-transfg", "full"), **small, lr=0.1, epochs=20)


def test_a_fresh_last_block_is_all_that_differs(recipe):
    kept, fresh = (
        build_model(replace(recipe, fresh_last_block=choice), load_data(recipe)).state_dict()
        for choice in (False, True)
    )
    assert {name[:12] for name in kept if not torch.equal(kept[name], fresh[name])} == {"vit.blocks.2"}


def test_a_saved_transfg_answers_from_the_files_as_it_was_scored(recipe, tmp_path, cpu):
    run = run_recipe(recipe, runtime=cpu, run_folder=tmp_path / "run", progress=False)
    saved, test = load_classifier(tmp_path / "run"), run.data.test
    logits = saved.model(torch.stack([saved.preprocess(read_image(path)) for path in test.paths]))
    loss = torch.nn.functional.cross_entropy(logits, test.labels).item()
    assert isinstance(saved.model, TransFG) and loss == pytest.approx(run.history.final["loss"], rel=1e-4)
    assert run.history.final["accuracy"] == 1
    assert load_classifier(tmp_path / "run", image_size=48, stride=16).model.vit.patch_embed.grid == (3, 3)

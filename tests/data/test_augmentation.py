import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.transforms import InterpolationMode
from torchvision.transforms import functional as TF

from vitbook.data import augmentation
from vitbook.data.augmentation import Augmentation


@pytest.fixture
def extreme(monkeypatch):
    """Every random amount takes its largest value."""
    monkeypatch.setattr(
        augmentation, "spread", lambda images, amount: torch.full((len(images),), float(amount))
    )


def test_nothing_changes_by_default():
    images = torch.rand(2, 3, 4, 6)
    assert torch.equal(Augmentation()(images), images)


def test_each_image_is_mirrored_or_not_on_its_own():
    image = torch.rand(3, 4, 6)
    results = Augmentation(flip=True)(image.expand(400, -1, -1, -1))
    mirrored, kept = ((results - target).abs().amax((1, 2, 3)) < 1e-5 for target in (image.flip(-1), image))
    assert (mirrored ^ kept).all() and 160 < mirrored.sum() < 240


def test_a_shift_is_a_share_of_each_side(extreme):
    images = torch.rand(2, 3, 8, 12)
    torch.testing.assert_close(Augmentation(shift=0.25)(images)[..., :6, :9], images[..., 2:, 3:])


@pytest.mark.parametrize("size", [(16, 16), (16, 28)])
def test_a_rotation_equals_torchvisions(extreme, size):
    images = torch.rand(2, 3, *size)
    expected = TF.rotate(images, 20, InterpolationMode.BILINEAR)
    turned = Augmentation(rotate=torch.pi / 9)(images)
    torch.testing.assert_close(turned[..., 5:-5, 5:-5], expected[..., 5:-5, 5:-5])


def test_colour_changes_by_hand(extreme):
    pixel = torch.tensor([0.2, 0.3, 0.4]).view(1, 3, 1, 1)
    expected = 1.5 * (0.3 + 1.5 * 1.5 * (pixel - 0.3))
    torch.testing.assert_close(Augmentation(colour=0.5)(pixel), expected)


def test_cutout_paints_one_box_of_the_asked_size():
    painted = Augmentation(cutout=0.25)(torch.zeros(200, 3, 16, 24)) == 0.5
    heights, widths = painted.any(3).sum(2), painted.any(2).sum(2)
    assert torch.equal(painted.sum((2, 3)), heights * widths)
    assert (heights.min(), heights.max(), widths.min(), widths.max()) == (2, 4, 3, 6)


@given(st.booleans(), *[st.floats(0, 0.5)] * 5)
def test_results_are_still_images(flip, shift, zoom, rotate, colour, cutout):
    results = Augmentation(flip, shift, zoom, rotate, colour, cutout)(torch.rand(5, 3, 8, 12))
    assert results.shape == (5, 3, 8, 12) and results.min() >= 0 and results.max() <= 1 + 1e-6

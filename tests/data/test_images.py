import numpy as np
import pytest
import torch
from PIL import Image

from vitbook import read_image
from vitbook.data.bundled import PHOTOS, photo
from vitbook.data.preprocessing import Preprocessing, normalise

PIXELS = np.random.default_rng(0).integers(256, size=(4, 6, 3), dtype=np.uint8)
# How a camera stores the upright picture under each EXIF orientation.
STORED = {
    1: PIXELS,
    2: PIXELS[:, ::-1],
    3: PIXELS[::-1, ::-1],
    4: PIXELS[::-1],
    5: PIXELS.swapaxes(0, 1),
    6: np.rot90(PIXELS),
    7: PIXELS[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(PIXELS, -1),
}


@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_comes_out_upright(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(STORED[orientation]).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(read_image(tmp_path / "a.png").permute(1, 2, 0), PIXELS)


@pytest.mark.parametrize(
    ("mode", "colour", "suffix", "expected"),
    [
        ("L", 90, "png", [90] * 3),
        ("1", 1, "bmp", [255] * 3),
        ("I;16", 90 * 257, "png", [90] * 3),
        ("RGBA", (10, 20, 30, 0), "png", [255] * 3),
        ("RGBA", (10, 20, 30, 255), "png", [10, 20, 30]),
        ("CMYK", (0, 255, 255, 0), "tiff", [255, 0, 0]),
        ("P", (10, 20, 30), "gif", [10, 20, 30]),
    ],
)
def test_every_mode_becomes_rgb(tmp_path, mode, colour, suffix, expected):
    Image.new(mode, (6, 4), colour).save(tmp_path / f"a.{suffix}")
    image = read_image(str(tmp_path / f"a.{suffix}"))
    assert (image.dtype, image.shape, image[:, 0, 0].tolist()) == (torch.uint8, (3, 4, 6), expected)


@pytest.mark.parametrize("kept", [0, 70])
def test_a_cut_off_file_is_named(tmp_path, kept):
    path = tmp_path / "cut.png"
    Image.fromarray(PIXELS).save(path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ValueError, match="cut.png"):
        read_image(path)


def test_the_bundled_photos_open():
    assert [photo(name).shape[1:] for name in PHOTOS] == [(300, 451), (400, 600), (512, 512), (427, 640)]


def test_normalising_by_channel():
    images = torch.rand(2, 3, 4, 5)
    mean, std = torch.tensor([[0.1, 0.2, 0.3], [0.4, 0.5, 0.6]]).view(2, 3, 1, 1)
    torch.testing.assert_close(normalise(images, (0.1, 0.2, 0.3), (0.4, 0.5, 0.6)), (images - mean) / std)


def test_cropping_keeps_the_centre_and_squashing_keeps_it_all():
    image = torch.zeros(3, 40, 120, dtype=torch.uint8)
    image[..., 35:85] = 255
    assert Preprocessing((8, 8), channels=1)(image).tolist() == [[[1] * 8] * 8]
    assert Preprocessing((8, 8), squash=True)(image)[0, 0, [0, 4, 7]].tolist() == [-1, 1, -1]
    with pytest.raises(ValueError, match="uint8"):
        Preprocessing((8, 8))(image / 255)

import numpy as np
import pytest
import torch
from PIL import Image

from readoutbench import UserError, from_torch
from readoutbench.commands import encode as encoding
from readoutbench.commands.encode import encode
from tests.sliding import Strips

IMAGES = np.random.default_rng(0).integers(0, 256, (5, 8, 12, 3), np.uint8)
TENSORS = torch.from_numpy(IMAGES).permute(0, 3, 1, 2)


class Labelled(torch.utils.data.Dataset):
    """As some do, it never raises IndexError."""

    def __len__(self):
        return 5

    def __getitem__(self, number):
        return TENSORS[number % 5] / 255, number


def test_every_form_gives_the_features_of_the_same_pixels_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(encoding, "IMAGES_AT_ONCE", 2)
    pictures = list(map(Image.fromarray, IMAGES))
    paths = [tmp_path / f"{9 - n}.png" for n in range(5)]
    for picture, path in zip(pictures, paths, strict=True):
        picture.save(path)
    expected = (IMAGES.transpose(0, 2, 1, 3).reshape(5, 4, -1) / 255).astype(np.float32)
    for images in (IMAGES, IMAGES / 255, TENSORS, pictures, iter(pictures), paths, Labelled()):
        found = encode(Strips(), images)
        assert list(found) == ["strips"] and np.array_equal(found["strips"], expected)
    for one in (IMAGES[0], pictures[0], str(paths[0])):
        assert np.array_equal(encode(Strips(), one, layer="all")["strips"], expected[:1])


@pytest.mark.parametrize("mode", ["L", "P", "RGBA", "CMYK", "I;16", "1"])
def test_a_picture_in_memory_is_read_as_its_file(tmp_path, mode):
    picture = Image.fromarray(IMAGES[0, ..., 0] * np.uint16(257) if mode == "I;16" else IMAGES[0])
    picture = picture.convert(mode)
    if mode == "RGBA":
        picture.putalpha(100)
    picture.save(path := tmp_path / "a.tiff")
    held, read = encode(Strips(), [picture, path])["strips"]
    assert np.array_equal(held, read)


def test_a_grid_keeps_cells_in_reading_order():
    module = torch.nn.Conv2d(3, 5, 4, 4)
    images = IMAGES[:, :, :8]
    found = encode(from_torch(module, size=8, mean=0, std=1), images, grid=2)["output"]
    assert found == pytest.approx(module(TENSORS[..., :8] / 255).flatten(2).mT.detach().numpy(), abs=1e-5)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ((TENSORS / 255 - 0.5) / 0.2, "leave out Normalize"),
        (IMAGES.astype(float), "scale is unknown"),
        (IMAGES.astype(int), "scale is unknown"),
        ([np.full((8, 8), np.nan)], "scale is unknown"),
        ([np.zeros((3, 8, 3), np.uint8)], "where its channels are"),
        (TENSORS[0], "one image or several"),
        ([IMAGES[0], {"image": IMAGES[1]}], "Image 1 is a dict"),
        (".", "is a folder"),
        ([], "no images"),
        (None, "are a NoneType"),
    ],
)
def test_what_could_be_read_two_ways_is_refused(images, message):
    with pytest.raises(UserError, match=message):
        encode(Strips(), images)

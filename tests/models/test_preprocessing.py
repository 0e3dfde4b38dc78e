import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import transforms

from readoutbench import UserError
from readoutbench.models.preprocessing import Preprocessing
from tests.tiny_inputs import pictures


def test_matches_torchvision_on_the_padded_frame():
    (image,) = pictures(1, 24, 40)
    mean = (0.1, 0.5, 0.9)
    std = (0.2, 0.3, 0.4)
    steps = transforms.Pad((0, 8)), transforms.Resize(16, transforms.InterpolationMode.BICUBIC)
    theirs = transforms.Compose([*steps, transforms.ToTensor(), transforms.Normalize(mean, std)])
    ours = Preprocessing(16, mean, std, "bicubic")
    expected = theirs(Image.fromarray(image)).numpy()
    np.testing.assert_allclose(ours(image), expected, atol=1e-6)
    np.testing.assert_allclose(ours(image[None]), expected[None], atol=1e-6)
    np.testing.assert_allclose(ours.normalise(torch.tensor(ours.resize(image))), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"size": 0}, "whole number"),
        ({"size": (224, 224)}, "one whole number"),
        ({"mean": (123.7, 116.3, 103.5)}, "scale of 0 to 1"),
        ({"std": (1, 0, 1)}, "above 0"),
        ({"mean": (0.5, 0.5)}, "one for each colour"),
        ({"interpolation": "cubic"}, "bicubic"),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(UserError, match=message):
        Preprocessing(**{"size": 8} | given)

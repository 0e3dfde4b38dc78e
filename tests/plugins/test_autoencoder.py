import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import r2_score

from readoutbench import Batch, Settings, UserError
from readoutbench_plugins.autoencoder import Autoencoder
from tests.toy_videos import Glide, toy_data

TINY = Settings(size="tiny", device="cpu")


@pytest.mark.parametrize(
    ("bottleneck", "widths"),
    [("12", [4096, 128, 64, 12, 64, 128, 4096]), ("3", [4096, 128, 64, 12, 3, 12, 64, 128, 4096])],
)
def test_every_layer_has_the_papers_width(bottleneck, widths):
    rep = Autoencoder(untrained=True, bottleneck=bottleneck)
    image = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    outputs = rep.encode(Batch([image, rep.prepare(image[:30])], rep.all_layers))
    assert [outputs[name].shape for name in rep.all_layers] == [(2, width) for width in widths]
    grey = np.asarray(Image.fromarray(image).convert("L")).ravel() / 127.5 - 1
    np.testing.assert_allclose(outputs["input"][0], grey, atol=0.008)


def test_it_learns_colour_videos_and_reports_held_out_r2():
    data = toy_data(count=40)
    rep = Autoencoder().trained(data, TINY)
    frames = np.concatenate([Glide(int(name)).frames(range(0, 61, 15)) for name in data.ids("validation")])
    outputs = rep.encode(Batch(frames, ("input", "reconstruction")))
    assert outputs["input"].shape == (10, 64 * 64 * 3)
    score = rep.provenance()["held_out"]["r2"]
    expected = r2_score(outputs["input"].ravel(), outputs["reconstruction"].ravel())
    assert score["value"] == pytest.approx(expected, abs=1e-4)
    assert score["value"] > score["baseline"] + 0.1


def test_an_unknown_bottleneck_is_refused():
    with pytest.raises(UserError, match="Choose from: 12, 3"):
        Autoencoder(bottleneck="5")

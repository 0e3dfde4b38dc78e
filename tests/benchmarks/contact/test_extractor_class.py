import numpy as np
import pytest
import torch

import readoutbench
from readoutbench import Batch, Settings, UserError
from readoutbench.registry import find_rep
from readoutbench_benchmarks.contact.official.extractor_class import adapt
from tests.physion_files import write_v15_videos

EXTRACTOR = """
import numpy as np
import torch

def stacked(clip):
    # As the evaluator's transforms do: PIL images in, frames stacked along the channels out.
    return torch.cat([torch.tensor(np.array(image.resize((8, 8)))).permute(2, 0, 1) / 255 for image in clip])

class Extractor(torch.nn.Module):
    def __init__(self, weights_path=None):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.load(weights_path) if weights_path else torch.ones(()))
        self.dropout = torch.nn.Dropout(0.5)

    def transform(self):
        return stacked, 100, 6

    def extract_features(self, videos):
        assert videos.shape[1:] == (6, 3, 8, 8)
        return self.dropout(videos.flatten(2) * self.gain)
"""


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "extractor.py").write_text(EXTRACTOR)
    return f"{tmp_path / 'extractor.py'}:Extractor"


def test_clips_are_padded_in_front_and_the_model_is_evaluating(spec):
    rep = find_rep(spec)
    clip = np.zeros((3, 16, 16, 3), np.uint8)
    clip[..., 1] = np.array([51, 102, 255])[:, None, None]
    tokens = rep.encode(Batch([rep.prepare(clip)], times=(0, 0.1, 0.2)))
    assert (rep.needs, rep.frame_step) == ("clips", 0.1)
    assert tokens.values.reshape(6, 3, 64).mean(2)[:, 1] == pytest.approx([0.2, 0.2, 0.2, 0.2, 0.4, 1])
    assert tokens.coordinates[:, 0] == pytest.approx([0, 0, 0, 0, 0.1, 0.2])


def test_the_key_follows_weights_and_code(spec, tmp_path):
    def key(gain):
        torch.save(torch.tensor(gain), tmp_path / "gain.pt")
        return find_rep(spec, Settings(weights=tmp_path / "gain.pt")).fingerprint()

    first = key(2.0)
    assert key(2.0) == first != key(3.0)
    (tmp_path / "extractor.py").write_text(EXTRACTOR.replace("/ 255", "/ 256"))
    assert key(2.0) != first


def test_other_things_are_left_alone_and_mistakes_are_named():
    class Named:
        def __init__(self, model_name): ...
        def transform(self): ...
        def extract_features(self, videos): ...

    class Silent(Named):
        def __init__(self): ...

    assert adapt(dict) is None and adapt(len) is None
    with pytest.raises(UserError, match="needs the arguments model_name"):
        adapt(Named)(None)
    with pytest.raises(UserError, match="no argument weights_path"):
        adapt(Silent)("weights.pt")
    with pytest.raises(UserError, match="must return an image transform"):
        adapt(Silent)(None).fingerprint()


@pytest.mark.parametrize("protocol", ["default", "official"])
def test_a_class_runs_under_either_protocol(spec, tmp_path, protocol):
    copy = write_v15_videos(tmp_path / "copy")
    [result] = readoutbench.run(spec, "contact", "linear", None, data=copy, protocol=protocol)
    assert result.protocol == protocol and len(set(result.items["prediction"])) == 12
    assert result.readout.parameters == {"default": 128, "official": 6 * 192}[protocol] + 1

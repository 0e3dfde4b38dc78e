import numpy as np
import pytest
import torch

from readoutbench import Batch, Settings, UserError
from readoutbench.models.weights import Header, write_weights
from readoutbench_plugins import fitvid
from readoutbench_plugins.fitvid import FitVid
from readoutbench_plugins.fitvid.learning import assess_places, objective
from readoutbench_plugins.fitvid.network import Network
from tests.toy_videos import Glide, toy_data

CLIP = Glide(0).frames([0, 5, 10])
TIMES = (0.0, 0.05, 0.1)


def states(rep, clip=CLIP, rollout=0.0):
    return rep.encode(Batch([clip], ("predictor",), TIMES, rollout=rollout))["predictor"]


def remembers(rep):
    """Whether the last state depends on the first frame."""
    other = np.concatenate([255 - CLIP[:1], CLIP[1:]])
    return not np.array_equal(states(rep).values[0, -1], states(rep, other).values[0, -1])


@pytest.fixture
def narrow(monkeypatch):
    """The published design, with few channels. With fewer still, oneDNN's backward pass crashes."""
    few = {"widths": [16, 32, 48, 64], "expansion": 1}
    monkeypatch.setitem(fitvid.DESIGNS, "published", fitvid.DESIGNS["published"] | few)
    return fitvid.DESIGNS["published"]


def test_the_predictor_is_recurrent_and_a_rollout_only_adds_tokens():
    rep = FitVid(untrained=True)
    assert remembers(rep)
    tokens = states(rep, rollout=0.1)
    assert tokens.values.shape == (1, 5, 128)
    np.testing.assert_allclose(tokens.coordinates[:, 0], [0, 0.05, 0.1, 0.15, 0.2], atol=1e-6)
    np.testing.assert_array_equal(tokens.values[:, :3], states(rep).values)


def test_the_encoders_maps_are_stages_whose_cells_know_their_place():
    rep = FitVid(untrained=True)
    clips = np.zeros((2, 4, 64, 64, 3), np.uint8)
    assert rep.layers == ("stage2", "stage3", "encoder", "predictor")
    clips[1, -1, 8:12, 40:44] = 255
    tokens = rep.encode(Batch(clips, ("stage2",), (*TIMES, 0.15), 16, rollout=0.1, even=True))["stage2"]
    np.testing.assert_allclose(tokens.coordinates[::256, 0], [0, 0.15, 0.25], atol=1e-6)
    moved = np.linalg.norm(tokens.values[1, :512] - tokens.values[0, :512], axis=1).argmax()
    np.testing.assert_allclose(tokens.coordinates[moved, :3], [0.15, 10 / 64, 42 / 64], atol=0.07)
    assert len(rep.encode(Batch(clips, ("stage3",), (*TIMES, 0.15), 16))["stage3"].coordinates) == 4 * 64


def test_a_checkpoint_of_the_port_keeps_its_quirks(tmp_path, narrow):
    state = Network(**narrow).state_dict()
    torch.save({f"module.{key}": value for key, value in state.items()}, tmp_path / "fitvid.pt")
    rep = FitVid(weights=tmp_path / "fitvid.pt")
    assert rep.frame_step == 0.06
    assert rep.provenance()["weights"] == "fitvid.pt, a checkpoint from elsewhere"
    assert not remembers(rep)
    assert remembers(FitVid(untrained=True, preset="published"))
    network = rep.network()
    with torch.no_grad():
        before = network(network.scale(CLIP[None]), 1)[2][0]
        network.decoder.blocks[-1][0].shortcut.weight.add_(1)
        assert torch.equal(network(network.scale(CLIP[None]), 1)[2][0], before)

    del state["prior.layers.0.weight_ih"]
    torch.save(state, tmp_path / "short.pt")
    with pytest.raises(UserError, match=r"missing: prior\.layers\.0\.weight_ih"):
        states(FitVid(weights=tmp_path / "short.pt"))


def test_the_published_design_trains_its_recurrence_and_latent_variable(narrow):
    network = Network(**narrow)
    objective(network, network.scale(Glide(0).frames(range(9))[None]), np.random.default_rng(0)).backward()
    for part in (network.prior, network.posterior, network.frame_predictor):
        assert part.layers[-1].weight_hh.grad.abs().max() > 0


def test_it_learns_to_beat_the_last_frame(tmp_path):
    rep = FitVid().trained(toy_data(), Settings(size="tiny", device="cpu"), tmp_path)
    score = rep.provenance()["held_out"]["next_frame_mse"]
    assert score["value"] < score["baseline"]
    assert len(list(tmp_path.glob("*.png"))) == 2


def test_still_images_are_refused():
    with pytest.raises(UserError, match="still images"):
        FitVid(untrained=True).trained(toy_data(videos=False), Settings())


def test_weights_from_before_it_saw_changes_still_load(tmp_path):
    design = fitvid.DESIGNS["small"] | {"sees_change": False}
    network = Network(**design).eval()
    del design["sees_change"]
    write_weights(tmp_path / "earlier.safetensors", network, Header("fitvid", design))
    with torch.no_grad():
        expected = network(network.scale(CLIP[None]), 0)[1]
    np.testing.assert_allclose(
        states(FitVid(weights=tmp_path / "earlier.safetensors")).values, expected, 1e-5
    )


def test_an_imagined_object_is_measured_against_one_that_stays_put():
    """Here a frame is its object's place. One video is imagined 1 px off, and one loses its object."""
    truth = np.tile(np.arange(6.0)[:, None] * (3, 4), (2, 1, 1))
    imagined = truth[:, 1:] + (0, 1)
    imagined[1, -1] = np.nan
    scores = assess_places(lambda places: places, truth, imagined, 0.05).scores
    first, fifth = scores["next_place_pixels"], scores["fifth_place_pixels"]
    assert (first["value"], first["baseline"]) == (1, 5)
    assert (fifth["value"], fifth["baseline"], fifth["share_lost"]) == ((1 + 25) / 2, 25, 0.5)

from dataclasses import replace

import numpy as np
import pytest
import torch
import torchvision
from torch.nn.functional import adaptive_avg_pool1d, grid_sample, interpolate

from readoutbench import Batch, Settings, UserError
from readoutbench.render.geometry import camera_axes, project
from readoutbench.scene import Camera
from readoutbench_plugins.pixelnerf_lstm import PixelNerfLstm
from readoutbench_plugins.pixelnerf_lstm.field import Field, features_at, rays, shares
from readoutbench_plugins.pixelnerf_lstm.network import Dynamics
from readoutbench_plugins.pixelnerf_lstm.views import read_views
from tests.toy_videos import Glide, toy_data

TINY = Settings(size="tiny", device="cpu")
GENERATED = {"conditions": {"renderer": "mitsuba"}}
CLIP = Glide(0).frames([0, 15])


def test_a_ray_meets_the_features_of_the_pixels_that_see_it():
    source = Camera((0.5, -3, 2), (0, 0, 0.2), fov=50)
    target = Camera((2, -2, 1.5), (0, 0, 0.2), fov=40)
    ((origin, direction),) = rays(source, target, np.array([20 * 64 + 41]))
    point = origin + 0.9 * direction
    unit = np.linalg.norm(np.subtract(source.target, source.position))
    world = source.position + unit * point @ camera_axes(source)
    np.testing.assert_allclose(project(target, world) * 64, [41.5, 20.5], atol=1e-3)
    centres = (torch.arange(32) + 0.5) / 32
    maps = torch.stack(torch.meshgrid(centres, centres, indexing="xy"))[None]
    found = features_at(maps, torch.tensor(point).view(1, 1, 1, 3), torch.tensor([25.0]).deg2rad().tan())
    np.testing.assert_allclose(found.flatten(), project(source, world), atol=1e-5)


def test_sampling_is_torchs_with_border_padding():
    generator = torch.Generator().manual_seed(0)
    maps = torch.randn(2, 3, 5, 5, generator=generator)
    where = torch.randn(2, 4, 6, 2, generator=generator)
    points = torch.cat([where * torch.tensor([1, -1]), torch.ones(2, 4, 6, 1)], -1)
    theirs = grid_sample(maps, where, padding_mode="border", align_corners=False).permute(0, 2, 3, 1)
    torch.testing.assert_close(features_at(maps, points, torch.ones(2)), theirs)


def test_volume_rendering_follows_the_law_of_absorption():
    found = shares(torch.full((3,), np.log(2)), torch.tensor([1.0, 2.0, 4.0]))
    np.testing.assert_allclose(found, [1 / 2, 3 / 8, 1 / 8], atol=1e-6)


def test_fine_samples_gather_where_the_coarse_ones_met_matter():
    field = Field(2, 8, 1, 1, coarse=7, fine=5)
    seen = []
    field.mlps[0].register_forward_hook(lambda _, __, out: (out[0], torch.eye(7)[2].expand(1, 1, 7)))
    field.mlps[1].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[3]))
    assert len(field(torch.ones(1, 2, 4, 4), torch.ones(1), torch.ones(1, 1, 2, 3))) == 2
    assert ((seen[0] > 0.9) & (seen[0] < 1.1)).sum() == 1 + 5


def test_a_published_checkpoint_gives_the_latent_of_torchvisions_resnet(tmp_path):
    resnet = torchvision.models.resnet34().eval()
    state = {f"encoder.model.{key}": value for key, value in resnet.state_dict().items() if "fc." not in key}
    torch.save(state | {"mlp_coarse.lin_in.bias": torch.ones(512)}, tmp_path / "pixel_nerf_latest")
    with torch.no_grad():
        maps = [resnet.bn1(resnet.conv1(torch.from_numpy(CLIP).permute(0, 3, 1, 2) / 255 * 2 - 1)).relu()]
        for stage in (resnet.layer1, resnet.layer2, resnet.layer3):
            maps.append(stage(maps[-1]))
        stack = torch.cat([interpolate(one, 32, mode="bilinear", align_corners=True) for one in maps], 1)
    rep = PixelNerfLstm(weights=tmp_path / "pixel_nerf_latest")
    batch = Batch([CLIP], ("latent", "grid"), (0.0, 0.06), grid=2)
    tokens = rep.encode(batch)
    np.testing.assert_allclose(
        tokens["latent"].values[0], adaptive_avg_pool1d(stack.flatten(1), 8192), atol=1e-3
    )
    np.testing.assert_allclose(tokens["grid"].values[0, 5], stack[1, :, :16, 16:].mean((1, 2)), atol=1e-3)
    with pytest.raises(UserError, match="hold no LSTM"):
        rep.encode(replace(batch, rollout=0.1))


def test_a_rollout_slides_its_window_over_its_own_predictions():
    dynamics = Dynamics(5, 8, context=3, incremental=False)
    latents = torch.randn(2, 4, 5)
    with torch.no_grad():
        rolled = dynamics.roll_out(latents, 2)
        _, (last, _) = dynamics.lstm(rolled[:, 2:5])
        torch.testing.assert_close(rolled[:, 5], dynamics.regressor(last[0]))
    assert torch.equal(rolled[:, :4], latents)


def test_new_views_follow_the_scene_and_not_its_cache_key():
    class Rekeyed(Glide):
        digest = "after an upgrade"

    first, again, other = (read_views(one, [0, 15], "mitsuba") for one in (Glide(0), Rekeyed(0), Glide(1)))
    assert first.cameras == again.cameras != other.cameras


def test_it_learns_views_and_latents_and_rolls_out_grid_tokens(tmp_path):
    rep = PixelNerfLstm().trained(toy_data(**GENERATED), TINY, tmp_path)
    scores = rep.provenance()["held_out"]
    assert scores["next_latent_mse"]["value"] < scores["next_latent_mse"]["baseline"]
    losses = [loss for _, loss in rep.header.losses["radiance field"]]
    assert np.mean(losses[-5:]) < 0.7 * np.mean(losses[:5])
    assert len(list(tmp_path.glob("*.png"))) == 3
    tokens = rep.encode(Batch([CLIP], ("latent", "grid"), (0.0, 0.15), grid=4, rollout=0.3))
    np.testing.assert_allclose(tokens["grid"].coordinates[::16, 0], [0, 0.15, 0.3, 0.45], atol=1e-6)
    cells = tokens["latent"].values.reshape(4, 128, 16).swapaxes(1, 2)
    np.testing.assert_allclose(tokens["grid"].values.reshape(4, 16, 128), cells, atol=1e-4)


def test_still_images_need_no_lstm_and_training_needs_generated_scenes():
    rep = PixelNerfLstm(untrained=True).trained(toy_data(videos=False), TINY)
    assert rep.network().dynamics is None
    assert rep.encode(Batch([CLIP[:1]], ("grid",), grid=2))["grid"].values.shape == (1, 4, 128)
    with pytest.raises(UserError, match=r"generated scenes.*--weights"):
        PixelNerfLstm().trained(toy_data(has_scene=False), TINY)

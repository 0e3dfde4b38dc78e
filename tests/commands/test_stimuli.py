import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image

from readoutbench.commands import stimuli
from readoutbench.datasets import Dataset
from readoutbench.leaderboard import build_leaderboard
from readoutbench.registry import find_task
from readoutbench_cli.leaderboard import leaderboard
from tests.leaderboard.examples import contact


class Video:
    """Red tells the video's number, and green the frame's."""

    def __init__(self, name):
        self.number = int(name[-4:])

    def frames(self, indices, size=None):
        return np.stack([np.full((size, size, 3), (2 * self.number, 8 * n, 0), np.uint8) for n in indices])


@pytest.fixture(autouse=True)
def videos(monkeypatch):
    table = pd.DataFrame(contact().items).assign(split="test", n_frames=28, fps=30.0)
    dataset = Dataset("simulated", "1", table, Video, generated=True)
    monkeypatch.setattr(stimuli, "find_dataset", lambda task, settings: dataset)


def saved(folder, **changes):
    contact(**{"generated": True, "task_version": find_task("contact").version} | changes).save(folder)
    return folder


def test_the_command_draws_each_mistakes_clip_once_and_the_pages_show_it(tmp_path):
    words = [str(saved(tmp_path / "results")), "--out", str(tmp_path / "site"), "--stimuli"]
    assert CliRunner().invoke(leaderboard, words).exit_code == 0
    page = next(tmp_path.glob("site/rows/*")).read_text()
    shown = re.findall(r'<img src="data:image/webp[^>]+alt="video-(\d+)"', page)
    assert (
        len(shown) == 6 and "data show" not in page and "<img" in (tmp_path / "site/index.html").read_text()
    )
    assert f'alt="video-{shown[0]}"' in next(tmp_path.glob("site/models/*")).read_text()
    for number in shown:
        with Image.open(next(tmp_path.glob(f"results/stimuli/simulated-default/*video-{number}*"))) as clip:
            clip.seek(stimuli.CLIP_FRAMES - 1)
            assert clip.convert("RGB").getpixel((9, 9)) == pytest.approx((2 * int(number), 8 * 27, 0), abs=6)
    assert stimuli.draw_stimuli(tmp_path / "results") == []


def test_drawing_stops_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(stimuli, "MOST_BYTES", 5000)
    drawn = stimuli.draw_stimuli(saved(tmp_path))
    assert 0 < len(drawn) < 10 and sum(file.stat().st_size for file in drawn) <= 5000
    assert stimuli.draw_stimuli(tmp_path) == []


@pytest.mark.parametrize(
    "change", [{"generated": False}, {"data_version": "0"}, {"data": "lab.py:load"}], ids=str
)
def test_other_peoples_stimuli_and_other_versions_are_neither_drawn_nor_shown(tmp_path, change):
    assert stimuli.draw_stimuli(saved(tmp_path))
    next(tmp_path.glob("*.json")).unlink()
    assert stimuli.draw_stimuli(saved(tmp_path, **change)) == []
    build_leaderboard(tmp_path, tmp_path / "site")
    assert not any("<img" in page.read_text() for page in tmp_path.rglob("*.html"))

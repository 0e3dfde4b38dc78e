import csv

import h5py
import numpy as np
import pytest
from PIL import Image

import readoutbench
from readoutbench import Settings, UserError
from readoutbench.files.videos import write_video
from readoutbench.registry import find_task


def corners(image):
    """The mean colour of each cell in a 2 x 2 grid, as one vector."""
    rows = image.shape[0] // 2
    columns = image.shape[1] // 2
    return image.reshape(2, rows, 2, columns, 3).mean((1, 3)).ravel()


class Corners:
    needs = "images"
    size = 64
    layers = ("block.1/a", "output")

    def encode(self, batch):
        values = np.array([corners(image) for image in batch.inputs])
        return {"block.1/a": -values, "output": values}


def picture(path, grey):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (8, 8), grey).save(path)
    return path


def greys(path):
    with h5py.File(path) as file:
        return dict(zip(file["ids"].asstr(), file["features"][:, :, 0].tolist(), strict=True))


def read_items(folder):
    with (folder / "items.csv").open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def test_ids_are_whole_names_inside_the_folder_given(tmp_path, capsys):
    picture(tmp_path / "set" / "angle_22.5.png", 10).with_name("phone.heic").touch()
    picture(tmp_path / "set" / "deep" / "été 1.PNG", 20)
    paths = [tmp_path / "set", picture(tmp_path / "elsewhere" / "alone.bmp", 30)]
    assert readoutbench.extract(Corners(), tmp_path / "f.h5", paths) == [tmp_path / "f.h5"]
    assert greys(tmp_path / "f.h5") == {"angle_22.5.png": [10], "deep/été 1.PNG": [20], "alone.bmp": [30]}
    assert "set: phone.heic." in capsys.readouterr().err


def test_videos_become_snippets_that_cover_them(tmp_path):
    frames = np.stack([np.full((16, 16, 3), 20 * n, np.uint8) for n in range(8)])
    write_video(tmp_path / "long.mp4", frames, 20)
    write_video(tmp_path / "short.mp4", frames[:2], 20)
    [out] = readoutbench.extract(Corners(), tmp_path / "f.h5", tmp_path)
    assert np.rint(np.array(list(greys(out).values())) / 20).tolist() == [[0, 3], [3, 6], [6, 7], [0, 1]]
    with h5py.File(out) as file:
        assert list(file["video"].asstr()) == ["long.mp4"] * 3 + ["short.mp4"]
        assert list(file["start_frame"]) == [0, 3, 6, 0]
    [out] = readoutbench.extract(
        Corners(), tmp_path / "g.h5", tmp_path, data_option={"snippet_seconds": "0.35"}
    )
    assert list(greys(out)) == ["long.mp4@000", "short.mp4@000"]


def test_each_layer_gets_a_file(tmp_path):
    written = readoutbench.extract(
        Corners(), tmp_path / "v1.2.h5", picture(tmp_path / "a.png", 5), layer="all"
    )
    assert {path.name: greys(path)["a.png"] for path in written} == {
        "v1.2.block.1%2Fa.h5": [-5],
        "v1.2.output.h5": [5],
    }


def test_a_different_file_is_never_replaced(tmp_path, monkeypatch):
    for cache in ("one", "two"):
        monkeypatch.setenv("READOUTBENCH_CACHE", str(tmp_path / cache))
        readoutbench.extract(Corners(), tmp_path / "f.h5", picture(tmp_path / "a.png", 5))
    with pytest.raises(UserError, match="already exists"):
        readoutbench.extract(Corners(), tmp_path / "f.h5", picture(tmp_path / "a.png", 6))
    assert greys(tmp_path / "f.h5") == {"a.png": [5]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"paths": ["x", "y"]}, r"id a\.png"),
        ({"paths": ["empty"]}, "no image or video"),
        ({"paths": ["absent.png"]}, "does not exist"),
        ({"paths": ["x", "cut.png"]}, r"cut\.png"),
        ({"paths": []}, "Give either"),
        ({"task": "sameness"}, "Give either"),
        ({"out": "f.npy"}, r"End it in \.h5"),
        ({"rep": "pointcloud"}, "needs scenes"),
        ({"rep": "autoencoder"}, "Give --weights"),
        ({"data_option": {"snippet_seconds": "0"}}, "snippet_seconds"),
    ],
)
def test_mistakes_are_named_and_write_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    picture(tmp_path / "x" / "a.png", 1)
    (tmp_path / "cut.png").write_bytes(picture(tmp_path / "y" / "a.png", 2).read_bytes()[:45])
    with pytest.raises(UserError, match=message):
        readoutbench.extract(**{"rep": Corners(), "out": "f.h5", "paths": ["x"], **arguments})
    assert not list(tmp_path.glob("f.*"))


@pytest.mark.parametrize(("task", "data"), [("contact", "simulated"), ("sameness", "polycubes")])
def test_features_made_elsewhere_or_extracted_give_the_direct_score(tmp_path, task, data):
    folder = readoutbench.export_data(data, tmp_path / "export", side=Corners.size, size="tiny")
    rows = read_items(folder)[::-1]
    assert list(rows[0]) == ["id", "split", "stimulus", "files", "times"]
    with h5py.File(tmp_path / "outside.h5", "w") as file:
        file["ids"] = [row["id"].removeprefix("'") for row in rows]
        file["features"] = [
            [corners(np.asarray(Image.open(folder / name))) for name in row["files"].split()] for row in rows
        ]
    [aligned] = readoutbench.extract(Corners(), tmp_path / "aligned.h5", task=task, data=data, size="tiny")
    direct, *others = readoutbench.run(
        [Corners(), tmp_path / "outside.h5", aligned], task, "linear", None, data=data, size="tiny"
    )
    assert len(others) == 2
    for other in others:
        # Aligned features are rounded to half precision.
        assert other.items["prediction"] == pytest.approx(direct.items["prediction"], abs=0.01)


def test_prediction_exports_nothing_past_the_cut_off_and_ids_stay_text(tmp_path):
    names = ["=1+1.mp4", *(f"{letter}.mp4" for letter in "bcdefghijkl")]
    lines = ["file,split,label,cutoff_frame"]
    for n, name in enumerate(names):
        frames = np.full((12, 16, 16, 3), 7 * n, np.uint8)
        frames[7:] = 255
        write_video(tmp_path / "lab" / name, frames, 30)
        lines.append(f"{name},{'test' if n < 2 else 'train'},{n % 2},7")
    (tmp_path / "lab" / "videos.csv").write_text("\n".join(lines))
    for _ in range(2):
        folder = readoutbench.export_data(tmp_path / "lab", tmp_path / "export", task="contact-prediction")
    assert [row["id"] for row in read_items(folder)] == ["'=1+1.mp4", *names[1:]]
    brightest = [np.asarray(Image.open(path)).max() for path in folder.rglob("*.png")]
    task = find_task("contact-prediction")
    settings = Settings(data=tmp_path / "lab")
    assert len(brightest) == sum(len(item.frames) for item in task.items(task.load(settings), None, settings))
    assert max(brightest) < 100

import csv
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import readoutbench
from readoutbench.figures import plots, sheets
from readoutbench.files.videos import VideoSource
from readoutbench.readouts import TransformerReadout
from readoutbench_cli.main import main
from tests.benchmarks.sameness.pictures import write_lab
from tests.sliding import sliding

NAME = r"$\no{$"


@pytest.fixture(scope="module")
def missed():
    """The openings do not show what will happen, so there are mistakes."""
    how = {"data": sliding(), "name": NAME, "rep_option": {"size": 32}, "grid": 2}
    return readoutbench.run("pixels", "contact-prediction", TransformerReadout(1, 1, 8), None, **how)[0]


@pytest.fixture
def drawn(monkeypatch):
    """The figures by name, which are not saved."""
    from matplotlib.figure import Figure

    figures = {}
    for module in (plots, sheets):
        monkeypatch.setattr(
            module, "save_picture", lambda path, draw: draw(figures.setdefault(path.stem, Figure())) or path
        )
    return figures


def texts(figure):
    return [text.get_text() for axes in figure.axes for text in axes.texts]


def test_the_worst_mistakes_are_shown_with_their_own_frames(missed, drawn, tmp_path):
    readoutbench.draw_figures(missed, tmp_path, data=sliding())
    items = readoutbench.to_frame(missed, items=True).query("decision != label")
    errors = (items["prediction"] - missed.readout.threshold).abs().set_axis(items["id"])
    worst, looked = ([text.split()[0] for text in texts(drawn[name])] for name in ("mistakes", "looks"))
    assert list(errors[worst]) == list(errors.nlargest(6)) and looked and set(looked) <= set(errors.index)
    shown = [axes.images[0].get_array() for axes in drawn["mistakes"].axes[:2]]
    assert np.array_equal(shown, sliding().source(worst[0]).frames([0, 15]))  # those that the model saw
    validation, test = (bars.lines[0].get_ydata() for bars in drawn["layers"].axes[0].containers)
    assert (validation, test) == tuple(
        missed.layers[missed.layer][name].value for name in ("validation_accuracy", "accuracy")
    )


def test_without_its_dataset_the_rest_is_drawn(missed, tmp_path, capsys):
    paths = readoutbench.draw_figures(missed.save(tmp_path), tmp_path)
    assert [path.name for path in paths] == ["layers.png", "layers.pdf"]
    assert "Its data was a live Python object" in capsys.readouterr().err


def test_other_stimuli_are_never_shown_in_their_place(missed, drawn, tmp_path, capsys):
    readoutbench.draw_figures(missed.model_copy(update={"data_version": "0"}), tmp_path, data=sliding())
    assert list(drawn) == ["layers"] and "sliding, version 1, is here" in capsys.readouterr().err


def test_a_token_is_marked_on_its_own_frame_and_in_its_own_place(drawn, tmp_path):
    cells = [[0.15, 0.25, 0.75, 0.4], [0.0, 0.5, 0.1, 0.2], [1.15, 0.5, 0.5, 0.1]]
    look = {"id": "0001", "first": 45, "last": 60, "seconds": 0.15, "cells": cells}
    panels = sheets.look_panels(sliding(), {"frames": range(56), "fps": 100}, look)
    assert [panel.title for panel in panels] == ["0.45 s (frame 45)", "0.55 s (frame 55)", "imagined, later"]
    sheets.save_strips(tmp_path / "a.png", "", [sheets.Strip(panels, [])])
    axes = drawn["a"].axes[1]
    assert axes.collections[0].get_offsets().tolist() == [[0.75, 0.25]] and axes.yaxis_inverted()


def test_an_item_has_a_picture_a_clip_and_its_facts(tmp_path, capsys):
    picture, clip = readoutbench.show_data(sliding(), tmp_path, "contact-prediction", item="0037")
    assert picture.suffix == ".png" and VideoSource(clip).info.n_frames == 16
    assert "0037: split: test; label: yes; scenario: a" in capsys.readouterr().err
    with pytest.raises(readoutbench.UserError, match="Did you mean '0037'"):
        readoutbench.show_data(sliding(), tmp_path, "contact", item="0037x")


def test_pairs_are_shown_and_exported_with_labels_apart(drawn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lab(Path("lab"))

    def data(*words):
        return CliRunner().invoke(main, ["data", *words, "--task", "sameness"], catch_exceptions=False)

    data("export", "lab", "--trials", "--labels")
    trials, labels = (
        list(csv.DictReader(Path(f"export/{n}.csv").read_text().splitlines())) for n in ("trials", "labels")
    )
    assert list(trials[0]) == ["id", "split", "file"] and len(trials) == 40
    assert all((row["label"] == "False") == ("m.png" in row["id"]) for row in labels)
    assert Image.open(Path("export", trials[0]["file"])).size == (96, 48)

    assert "angle: 0" in data("show", "lab", "--item", labels[0]["id"], "img/3_45.png").stderr
    assert [sum(len(axes.images) for axes in figure.axes) for figure in drawn.values()] == [2, 1]


def test_exported_trials_of_a_prediction_stop_at_the_cut_off(tmp_path):
    readoutbench.export_data(sliding(8, 4, 2), tmp_path, "contact-prediction", trials=True)
    assert [VideoSource(path).info.n_frames for path in (tmp_path / "trials").iterdir()] == [16] * 14
    assert not (tmp_path / "labels.csv").exists()

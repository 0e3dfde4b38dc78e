import numpy as np
import pytest
from matplotlib.figure import Figure

from readoutbench.figures import people
from readoutbench.results import Estimate, Result

ITEMS = {
    "scenario": ["near", "near", "far", "far"],
    "label": [True, False, True, False],
    "prediction": [0.9, 0.2, 0.6, 0.5],
    "human": [0.8, 0.1, 0.7, None],
}


@pytest.fixture
def draw(monkeypatch, tmp_path):
    def drawn(items, **fields):
        figure = Figure(layout="constrained")
        monkeypatch.setattr(people, "save_picture", lambda path, draw: draw(figure))
        result = Result.model_construct(items=items, metrics={"human_r": Estimate(value=0.5)}, **fields)
        assert people.has_people(result)
        people.plot_people(result, "A model", tmp_path)
        return figure

    return drawn


def points(axes):
    return sorted(np.concatenate([dots.get_offsets().data for dots in axes.collections]).tolist())


def test_each_answered_stimulus_is_a_point_in_its_scenarios_panel(draw):
    scores = {"near": {"human_r": Estimate(value=0.25)}, "far": {"human_r": Estimate(value=0.75)}}
    far, near = draw(ITEMS, by_scenario=scores).axes
    assert (far.get_title(), points(far)) == ("far: r = 0.750", [[0.6, 0.7]])
    assert (near.get_title(), points(near)) == ("near: r = 0.250", [[0.2, 0.1], [0.9, 0.8]])


def test_ratings_keep_their_units(draw):
    rated = ITEMS | {"label": [3.0, 1.0, 2.0, 4.0], "human": [7, 2, 5, 6]}
    [axes] = draw(rated, captions={"human": "The mean rating"}).axes
    assert points(axes) == [[0.2, 2], [0.5, 6], [0.6, 5], [0.9, 7]]
    assert axes.get_ylabel() == "The mean rating"


def test_a_choice_has_a_point_for_each_option(draw):
    chosen = {name: column[:2] for name, column in ITEMS.items()}
    chosen |= {"probabilities": [[0.6, 0.3, 0.1], [0.2, 0.2, 0.6]], "human_shares": [[0.5, 0.5, 0], None]}
    figure = draw(chosen, details={"options": ["left", "middle", "right"]})
    assert points(figure.axes[0]) == [[0.1, 0], [0.3, 0.5], [0.6, 0.5]]
    assert [text.get_text() for text in figure.legends[0].texts] == ["left", "middle", "right"]

import pytest

from readoutbench.ladder import climb
from readoutbench.results import Rung

SCORES = {1: 0.6, 2: 0.9, 3: 0.95, 4: 0.93}


def climbed(criterion, **how):
    def attempt(shape):
        return Rung(shape=shape, parameters=shape["width"], score=SCORES[shape["width"]])

    shapes = [{"width": width} for width in (4, 2, 3, 1)]
    return climb(
        shapes, lambda s: s["width"], attempt, metric="accuracy", criterion=criterion, trials=9, **how
    )


@pytest.mark.parametrize("threads", [1, 3])
def test_it_stops_at_the_smallest_that_is_good_enough(threads):
    found = climbed(0.9, threads=threads)
    assert found.solved and found.chosen == {"width": 2}
    assert [rung.parameters for rung in found.rungs] == [1, 2]


def test_it_says_when_nothing_is():
    found = climbed(0.99)
    assert not found.solved and found.chosen == {"width": 3} and "No readout" in found.note


def test_a_criterion_may_depend_on_the_best_rung():
    found = climbed(lambda best: best - 0.06)
    assert len(found.rungs) == 4 and found.chosen == {"width": 2} and found.criterion == pytest.approx(0.89)

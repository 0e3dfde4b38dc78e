import numpy as np
import pytest

from readoutbench_benchmarks.contact.baselines import MOTION_NUMBERS, describe_motion


def frame(row, column):
    """A red square there, and a yellow one far to the right of (100, 60)."""
    picture = np.zeros((224, 224, 3), np.uint8)
    picture[100:120, 180:200] = (230, 220, 20)
    picture[row : row + 20, column : column + 20] = (220, 20, 20)
    return picture


@pytest.mark.parametrize(
    ("start", "towards", "past"), [((100, 32), 28, 0), ((100, 88), -28, 0), ((72, 60), 0, 28)]
)
def test_the_red_blobs_motion_is_measured_along_and_across_the_way_to_yellow(start, towards, past):
    found = describe_motion(frame(*start), frame(100, 60))
    assert found[:5] * 224 == pytest.approx([100 - start[0], 60 - start[1], 0, towards, past])
    assert len(found) == MOTION_NUMBERS


def test_a_red_blob_that_is_out_of_sight_has_no_motion():
    assert not describe_motion(np.zeros((224, 224, 3), np.uint8), frame(100, 60)).any()

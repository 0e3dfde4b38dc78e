import numpy as np
import pytest

from readoutbench_benchmarks.red_green import physics, predictors
from readoutbench_benchmarks.red_green.datasets import tables
from readoutbench_benchmarks.red_green.drawing import draw_frames, find_ball
from readoutbench_benchmarks.red_green.physics import GREEN, NO_GOAL, RED, Scenes

# The red goal on the left, the green at the top right, and a wall on the right.
BOXES = np.array([[0, 250, 100, 350], [800, 0, 900, 100], [700, 200, 800, 400]], float)


def scenes(*velocities, place=(500, 300)):
    count = len(velocities)
    return Scenes(np.tile(BOXES, (count, 1, 1)), np.tile(place, (count, 1)), np.array(velocities, float))


def test_hand_worked_flights():
    flights = physics.fly(scenes((-300, 0), (300, 0), (0, 300)), 5)
    assert flights.goal.tolist() == [RED, RED, NO_GOAL]
    assert flights.bounces.tolist() == [0, 1, 3]
    # 380 px to the goal; 180 px to the wall and 560 px back.
    np.testing.assert_allclose(flights.seconds, [380 / 300, 740 / 300, 5], atol=0.003)


def test_a_ball_that_meets_a_corner_head_on_comes_straight_back():
    end = physics.fly(scenes((200, 200), place=(600, 100)), 0.6).end
    np.testing.assert_allclose(end.velocity, [[-200, -200]])


def test_long_strides_miss_no_contact():
    start = tables.random_twins(60, 0.5, 0.3, (0.3, 2.5), np.random.default_rng(1))
    stepped = start
    for _ in range(1000):
        stepped = physics.fly(stepped, physics.STEP).end
    flights = physics.fly(start, 1)
    assert flights.bounces.sum() > 10
    np.testing.assert_allclose(flights.end.place, stepped.place, atol=1e-6)
    np.testing.assert_allclose(physics.lengths(flights.end.velocity), physics.SPEED)


def test_shortcuts_ignore_walls_and_the_simulator_does_not():
    both = scenes((-300, 0), (300, 0), place=(600, 300))
    assert (predictors.nearer(both) < 0).all()
    assert (predictors.ahead(both) > 0).tolist() == [True, False]
    blocked = scenes((300, 0), place=(150, 300))
    blocked.boxes[0, 2] = (200, 0, 250, 620)
    assert predictors.ahead(blocked) < 0 and predictors.simulate_noisily(blocked) > 0.9
    to_green = scenes((0, -300), place=(850, 150))
    assert physics.fly(to_green, 1).goal == GREEN and predictors.simulate_noisily(to_green) == 0


@pytest.mark.parametrize("width", [64, 224, 1000])
def test_the_ball_is_drawn_where_it_is_to_a_fraction_of_a_pixel(width):
    places = np.random.default_rng(0).uniform((130, 20), (670, 600), (4, 2))
    frames = draw_frames(BOXES, places, width)
    scale = width / 1000
    assert frames.shape == (4, round(620 * scale), width, 3)
    np.testing.assert_allclose(find_ball(frames), places * scale, atol=0.15)
    assert frames[0, int(300 * scale), int(50 * scale)].tolist() == [255, 0, 0]
    assert frames[0, int(50 * scale), int(850 * scale)].tolist() == [0, 255, 0]
    assert np.isnan(find_ball(np.full_like(frames, 255))).all()

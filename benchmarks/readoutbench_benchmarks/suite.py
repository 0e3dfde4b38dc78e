"""The parts of the two indices, Ability and Likeness."""

from readoutbench.suite import Part, Suite


def suite() -> Suite:
    """Physion is left out, since few users can afford its download."""
    return Suite(
        version="1",
        ability=(
            Part("contact", "3", "close-calls", "accuracy"),
            Part("contact-prediction", "3", "simulated", "accuracy"),
            Part("red-green", "1", "bounces", "accuracy"),
            Part("stability", "2", "towers", "accuracy"),
            Part("sameness", "3", "polycubes", "angle_r"),
        ),
        likeness=(
            Part("red-green", "1", "smith-red-green", "human_r"),
            Part("stability", "2", "lerer-towers", "human_r"),
            Part("sameness", "3", "jost-jansen", "rt_r"),
            Part("sameness", "3", "ganis-kievit", "rt_r"),
        ),
    )

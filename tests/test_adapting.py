from types import SimpleNamespace

import pytest

from readoutbench import UserError
from readoutbench.adapting import as_representation


def model(**members):
    return SimpleNamespace(needs="clips", encode=print, **members)


def test_optional_members_get_their_defaults():
    rep = as_representation(model(size=32))
    assert (rep.size, rep.layers, rep.frame_step, rep.prepare(3)) == (32, ("output",), None, 3)


@pytest.mark.parametrize(("slip", "meant"), [("framestep", "frame_step"), ("batchSize", "batch_size")])
def test_a_slip_is_refused(slip, meant):
    with pytest.raises(UserError, match=f"{slip}.*Did you mean `{meant}`"):
        as_representation(model(**{slip: 1}))


def test_a_like_name_is_mentioned_and_still_works(capsys):
    assert as_representation(model(layer="x")).layer == "x" and "`layers`" in capsys.readouterr().err


def test_a_name_that_means_something_else_is_left_alone(capsys):
    assert as_representation(model(untrained=True)).trained is None and not capsys.readouterr().err


def test_a_fault_in_a_property_is_not_a_missing_member():
    class Faulty:
        needs = "images"
        encode = print
        size = property(lambda self: self.absent)

    with pytest.raises(AttributeError, match="absent"):
        _ = as_representation(Faulty()).size

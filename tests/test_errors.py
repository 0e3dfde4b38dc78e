import pytest
import torch

from readoutbench.errors import explain


def test_running_out_of_memory_is_explained_and_a_bug_is_not():
    with pytest.raises(RuntimeError) as raised:
        torch.empty(2**55)
    assert "Out of memory" in explain(raised.value)
    assert explain(RuntimeError("shapes do not match")) is None

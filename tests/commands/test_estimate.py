import pytest

import readoutbench
from tests.sliding import Strips, sliding


@pytest.mark.parametrize("pca", [True, False])
def test_it_counts_only_what_the_cache_lacks(empty_cache, pca):
    rep = Strips()
    how = {"task": "contact", "readout": "linear", "data": sliding(), "pca": pca}
    cold = readoutbench.estimate(rep, **how)
    readoutbench.run(rep, **how, out=None)
    sizes = [path.stat().st_size for path in empty_cache.glob("features/*.h5")]
    assert len(sizes) == 2 * 3  # layers, and splits
    assert sum(sizes) < cold.disk_bytes < 2.5 * sum(sizes)

    rep.seen.clear()
    done = readoutbench.estimate(rep, **how)
    other_seed = readoutbench.estimate(rep, **how, seed=1)
    assert (done.seconds, done.disk_bytes, other_seed.disk_bytes, rep.seen) == (0, 0, 0, [])
    assert 0 < other_seed.seconds < cold.seconds
    assert readoutbench.estimate(Strips(version=2), **how).disk_bytes == cold.disk_bytes

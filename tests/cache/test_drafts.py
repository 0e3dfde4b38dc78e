import subprocess
import sys

from readoutbench import prune_cache
from readoutbench.cache import atomic, cached_file

WRITER = """
from readoutbench.cache import atomic, cache_root
with atomic(cache_root() / "shards" / "deep" / "part.h5") as draft:
    draft.write_text("half")
    print(flush=True)
    input()
"""


def test_a_killed_runs_draft_goes_with_the_next_write_and_a_live_one_stays(empty_cache):
    def start():
        writer = subprocess.Popen([sys.executable, "-c", WRITER], stdin=-1, stdout=-1)
        writer.stdout.readline()
        return writer

    with start() as live, start() as killed:
        killed.kill()
        killed.wait()
        assert len(list(empty_cache.rglob(".draft-*"))) == 2
        cached_file("other", "file", lambda draft: draft.write_text("whole"))
        assert len(list(empty_cache.rglob(".draft-*"))) == 1
        live.communicate(b"\n")
    assert (empty_cache / "shards/deep/part.h5").read_text() == "half"
    assert not [path for path in (empty_cache / "drafts").rglob("*") if path.is_file()]


def test_pruning_spares_a_draft_that_is_being_written(empty_cache):
    with atomic(empty_cache / "frames" / "one.png") as draft:
        draft.write_text("whole")
        prune_cache()
    assert (empty_cache / "frames" / "one.png").read_text() == "whole"

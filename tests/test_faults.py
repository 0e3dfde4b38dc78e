"""Whole runs in their own processes, under faults. Each ends in the undisturbed result or one clear line."""

import json
import multiprocessing
import os
import random
import resource
import signal
import time
from pathlib import Path

import pytest

from readoutbench_cli.main import main
from tests.lab_videos import arguments, make_lab

# Children fork from a server that has done the slow imports.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    [
        "readoutbench.pipeline",
        "readoutbench_benchmarks.contact.evaluation",
        "readoutbench.pages.result",
        "torch._dynamo",
        "av",
        "pytest",
    ]
)


def command(folder, words, fault):
    from readoutbench.features import parts

    os.environ["READOUTBENCH_CACHE"] = str(folder / "cache")
    parts.MOST_SHARD_FRAMES = 24
    for stream, name in enumerate(["out", "err"], 1):
        os.dup2(os.open(folder / f"{os.getpid()}.{name}", os.O_WRONLY | os.O_CREAT), stream)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if fault:
        fault(folder)
    main(["run", *words, "--out", str(folder / "results"), "--json"])


def start(folder, words, fault=None):
    process = PROCESSES.Process(target=command, args=(folder, words, fault))
    process.start()
    return process


def finish(folder, process):
    """The predictions or, after a failure, the last line of the messages."""
    process.join(120)
    messages = (folder / f"{process.pid}.err").read_text()
    assert "Traceback" not in messages
    if process.exitcode:
        return messages.splitlines()[-1]
    return [
        (result["items"], result["metrics"])
        for result in json.loads((folder / f"{process.pid}.out").read_text())
    ]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    words = arguments(make_lab(folder))
    process = start(folder, words)
    started = time.monotonic()
    expected = finish(folder, process)
    assert isinstance(expected, list), expected
    return words, expected, time.monotonic() - started


def test_twenty_kills_change_nothing(tmp_path, undisturbed):
    words, expected, seconds = undisturbed
    moments = random.Random(0)
    killed = 0
    for attempt in range(20):
        # Each cache takes four kills in a row, and then a run to the end.
        folder = tmp_path / str(attempt // 4)
        folder.mkdir(exist_ok=True)
        process = start(folder, words)
        time.sleep(moments.uniform(0, 0.7 * seconds))
        process.kill()
        process.join()
        killed += process.exitcode == -signal.SIGKILL
        if attempt % 4 == 3:
            assert finish(folder, start(folder, words)) == expected
    assert killed >= 5


def test_four_runs_share_one_cache_and_do_the_work_once(tmp_path, undisturbed):
    words, expected, _ = undisturbed
    processes = [start(tmp_path, words) for _ in range(4)]
    assert [finish(tmp_path, process) for process in processes] == [expected] * 4
    assert sum("model ran" in path.read_text() for path in tmp_path.glob("*.err")) == 1
    assert len(list((tmp_path / "results").glob("*.json"))) == 1


def test_every_cached_file_may_be_damaged(tmp_path, undisturbed):
    words, expected, _ = undisturbed
    finish(tmp_path, start(tmp_path, words))
    for path in (tmp_path / "cache").rglob("*"):
        if path.suffix in (".json", ".h5"):
            path.write_bytes(path.read_bytes().replace(b"1", b"2"))
    assert finish(tmp_path, start(tmp_path, words)) == expected


def full_disk(folder):
    """No file may grow past 20 kB."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))


def read_only_cache(folder):
    """File modes do not bind root, so the refusal comes from an audit hook."""
    import sys

    def refuse(event, details):
        writes = event == "os.mkdir" or (event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR))
        if writes and str(details[0]).startswith(str(folder / "cache")):
            raise PermissionError(13, "Permission denied", str(details[0]))

    sys.addaudithook(refuse)


def control_c(folder):
    """Sends the signal as the second shard is about to appear."""
    import sys

    sent = []

    def interrupt(event, details):
        if event == "os.rename" and not sent and len(list(Path(folder).glob("cache/shards/*.h5.seal"))) == 1:
            sent.append(True)
            os.kill(os.getpid(), signal.SIGINT)

    sys.addaudithook(interrupt)


@pytest.mark.parametrize(
    ("fault", "line"),
    [(full_disk, "disk is full"), (read_only_cache, "must be writable"), (control_c, "Stopped")],
)
def test_a_fault_gives_one_line_and_the_next_run_is_right(tmp_path, undisturbed, fault, line):
    words, expected, _ = undisturbed
    assert line in finish(tmp_path, start(tmp_path, words, fault))
    assert not list(tmp_path.rglob(".draft-*"))
    assert finish(tmp_path, start(tmp_path, words)) == expected
    if fault is read_only_cache:
        assert finish(tmp_path, start(tmp_path, words, fault)) == expected

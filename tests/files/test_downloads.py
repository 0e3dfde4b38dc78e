import errno
import hashlib
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from readoutbench.errors import UserError
from readoutbench.files.downloads import download

CONTENT = random.Random(0).randbytes(400_000)
SHA256 = f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"
CUT = 2**17


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        tag = f'"{hashlib.md5(server.content).hexdigest()}"'
        resumes = server.ranges and "Range" in self.headers and self.headers.get("If-Range", tag) == tag
        start = int(self.headers["Range"][6:-1]) if resumes else 0
        server.starts.append(start)
        body = server.content[start:]
        total = len(server.content)
        self.send_response(404 if self.path != "/file" else 416 if not body else 206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {f'{start}-{total - 1}' if body else '*'}/{total}")
        self.send_header("Content-Length", str(server.declared or len(body)))
        self.send_header("ETag", tag)
        self.end_headers()
        self.wfile.write(body[: server.cuts.pop(0) if server.cuts else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(content=CONTENT, cuts=[], starts=[], ranges=True, declared=None)
        server.url = f"http://127.0.0.1:{server.server_port}/file"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data" / "file.zip"


def interrupt(server, path):
    server.cuts = [CUT, 0]
    with pytest.raises(UserError, match="failed after 131,072 bytes"):
        download(server.url, path)
    assert not path.exists()


@pytest.mark.parametrize("checksum", [None, SHA256, f"md5:{hashlib.md5(CONTENT).hexdigest()}"])
def test_a_file_is_fetched_once_however_many_ask(server, path, checksum):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: download(server.url, path, checksum, len(CONTENT)), range(4)))
    assert path.read_bytes() == CONTENT
    assert server.starts == [0]


def test_a_cut_transfer_goes_on_from_where_it_broke(server, path):
    server.cuts = [CUT, CUT]
    assert download(server.url, path, SHA256).read_bytes() == CONTENT
    assert server.starts == [0, CUT, 2 * CUT]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_later_run_finishes_the_file(server, path, ranges):
    interrupt(server, path)
    server.ranges = ranges
    assert download(server.url, path).read_bytes() == CONTENT
    assert server.starts[-1] == CUT * ranges


def test_a_file_that_changed_is_not_spliced(server, path):
    interrupt(server, path)
    server.content = CONTENT[::-1]
    assert download(server.url, path).read_bytes() == CONTENT[::-1]


def test_a_run_killed_after_the_last_byte_fetches_nothing_more(server, path):
    interrupt(server, path)
    path.with_name(".file.zip.part").write_bytes(CONTENT)
    assert download(server.url, path, SHA256).read_bytes() == CONTENT
    assert server.starts[-1] == len(CONTENT)


@pytest.mark.parametrize(
    ("wrong", "cause"), [({"checksum": "md5:00"}, "md5 checksum"), ({"size": 5}, "not 5")]
)
def test_a_wrong_file_never_appears(server, path, wrong, cause):
    with pytest.raises(UserError, match=cause):
        download(server.url, path, **wrong)
    assert not path.exists()
    assert download(server.url, path, SHA256).read_bytes() == CONTENT


def test_a_file_put_there_by_hand_is_checked_and_kept(server, tmp_path):
    (tmp_path / "mine").write_bytes(b"mine")
    with pytest.raises(UserError, match="not the expected file"):
        download(server.url, tmp_path / "mine", SHA256)
    assert (tmp_path / "mine").read_bytes() == b"mine"
    assert not server.starts


def test_faults_say_what_to_do(server, path):
    with pytest.raises(UserError, match="answered 404"):
        download(server.url + "s", path)
    (path.parent / "plain").touch()
    with pytest.raises(UserError, match=r"Cannot write .*READOUTBENCH_DATA"):
        download(server.url, path.parent / "plain" / "file.zip")
    server.declared = 10**18
    server.cuts = [0]
    with pytest.raises(UserError, match="GB free"):
        download(server.url, path)
    server.shutdown()
    server.server_close()
    with pytest.raises(UserError, match=r"no connection.*file\.zip by hand"):
        download(server.url, path)


def test_a_disk_without_locks_still_downloads(server, path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", refuse)
    assert download(server.url, path, SHA256).read_bytes() == CONTENT

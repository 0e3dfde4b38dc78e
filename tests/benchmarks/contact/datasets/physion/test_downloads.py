import hashlib
import io
import shutil
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import readoutbench
from readoutbench import Settings, UserError
from readoutbench_benchmarks.contact.datasets import physion
from readoutbench_benchmarks.contact.datasets.physion import downloads
from tests import physion_files as made

NAMES = made.names(2)
LOADER = f'import h5py\nbuggy_stims = "{NAMES[0]} \\\n{NAMES[2]}".split(" ")\n# {NAMES[1]}\n'.encode()


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        content = self.server.files.get(self.path)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.seen.append((self.command, self.path, start))
        self.send_response(404 if content is None else 206 if start else 200)
        content = content or b""
        self.send_header("Content-Length", len(content) - start)
        self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.end_headers()
        return content[start : self.server.cut]

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Stands in for every host."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {"/evaluator/physion_evaluator/dataloader_mp4s.py": LOADER}
        server.seen = []
        server.cut = None
        root = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(downloads, "HOSTS", {h: f"{root}/{h.replace(' ', '-')}" for h in downloads.HOSTS})
        monkeypatch.setattr(downloads, "EVALUATOR_LOADER", hashlib.sha256(LOADER).hexdigest())
        monkeypatch.setenv("READOUTBENCH_DATA", str(tmp_path / "data"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def packed(folder, kind="zip"):
    return Path(shutil.make_archive(f"{folder}-packed", kind, folder)).read_bytes()


def load(name):
    return physion.load(name, Settings(data=name))


def test_a_download_that_is_cut_off_resumes_and_then_loads(server, tmp_path):
    copy = made.write_v15_videos(tmp_path / "copy", 2, 2)
    (copy / "padding.bin").write_bytes(hashlib.shake_128().digest(300_000))
    server.files["/v1.5-mp4/physion_dataset.zip"] = packed(copy)
    server.cut = 150_000
    with pytest.raises(UserError, match="Run again to resume"):
        readoutbench.fetch_data("physion-v1.5")
    with pytest.raises(UserError, match="no MP4 test stimuli"):
        load("physion-v1.5")
    server.cut = None
    folder = readoutbench.fetch_data("physion-v1.5")
    assert server.seen[-1][2] > 100_000
    assert load("physion-v1.5").ids("test") == sorted([NAMES[1], NAMES[3]])
    assert not list(folder.glob("*.zip"))
    server.seen.clear()
    readoutbench.fetch_data("physion-v1.5")
    assert not server.seen


def test_a_wrong_checksum_leaves_no_table(server, tmp_path):
    server.files["/v1-tables/stimuli/stimulus_names_and_labels.csv"] = b"stim_ID,label\n"
    with pytest.raises(UserError, match="sha256 checksum"):
        readoutbench.fetch_data("physion-v1", data_option={"form": "tables"})
    assert not list(tmp_path.rglob("*.csv"))


def test_the_size_is_stated_and_nothing_is_fetched_without_agreement(server):
    asked = []
    with pytest.raises(UserError, match="not agreed"):
        readoutbench.fetch_data(
            "physion-v1", asked.append, data_option={"form": "hdf5", "scenario": "dominoes"}
        )
    assert "59.5 GB" in asked[0] and not server.seen
    with pytest.raises(UserError, match="not agreed"):
        readoutbench.fetch_data("physion-v1.5", asked.append, data_option={"form": "hdf5"})
    assert "14 archives of unknown size" in asked[1]
    assert {method for method, _, _ in server.seen} == {"HEAD"}
    assert physion.estimate("physion-v1", Settings())["download_bytes"] == pytest.approx(1.087e9)


@pytest.mark.parametrize("release", ["v1", "v1.5"])
def test_one_scenarios_trials_land_in_their_splits(server, tmp_path, monkeypatch, release):
    monkeypatch.setattr(downloads, "V1_LABELS", {})
    monkeypatch.setattr(downloads, "V1_HUMAN_MEANS", {})
    addresses = {
        "v1": ["/v1/Dominoes_testing_HDF5s.tar.gz", "/v1/Dominoes_readout_training_HDF5s.tar.gz"],
        "v1.5": ["/v1.5-test/dominoes.zip", "/v1.5-readout/dominoes.zip"],
    }
    for frames, address in enumerate(addresses[release], 1):
        made.write_trial(tmp_path / "flat" / f"{NAMES[1]}.hdf5", False, release, frames=frames)
        server.files[address] = packed(tmp_path / "flat", "gztar" if release == "v1" else "zip")
    options = {"form": "hdf5", "scenario": "dominoes"}
    readoutbench.fetch_data(f"physion-{release}", lambda _: True, data_option=options)
    assert load(f"physion-{release}").table.set_index("split").n_frames.to_dict() == {"test": 1, "train": 2}


def test_an_archive_put_there_by_hand_is_checked_and_kept(tmp_path):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("../escaped.txt", "")
    path = tmp_path / "data/physion-v1.5/physion_dataset.zip"
    path.parent.mkdir(parents=True)
    path.write_bytes(stream.getvalue())
    with pytest.raises(UserError, match="outside its folder"):
        readoutbench.fetch_data("physion-v1.5")
    assert not list(tmp_path.rglob("escaped.txt"))
    path.write_bytes(packed(made.write_v15_videos(tmp_path / "copy", 1, 2)))
    readoutbench.fetch_data("physion-v1.5")
    assert path.exists() and len(load("physion-v1.5").ids("train")) == 2

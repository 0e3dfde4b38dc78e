import gzip
import io
import random
import tarfile
import zipfile
from types import SimpleNamespace

import pytest

from readoutbench.errors import UserError
from readoutbench.files import archives
from readoutbench.files.archives import unpack

FILES = {"set/a é.txt": b"a", "set/deep/b.bin": random.Random(0).randbytes(50_000)}
both = pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])


def pack(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return path
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def contents(folder):
    return {
        file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()
    }


def assert_refused(archive, message):
    with pytest.raises(UserError, match=message):
        unpack(archive, archive.with_name("out"))
    assert list(archive.parent.iterdir()) == [archive]


@both
def test_archives_share_a_folder_and_never_change_its_files(tmp_path, name):
    out = tmp_path / "out"
    for files in (FILES, FILES, {"set/c": b"c"}):
        unpack(pack(tmp_path / name, files), out)
    with pytest.raises(UserError, match="already exists"):
        unpack(pack(tmp_path / name, {"new": b"n", "set/c": b"d"}), out)
    assert contents(out) == {**FILES, "set/c": b"c"}


@both
@pytest.mark.parametrize("member", ["../x", "set/../../x", "..\\x", "C:/x", "{folder}/x"])
def test_nothing_is_written_outside(tmp_path, name, member):
    assert_refused(
        pack(tmp_path / name, {**FILES, member.format(folder=tmp_path): b"x"}), "outside its folder"
    )


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])
def test_links_in_tar_are_refused(tmp_path, kind):
    member = tarfile.TarInfo("link")
    member.type = kind
    member.linkname = ".."
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.addfile(member)
    assert_refused(tmp_path / "a.tar.gz", "holds a link")


def test_a_link_in_zip_becomes_a_plain_file(tmp_path):
    member = zipfile.ZipInfo("link")
    member.external_attr = 0o120777 << 16
    assert contents(unpack(pack(tmp_path / "a.zip", {member: b".."}), tmp_path / "out")) == {"link": b".."}


@both
@pytest.mark.parametrize(
    "damage", [lambda b: b[:-6], lambda b: b[:20_000], lambda b: b[:9000] + b"??" + b[9002:]]
)
def test_a_damaged_archive_leaves_nothing(tmp_path, name, damage):
    archive = pack(tmp_path / name, FILES)
    archive.write_bytes(damage(archive.read_bytes()))
    assert_refused(archive, "cut short, damaged")


@both
@pytest.mark.parametrize("files", [{"zeros": bytes(2**22)}, dict.fromkeys(map(str, range(100)), b"")])
def test_expansion_is_limited(tmp_path, monkeypatch, name, files):
    monkeypatch.setattr(archives, "ALLOWANCE_BYTES", 0)
    monkeypatch.setattr(archives, "MAX_MEMBERS", 50)
    assert_refused(pack(tmp_path / name, files), "expands past")


@pytest.mark.parametrize(("kind", "cause"), [(tarfile.REGTYPE, "expands past"), (tarfile.XHDTYPE, "header")])
def test_a_huge_member_is_refused_from_its_header(tmp_path, kind, cause):
    member = tarfile.TarInfo("huge")
    member.type = kind
    member.size = 8 * 10**9
    (tmp_path / "a.tar.gz").write_bytes(gzip.compress(member.tobuf()))
    assert_refused(tmp_path / "a.tar.gz", cause)


@both
def test_a_small_disk_is_named(tmp_path, monkeypatch, name):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=10_000))
    assert_refused(pack(tmp_path / name, FILES), "that are free")

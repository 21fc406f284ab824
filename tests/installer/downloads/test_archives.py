import gzip
import io
import random
import tarfile
from tarfile import DIRTYPE, FIFOTYPE, LNKTYPE, REGTYPE, SYMTYPE

import pytest
import zstandard

from nemoclaw.errors import Failed, Interrupted
from nemoclaw.installer.downloads.archives import unpack
from tests.installer.downloads.support import watch


def pack(path, members):
    """Each member is a name, a type, and its content or where it leads."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, kind, text in members:
            member = tarfile.TarInfo(name)
            member.type, member.mode = kind, 0o4777
            member.size, member.linkname = (len(text), "") if kind == REGTYPE else (0, text)
            tar.addfile(member, io.BytesIO(text.encode()))
    compress = zstandard.compress if path.suffix == ".zst" else gzip.compress
    path.write_bytes(compress(buffer.getvalue()[:700]) + compress(buffer.getvalue()[700:]))  # two frames
    return path


def test_later_archives_go_over_earlier_ones(tmp_path):
    base = [
        ("./", DIRTYPE, ""),
        ("bin/tool", REGTYPE, "tool"),
        ("bin/twin", LNKTYPE, "bin/tool"),
        ("bin/lib", SYMTYPE, "../lib/a.so.1"),
        ("lib/a.so.1", REGTYPE, "old"),
        ("lib/b.so", SYMTYPE, "a.so.1"),
    ]
    extra = [("lib/a.so.1", REGTYPE, "new"), ("lib/b.so", REGTYPE, "own")]
    archives = [pack(tmp_path / "a.tar.zst", base), pack(tmp_path / "b.tgz", extra)]
    engine, counts = tmp_path / "out" / "engine", []
    for leftover in ("engine.unpacking/new/stale", "engine/stale"):
        (engine.parent / leftover).mkdir(parents=True)
    unpack(archives, engine, watch(counts.append))
    found = {path.name: path.read_text() for path in engine.glob("*/*")}
    assert found == {"tool": "tool", "twin": "tool", "lib": "new", "a.so.1": "new", "b.so": "own"}
    assert (engine / "bin/lib").is_symlink()
    assert (engine / "bin/tool").stat().st_mode & 0o7777 == 0o755
    assert list(engine.parent.iterdir()) == [engine]
    assert not (engine / "stale").exists()
    assert counts[-1] == sum(archive.stat().st_size for archive in archives)


@pytest.mark.parametrize(
    "members",
    [
        [("../../victim", REGTYPE, "x")],
        [("{home}/victim", REGTYPE, "x")],
        [("link", SYMTYPE, "{home}/victim")],
        [("link", SYMTYPE, "../../victim")],
        [("link", LNKTYPE, "../../victim")],
        [("here", SYMTYPE, "."), ("up", SYMTYPE, "here/here/../.."), ("up/victim", REGTYPE, "x")],
        [("up", SYMTYPE, "here/.."), ("here", SYMTYPE, ".")],
        [("pipe", FIFOTYPE, "")],
    ],
)
def test_nothing_leads_outside(tmp_path, members):
    (tmp_path / "victim").write_text("safe")
    members = [(name.format(home=tmp_path), kind, text.format(home=tmp_path)) for name, kind, text in members]
    with pytest.raises(Failed) as caught:
        unpack([pack(tmp_path / "a.tgz", members)], tmp_path / "engine", watch())
    assert caught.value.code == "archive_invalid"
    assert (tmp_path / "victim").read_text() == "safe"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.tgz", "victim"]


@pytest.mark.parametrize("name", ["a.tgz", "a.tar.zst"])
@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: b"<html>"])
def test_a_damaged_archive_leaves_nothing(tmp_path, name, damage):
    archive = pack(tmp_path / name, [("file", REGTYPE, random.Random(1).randbytes(300_000).hex())])
    archive.write_bytes(damage(archive.read_bytes()))
    with pytest.raises(Failed) as caught:
        unpack([archive], tmp_path / "engine", watch())
    assert caught.value.code == "archive_invalid"
    assert list(tmp_path.iterdir()) == [archive]


def test_cancelling_leaves_nothing(tmp_path):
    archive = pack(tmp_path / "a.tgz", [("file", REGTYPE, "x" * 2_000_000)])
    impatient = watch(lambda count: impatient.cancel.set())
    with pytest.raises(Interrupted):
        unpack([archive], tmp_path / "engine", impatient)
    assert list(tmp_path.iterdir()) == [archive]

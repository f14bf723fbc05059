"""Archives as builds, consumers and sources of headers, sound and damaged."""

import gzip
import os
import random
import tarfile
from unittest import mock

import pytest

from dllaudit import limits
from dllaudit.inputs.builds.load import load_build
from dllaudit.inputs.headers.header_set import load_headers
from dllaudit.settings import Settings
from tests.support import forge
from tests.support.cli import run, run_json, write
from tests.support.packing import SUFFIXES, packed, tarred, zipped

GEO = forge.dll(["area"])
APP = forge.dll(imports={"geo.dll": ["area"]})
NOISE = random.Random(0).randbytes(30_000)
each_kind = pytest.mark.parametrize("suffix", SUFFIXES)
each_reader = pytest.mark.parametrize("suffix", [".zip", ".tar.gz", ".conda"])
pytestmark = pytest.mark.usefixtures("here")


def build_of(*paths):
    return load_build(paths, Settings())


def paths_of(build):
    return [module.path.replace(os.sep, "/") for module in build.modules]


@each_kind
def test_archive_as_build_and_as_consumer(suffix):
    members = {"p/bin/geo.dll": GEO, "p/lib/geo.lib": forge.lib("geo.dll", ["area"]), "a": NOISE}
    build = write(f"geo{suffix}", packed(suffix, members))
    sound = write(f"sound{suffix}", packed(suffix, {"app.exe": APP}))
    needy = packed(suffix, {"addon.node": forge.dll(imports={"geo.dll": ["volume"]})})
    assert run_json("check", build, "-c", sound).statuses == ["ok"]
    assert run_json("check", build, "-c", write(f"needy{suffix}", needy)).statuses == ["missing"]
    (module,) = build_of(build).modules
    assert module.real_path == f"{os.path.realpath(build)}/p/bin/geo.dll"
    assert module.libraries[0].real_path == f"{os.path.realpath(build)}/p/lib/geo.lib"
    build.unlink()


@each_reader
def test_headers_in_an_archive_in_a_folder(suffix):
    write(f"sdk/geo{suffix}", packed(suffix, {"include/geo.h": b"int area();", "geo.dll": GEO}))
    write("sdk/more.7z", NOISE)
    headers = load_headers("sdk", (), Settings())
    assert [header.text for header in headers.files] == ["int area();"]
    assert [os.path.basename(file.path) for file in headers.unreadable] == ["more.7z"]


def test_broken_wheel_in_a_folder_or_a_zip_stops_a_release():
    wheel = zipped({"pkg/geo.dll": forge.dll(["other"]), "pkg/ext.pyd": APP})
    members = {"dist/pkg-1.0-cp311-cp311-win_amd64.whl": wheel, "dist/loose.dll": forge.dll(["f"])}
    for name, data in members.items():
        write(name, data)
    for artifact in ("dist", write("artifact.zip", zipped(members))):
        done = run("release", artifact)
        assert (done.code, "ext.pyd" in done.out) == (1, True)


@each_reader
@pytest.mark.parametrize("inner", [".whl", ".tar.xz", ".conda"])
def test_archive_in_an_archive(suffix, inner):
    members = {
        f"in{inner}": packed(
            inner, {"geo.dll": GEO, "static.lib": forge.archive([(forge.obj(["g"]), ["g"])])}
        )
    }
    build = build_of(write(f"out{suffix}", packed(suffix, members)))
    assert paths_of(build) == [f"out{suffix}/in{inner}/geo.dll"]
    assert build.modules[0].real_path == f"{os.path.realpath(f'out{suffix}')}/in{inner}/geo.dll"
    assert list(build.static_libraries[0].read_names()) == ["g"]


@each_reader
def test_what_is_not_opened_is_named(suffix):
    members = {
        "geo.dll": GEO,
        "in.zip": zipped({"deep.whl": zipped({"deep.dll": GEO}), "table.npz": zipped({})}),
        "cut.tar.gz": tarred({"a.dll": GEO + NOISE}, "gz")[:9000],
        "false.whl": b"text",
        "other.7z": NOISE,
        "empty.whl": b"",
        "table.csv.gz": gzip.compress(b"1,2"),
    }
    build = build_of(write(f"a{suffix}", packed(suffix, members)))
    assert paths_of(build) == [f"a{suffix}/geo.dll"]
    named = [file.path.removeprefix(f"a{suffix}/") for file in build.unreadable]
    assert named == ["cut.tar.gz", "false.whl", "in.zip/deep.whl", "other.7z"]
    assert [file.is_damaged for file in build.unreadable] == [True, True, False, False]


@pytest.mark.parametrize("suffix", [".zip", ".tar", ".tar.gz", ".conda"])
def test_archive_under_another_name(suffix):
    write("folder/download", packed(suffix, {"geo.dll": GEO}))
    for path in ("folder", "folder/download"):
        assert [module.name for module in build_of(path).modules] == ["geo.dll"]


@each_kind
@pytest.mark.parametrize("share", [0.01, 0.5])
def test_truncated(suffix, share):
    data = packed(suffix, {"geo.dll": GEO, "noise": NOISE, "last.dll": GEO})
    done = run("exports", write(f"a{suffix}", data[: int(len(data) * share)]))
    assert (done.code, done.out) == (2, "")
    assert f"a{suffix}" in done.err


@pytest.mark.parametrize("rest", [b"", b"last.d", NOISE], ids=["nothing", "part", "noise"])
def test_tar_damaged_between_members(rest):
    data = tarred({"geo.dll": GEO, "last.dll": GEO})
    done = run("exports", write("a.tar", data[: data.index(b"last.dll")] + rest))
    assert (done.code, "cut short or damaged" in done.err) == (2, True)


def test_tar_with_a_wrong_checksum():
    data = bytearray(tarred({"geo.dll": GEO}, "gz"))
    data[-6] ^= 1
    assert run("exports", write("a.tar.gz", bytes(data))).code == 2


@each_reader
@pytest.mark.parametrize(
    ("limit", "value", "words"),
    [
        ("UNPACKED_ARCHIVE_BYTES", 50_000, "unpacks to over"),
        ("UNPACKED_MEMBER_BYTES", 50_000, "more than any"),
        ("ARCHIVE_ENTRIES", 1, "holds over 1 files"),
    ],
)
def test_limits(monkeypatch, suffix, limit, value, words):
    monkeypatch.setattr(limits, limit, value)
    members = {"geo.dll": GEO + bytes(100_000), "notes.txt": b""}
    done = run("exports", write(f"a{suffix}", packed(suffix, members)))
    assert (done.code, words in " ".join(done.err.split())) == (2, True)


def test_inner_archives_share_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_ARCHIVE_BYTES", 150_000)
    inner = tarred({"geo.dll": GEO, "zeros": bytes(100_000)}, "gz")
    build = build_of(write("a.zip", zipped({"1.tgz": inner, "2.tgz": inner})))
    assert paths_of(build) == ["a.zip/1.tgz/geo.dll"]
    assert [file.path for file in build.unreadable] == ["a.zip/2.tgz"]


def test_vast_tar_header():
    data = tarred({"x" * (limits.TAR_HEADER_BYTES + 1): b""}, "gz")
    assert "header of one member" in run("exports", write("a.tgz", data)).err


@each_reader
def test_links_stay_inside(suffix):
    outside = write("outside.dll", GEO).resolve().as_posix()
    members = {
        "bin/geo-1.dll": GEO,
        "lib/geo.dll": "../bin/geo-1.dll",
        "loop.dll": "loop.dll",
        "out.dll": outside,
        "up.dll": "../outside.dll",
    }
    build = build_of(write(f"a{suffix}", packed(suffix, members)))
    assert [module.name for module in build.modules] == ["geo-1.dll", "geo.dll"]
    assert [os.path.basename(f.path) for f in build.unreadable] == ["loop.dll", "out.dll", "up.dll"]


def test_hard_links():
    members = [("./p/a.dll", GEO), ("./p/a.dll", "./p/a.dll"), ("./p/b.dll", "./p/a.dll")]
    build = build_of(write("a.tar", tarred(members, link_type=tarfile.LNKTYPE)))
    assert (paths_of(build), build.unreadable) == (["a.tar/p/a.dll", "a.tar/p/b.dll"], [])


@each_reader
def test_two_members_of_one_name(suffix):
    members = [("a.dll", GEO), ("a.dll", GEO), ("b.dll", GEO), ("B.DLL", forge.dll(["aria"]))]
    build = build_of(write(f"a{suffix}", packed(suffix, members)))
    assert paths_of(build) == [f"a{suffix}/a.dll"]
    assert ["one name" in file.reason for file in build.unreadable] == [True]


@each_reader
def test_nothing_is_written_by_a_members_path(here, suffix):
    members = {"../up.dll": GEO, f"{here.as_posix()}/root.dll": GEO + bytes(9 << 20)}
    write(f"inner/a{suffix}", packed(suffix, members))
    os.chdir("inner")
    assert [module.name for module in build_of(f"a{suffix}").modules] == ["root.dll", "up.dll"]
    assert [path.name for path in here.rglob("*")] == ["inner", f"a{suffix}"]


def test_compressed_tar_is_read_in_one_pass():
    write("a.tar.gz", tarred({f"{name}.dll": GEO for name in "cab"}, "gz"))
    with mock.patch.object(gzip, "open", wraps=gzip.open) as opened:
        assert len(build_of("a.tar.gz").modules) == 3
    assert opened.call_count == 1


def test_nuget_escapes_names():
    build = build_of(write("a.nupkg", zipped({"native/libstdc%2B%2B-6.dll": GEO})))
    assert build.modules[0].name == "libstdc++-6.dll"

"""`def`, on forged files. test_def_with_lld.py links what it writes."""

import os
from pathlib import Path

import pytest

import dllaudit
from dllaudit import limits
from dllaudit.formats.module_definition import read_module_definition
from tests.support import forge, forge_linking
from tests.support.cli import V1, manifest, run, write

pytestmark = pytest.mark.usefixtures("here")

AREA, CACHE = "?area@geo@@YAHH@Z", "?cache@detail@geo@@YAHXZ"
VOLUME = "?volume@geo@@YAHH@Z"


@pytest.fixture(autouse=True)
def objects(here):
    write("obj/a.obj", forge.obj([CACHE, AREA], ["elsewhere"]))
    write("obj/b.obj", forge.obj(["geo_open", "DllMain", "?f@?A0x12ab34cd@@YAXXZ"]))


def listed(*arguments):
    done = run("def", *arguments)
    assert done.code == 0, done.err
    return [export.name for export in read_module_definition(done.out).exports]


def test_the_order_is_that_of_the_names_however_the_files_are_given():
    write("my objects.txt", '"obj/b.obj"\r\n\r\nobj/a.obj\r\nobj/geo.rc.res\r\n'.encode("utf-16"))
    write("obj/geo.rc.res", bytes.fromhex("0000000020000000ffff0000ffff0000") + bytes(16))
    write("geo.lib", forge.archive([(Path(f"obj/{n}.obj").read_bytes(), [n]) for n in "ba"]))
    for sources in (["obj"], ["obj/b.obj", "obj/a.obj"], ["@my objects.txt"], ["geo.lib"]):
        assert listed(*sources) == [AREA, CACHE, "geo_open"]


def test_the_api_gives_the_text_and_writes_nothing():
    made = dllaudit.module_definition("obj")
    assert (made.passed, made.text) == (True, run("def", "obj").out)
    assert dllaudit.render(made).startswith("PASS") and os.listdir() == ["obj"]


def test_an_unchanged_file_is_not_written_again():
    run("def", "obj", "-o", "geo.def")
    os.utime("geo.def", (1, 1))
    assert run("def", "obj", "-o", "geo.def").code == 0
    assert os.path.getmtime("geo.def") == 1
    write("obj/c.obj", forge.obj(["geo_close"]))
    run("def", "obj", "-o", "geo.def")
    assert "geo_close" in Path("geo.def").read_text()


@pytest.mark.parametrize(
    ("table", "names"),
    [
        ('[public]\nexclude = ["geo::detail::*"]', [AREA, "geo_open"]),
        ('[public]\ndlls = ["geo.dll"]\ninclude = ["geo::*"]', [AREA, CACHE]),
        ('[[forbid]]\nsymbols = ["geo_*"]', [AREA, CACHE]),
        ('[[require]]\ndll = "geo.dll"\nsymbols = ["geo::area"]', [AREA]),
        ('[[require]]\nsymbols = ["geo::detail::*"]\n[public]\ninclude = ["geo_*"]', [CACHE]),
    ],
)
def test_a_manifest_narrows_the_file(table, names):
    assert listed("obj", "-m", write("m.toml", f"schema = 1\n{table}")) == names


def test_a_misspelled_entry_of_public_is_reported():
    path = write("m.toml", 'schema = 1\n[public]\ninclude = ["geo::*", "goe_*"]')
    assert "goe_* in [public] matches nothing" in run("def", "obj", "-m", path).err


def test_a_built_consumer_is_served_by_the_dll_that_has_its_names():
    imports = {"geo.dll": [AREA], "zlib1.dll": ["inflate"], "KERNEL32.dll": ["Sleep"]}
    write("app.exe", forge.dll(imports=imports))
    assert listed("obj", "-c", "app.exe") == [AREA]
    assert "zlib1.dll" in run("def", "obj", "-c", "app.exe").err
    assert run("def", "obj", "-c", "app.exe", "--dll", "zlib1.dll").code == 1


@pytest.mark.parametrize("names", [[AREA, VOLUME], [VOLUME]])
def test_an_undefined_need_fails_and_leaves_the_file(names):
    write("app.exe", forge.dll(imports={"geo.dll": names}))
    write("geo.def", "EXPORTS")
    for needs in (["-c", "app.exe"], ["-m", manifest(*names)]):
        done = run("def", "obj", *needs, "-o", "geo.def")
        assert (done.code, Path("geo.def").read_text()) == (1, "EXPORTS")
        assert "geo::volume" in done.err and "macro" not in done.err


def test_headers_are_needs():
    write("include/geo.h", "namespace geo { int area(int); inline int one() { return 1; } }")
    assert listed("obj", "--headers", "include") == [AREA]
    needs = ["--headers", "include", "-m", manifest("geo_open")]
    assert listed("obj", *needs) == ["geo_open"]
    assert listed("obj", *needs, "--declared") == [AREA, "geo_open"]
    write("include/more.h", "namespace geo { int volume(int); }")
    done = run("def", "obj", "--headers", "include")
    assert done.code == 1 and "more.h:1" in done.err


@pytest.mark.parametrize(("annotated", "code"), [("f0", 0), ("inlined", 1)])
def test_what_dllexport_exports_counts_toward_the_limit(annotated, code, monkeypatch):
    monkeypatch.setattr(limits, "EXPORTS_PER_DLL", 3)
    write("full/a.obj", forge.obj(["f0", "f1", "f2"]))
    write("full/b.obj", forge_linking.obj(directives=f"/EXPORT:{annotated}"))
    assert run("def", "full", "-o", "a.def").code == code
    assert os.path.exists("a.def") != code


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"\0\0\xff\xff\x01\0\x64\x86" + bytes(4) + bytes.fromhex("38feb30c") + bytes(60), "/GL"),
        (b"BC\xc0\xde" + bytes(60), "bitcode"),
        (forge.obj(["_f"], machine="x86"), "for x86"),
        (b"", "c.obj"),
    ],
    ids=["GL", "bitcode", "machines", "empty"],
)
def test_one_object_that_cannot_serve_is_refused(content, words):
    write("obj/c.obj", content)
    done = run("def", "obj", "-o", "geo.def")
    assert (done.code, os.path.exists("geo.def")) == (2, False)
    assert words in done.err and "c.obj" in done.err


def test_a_file_is_for_one_dll():
    assert run("def", "obj", V1 / "geo_io.dll").code == run("def", V1).code == 2
    assert run("def", V1, "--dll", "geo_io.dll").out == run("def", V1 / "geo_io.dll").out != ""


def test_the_file_of_a_dll():
    exports = ["f", ("d", forge.DATA), (None, forge.CODE), ("old", "other.#7"), (None, forge.CODE)]
    write("my geo.dll", forge.dll(exports))
    write("geo.lib", forge.lib("my geo.dll", ["f", ("hidden", 5)]))
    assert run("def", "my geo.dll", "geo.lib").out.splitlines() == [
        'LIBRARY "my geo.dll"',
        "EXPORTS",
        "    d DATA",
        "    f",
        '    old = "other.#7"',
        "    ordinal_3 @3 NONAME",
        "    hidden @5 NONAME",
    ]


def test_names_stay_text():
    names = sorted(["DATA", "EXPORTS", "a b", "a=b", "a;b", "a,b", "a.b", "é", "@f@8", "<lambda>"])
    write("a.dll", forge.dll(names))
    assert listed("a.dll") == names


@pytest.mark.parametrize("name", ['a"b', "a\nb", "@5", b"a\xff"])
def test_a_name_that_no_def_file_can_hold_is_refused(name):
    done = run("def", write("a.dll", forge.dll(["f", name])))
    assert (done.code, done.out) == (2, "") and "cannot hold" in done.err

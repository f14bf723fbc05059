"""Objects and import libraries, as the linker reads them."""

import pytest

from dllaudit.formats.coff import read_object
from dllaudit.formats.import_library import read_import_tables
from dllaudit.inputs.builds.load import load_build
from dllaudit.names.selector import SelectorParser
from dllaudit.settings import Settings
from tests.support import forge, forge_linking
from tests.support.cli import run, run_json, write
from tests.support.forge_linking import obj, short_import


def verdicts(build, *consumers):
    """The status of each symbol. The exit code must agree with them."""
    options = []
    for position, consumer in enumerate(consumers):
        suffix = "dll" if consumer.startswith(b"MZ") else "obj"
        options += ["-c", write(f"use{position}.{suffix}", consumer)]
    done = run_json("check", build, *options)
    found = {result["symbol"]: result["status"] for result in done.json["results"]}
    assert done.code == (0 if set(found.values()) <= {"ok"} else 1), done.out
    return found


@pytest.fixture(params=["files", "snapshot"])
def stored(request, here):
    """Writes a build, and gives its folder or a snapshot of it."""

    def store(**files):
        for suffix, data in files.items():
            write(f"build/a.{suffix}", data)
        if request.param == "files":
            return "build"
        return write("build.json", run("exports", "build", "-f", "json").out)

    return store


@pytest.fixture
def dll(here):
    return write("a.dll", forge.dll(["f", "g", "?h@@YAXXZ", ("d", forge.DATA)]))


@pytest.mark.parametrize(
    "directives",
    [
        "/include:gone",
        '-INCLUDE:"gone"\0\0',
        '\ufeff"/Include:gone"',
        "/include:__imp_gone",
        "/EXPORT:gone,DATA",
        '/export:"other=gone",@3,NONAME',
        ["/defaultlib:x", "\ufeff/include:gone", "/merge:a=b"],
    ],
    ids=ascii,
)
def test_directives_add_needs(dll, directives):
    found = verdicts(dll, obj(undefined=["f"], directives=directives))
    assert found == {"f": "ok", "gone": "missing"}


def test_directives_that_need_nothing_of_the_build(dll):
    text = '/export:own /export:x=other.y /include:next /manifestdependency:"a /include:no"'
    assert verdicts(dll, obj(["own"], ["f"], text), obj(["next"])) == {"f": "ok"}


def test_mingw_exports_lack_the_underscore_of_x86(here):
    source = obj(["_own"], ["_f"], '-export:"own"', machine="x86")
    assert verdicts(write("a.dll", forge.dll(["f"], machine="x86")), source) == {"_f": "ok"}


@pytest.mark.parametrize(
    ("wanted", "alternates", "expected"),
    [
        ("hook", "hook=own", {}),
        ("hook", "hook=step step=own", {}),
        ("hook", "hook=g", {"g": "ok"}),
        ("hook", "hook=gone", {"gone": "missing"}),
        ("hook", "hook=memcpy", {}),
        ("hook", "hook=d", {"d": "unlinkable"}),
        ("hook", "hook=step step=hook", {"step": "missing"}),
        ("g", "g=gone", {"gone": "ok"}),
        ("g", "unused=gone", {"g": "ok"}),
        ("__imp_hook", "__imp_hook=__imp_d", {"d": "ok"}),
        ("__imp_hook", "hook=g", {"hook": "missing"}),
    ],
)
def test_alternate_names_of_any_object_meet_needs(dll, wanted, alternates, expected):
    text = " ".join(f"/alternatename:{pair}" for pair in alternates.split())
    found = verdicts(dll, obj(undefined=["f", wanted]), obj(["own"], directives=text))
    assert found == {"f": "ok", **expected}


def test_alternate_name_without_a_fallback_is_refused(dll):
    done = run("check", dll, "-c", write("use.obj", obj(directives="/alternatename:x")))
    assert done.code == 2
    assert "/alternatename:x" in done.err


def test_settings_and_default_libraries_are_kept():
    text = '/FAILIFMISMATCH:"_MSC_VER=1900" -defaultlib:"my lib" /DEFAULTLIB:LIBCMT'
    found = read_object(obj(directives=text)).directives
    assert found.must_match == [("_MSC_VER", "1900")]
    assert found.default_libraries == ["my lib", "LIBCMT"]


def test_calls_of_arm64ec_code_are_references(dll):
    calls = ["f", "?h@@$$hYAXXZ", "gone", "own", "from_x64", "memcpy"]
    helpers = ["__os_arm64x_dispatch_ret", "__os_arm64x_check_icall", "#__chkstk_arm64ec"]
    caller = obj(undefined=helpers, calls=calls, machine="arm64ec")
    callee = obj(["#own"], directives="/EXPORT:#own,EXPORTAS,own", machine="arm64ec")
    found = verdicts(dll, caller, callee, obj(["from_x64"], ["own"]))
    assert found == {"f": "ok", "?h@@YAXXZ": "ok", "gone": "missing"}


def test_native_object_defines_nothing_for_arm64ec_code(dll):
    found = verdicts(dll, obj(calls=["own"], machine="arm64ec"), obj(["own"], machine="arm64"))
    assert found == {"own": "missing"}


def test_weak_symbol_with_a_fallback_is_no_need(dll):
    assert verdicts(dll, obj(["own"], ["f"], aliases={"hook": "own"})) == {"f": "ok"}


@pytest.mark.parametrize("kinds", [["dll"], ["lib"], ["dll", "lib"]], ids="+".join)
@pytest.mark.parametrize("machine", ["x64", "arm64ec", "arm64"])
def test_each_machine_has_its_view_of_arm64x(stored, kinds, machine):
    views = (["both", "native"], ["both", "emulated"])
    makers = {"dll": forge_linking.arm64x_dll, "lib": forge_linking.arm64x_library}
    build = stored(**{kind: makers[kind](*views) for kind in kinds})
    seen, unseen = ("native", "emulated") if machine == "arm64" else ("emulated", "native")
    expected = {"both": "ok", seen: "ok", unseen: "missing"}
    pointers = [f"__imp_{name}" for name in expected]
    assert verdicts(build, obj(undefined=pointers, machine=machine)) == expected
    if machine != "arm64ec":
        assert verdicts(build, forge.dll(imports={"a.dll": expected}, machine=machine)) == expected


def test_aliases_and_constants_link(stored):
    build = stored(
        dll=forge.dll(["f", ("d", forge.DATA), ("c", forge.DATA)]),
        lib=forge_linking.mixed_library(),
    )
    direct = verdicts(build, obj(undefined=["old_f", "older_f", "c", "old_d", "d", "dangling"]))
    assert direct == {
        **dict.fromkeys(["old_f", "older_f", "c"], "ok"),
        "old_d": "unlinkable",
        "d": "unlinkable",
        "dangling": "missing",
    }
    imported = verdicts(build, obj(undefined=["__imp_old_f", "__imp_old_d", "__imp_c"]))
    assert imported == dict.fromkeys(["old_f", "old_d", "c"], "ok")
    assert verdicts(build, forge.dll(imports={"a.dll": ["old_f"]})) == {"old_f": "missing"}


def test_alias_is_as_stale_as_its_target(stored):
    build = stored(dll=forge.dll(["old_f"]), lib=forge_linking.mixed_library())
    assert verdicts(build, obj(undefined=["old_f"])) == {"old_f": "unlinkable"}


def test_ordinary_objects_of_an_import_library_are_linked_in(stored):
    (module,) = load_build(stored(lib=forge_linking.mixed_library()), Settings()).modules
    expected = {
        "helper": ["helper"],
        "old_helper": ["old_helper"],
        "geo::twice(int)": ["?twice@geo@@YAHH@Z"],
        **{text: [] for text in ("f", "old_f", "dangling", "nowhere", "#1")},
    }
    parse = SelectorParser().parse
    assert {text: module.select_linked_in(parse(text)) for text in expected} == expected
    assert set(module.by_name) == {"f", "d", "c"}


def test_index_names_what_an_object_with_lto_defines():
    members = [short_import("f"), (b"BC\xc0\xde" + bytes(20), ["hidden"])]
    members.append((obj(["other"], machine="x86"), ["other"]))
    (table,) = read_import_tables(forge.archive(members))
    assert table.linked_in == ("hidden",)

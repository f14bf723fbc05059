"""The VC runtime against its importers' toolsets."""

import zipfile

import pytest

import dllaudit
from dllaudit.audit.checks.loading.vc_runtime import needed_redistributable
from tests.support import environments, forge
from tests.support.cli import run, run_json, write

pytestmark = pytest.mark.usefixtures("here")
MUTEX = ["_Mtx_lock", "_Mtx_init_in_situ"]
THROW = "?_Xbad_alloc@std@@YAXXZ"


def runtime(minor, linker=None, exports=(*MUTEX, THROW)):
    version = (14, minor, 100, 0) if minor else None
    return forge.dll(exports, linker=(14, linker or minor), version=version)


def user(linker, symbols=(THROW,), dll="MSVCP140.dll"):
    return forge.dll(["PyInit_m"], {dll: symbols}, linker=linker)


def graded(*arguments):
    return [(f["rule"], f["severity"]) for f in run_json(*arguments).json["findings"]]


@pytest.mark.parametrize(
    ("copy", "importer", "severity"),
    [
        (runtime(29), user((14, 42)), "warning"),
        (runtime(29), user((14, 42), ["_Mtx_lock"]), "error"),
        (runtime(29), user((14, 42), MUTEX), "warning"),
        (runtime(38), user((14, 42), ["_Mtx_lock"]), "warning"),
        (runtime(29), user((14, 39), ["_Mtx_lock"]), "warning"),
        (runtime(43, linker=42), user((14, 43)), None),
        (runtime(None, linker=42), user((14, 43)), None),
        (runtime(None, linker=41), user((14, 43)), "warning"),
        (runtime(42), user((14, 43)), "warning"),
        # GNU ld, then lld.
        (runtime(29), user((2, 40)), None),
        (runtime(29), user((14, 0)), None),
        (runtime(29), user((14, 0), ["_Mtx_lock"]), "warning"),
    ],
    ids=lambda value: "dll" if isinstance(value, bytes) else value,
)
def test_an_older_runtime_is_an_error_only_where_it_breaks(copy, importer, severity):
    write("b/msvcp140.dll", copy)
    write("b/m.dll", importer)
    assert graded("deps", "b") == ([("runtime-too-old", severity)] if severity else [])


def test_a_missing_export_names_both_versions_and_the_file():
    write("sys/msvcp140.dll", runtime(29, exports=MUTEX))
    write("m.dll", user((14, 42)))
    done = run_json("deps", "m.dll", "--system", "sys")
    assert (done.code, done.rules) == (1, ["runtime-too-old"])
    for part in ("14.29", "14.42", "msvcp140.dll"):
        assert part in done.json["findings"][0]["message"]
    assert "export macro" not in run("deps", "m.dll", "--system", "sys").prose


@pytest.mark.parametrize(
    ("minor", "symbol", "severity"),
    [(40, "_Mtx_lock", None), (34, THROW, None), (34, "_Mtx_lock", "error")],
)
def test_a_wheels_own_renamed_copy_is_reported_only_where_it_breaks(minor, symbol, severity):
    name, wheel = f"msvcp140-{'a1' * 16}.dll", "m-1-cp311-cp311-win_amd64.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(f"m.libs/{name}", runtime(minor))
        archive.writestr("m/m.pyd", user((14, 44), [symbol], name))
    assert graded("release", wheel) == ([("runtime-too-old", severity)] if severity else [])


@pytest.mark.parametrize(("dll", "warns"), [("vcruntime140.dll", False), ("msvcp140.dll", True)])
def test_pythons_own_vcruntime_is_no_warning(here, dll, warns):
    environments.installation(here / "env")
    write(f"env/{dll}", runtime(38))
    environments.pip_package(here / "env", "m", "1", {"m.pyd": user((14, 44), dll=dll)})
    assert bool(graded("deps", "--env", "env")) == warns


@pytest.mark.parametrize(
    ("dll", "rule", "words"),
    [
        ("msvcp140.dll", "dll-not-found", "redistributable (x64), 14.42 or newer"),
        ("vcruntime140_1.dll", "runtime-too-old", "redistributable (x64), 14.42 or newer"),
        ("msvcp140d.dll", "dll-not-found", "Use a Release build"),
        ("libomp140.x86_64.dll", "dll-not-found", "comes with no redistributable"),
    ],
)
def test_an_absent_runtime_says_where_it_comes_from(dll, rule, words):
    write("sys/vcruntime140.dll", runtime(16))
    write("m.dll", user((14, 42), dll=dll))
    assert graded("deps", "m.dll", "--system", "sys") == [(rule, "error")]
    assert words in run("deps", "m.dll", "--system", "sys").prose


def test_the_newest_toolset_sets_the_redistributable():
    for name, linker in {"a": (14, 29), "b": (14, 42), "c": (14, 0)}.items():
        write(f"b/{name}.dll", user(linker))
    write("b/static.dll", forge.dll(linker=(14, 50)))
    (needed,) = needed_redistributable(dllaudit.deps("b").graph)
    assert needed == ("x64", "14.42", ("b.dll",), ("msvcp140.dll",))

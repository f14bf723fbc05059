"""Manifests, load flags, Windows' own imports and packaging, as they change what is loaded."""

import json
import subprocess
from pathlib import Path

import pytest

from dllaudit.formats.assembly_manifest import read_assemblies
from dllaudit.formats.pe import read_image
from tests.support import forge, packing
from tests.support.cli import run, run_json, write
from tests.support.environments import extension, installation, pip_package

pytestmark = pytest.mark.usefixtures("here")

VERSION_6 = ("Microsoft.Windows.Common-Controls", "6.0.0.0")
VC90 = ("Microsoft.VC90.CRT", "9.0.21022.8")
SIDE_BY_SIDE = (
    "The application has failed to start because its side-by-side configuration is incorrect. "
    "Please see the application event log or use the command-line sxstrace.exe tool."
)


def program(imports=None, **options):
    return write("app/app.exe", forge.dll(imports=imports, **options))


def explain(message, *arguments):
    return run_json("explain", "-", *arguments, stdin=message.encode())


def snapshot(path):
    return write("saved.json", run("exports", path, "-f", "json").out)


@pytest.mark.parametrize("system", [[], ["--system", "sys"]])
@pytest.mark.parametrize("symbol", ["TaskDialogIndirect", 345])
@pytest.mark.parametrize("asker", ["app", "kit", "file", None])
def test_common_controls_6_by_manifest(system, symbol, asker):
    write("sys/comctl32.dll", forge.dll(["InitCommonControlsEx"]))
    manifests = {asker: forge.manifest(VERSION_6)}
    kit = forge.dll(["f"], {"COMCTL32.dll": [symbol]}, manifest=manifests.get("kit"))
    write("app/kit.dll", kit)
    if asker == "file":
        write("app/app.exe.manifest", manifests["file"])
    app = program({"kit.dll": ["f"]}, manifest=manifests.get("app"))
    done = run_json("deps", app, "--host", app, *system)
    assert (done.code, done.rules) == ((0, []) if asker else (1, ["import-not-found"]))
    assert asker or "Common-Controls 6.0" in done.out


def test_a_dll_alone_may_get_common_controls_6_from_its_host():
    kit = write("kit.dll", forge.dll(["f"], {"comctl32.dll": [345]}))
    assert run_json("deps", kit).rules == []


@pytest.mark.parametrize("file", [r"C:\app\app.exe", "COMCTL32.dll"])
def test_common_controls_6_by_ordinal(file):
    program({"COMCTL32.dll": [345]})
    dialog = f"The ordinal 345 could not be located in the dynamic link library {file}."
    done = explain(dialog, "app")
    assert done.rules == ["import-not-found"]
    assert "TaskDialogIndirect" in done.out and "manifest" in done.out


@pytest.mark.parametrize(
    "options", [{"manifest": forge.manifest(("Other", "1"))}, {"load_flags": 0x800}]
)
def test_a_snapshot_has_the_manifest_and_the_flags(options):
    write("app/kit.dll", forge.dll(["f"]))
    imports = {"comctl32.dll": [345]} if "manifest" in options else {"kit.dll": ["f"]}
    program(imports, **options)
    rule = "import-not-found" if "manifest" in options else "dll-not-found"
    for target in ("app", snapshot("app")):
        done = run_json("deps", target)
        assert (done.code, done.rules) == (1, [rule])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_only_required_assemblies_are_read(encoding):
    text = """<a:assembly xmlns:a="urn:schemas-microsoft-com:asm.v1">
    <a:assemblyIdentity name="Itself" version="1"/>
    <!-- <dependency><dependentAssembly><assemblyIdentity name="Commented"/> -->
    <a:dependency optional="yes"><a:dependentAssembly><a:assemblyIdentity name="Optional"/>
    </a:dependentAssembly></a:dependency>
    <a:dependency><a:dependentAssembly><a:assemblyIdentity name="Needed" version="2"/>
    </a:dependentAssembly></a:dependency></a:assembly>PADDINGXX\0"""
    assert read_assemblies(text.encode(encoding)) == (("Needed", "2"),)


@pytest.mark.toolchain
@pytest.mark.parametrize("target", ["x86_64", "i686"])
@pytest.mark.parametrize("kind", [["/entry:start", "/subsystem:console"], ["/dll", "/noentry"]])
def test_what_lld_writes_is_read(target, kind):
    config = "const struct { unsigned size; char rest[0x13c]; } _load_config_used = { 0x140 };"
    write("a.c", f"int start(void) {{ return 0; }} __declspec(align(8)) {config}")
    compiler = ["clang-cl-19", f"--target={target}-pc-windows-msvc", "/c", "/GS-", "/Zl", "a.c"]
    subprocess.run(compiler, check=True)
    options = [
        f"/manifest:embed,id={2 if '/dll' in kind else 1}",
        "/manifestdependency:type='win32' name='{}' version='{}'".format(*VERSION_6),
        "/dependentloadflag:0xa00",
    ]
    subprocess.run(
        ["lld-link-19", "a.obj", "/out:a.bin", "/safeseh:no", *kind, *options], check=True
    )
    image = read_image(Path("a.bin").read_bytes(), "a.bin")
    assert (image.assemblies, image.dependent_load_flags) == ((VERSION_6,), 0xA00)


@pytest.mark.parametrize(
    ("flags", "folder", "is_found"),
    [
        (0x800, "app", False),
        (0x800, "sys", True),
        (0xA00, "app", True),
        (0x900, "app", True),
        (0x1000, "app", True),
        (0x1000, "path", False),
        (0x2000, "path", True),
    ],
)
def test_dependent_load_flag(flags, folder, is_found):
    write("sys/none", ""), write("path/none", "")
    write(f"{folder}/kit.dll", forge.dll(["f"]))
    app = program({"kit.dll": ["f"]}, load_flags=flags)
    done = run_json("deps", app, "--host", app, "--system", "sys", "--path", "path")
    assert (done.code, done.rules) == ((0, []) if is_found else (1, ["dll-not-found"]))
    assert is_found or "/DEPENDENTLOADFLAG" in done.out


def test_load_flags_spare_delay_imports_and_what_is_loaded_already():
    write("app/base.dll", forge.dll(["f"]))
    write("app/late.dll", forge.dll(["f"]))
    kit = forge.dll(["f"], {"base.dll": ["f"]}, {"late.dll": ["f"]}, load_flags=0x800)
    write("app/kit.dll", kit)
    app = program({"kit.dll": ["f"], "base.dll": ["f"]})
    assert run_json("deps", app, "--host", app).rules == []
    program({"kit.dll": ["f"]})
    assert run_json("deps", app, "--host", app).rules == ["not-on-search-path"]


@pytest.mark.parametrize(("how", "rules"), [("imports", []), ("delayed", ["shadowed-dll"])])
def test_dependency_of_a_known_dll(how, rules):
    write("sys/user32.dll", forge.dll(["f"], {"between.dll": ["f"]}))
    write("sys/between.dll", forge.dll(["f"], **{how: {"win32u.dll": ["f"]}}))
    write("sys/win32u.dll", forge.dll(["f", "g"]))
    write("app/win32u.dll", forge.dll(["unrelated"]))
    app = program({"win32u.dll": ["g"]})
    assert run_json("deps", app, "--host", app, "--system", "sys").rules == rules


@pytest.mark.parametrize("own", [["open"], ["open", "tune"]])
def test_own_copy_breaks_a_dll_of_windows(own):
    write("sys/wininet.dll", forge.dll(["f"], {"between.dll": ["f"], "gone.dll": ["f"]}))
    write("sys/between.dll", forge.dll(["f"], {"winhttp.dll": ["tune"]}))
    write("sys/winhttp.dll", forge.dll(["open", "tune"]))
    write("app/winhttp.dll", forge.dll(own))
    app = program({"wininet.dll": ["f"]})
    done = run_json("deps", app, "--host", app, "--system", "sys")
    found = [(finding["rule"], finding["symbols"]) for finding in done.json["findings"]]
    assert found == ([] if "tune" in own else [("shadowed-dll", ["tune"])])
    assert "tune" in own or "app.exe -> wininet.dll -> between.dll -> winhttp.dll" in done.out


@pytest.mark.parametrize(
    "message",
    [
        f"C:\\app\\app.exe\n{SIDE_BY_SIDE}",
        "C:\\app\\app.exe\nDie Side-by-Side-Konfiguration ist ungültig.\nSiehe sxstrace.exe.",
        "app.exe exited with 0xC0150002",
        "OSError: [WinError 14001] ...",
    ],
)
def test_side_by_side_message(message):
    program({"MSVCR90.dll": ["malloc"]})
    done = explain(message, "app")
    assert done.rules == ["dll-not-found"]
    assert "Visual C++ 2008 redistributable (x64)" in done.out


def test_side_by_side_message_of_python():
    root = installation(Path("env"))
    pip_package(root, "fast", "1", {"fast/_fast.pyd": extension("_fast", {"MSVCR90.dll": ["f"]})})
    done = explain(
        f"ImportError: DLL load failed while importing _fast: {SIDE_BY_SIDE}", "--env", root
    )
    assert done.rules == ["dll-not-found"]
    assert "Microsoft.VC90.CRT" in done.out and "add_dll_directory" not in done.out


def test_the_manifest_names_the_absent_assembly():
    program(manifest=forge.manifest(VERSION_6, ("Acme.Codecs", "2.1.0.0")))
    done = explain(SIDE_BY_SIDE, "app")
    assert "Acme.Codecs 2.1.0.0" in done.out and "Common-Controls" not in done.out
    program(manifest=forge.manifest(VERSION_6))
    assert explain(SIDE_BY_SIDE, "app").rules == ["load-unexplained"]


def test_a_private_assembly_is_found_in_its_folder():
    write("app/Microsoft.VC90.CRT/msvcr90.dll", forge.dll(["malloc"]))
    for manifest, rules in ((forge.manifest(VC90), []), (None, ["dll-not-found"])):
        app = program({"MSVCR90.dll": ["malloc"]}, manifest=manifest)
        assert run_json("deps", app, "--host", app).rules == rules


@pytest.mark.parametrize("symbol", ["ucrtbase.malloc ", "malloc ", ""])
def test_entry_point_of_the_universal_runtime(symbol):
    dll = "api-ms-win-crt-heap-l1-1-0.dll"
    app = program({dll: ["malloc"]})
    dialog = f"The procedure entry point {symbol}could not be located in the dynamic link library"
    done = explain(f"{dialog} {dll}", "--host", app)
    assert done.rules == ["runtime-too-old"]
    assert "Universal C Runtime" in done.out and "_WIN32_WINNT" not in done.out


def test_an_old_universal_runtime_in_system32():
    write("sys/ucrtbase.dll", forge.dll(["malloc"]))
    done = run_json("deps", program({"ucrtbase.dll": ["newer"]}), "--system", "sys")
    assert done.rules == ["runtime-too-old"]


@pytest.mark.parametrize("more", [None, "geo_loader.py", "geo.pth"])
def test_module_with_no_code_to_add_its_folder(more):
    files = {"geo.pyd": extension("geo", {"kit.dll": ["f"]}), "geo.libs/kit.dll": forge.dll(["f"])}
    files |= {more: b"import os"} if more else {}
    info = pip_package(installation(Path("env")), "geo", "1.0", files)
    files |= {f"{info.name}/{path.name}": path.read_bytes() for path in info.iterdir()}
    wheel = write("geo-1.0-cp311-cp311-win_amd64.whl", packing.zipped(files))
    for arguments in (["geo", "--env", "env"], [wheel], [snapshot(wheel)]):
        done = run_json("deps", *arguments)
        assert done.rules == ([] if more else ["not-on-search-path"])
        assert more or "no Python code" in done.out


def test_a_module_in_another_distributions_package_has_code_before_it():
    root = installation(Path("env"))
    pip_package(
        root,
        "base",
        "1",
        {
            "base/__init__.py": "",
        },
    )
    pip_package(
        root,
        "more",
        "1",
        {
            "base/more.pyd": extension("more", {"kit.dll": ["f"]}),
            "base/lib/kit.dll": forge.dll(["f"]),
        },
    )
    assert run_json("deps", "--env", root).rules == []


@pytest.mark.parametrize(
    ("dll", "symbols", "rule", "key"),
    [
        ("kit.dll", ["f", "g", "h"], "shadowed-dll", "shadowed-dll|kit.dll"),
        ("kit.dll", ["f", "g", "h"], "import-not-found", "import-not-found|kit.dll|x64"),
        (
            "msvcp140.dll",
            ["_Thrd_id", "_Thrd_join", "_Thrd_yield"],
            "runtime-too-old",
            "runtime-too-old|msvcp140.dll|exports",
        ),
    ],
)
def test_one_stale_dll_is_one_finding(dll, symbols, rule, key):
    root = installation(Path("env"))
    write(root / dll, forge.dll(["old"]))
    files = {f"kit/m{n}.pyd": extension("m", {dll: [name]}) for n, name in enumerate(symbols)}
    if rule == "shadowed-dll":
        files[f"kit/libs/{dll}"] = forge.dll(symbols)
    pip_package(root, "kit", "1", {"kit/__init__.py": "", **files})
    assert run("deps", "--env", root).out.count("\nFAIL ") == 1
    (finding,) = run_json("deps", "--env", root).json["findings"]
    assert (finding["rule"], finding["key"], finding["symbols"]) == (rule, key, symbols)
    assert "m0.pyd, m1.pyd and m2.pyd" in finding["message"]

    def exit_code(waived):
        write("w.toml", f'schema = 1\n[[waive]]\nreason = "known"\nkeys = {json.dumps(waived)}')
        return run("deps", "--env", root, "-m", "w.toml").code

    of_each = [key.replace(dll, f"{dll}|m{n}.pyd") for n in range(3)]
    assert [exit_code([key]), exit_code(of_each), exit_code(of_each[:2])] == [0, 0, 1]

"""On generated layouts, `deps` names the very files that Wine's loader takes.

Left out, since Wine would be no witness for Windows:
- KnownDLLs that a process does not start with. Wine 8 has no such list, and goes by its own
  load order.
- A missing export, for which Wine makes a stub, and the error code for another machine's DLL.
- A copy for ARM64, at which Wine stops searching. One for x86 it passes over.
- One name in two folders added by `os.add_dll_directory`, whose order Windows leaves open.
Left out, since only running a package tells: a folder of its own that it does not add, and a
DLL that it loads by path.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import dllaudit
from dllaudit.audit.loader.search_order import Outcome, Source
from dllaudit.inputs.files.file import OPENED
from tests.support import forge
from tests.support.environments import SITE, pip_package, put
from tests.support.layouts import FUNCTION, INTERPRETERS_DLLS, KNOWN_DLLS, NAMES, Layout
from tests.support.real_environments import bare, linked_copy, scratch_folder
from tests.support.toolchain import compile_text, tool, wine, wine_settings

pytestmark = pytest.mark.toolchain

HOST = """
USE void* LoadLibraryA(const char*);
USE void ExitProcess(unsigned);
void start(void) { ExitProcess(!LoadLibraryA("..\\\\plugins\\\\plugin.dll")); }
"""
# A forged module has no code to run. Python looks for this function once all is loaded.
LOADED_BY_PYTHON = "does not define module export function"
CONDAS_FOLDERS = ("Library/bin", "Library/mingw-w64/bin", "Library/usr/bin", "Scripts", "bin")
ADDS_ITS_FOLDER = "import os\nfolder = os.add_dll_directory(os.path.join(__path__[0], 'libs'))\n"


class Machine:
    """A Wine prefix whose System32 may be written to, with three folders on PATH."""

    def __init__(self, root):
        self.root = root
        self.settings = wine_settings("-all,err+module,+loaddll")
        wine("cmd", "/c", "exit")
        shared = Path(self.settings["WINEPREFIX"])
        prefix = linked_copy(shared, root / "prefix", ["*.reg", "users"])
        # Wine writes these in place.
        for registry in shared.glob("*.reg"):
            shutil.copy(registry, prefix)
        self.drives = prefix / "dosdevices"
        self.system = prefix / "drive_c/windows/system32"
        self.path = [root / name for name in ("path z", "path a", "path m")]
        for folder in self.path:
            folder.mkdir()
        self.settings["WINEPREFIX"] = str(prefix)
        # Wine would prefer its own to the one beside Python.
        self.settings["WINEDLLOVERRIDES"] += ";vcruntime140=n"
        self.settings["WINEPATH"] = ";".join(f"Z:{folder}" for folder in self.path)

    def control(self, *command):
        """With no pipes, which the services that it starts would hold open."""
        nowhere = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.run(command, check=True, env=self.settings, **nowhere)

    def run(self, *command):
        options = {"env": self.settings, "cwd": self.root / "start", "input": "", "timeout": 120}
        done = tool("wine", *command, check=False, **options)
        return done.returncode, done.stderr

    def loaded(self, trace, names):
        """Wine names a built-in DLL after the file that it took it in place of."""
        paths = set()
        for drive, rest, kind in re.findall(r'Loaded L"(\w:)(.*?)" at \w+: (\w+)', trace):
            path = (self.drives / drive.lower()).resolve().joinpath(*rest.split("\\"))
            paths.add(self.system / path.name if kind == "builtin" else path)
        return {str(path).lower() for path in paths if named(path, names)}


def named(path, names):
    return os.path.basename(path).lower() in names


@pytest.fixture(scope="module")
def machine():
    with scratch_folder() as scratch:
        made = Machine(Path(scratch).resolve())
        (made.root / "start").mkdir()
        made.control("wineserver", "--persistent")
        made.control("wine", "cmd", "/c", "exit")
        yield made
        made.control("wineserver", "--kill")
        made.control("wineserver", "--wait")


def compare(machine, layout, trace, has_loaded, target, **options):
    """Returns why dllaudit's copies won, or how it failed, to show what the seeds cover."""
    OPENED.clear()
    audit = dllaudit.deps(target, path=machine.path, system=machine.system, **options)
    edges = [edge for edge in audit.graph.edges if named(edge.dll, layout.names)]
    failed = [e for e in edges if e.outcome is not Outcome.FOUND or e.source is Source.OFF_PATH]
    story = "\n".join([*map(str, layout.files), trace])
    assert has_loaded == (not failed), story
    if failed:
        first_missing = re.search(r"(?:Library|Loading library) (\S+) \(which is needed", trace)
        assert first_missing[1].lower() in {edge.dll.lower() for edge in failed}, story
        assert audit.findings, story
        return {edge.source or edge.outcome for edge in failed}
    taken = {os.path.abspath(edge.provider.path).lower() for edge in edges}
    assert taken == machine.loaded(trace, layout.names), story
    return {edge.source for edge in edges}


def hosts():
    """The bytes of a program that loads the plugin, by the DLL that it starts with."""
    compiled = compile_text("host.c", HOST)
    put(Path("kernel32.lib"), forge.lib("kernel32.dll", ["LoadLibraryA", "ExitProcess"]))
    programs = {}
    for name in (None, *NAMES):
        options = ["/entry:start", "/subsystem:console", "/nodefaultlib", "/out:host.exe"]
        if name:
            options += [put(Path("own.lib"), forge.lib(name, [FUNCTION])), f"/include:{FUNCTION}"]
        tool("lld-link-19", *options, compiled, "kernel32.lib")
        programs[name] = Path("host.exe").read_bytes()
    return programs


def test_a_program_gets_the_files_that_wine_loads(machine, here):
    programs = list(hosts().values())
    host, plugin = machine.root / "app/host.exe", machine.root / "plugins/plugin.dll"
    searched = [host.parent, machine.system, *machine.path]
    seen = set()
    for seed in range(100):
        layout = Layout(seed)
        layout.scatter([[folder] for folder in (*searched, plugin.parent)])
        imports = layout.root_imports()
        if layout.chance(0.3):
            imports |= layout.decoy(KNOWN_DLLS, [host.parent, plugin.parent])
        layout.files[host] = layout.random.choice(programs)
        layout.files[plugin] = forge.dll([FUNCTION], imports)
        layout.names.add("kernel32.dll")
        with layout.written():
            code, trace = machine.run(host)
            seen |= compare(machine, layout, trace, code == 0, [plugin], host=host)
    assert seen >= {
        Source.PROGRAM,
        Source.SYSTEM,
        Source.PATH,
        Source.OFF_PATH,
        Outcome.WRONG_MACHINE,
    }


def install_packages(root):
    """`user` requires `base`, and neither knows of `other`."""
    for name, requires in (("user", ["base"]), ("base", []), ("other", [])):
        source = "".join(f"import {required}\n" for required in requires) + ADDS_ITS_FOLDER
        info = pip_package(root, name, "1.0", {f"{name}/__init__.py": source}, requires)
        (root / SITE / name / "libs").mkdir()
        yield name, info / "RECORD"


@pytest.mark.parametrize(("kind", "seeds"), [("conda", range(40)), ("venv", range(50, 70))])
def test_python_gets_the_files_that_wine_loads(machine, kind, seeds):
    home = linked_copy(
        bare(),
        machine.root / f"{kind} home",
        ["site-packages", "include", "test", "tcl*", "tk*", "idlelib"],
    )
    root, python = home, home / "python.exe"
    if kind == "venv":
        root = machine.root / "venv"
        python = put(
            root / "Scripts/python.exe", (home / "Lib/venv/scripts/nt/python.exe").read_bytes()
        )
        put(root / "pyvenv.cfg", f"home = {home}\nversion = 3.11.9\n")
    records = dict(install_packages(root))
    site = root / SITE
    module = site / "user/native.pyd"
    added = [site / "user/libs", site / "base/libs"] * 2 + [home / path for path in CONDAS_FOLDERS]
    ignored = [*machine.path, site / "other/libs", home / "Library/lib", python.parent / "DLLs"]
    if kind == "venv":
        ignored.append(python.parent)
    seen = set()
    for seed in seeds:
        layout = Layout(seed)
        layout.scatter([[module.parent], [home], added, [machine.system], ignored])
        imports = layout.root_imports()
        if layout.chance(0.4):
            imports |= layout.decoy(KNOWN_DLLS | INTERPRETERS_DLLS, [module.parent, added[0]])
        layout.files[module] = forge.dll([FUNCTION], imports)
        for name, record in records.items():
            own = [path for path in layout.files if path.is_relative_to(site / name)]
            record.write_text("".join(f"{path.relative_to(site)},,\n" for path in own))
        with layout.written():
            _, trace = machine.run(python, "-c", "import user.native")
            has_loaded = LOADED_BY_PYTHON in trace
            assert has_loaded or "DLL load failed while importing native" in trace, trace
            seen |= compare(machine, layout, trace, has_loaded, "user.native", env=root)
    assert seen >= {Source.BESIDE, Source.PROGRAM, Source.PACKAGE, Source.SYSTEM, Source.LOADED}
    assert Source.OFF_PATH in seen

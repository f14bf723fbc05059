"""A pair for each rule."""

from tests.audit.rules.pair import CHECK, Pair, declared_as, dll, lib, logged, needs
from tests.support import forge
from tests.support.table_pairs import built

DEPS = "deps app.exe build"
APP = dll(path="app.exe", imports={"a.dll": ["f"]})
UNRESOLVED_F = "a.obj : error LNK2001: unresolved external symbol __imp_f\n"
OLD = dll("f", "g", path="old/a.dll")


def with_exports(count):
    return {"build/a.dll": lambda: forge.dll([f"f{number}" for number in range(count)])}


def packaged(name, file, contents, metadata=""):
    site = "env/Lib/site-packages"
    return {
        f"{site}/{name}/{file}": contents,
        f"{site}/{name}-1.dist-info/METADATA": f"Name: {name}\nVersion: 1\n{metadata}",
        f"{site}/{name}-1.dist-info/RECORD": f"{name}/{file},,",
    }


def waiving_g(until):
    return needs("f", "g", tail=f'[[waive]]\nsymbols = ["g"]\nreason = "porting"\nuntil = {until}')


def relaid(name, **fields):
    """A pair of tests/data/tables. The healthy twin is the old version again."""
    old, new = ({"new/kit.dll": built(name, f"{side}/kit.dll")} for side in ("old", "new"))
    return Pair("diff old new", new, old, {"old/kit.dll": old["new/kit.dll"]}, **fields)


RULES = {
    "forbidden-export": Pair(
        CHECK,
        dll("f", "zlib_inflate"),
        dll("f", "own_zlib_inflate"),
        needs("f", tail='[[forbid]]\nsymbols = ["zlib_*"]'),
    ),
    "over-budget": Pair(
        CHECK,
        dll("f", "g", "h"),
        dll("f", "g"),
        needs("f", tail='[[budget]]\ndll = "a.dll"\nmax_exports = 2'),
    ),
    # 90% of 65,535 is 58,981.5.
    "near-export-limit": Pair(
        CHECK, with_exports(58_982), with_exports(58_981), needs("f1"), exit_code=0
    ),
    "export-in-use": Pair(
        "budget build --drop g -m needs.toml", needs("g"), needs("f"), dll("f", "g")
    ),
    "stale-import-library": Pair(CHECK, lib("f", "gone"), lib("f"), dll("f") | needs("f")),
    "unsorted-names": Pair("check build", dll("g", "f", sort=False), dll("g", "f")),
    "broken-forwarder": Pair(
        CHECK,
        dll("f", ("g", "b.gone")),
        dll("f", ("g", "b.g")),
        dll("g", path="build/b.dll") | needs("f"),
        exit_code=0,
    ),
    "dll-not-found": Pair(DEPS, dll("f", path="build/b.dll"), dll("f"), APP),
    "import-not-found": Pair(DEPS, dll("unrelated"), dll("f"), APP, also=("other-version",)),
    "wrong-machine": Pair(DEPS, dll("f", machine="x86"), dll("f"), APP),
    "package-mismatch": Pair(
        "deps --env env",
        packaged("base", "a.dll", forge.dll(["unrelated"])),
        packaged("base", "a.dll", forge.dll(["f"])),
        dll(path="env/python.exe")
        | packaged("top", "_top.pyd", forge.dll(imports={"a.dll": ["f"]}), "Requires-Dist: base"),
    ),
    "runtime-too-old": Pair(
        "deps build",
        dll("f", path="build/msvcp140.dll", version=(14, 40, 1, 0)),
        dll("f", path="build/msvcp140.dll", version=(14, 42, 1, 0)),
        dll(imports={"msvcp140.dll": ["f"]}, linker=(14, 42)),
        exit_code=0,
    ),
    "flavours-mixed": Pair(
        "check build -c app.exe",
        dll("f", imports={"msvcp140d.dll": ["_Mtx_lock"]}),
        dll("f", imports={"msvcp140.dll": ["_Mtx_lock"]}),
        dll(path="app.exe", imports={"a.dll": ["f"], "msvcp140.dll": ["_Mtx_lock"]}),
        exit_code=0,
    ),
    "wrong-python": Pair(
        "deps build --host app.exe",
        dll(path="build/m.pyd", imports={"python39.dll": ["Py_Main"]}),
        dll(path="build/m.pyd", imports={"python311.dll": ["Py_Main"]}),
        dll(path="app.exe", imports={"python311.dll": ["Py_Main"]}),
    ),
    "windows-too-old": Pair(
        "deps build --windows 7",
        dll(imports={"kernel32.dll": ["CreateFile2"]}),
        dll(imports={"kernel32.dll": ["CreateFileW"]}),
    ),
    "wrong-macro": declared_as("B_API int f();", also=("not-defined",)),
    "shadowed-dll": Pair(
        "deps app/app.exe --path libs",
        dll("g", path="app/a.dll"),
        dll("f", path="app/a.dll"),
        dll("f", path="libs/a.dll") | dll(path="app/app.exe", imports={"a.dll": ["f"]}),
    ),
    "not-on-search-path": Pair(
        "deps app/app.exe libs --host app/app.exe",
        {},
        dll("f", path="app/a.dll"),
        dll("f", path="libs/a.dll") | dll(path="app/app.exe", imports={"a.dll": ["f"]}),
        exit_code=0,
    ),
    "unreadable-file": Pair(
        CHECK,
        {"build/b.dll": forge.dll(["g"])[:600]},
        dll("g", path="build/b.dll"),
        dll("f") | needs("f"),
        exit_code=0,
    ),
    "waiver-expired": Pair(
        CHECK, waiving_g("2001-01-01"), waiving_g("2999-01-01"), dll("f"), also=("missing",)
    ),
    "waiver-unused": Pair(CHECK, dll("f", "g"), dll("f"), waiving_g("2999-01-01"), exit_code=0),
    "duplicate-definition": logged(
        "b.obj : error LNK2005: g already defined in a.obj",
        "b.obj : warning LNK4006: g already defined in a.obj; second definition ignored",
    ),
    "library-not-found": logged(
        "LINK : fatal error LNK1181: cannot open input file 'b.lib'",
        "   Creating library b.lib and object b.exp",
    ),
    "output-locked": logged(
        "LINK : fatal error LNK1104: cannot open file 'app.exe'",
        "LINK : app.exe not found or not built by the last incremental link; performing full link",
    ),
    "invalid-link-input": logged(
        "a.dll : fatal error LNK1107: invalid or corrupt file: cannot read at 0x2F8",
        "a.obj : warning LNK4221: This object file does not define any public symbols",
    ),
    "settings-differ": logged(
        "b.obj : error LNK2038: mismatch detected for 'k': "
        "value '1' doesn't match value '2' in a.obj",
        "LINK : warning LNK4075: ignoring '/INCREMENTAL' due to '/OPT:ICF' specification",
    ),
    "link-failed": logged(
        "LINK : fatal error LNK1561: entry point must be defined",
        "LINK : warning LNK4031: no subsystem specified; CONSOLE assumed",
    ),
    "imported-locally": logged(
        "LINK : warning LNK4286: symbol 'g' defined in 'b.obj' is imported by 'a.obj'\n"
        "a.exe : error LNK1218: warning treated as error; no output file generated",
        "LINK : warning LNK4199: /DELAYLOAD:b.dll ignored; no imports found from b.dll",
    ),
    "load-unexplained": logged("a.dll: exit code 0xC0000142", "a.dll: exit code 0"),
    "undefined-export": logged(
        "a.exp : error LNK2001: unresolved external symbol g",
        "a.obj : warning LNK4197: export 'g' specified multiple times; using first specification",
    ),
    "removed": Pair(
        "diff old new", dll("f", path="new/a.dll"), dll("f", "g", "h", path="new/a.dll"), OLD
    ),
    "virtual-moved": relaid("swapped"),
    "virtuals-changed": relaid("pure_removed"),
    "bases-changed": relaid("bases_swapped"),
    "size-changed": relaid("grown"),
    "added": Pair("diff old build --allow patch", dll("f", "g", "h"), dll("f", "g"), OLD),
    "machine-dropped": Pair(
        "release build --previous old --allow minor",
        dll("f", "g", path="old/x86/a.dll", machine="x86"),
        dll(path="old/x86/setup.exe", machine="x86"),
        OLD | dll("f", "g"),
    ),
    "bump-too-small": Pair(
        "release build --previous old --allow major",
        dll("f", version=(1, 3, 0, 0)),
        dll("f", version=(2, 0, 0, 0)),
        dll("f", "g", path="old/a.dll", version=(1, 2, 0, 0)),
        exit_code=0,
    ),
    "public-unused": Pair(
        "diff old build -m public.toml",
        {"public.toml": '[public]\ninclude = ["f", "goe::*"]'},
        {"public.toml": '[public]\ninclude = ["f", "g*"]'},
        OLD | dll("f", "g"),
        exit_code=0,
    ),
    "headers-mismatch": Pair(
        "diff old build --old-headers include",
        {"include/a.h": "int unrelated(void);"},
        {"include/a.h": "int f(void), g(void);"},
        OLD | dll("f", "g"),
        exit_code=0,
    ),
    "new-dependency": Pair(
        "release build --previous old --assume vendor.dll",
        dll("f", "g", imports={"vendor.dll": ["v"]}),
        dll("f", "g", imports={"kernel32.dll": ["Sleep"]}),
        OLD,
        exit_code=0,
    ),
    "artifacts-differ": Pair(
        "release build other",
        dll("f", path="other/a.dll"),
        dll("f", "g", path="other/a.dll"),
        dll("f", "g"),
    ),
    "log-cut-off": Pair(
        "check build -c link.log",
        {"link.log": f"{UNRESOLVED_F}a.exe : fatal error LNK1120: 2 unresolved externals"},
        {"link.log": f"{UNRESOLVED_F}a.exe : fatal error LNK1120: 1 unresolved externals"},
        dll("f"),
    ),
    "no-declaration-exported": Pair(
        "check build --headers include",
        dll(),
        dll("f"),
        {"include/a.h": "__declspec(dllimport) int f();"},
        also=("not-defined",),
    ),
    "nothing-checked": Pair(
        f"{CHECK} --assume b.dll", needs("f", dll="b.dll"), needs("f"), dll("f")
    ),
}

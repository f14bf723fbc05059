"""A pair for each cause, and for each status that can stand without one."""

from tests.audit.rules.pair import CHECK, Pair, declared_as, dll, exported_as, lib, logged, needs
from tests.support import forge
from tests.support.forge import DATA

F_OF_INT = "?f@@YAXH@Z"
METHOD = "?f@Box@@QEAAXXZ"


def lacking(name):
    """No DLL is said to owe the name, so it goes by what it is."""
    return Pair(CHECK, dll("g"), dll(name), needs(name, dll=None))


STATUSES = {
    "moved": Pair(
        CHECK,
        dll("g") | dll("f", path="build/b.dll"),
        dll("f") | dll("g", path="build/b.dll"),
        needs("f"),
    ),
    "unlinkable": Pair(CHECK, lib("g"), lib("f", "g"), dll("f", "g") | needs("f")),
    "missing": exported_as("unrelated", "f"),
    "unchecked": Pair(CHECK, {}, dll("f"), dll("g", path="build/b.dll") | needs("f")),
}

CAUSES = {
    "type-changed": exported_as("?f@@YAXN@Z", F_OF_INT),
    "parameters-changed": exported_as("?f@@YAXHH@Z", F_OF_INT),
    "qualifier-changed": exported_as("?f@Box@@QEBAXXZ", METHOD),
    "access-changed": exported_as("?f@Box@@AEAAXXZ", METHOD),
    "calling-convention": exported_as("?f@@YGXH@Z", F_OF_INT, machine="x86"),
    "class-vs-struct": exported_as("?f@@YAXUBox@@@Z", "?f@@YAXVBox@@@Z"),
    "wchar-t": exported_as("?f@@YAXPEBG@Z", "?f@@YAXPEB_W@Z"),
    "namespace-moved": exported_as("?area@v2@geo@@YAXH@Z", "?area@geo@@YAXH@Z"),
    "moved-to-base": Pair(
        CHECK,
        dll("?f@BoxBase@@QEAAXXZ", "?g@Box@@QEAAXXZ"),
        dll(METHOD, "?g@Box@@QEAAXXZ"),
        needs(METHOD),
    ),
    "inherited-constructor": Pair(
        CHECK,
        dll("??0Error@@QEAA@H@Z", "??1IoError@@QEAA@XZ"),
        dll("??0Error@@QEAA@H@Z", "??1IoError@@QEAA@XZ", "??0IoError@@QEAA@H@Z"),
        needs("??0IoError@@QEAA@H@Z"),
    ),
    "not-instantiated": exported_as("??$f@N@@YAXN@Z", "??$f@H@@YAXH@Z"),
    "extern-c": exported_as("f", F_OF_INT),
    "decoration": exported_as("_f@4", "_f@8", machine="x86"),
    "other-compiler": exported_as("_Z1fi", F_OF_INT),
    "wrong-machine": Pair(
        CHECK, dll("f", machine="arm64"), dll("f"), needs("f", top='machine = "x64"')
    ),
    "needs-dllimport": Pair(
        "check build -c app.obj",
        {"app.obj": forge.obj(undefined=["?count@@3HA"])},
        {"app.obj": forge.obj(undefined=["__imp_?count@@3HA"])},
        dll(("?count@@3HA", DATA)) | lib(("?count@@3HA", DATA)),
    ),
    "static-library": Pair(
        CHECK,
        dll("g"),
        dll("g", F_OF_INT),
        {"build/static.lib": forge.archive([(forge.obj([F_OF_INT]), [F_OF_INT])])}
        | needs(F_OF_INT),
    ),
    "not-on-link-line": logged(
        "app.obj : error LNK2019: unresolved external symbol __imp_f referenced in function main",
        "LINK : warning LNK4217: symbol 'f' defined in 'a.obj' is imported by 'app.obj'",
    ),
    "ordinal-shifted": Pair(
        "diff old new -c app.exe",
        dll("added", "f", path="new/a.dll"),
        dll("f", "added", path="new/a.dll"),
        dll("f", path="old/a.dll") | dll(path="app.exe", imports={"a.dll": [1]}),
    ),
    "other-version": Pair(
        "check build -c app.exe", dll("g"), dll("f"), dll(path="app.exe", imports={"a.dll": ["f"]})
    ),
    "sdk-library": lacking("PathFileExistsW"),
    "toolset-too-old": lacking("__std_max_f"),
    "old-runtime": lacking("__iob_func"),
    "debug-release": exported_as("?f@@YAXVBox@@@Z", "?f@@YAXVBox@debug_build_guard@@@Z"),
    "moc-not-run": lacking("?qt_metacast@Box@@UEAAPEAXPEBD@Z"),
    "windows-macro": exported_as("?GetObject@Box@@QEAAXXZ", "?GetObjectW@Box@@QEAAXXZ"),
    "entry-point": lacking("WinMain"),
    "not-defined": declared_as("A_API int f();"),
    "not-annotated": declared_as("int f();"),
    "not-listed": Pair(
        f"{CHECK} --headers include",
        dll("g"),
        dll("f", "g"),
        needs("f") | {"include/a.h": "int f(), g();"},
    ),
    "inline": declared_as("inline int f() { return 1; }"),
}

"""The catalogue of statuses, causes and rules. It feeds `rules`, the reports and the docs."""

from typing import Literal, NamedTuple

Kind = Literal["status", "cause", "rule"]


class Rule(NamedTuple):
    id: str
    kind: Kind
    meaning: str
    advice: str


_REBUILD = "Rebuild the consumer against this build's headers"

_STATUSES = {
    "ok": (
        "Exported, and offered by the import library where that is among the inputs.",
        "Nothing needs doing.",
    ),
    "changed": (
        "The qualified name is exported, but not in this form.",
        f"{_REBUILD}, or export the old form as well.",
    ),
    "moved": (
        "Exported, but by another DLL than the one named.",
        "Link the consumer against the new DLL's import library. To keep built consumers "
        "loading, leave a forwarder in the old DLL.",
    ),
    "unlinkable": (
        "The DLL and its import library disagree about the symbol.",
        "Ship the import library that was linked together with this DLL, and take PRIVATE off "
        "the symbol if a .def file has it.",
    ),
    "missing": (
        "Not exported.",
        "Put the library's export macro on the declaration. If it was removed on purpose, port "
        "the consumer or waive the entry.",
    ),
    "unchecked": (
        "Its DLL is not among the inputs, or could not be read.",
        "Add the DLL to the build's paths, or vouch for it with `--assume`.",
    ),
}

_CAUSES = {
    "type-changed": (
        "A type in the signature was replaced, which changes the linker name.",
        f"{_REBUILD}. To keep built consumers loading, export the old signature as well.",
    ),
    "parameters-changed": (
        "Parameters were added, removed or reordered. Default arguments count too.",
        f"{_REBUILD}, or keep the old signature as an overload that calls the new one.",
    ),
    "qualifier-changed": (
        "A `const`, `volatile`, `&`, `static` or `virtual` came or went.",
        f"{_REBUILD}, or export the old signature as well.",
    ),
    "access-changed": (
        "MSVC puts `public`, `protected` or `private` into a member's linker name.",
        f"{_REBUILD}, with no `#define private public`, or restore the member's access.",
    ),
    "calling-convention": (
        "The two sides were compiled with different calling conventions.",
        "State the library's convention in the declaration, or match its /Gd, /Gz, /Gr or /Gv.",
    ),
    "class-vs-struct": (
        "One side declares a type as `class` and the other as `struct`. MSVC encodes which.",
        "Make every forward declaration use the keyword of the type's definition.",
    ),
    "wchar-t": (
        "One side was compiled with /Zc:wchar_t-, which makes `wchar_t` an `unsigned short`.",
        "Compile both sides with the same /Zc:wchar_t setting.",
    ),
    "namespace-moved": (
        "The same name and signature is exported from another scope. That it moved is a guess.",
        f"{_REBUILD}, using the new qualified name.",
    ),
    "not-instantiated": (
        "The template is exported for other arguments only.",
        "Use an exported instantiation, or instantiate and export this one in the library.",
    ),
    "extern-c": (
        "One side has C linkage and the other C++.",
        'Give the declaration the same linkage on both sides, with `extern "C"` in the header.',
    ),
    "decoration": (
        "An x86 C name is decorated differently: `f`, `_f@8`, `@f@8` or `f@@8`.",
        "Declare the calling convention and parameters as the library does, and link the import "
        "library that came with the DLL.",
    ),
    "other-compiler": (
        "One side was built by MSVC and the other by GCC or MinGW, whose C++ names never match.",
        'Build both sides with the same compiler, or go through an `extern "C"` interface.',
    ),
    "wrong-machine": (
        "The two sides are built for different processors.",
        "Use the build for the consumer's machine, or build the consumer for the library's.",
    ),
    "needs-dllimport": (
        "The symbol is exported as data, which an import library offers only as `__imp_name`.",
        "Declare it with `__declspec(dllimport)` in the consumer, normally through the library's "
        "export macro.",
    ),
    "static-library": (
        "A static library defines the symbol, and no DLL exports it.",
        "Link that static library, and declare the symbol without `dllimport`.",
    ),
    "not-on-link-line": (
        "The build exports the symbol, so the linker was probably not given its import library.",
        "Add the import library to the consumer's link line.",
    ),
    "ordinal-shifted": (
        "An ordinal that something imports now stands for another export, or for none.",
        "Pin the ordinal in a .def file, as in `name @12`, or link its users again.",
    ),
    "not-defined": (
        "The declaration is annotated, or its class is exported, and still there is no export.",
        "Define it in a source file that is compiled into the DLL. If it was removed or made "
        "inline, rebuild the consumer.",
    ),
    "not-annotated": (
        "The header declares the symbol without the export macro.",
        "Add the export macro to the declaration. `dllaudit fix` writes the patch.",
    ),
    "inline": (
        "The header defines it, so it needs no export.",
        f"{_REBUILD}. In C, make the definition `static inline`.",
    ),
}

# Those that a header can settle.
SOURCE_CAUSES = ("not-annotated", "not-defined", "inline")

_RULES = {
    "forbidden-export": (
        "A DLL exports something that a manifest forbids.",
        "Take the export macro off, or build the bundled code with its own macro empty.",
    ),
    "over-budget": (
        "A DLL has more exports than its budget allows, or than the 65,535 that Windows does.",
        "Run `dllaudit budget` to see what fills the DLL and what is cheap to drop.",
    ),
    "near-export-limit": (
        "A DLL has used 90% of its 65,535 exports. Past that number its link fails with LNK1189.",
        "Run `dllaudit budget` to see what fills the DLL and what is cheap to drop.",
    ),
    "stale-import-library": (
        "An import library does not match its DLL, so consumers link and then fail to load.",
        "Ship the import library that was linked together with this DLL.",
    ),
    "unsorted-names": (
        "A DLL's name table is out of order, so the loader misses names that are there.",
        "Link the DLL again, and check any tool that edits it afterwards.",
    ),
    "broken-forwarder": (
        "An export forwards to something that does not exist.",
        "Export the target, or correct the forwarder in the .def file.",
    ),
    "dll-not-found": (
        "A DLL is needed and is not among the inputs. On loading this is WinError 126.",
        "Ship the DLL or add it to the paths. If something else installs it, use `--assume`.",
    ),
    "import-not-found": (
        "A binary imports a symbol that its DLL does not export. This is WinError 127.",
        "Ship the version of the DLL that the binary was linked against, or rebuild the binary.",
    ),
    "wrong-machine": (
        "Files that must work together are for different processors: WinError 193, or LNK1112.",
        "Use files that are all built for one machine.",
    ),
    "wrong-macro": (
        "A declaration carries another DLL's export macro, so its own DLL sees it as an import.",
        "Replace the macro with that of the DLL which defines the symbol.",
    ),
    "unreadable-file": (
        "A file in a folder or wheel is damaged. Whatever needs it is unchecked.",
        "Build or download the file again.",
    ),
    "waiver-expired": (
        "A waiver is past its `until` date, and no longer applies.",
        "Fix what it covered, or set a new date.",
    ),
    "waiver-unused": ("A waiver covers nothing that fails.", "Remove it from the manifest."),
    "duplicate-definition": (
        "Several objects define one symbol (LNK2005), as when a header defines a function.",
        "If a header defines it, make it `inline` or `static`, or move it to one source file.",
    ),
    "undefined-export": (
        "A .def file or an /EXPORT option names a symbol that the DLL does not define.",
        "Define the symbol, correct its spelling, or take it off the list of exports.",
    ),
    "removed": (
        "The old build exports a name that the new one does not, in any form.",
        "Export it again, or announce the break. With -m or -c, only what consumers use fails.",
    ),
    "new-dependency": (
        "A release needs an outside DLL that the previous release did not.",
        "Ship the DLL or drop the dependency. If users are known to have it, use `--assume`.",
    ),
    "artifacts-differ": (
        "Two artifacts of one release hold the same DLL with different exports or dependencies.",
        "Build all artifacts from one commit, with the same options.",
    ),
    "nothing-checked": (
        "The audit had nothing to hold against the build, so a pass would mean nothing.",
        "Give the DLLs that the consumer uses, and assume only the others.",
    ),
}

_KINDS: list[tuple[Kind, dict[str, tuple[str, str]]]] = [
    ("status", _STATUSES),
    ("cause", _CAUSES),
    ("rule", _RULES),
]
CATALOGUE = [Rule(name, kind, *texts) for kind, table in _KINDS for name, texts in table.items()]
_BY_ID = {rule.id: rule for rule in CATALOGUE}
_CAUSE_BY_ID = {rule.id: rule for rule in CATALOGUE if rule.kind == "cause"}


def rule(name: str) -> Rule:
    """A status or a finding's rule."""
    return _BY_ID[name]


def cause(name: str) -> Rule:
    """`wrong-machine` is both a cause and a rule, with a text for each."""
    return _CAUSE_BY_ID[name]

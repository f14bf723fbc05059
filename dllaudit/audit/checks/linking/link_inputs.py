"""Files and options that the linker could not open, read or take."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from dllaudit.audit.checks.linking.log import if_only_warnings, skipped_libraries
from dllaudit.audit.problem import Problem
from dllaudit.audit.rules import Rule
from dllaudit.grouping import grouped
from dllaudit.inputs.files.file import IMAGE_SUFFIXES, OBJECT_SUFFIXES
from dllaudit.model.build import Build
from dllaudit.model.messages import Failure
from dllaudit.model.module import Module
from dllaudit.model.needs import Location
from dllaudit.model.paths import base_name
from dllaudit.names.library_names import name_differences, stem_of
from dllaudit.prose import Message, Text, command, joined
from dllaudit.windows.linker import KnownFile, known_file, known_gnu_library

# How the names of two libraries can differ: what it is called, and what to mind.
_DIFFERENCES = {
    "prefix": ("a `lib` prefix", ""),
    "toolset": ("its toolset", "A static library needs a linker at least as new as its compiler."),
    "machine": ("its machine", "It links only into a program for that machine."),
    "runtime": ("its runtime or threading tag", "Its /MD or /MT setting must be yours."),
    "debug": ("a debug suffix", "Debug and Release do not mix: build both in one configuration."),
    "static": ("a suffix for static linking", "A static library needs its headers' static macro."),
    "shared": ("a suffix for a DLL", ""),
    "version": ("its version", "The headers must be of that version too."),
}
_OPENINGS = {
    Rule.LIBRARY_NOT_FOUND: "the linker cannot open {subject}",
    Rule.INVALID_LINK_INPUT: "the linker cannot read {subject}",
}
_OUTPUTS = (*IMAGE_SUFFIXES, ".pdb", ".ilk", ".map", ".scr", ".sys", ".node")
# What gets onto a link line by mistake: its extensions, what it is, and what to do.
_NO_LINK_INPUTS = (
    (
        (".h", ".hpp", ".hxx", ".c", ".cc", ".cpp", ".cxx", ".cu", ".rc", ".asm"),
        "a source file",
        "Compile or include it, and take it out of the linker's inputs.",
    ),
    ((".def",), "a list of exports", "Pass it as `/DEF:file`."),
    ((".so", ".dylib"), "a library for another system", "Get the library's build for Windows."),
    ((".pdb", ".manifest"), "no library", "Take it out of the linker's inputs."),
)
# A pattern for the option without its / or -, what it is, and what to do. The first that fits wins.
_MEANINGS = (
    (
        r"M[DT]d?|EH\w+|O[12bdistxy]\w?|Z[7iIc].*|W[0-4]|G[FLRSy]-?|std:.*|bigobj|utf-8|openmp.*",
        "an option of the compiler",
        "Pass it when compiling, and take it off the link line.",
    ),
    (
        r"L(?!IBPATH|ibpath).*[/\\].*",
        "GCC's way to name a folder",
        "Write `/LIBPATH:dir`. pkg-config does so with `--msvc-syntax`.",
    ),
    (
        r"Wl,.*|-.+|f[a-zA-Z-]+|m(?:32|64|windows)|pthread|shared|static.*|rdynamic|std=.*|[gs]",
        "an option for GCC",
        "Leave it out for MSVC.",
    ),
)
_FOR_ELF = re.compile(
    r"z|-?(?:Bsymbolic|soname|rpath|version-script|no-undefined|(?:no-)?as-needed|export-dynamic"
    r"|hash-style|(?:en|dis)able-new-dtags|dynamic-list|(?:no-)?allow-shlib-undefined|dead_strip"
    r"|install_name|framework|(?:no-)?pie\b).*"
)
_OTHERWISE = (
    "misspelled, incomplete, or meant for another tool or version",
    "Correct it, or take it off the link line.",
)


class WantedFile(NamedTuple):
    """A file that the linker looked for."""

    # As the linker was given it. For `-lname`, only the name.
    path: str
    is_gnu: bool
    is_searched_by_stem: bool = False

    @property
    def name(self) -> str:
        return base_name(self.path)

    @property
    def spellings(self) -> list[str]:
        name = self.name.lower()
        if not self.is_searched_by_stem:
            return [name]
        return [f"{lib}{name}{end}" for lib in ("lib", "") for end in (".dll.a", ".a", ".lib")]


class Lead(NamedTuple):
    """A clause about the inputs, and what to do about it."""

    finding: Text
    remedy: Text = ""


def file_problems(failures: list[Failure], path: str, build: Build) -> Iterator[Problem]:
    """Report the files that the linker could not open or read, once for each reason."""
    groups: dict[tuple[Rule, Lead], list[Failure]] = defaultdict(list)
    skipped = {name.lower() for name in skipped_libraries(failures)}
    for failure in failures:
        if failure.kind == "invalid-file":
            lead = _why_invalid(base_name(failure.subject), build)
            groups[Rule.INVALID_LINK_INPUT, lead].append(failure)
        # GNU ld "cannot find" a library of which it found only a copy for another machine.
        elif failure.kind == "cannot-open" and skipped.isdisjoint(_wanted_by(failure).spellings):
            groups[_why_unopened(failure, build)].append(failure)
    for (rule, lead), (first, *others) in groups.items():
        rest = tuple({each.subject: None for each in others if each.subject != first.subject})
        also = Message("The same goes for {rest}", rest=rest) if rest else ""
        yield Problem(
            rule,
            joined(Message(_OPENINGS.get(rule, "")), lead.finding, also, by=". "),
            subject=first.subject,
            location=Location(path, first.line),
            remedy=lead.remedy,
        )


def _why_unopened(failure: Failure, build: Build) -> tuple[Rule, Lead]:
    wanted = _wanted_by(failure)
    if failure.is_output:
        return Rule.OUTPUT_LOCKED, Lead(Message("the linker cannot write its output, {subject}"))
    if failure.code == "LNK1104" and wanted.name.lower().endswith(_OUTPUTS):
        finding = Message("{subject} is probably the link's own output, and cannot be written")
        return Rule.OUTPUT_LOCKED, Lead(finding)
    known = _known(wanted)
    if wanted.name.lower().endswith(".dll") and not known:
        lead = _in_place_of_dll(wanted.name, build)
    elif exact := _exact_lead(wanted, build):
        lead = exact
    elif known:
        near = _nearest_lead(wanted, build)
        finding = Message("It is {what}", what=known.what)
        lead = Lead(joined(finding, near.finding if near else "", by=". "), known.advice)
    elif failure.compile_error:
        wording = "The compiler failed at line {line} of the log, so it was probably never built"
        finding = Message(wording, line=str(failure.compile_error))
        lead = Lead(finding, "Mend that error first, and build again.")
    else:
        lead = _nearest_lead(wanted, build) or _without_evidence(wanted, build)
    return Rule.LIBRARY_NOT_FOUND, lead


def _lead(finding: str, remedy: str, **facts: object) -> Lead:
    return Lead(Message(finding, **facts), Message(remedy, **facts))


def _folder_of(path: str) -> str:
    return path[: -len(base_name(path))].rstrip("/\\") or "."


def _libraries_of(build: Build) -> dict[str, str]:
    """Map the path of each library and object to its machine, if that is known at no cost."""
    imports = {lib.path: lib.table.machine for m in build.modules for lib in m.libraries}
    return {library.path: "" for library in build.static_libraries} | imports


def _exact_lead(wanted: WantedFile, build: Build) -> Lead | None:
    machines = _libraries_of(build)
    paths = [path for path in machines if base_name(path).lower() in wanted.spellings]
    if not paths:
        return None
    places = [f"{path} ({machines[path]})" if machines[path] else path for path in paths]
    folder = _folder_of(paths[0]) if len(paths) == 1 else "DIR"
    flag = "-L" if wanted.is_gnu else "/LIBPATH:"
    option = command(flag + "{}", folder) or f"`{flag}`"
    if wanted.path != wanted.name or stem_of(wanted.name) + ".obj" == wanted.name:
        remedy = "Correct the path that the linker is given. If the build makes it, make it first."
    else:
        remedy = "Add its folder with {option}, or give the linker its full path."
    if not folder.isascii():
        remedy += (
            " If it is given already, see that the letters outside ASCII survive: a response file "
            "needs UTF-16 or a byte order mark."
        )
    if len(paths) > 1:
        remedy += " Take the copy for your machine and configuration."
    return _lead("It is at {places}", remedy, places=tuple(places), option=option)


def _nearest_lead(wanted: WantedFile, build: Build) -> Lead | None:
    """Find the file of the nearest name. In a tie, a library comes before a DLL."""
    ranked = sorted(_leads(wanted, build), key=lambda pair: pair[0])
    return ranked[0][1] if ranked else None


def _leads(wanted: WantedFile, build: Build) -> Iterator[tuple[int, Lead]]:
    objects = {library.path for library in build.static_libraries if library.is_object}
    for path, machine in _libraries_of(build).items():
        kinds = None if path in objects else _differences(wanted, base_name(path))
        if kinds is not None:
            yield len(kinds), _other_library(wanted, path, bool(machine), kinds)
    for module in build.modules:
        kinds = None if module.libraries else _differences(wanted, module.name)
        if kinds is not None and (module.exports or not kinds):
            yield len(kinds), _dll_without_library(module, wanted.is_gnu)


def _differences(wanted: WantedFile, name: str) -> list[str] | None:
    kinds = name_differences(wanted.name, name)
    if kinds and (wanted.is_searched_by_stem or name.lower().endswith(".a")):
        return [kind for kind in kinds if kind != "prefix"]
    return kinds


def _other_library(wanted: WantedFile, path: str, is_import: bool, kinds: list[str]) -> Lead:
    name = base_name(path)
    finding, remedy = "The nearest is {path}", "Link {name} in its place, by its full path."
    if kinds:
        finding += ", which differs in {differences}"
        remedy = "Build or install the variant that is asked for, or link {name} in its place."
    if name.lower().endswith(".a") and not wanted.is_gnu:
        finding += ". That is how MinGW names {kind} library"
        remedy += " If GCC built it, that serves C functions only: for C++, get a build for MSVC."
    elif wanted.name.lower().endswith(".obj"):
        remedy += " The linker adds `.obj` to a name that has no extension."
    return _lead(
        finding,
        " ".join(filter(None, [remedy, *(_DIFFERENCES[kind][1] for kind in kinds)])),
        path=path,
        name=name,
        differences=tuple(_DIFFERENCES[kind][0] for kind in kinds),
        kind="an import" if is_import else "a static",
    )


def _dll_without_library(module: Module, is_gnu: bool = False) -> Lead:
    if not module.exports:
        return _lead(
            "{path} exports nothing, so the linker wrote no import library for it",
            "Mark its API with `__declspec(dllexport)`, list it in a .def file, or set CMake's "
            "`WINDOWS_EXPORT_ALL_SYMBOLS`. Or build it as a static library.",
            path=module.path,
        )
    stem = stem_of(module.name)
    listed = f"{stem}.def"
    if is_gnu:
        make = command("dlltool -d {} -l {}", listed, f"lib{stem.removeprefix('lib')}.dll.a")
    else:
        make = command("lib /def:{} /machine:{} /out:{}", listed, module.machine, f"{stem}.lib")
    return _lead(
        "{path} is there, with no import library",
        "Get the import library from the DLL's build or development package. Or make one: "
        "list its exports with {write}, then run {make}.",
        path=module.path,
        write=command("dllaudit def {} -o {}", module.path, listed) or "`dllaudit def`",
        make=make or ("`dlltool` on that" if is_gnu else "`lib` on that"),
    )


def _wanted_by(failure: Failure) -> WantedFile:
    path = failure.subject
    if path.startswith("-l:"):
        return WantedFile(path.removeprefix("-l:"), is_gnu=True)
    if path.startswith("-l") and not failure.code and not path.endswith((".obj", ".lib")):
        return WantedFile(path.removeprefix("-l"), is_gnu=True, is_searched_by_stem=True)
    return WantedFile(path, is_gnu=failure.linker == "gnu")


def _known(wanted: WantedFile) -> KnownFile | None:
    if wanted.is_searched_by_stem:
        return known_gnu_library(wanted.name)
    return known_file(wanted.path)


def _without_evidence(wanted: WantedFile, build: Build) -> Lead:
    if damaged := [f for f in build.unreadable if base_name(f.path).lower() in wanted.spellings]:
        return _lead("It is at {file.path}, but {file.reason}", "Get it again.", file=damaged[0])
    if wanted.name.lower().endswith(OBJECT_SUFFIXES):
        return Lead(
            "Either its source did not compile, or it is no object: the linker adds `.obj` to any "
            "word that has no extension",
            "Look for an earlier error of the compiler. Otherwise find the word among the linker's "
            "inputs: add `.lib` to a library, `/LIBPATH:` to a folder, and quotes to a path with "
            "spaces.",
        )
    flag = "-L" if wanted.is_gnu else "/LIBPATH:"
    remedy = (
        "Install or build the library, and add its folder with `{flag}`. If this build makes it, "
        "look for an earlier error, and see that its DLL exports something: one that does not "
        "gets no import library."
    )
    if build.label:
        return _lead(
            "Nothing in {build} has that name or one like it", remedy, build=build.label, flag=flag
        )
    remedy += " Give its folder as BUILD."
    return _lead("No folder was given to look for it in", remedy, flag=flag)


def _in_place_of_dll(name: str, build: Build) -> Lead:
    finding = "The linker takes a DLL's import library, not the DLL"
    modules = build.by_name.get(name.lower(), [])
    if libraries := [library.path for module in modules for library in module.libraries]:
        return _lead(finding, "Link {library} in its place.", library=libraries[0])
    if modules:
        lead = _dll_without_library(modules[0])
        return Lead(joined(finding, lead.finding, by=". "), lead.remedy)
    remedy = "Link {stem}.lib in its place. In CMake, that is the `IMPORTED_IMPLIB`."
    return _lead(finding, remedy, stem=stem_of(name))


def _why_invalid(name: str, build: Build) -> Lead:
    lower = name.lower()
    for file in build.unreadable:
        if base_name(file.path).lower() == lower:
            return _lead(
                "See {file.path}: {file.reason}", "Build or download the file again.", file=file
            )
    if lower.endswith(IMAGE_SUFFIXES):
        return _in_place_of_dll(name, build)
    if any(module.image for module in build.by_name.get(lower, [])):
        return Lead("It is a DLL under a library's name", "Link the DLL's import library.")
    for extensions, what, remedy in _NO_LINK_INPUTS:
        if lower.endswith(extensions):
            return _lead("It is {what}", remedy, what=what)
    return Lead(
        "It may be cut short, a Git LFS pointer, or made for another system or with Clang's LTO",
        "Build or download it again; for a file of about 130 bytes, run `git lfs pull`. Objects "
        "made with `-flto` need lld-link.",
    )


def option_problems(failures: list[Failure], path: str) -> Iterator[Problem]:
    """Report the options that the linker does not take, once for each kind."""
    invalid = (failure for failure in failures if failure.kind == "invalid-option")
    for (what, remedy), lines in grouped(invalid, _meaning).items():
        yield Problem(
            Rule.INVALID_LINK_INPUT,
            Message(
                "the linker does not take {options}: that is {what}",
                options=tuple(line.subject for line in lines),
                what=what,
            ),
            subject=lines[0].subject,
            location=Location(path, lines[0].line),
            remedy=remedy,
            circumstance=if_only_warnings(lines),
        )


def _meaning(failure: Failure) -> tuple[Text, str]:
    # link.exe prints a slash where it was given a hyphen, and LNK1117 prints neither.
    name = re.sub(r"^[-/]", "", failure.subject)
    if _FOR_ELF.fullmatch(name):
        return "an option for the linkers of Linux or macOS", "Leave it out on Windows."
    if failure.linker == "gnu":
        return _OTHERWISE
    if re.fullmatch(r"l(?!ibpath|tcg)[\w.+-]+", name):
        what = "GCC's way to name a library"
        if (known := known_file(f"{name[1:]}.lib")) and not known.sdk:
            return Message(what + ". It asks for {file}", file=known.what), known.advice
        return what, "Write `name.lib` for `-lname`. pkg-config does so with `--msvc-syntax`."
    found = (row[1:] for row in _MEANINGS if re.fullmatch(row[0], name))
    return next(found, _OTHERWISE)

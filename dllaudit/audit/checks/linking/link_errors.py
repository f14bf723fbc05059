"""What the messages of a link log mean, other than those for unresolved symbols."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from dllaudit.audit.checks.linking.link_inputs import file_problems, option_problems
from dllaudit.audit.checks.linking.log import if_only_warnings
from dllaudit.audit.match.known_names import Unresolved
from dllaudit.audit.problem import Problem
from dllaudit.audit.rules import Rule
from dllaudit.grouping import grouped
from dllaudit.inputs.consumers.texts import selector_of
from dllaudit.model.binary import machines_agree
from dllaudit.model.build import Build
from dllaudit.model.messages import Failure, LinkInput
from dllaudit.model.needs import Location, Need
from dllaudit.model.paths import base_name
from dllaudit.names.library_names import stem_of
from dllaudit.prose import Message, listing
from dllaudit.windows.linker import (
    DEBUG_LEVEL,
    RUNTIME,
    advice_for_setting,
    flag_for,
    known_file,
    meanings,
    runtime_flag_of,
)

_ENTRY_POINTS = ("main", "wmain", "WinMain", "wWinMain", "DllMain")
_MFC_LIBRARIES = ("mfcs", "nafxcw", "uafxcw")
_FEWER_EXPORTS = (
    "The usual cause is export-all, such as CMake's `WINDOWS_EXPORT_ALL_SYMBOLS`, which exports "
    "every inline function and template too. Turn it off, and link with the file that "
    "`dllaudit def OBJECTS -o exports.def` writes, or use export macros. "
    "If it uses macros already, `dllaudit budget` on the last DLL that linked shows what to drop. "
    "Or split the DLL, or link it statically."
)


def link_problems(failures: list[Failure], path: str, build: Build) -> Iterator[Problem]:
    """Report a log's errors, with those first that can be the cause of others."""
    yield from _machine_problems(failures, path, build)
    yield from option_problems(failures, path)
    yield from file_problems(failures, path, build)
    yield from settings_problems(failures, path, build)
    yield from _duplicate_problems(failures, path, build)
    for failure in failures:
        place = Location(path, failure.line)
        if failure.kind == "undefined-export":
            yield _undefined_export_problem(failure, place)
        elif failure.kind == "too-many":
            summary = Message(
                "the DLL being linked has over 65,535 exports. "
                "`dllaudit budget --export-all` on its objects shows what fills it"
            )
            yield Problem(Rule.OVER_BUDGET, summary, location=place, remedy=_FEWER_EXPORTS)
    yield from _local_import_problems(failures, path)
    yield from _other_problems(failures, path)


def _undefined_export_problem(failure: Failure, place: Location) -> Problem:
    wording = "the DLL being linked is to export `{subject}`, and none of its objects defines it"
    return Problem(
        Rule.UNDEFINED_EXPORT,
        Message(wording),
        subject=_name(failure),
        symbols=_symbols([failure]),
        location=place,
    )


def _duplicate_problems(failures: list[Failure], path: str, build: Build) -> Iterator[Problem]:
    """Report the symbols that are defined twice, once for each pair of files."""
    duplicates = (f for f in failures if f.kind == "duplicate" and not is_runtime_clash(f))
    for lines in grouped(duplicates, lambda f: (f.other.file, f.source.file)).values():
        first = lines[0]
        names = dict.fromkeys(map(_name, lines))
        inputs = [each for line in lines for each in (line.other, line.source) if each]
        is_one_library = first.source.file == first.other.file
        files = dict.fromkeys(_label(each, is_one_library) for each in inputs)
        what = "`{subject}` is" if len(names) == 1 else "`{subject}` and {more:more symbol} are"
        where = "in {files}" if len(files) > 1 else "in more than one object"
        yield Problem(
            Rule.DUPLICATE_DEFINITION,
            Message(what + " defined " + where, more=len(names) - 1, files=tuple(files)),
            subject=_name(first),
            symbols=_symbols(lines),
            location=Location(path, first.line),
            remedy=_against_duplicate(first, build),
        )


def _against_duplicate(failure: Failure, build: Build) -> str:
    inputs = failure.other, failure.source
    names = [base_name(each.file) for each in inputs]
    if any(name.lower().startswith(_MFC_LIBRARIES) for name in names):
        return (
            "MFC has its own `new`, `delete` and `DllMain`. Put its library first among the "
            "linker's inputs, or include afx.h first in every source file. A DLL with a `DllMain` "
            "of its own must not define `_USRDLL`."
        )
    if runtime := next(filter(runtime_flag_of, names), None):
        return (
            f"{runtime} is the C or C++ runtime. Remove or rename the other definition; if it "
            "stands in for what an older toolset lacked, compile it only there."
        )
    if _name(failure).lstrip("_").partition("@")[0] in _ENTRY_POINTS:
        return "A program has one entry point. Leave one of these files out of this target."
    imports = [name for name, each in zip(names, inputs, strict=True) if _is_import(each, build)]
    if len(imports) == 1:
        own = names[1] if imports[0] == names[0] else names[0]
        if own.lower().endswith((".lib", ".a")):
            return (
                f"{imports[0]} imports it from a DLL, and {own} holds a static copy. Link either "
                "the DLL or the static library, in every part of the program."
            )
        return (
            f"{imports[0]} imports it from a DLL, and {own} defines it too. Do not compile the "
            "DLL's sources again; for a template or inline member, declare it `dllimport` there."
        )
    if names[0] != names[1] and all(each.file.lower().endswith((".lib", ".a")) for each in inputs):
        return (
            "If both libraries hold the same code, link only one, or build one to use the other. "
            "If a header of both defines it, make it `inline`."
        )
    if failure.other and len({stem_of(base_name(e.member or e.file)) for e in inputs}) == 1:
        return "One source file seems to be linked twice. Compile it into one target only."
    if _is_class_constant(failure):
        return (
            "If its class gives it an initializer, MSVC takes that for the definition: remove the "
            "one in the source file, or make the member `constexpr` and compile as C++17. "
            "Otherwise keep its definition in one source file, and out of headers."
        )
    return (
        "If a header defines it, make it `inline`, or move it to one source file and leave a "
        "declaration (`extern` for a variable). Do not `#include` a source file."
    )


def _is_class_constant(failure: Failure) -> bool:
    wanted = selector_of(failure).wanted
    if wanted is None or wanted.storage != "static" or wanted.parameters is not None:
        return False
    return wanted.type.startswith("const ") and "*" not in wanted.type


def _is_import(linked: LinkInput, build: Build) -> bool:
    """Whether it is an import library, whose members are named after its DLL."""
    name = base_name(linked.file).lower()
    known = (base_name(lib.path).lower() for module in build.modules for lib in module.libraries)
    return (linked.member or name).lower().endswith((".dll", ".dll.a")) or name in known


def _local_import_problems(failures: list[Failure], path: str) -> Iterator[Problem]:
    """Report `dllimport` symbols that are linked statically, by the file that defines them."""
    lines = [failure for failure in failures if failure.kind == "imported-local"]
    # LNK4049 may name no file, which another line about the symbol then does.
    definers = {line.subject: base_name(line.other.file) for line in lines if line.other}
    for definer, group in grouped(lines, lambda line: definers.get(line.subject, "")).items():
        users = _file_names(line.source.file for line in group)
        count = len({line.subject for line in group})
        what = "`{subject}` is" if count == 1 else "`{subject}` and {more:more symbol} are"
        yield Problem(
            Rule.IMPORTED_LOCALLY,
            Message(
                what + " declared `dllimport` in {users}, and linked statically from {definer}",
                more=count - 1,
                users=users or "an object",
                definer=definer or "another input",
            ),
            subject=_name(group[0]),
            symbols=_symbols(group),
            location=Location(path, group[0].line),
            remedy=_static_macro_advice(group[0]),
            did_fail=not all(line.is_warning for line in group),
        )


def _static_macro_advice(failure: Failure) -> str:
    selector = selector_of(failure)
    library = Unresolved(Need("", selector), selector.wanted).library if selector.wanted else None
    if library and library.static:
        return f"Define `{library.static}` wherever the library's headers are included."
    return ""


def _label(linked: LinkInput, with_member: bool) -> str:
    name = base_name(linked.file)
    return f"{name}({base_name(linked.member)})" if with_member and linked.member else name


def _file_names(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(base_name(path) for path in paths if path))


def _name(failure: Failure) -> str:
    wanted = selector_of(failure).wanted
    return wanted.qualified_name if wanted else failure.subject


def _symbols(failures: list[Failure]) -> tuple[str, ...]:
    names = (selector_of(failure).linker_name for failure in failures)
    return tuple(dict.fromkeys(filter(None, names)))


def _other_problems(failures: list[Failure], path: str) -> Iterator[Problem]:
    others = [failure for failure in failures if failure.kind == "other"]
    # A duplicate resource is what made the conversion fail.
    if any(failure.subject == "CVT1100" for failure in others):
        others = [failure for failure in others if failure.subject != "LNK1123"]
    for meaning, lines in grouped(others, lambda failure: meanings()[failure.subject]).items():
        files = _file_names(line.source.file for line in lines)
        yield Problem(
            Rule.LINK_FAILED,
            Message(
                "{what} ({subject})" + (". The log names {files}" if files else ""),
                what=meaning.what,
                files=files,
            ),
            subject=lines[0].subject,
            location=Location(path, lines[0].line),
            remedy=meaning.advice,
            circumstance=if_only_warnings(lines),
        )


def _machine_problems(failures: list[Failure], path: str, build: Build) -> Iterator[Problem]:
    misfits = (failure for failure in failures if failure.kind == "machine")
    groups = grouped(misfits, lambda line: (line.value.lower(), line.other_value.lower()))
    for (machine, target), lines in groups.items():
        files = _file_names(line.subject for line in lines)
        wording = "the link mixes files for different machines (LNK1112): {files}"
        wording += " for {old}" if machine else " for another machine"
        wording += ", in a link for {new}" if target else ""
        built = listing(sorted({module.machine for module in build.modules}))
        wording += "; this build is {built}" if built and not target else ""
        yield Problem(
            Rule.WRONG_MACHINE,
            Message(wording, files=files or "an input", built=built),
            old=machine or None,
            new=target or built or None,
            aspect=machine or None,
            location=Location(path, lines[0].line),
            remedy=_against_machine(files, target, build) if target else "",
            circumstance=if_only_warnings(failures),
        )


def _against_machine(files: tuple[str, ...], target: str, build: Build) -> str:
    names = {name.lower() for name in files}
    fitting = [
        library.path
        for module in build.modules
        for library in module.libraries
        if base_name(library.path).lower() in names
        and machines_agree(library.table.machine, target)
    ]
    fitting += (
        library.path
        for library in build.static_libraries
        if base_name(library.path).lower() in names
        and any(way.machine and machines_agree(way.machine, target) for way in library.compiled)
    )
    if fitting:
        return f"Link the copy for {target}: {listing(fitting)}."
    if any(runtime_flag_of(name) or ((row := known_file(name)) and row.sdk) for name in names):
        return (
            "`LIB` or the library directories lead to the SDK or toolset of another machine. "
            f"Build in the developer prompt for {target}, from a clean build folder."
        )
    if any(name.endswith((".obj", ".o")) for name in names):
        return (
            "The compiler and the linker disagree. Use the developer prompt of the machine that "
            "you want, take out any other `/MACHINE:` option, and build in a clean folder."
        )
    return f"Link the library's build for {target}, or build your own code for its machine."


# The inputs that have each value of a setting.
_Holders = dict[str, list[str]]


def is_runtime_clash(failure: Failure) -> bool:
    """Whether it is a symbol that the libraries of two different runtimes both define."""
    if failure.kind != "duplicate":
        return False
    flags = {runtime_flag_of(each.file) for each in (failure.source, failure.other)}
    return len(flags - {None}) == 2 or (
        # A library that was compiled with /MT holds copies of what the runtime's DLL exports.
        any(_is_cxx_runtime_dll(each) for each in (failure.source, failure.other))
        and "@std@@" in failure.subject
    )


def _is_cxx_runtime_dll(linked: LinkInput) -> bool:
    return base_name(linked.file).lower().startswith("msvcprt")


def settings_problems(failures: list[Failure], path: str, build: Build) -> Iterator[Problem]:
    """Report each setting that differs once, however many lines it gives."""
    by_key = grouped((f for f in failures if f.kind == "mismatch"), lambda f: f.subject)
    echoes = [f for f in failures if f.kind == "default-library" or is_runtime_clash(f)]
    if RUNTIME in by_key and _follows_runtime(by_key[RUNTIME], by_key.get(DEBUG_LEVEL, [])):
        echoes += by_key.pop(DEBUG_LEVEL, [])
    for key, lines in by_key.items():
        yield _mismatch(key, lines, echoes=echoes if key == RUNTIME else [], path=path, build=build)
    if echoes and RUNTIME not in by_key:
        yield _two_runtimes(echoes, path, build)
    if versions := [failure for failure in failures if failure.kind == "compiler-version"]:
        yield _other_compiler(versions, path)


def _follows_runtime(runtimes: list[Failure], levels: list[Failure]) -> bool:
    """Whether the debug levels differ only as the runtimes do: 2 for Debug, and otherwise 0."""
    debug = {"Debug" in value for line in runtimes for value in (line.value, line.other_value)}
    return len(debug) == 2 and all({f.value, f.other_value} == {"0", "2"} for f in levels)


def _mismatch(
    key: str, lines: list[Failure], echoes: list[Failure], path: str, build: Build
) -> Problem:
    holders: _Holders = defaultdict(list)
    for line in lines:
        holders[line.value].append(base_name(line.source.file))
        holders[line.other_value].append(base_name(line.other.file))
    for library in build.static_libraries:
        for value in {v for way in library.compiled for k, v in way.settings if k == key}:
            holders[value].append(base_name(library.path))
    sides = _sides({flag_for(key, value): names for value, names in holders.items()})
    wording = "the inputs differ in `{subject}`: {sides}"
    if echoes:
        wording += ". This also explains {echoes:more message} of the log"
    remedy = advice_for_setting(key)
    if key == RUNTIME and len({"Debug" in value for value in holders}) == 2:
        remedy = f"Debug and Release are mixed: link the libraries of your configuration. {remedy}"
    return Problem(
        Rule.SETTINGS_DIFFER,
        Message(wording, sides=sides, echoes=len(echoes)),
        subject=key,
        location=Location(path, lines[0].line),
        remedy=remedy,
    )


def _sides(holders: _Holders) -> str:
    return "; ".join(
        f"{flag} in {listing(list(dict.fromkeys(filter(None, names))), 12) or 'another input'}"
        for flag, names in holders.items()
    )


def _two_runtimes(lines: list[Failure], path: str, build: Build) -> Problem:
    """Report mixed C runtimes. C code shows its runtime only by the libraries it asks for."""
    names = [
        base_name(name)
        for line in lines
        for name in (
            (line.source.file, line.other.file) if line.kind == "duplicate" else (line.subject,)
        )
    ]
    described = [f"{name} ({flag})" if (flag := runtime_flag_of(name)) else name for name in names]
    holders: _Holders = defaultdict(list)
    for library in build.static_libraries:
        for name in (name for way in library.compiled for name in way.default_libraries):
            if flag := runtime_flag_of(name):
                holders[flag].append(base_name(library.path))
    wording = "the link mixes C runtimes, and the log names {libraries}"
    remedy = f"{advice_for_setting(RUNTIME)} `/NODEFAULTLIB` only hides the conflict."
    if holders:
        wording += ". Compiled with {sides}"
    if len(holders) < 2:
        remedy += " Give all objects and static libraries as BUILD to see which has which."
    return Problem(
        Rule.SETTINGS_DIFFER,
        Message(wording, libraries=tuple(dict.fromkeys(described)), sides=_sides(holders)),
        subject=RUNTIME,
        location=Location(path, lines[0].line),
        remedy=remedy,
        circumstance=if_only_warnings(lines),
    )


def _other_compiler(lines: list[Failure], path: str) -> Problem:
    first = lines[0]
    files = _file_names(line.subject for line in lines)
    flag = "-flto" if first.value and not first.code else "/GL"
    wording = "{files}: compiled with {subject}, which only the same compiler version can link"
    if first.value:
        wording += " (made by {old}, read by {new})"
    return Problem(
        Rule.SETTINGS_DIFFER,
        Message(wording, files=files or "an input"),
        subject=flag,
        old=first.value or None,
        new=first.other_value or None,
        location=Location(path, first.line),
        remedy=(
            f"Rebuild it with the toolset that links, or without {flag}. If it comes prebuilt, "
            "link with the version that made it, or use its DLL."
        ),
    )

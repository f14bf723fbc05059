"""Diagnoses an unresolved symbol from its name, with the tables of Windows and of libraries."""

import re
from collections.abc import Callable, Iterable

from dllaudit.audit.problem import Result
from dllaudit.audit.rules import Cause, Status
from dllaudit.model.binary import Symbol
from dllaudit.model.needs import Need
from dllaudit.model.paths import base_name
from dllaudit.names.index import NameIndex
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import Component, Signature, bases
from dllaudit.prose import Message
from dllaudit.windows import symbols
from dllaudit.windows.symbols import Supplier, windows_symbol
from dllaudit.windows.table import signature_key
from dllaudit.windows.well_known import KnownLibrary, KnownSymbol, well_known

_SEVERAL_WORDS = re.compile(r"[A-Z]+[a-z0-9]+[A-Z]\w+")
# The linker adds these by itself, unless it is told not to.
_DEFAULT_LIBRARIES = ("ucrt.lib", "msvcrt.lib", "msvcprt.lib", "vcruntime.lib", "oldnames.lib")
_FORTRAN_REMEDY = (
    "If one side is Fortran, give the routine `bind(C, name=...)`, or use that compiler's spelling "
    "on the other side: Intel's writes `NAME` on Windows, and gfortran `name_`. Otherwise correct "
    "the name."
)


class Unresolved:
    """A need that no export meets, and what is known of the code that has it."""

    def __init__(self, need: Need, wanted: Signature, dll: str | None = None) -> None:
        self.need, self.wanted, self.dll = need, wanted, dll
        self.name = "::".join(bases(wanted.name))
        self.linker = need.failure.linker if need.failure else None
        self.is_imported = bool(need.failure and need.failure.is_imported)
        source = need.failure.source.file if need.failure else ""
        self.source = base_name(source) or "the code that refers to it"
        self.is_from_rust = source.endswith((".rlib", ".rcgu.o"))
        self.is_gnu = self.linker == "gnu" or need.from_mingw or wanted.language == "gnu"
        # Only a linker's spelling settles the linkage. A manifest may write a C function as C++.
        is_exact = bool(need.failure or need.selector.linker_name)
        self.is_mangled = wanted.language != "c" and (is_exact or bool(wanted.scope))
        self.may_lack_extern_c = (
            self.is_mangled and not wanted.scope and wanted.parameters is not None
        )
        # A log does not say whether an underscore is x86's.
        self.spellings = [self.name]
        if wanted.language == "c" and not wanted.convention and self.name.startswith("_"):
            self.spellings.append(self.name[1:])

    def missing(
        self,
        cause: Cause | None,
        summary: str,
        remedy: str = "",
        *,
        candidates: tuple[Symbol, ...] = (),
        **facts: object,
    ) -> Result:
        """Make its result from two templates, which may name the facts and `{source}`."""
        return Result(
            self.need,
            Status.MISSING,
            dll=self.dll,
            cause=cause,
            summary=Message(summary, source=self.source, **facts),
            remedy=Message(remedy, source=self.source, **facts),
            candidates=candidates,
        )

    def supplier(self, look_up: Callable[[str], Supplier | None]) -> Supplier | None:
        """Look the name up in one of the tables, under each spelling that it may have."""
        if self.is_mangled:
            return look_up(signature_key(self.wanted))
        return next(filter(None, map(look_up, self.spellings)), None)

    def sign_among(self, rows: list[KnownSymbol]) -> Result | None:
        """Make the result of the first row of well-known symbols that fits."""
        for row in rows:
            if (
                any(map(row.names.match, self.spellings))
                and (not row.linkers or self.linker in row.linkers)
                and row.is_imported in (None, self.is_imported)
            ):
                return self.missing(Cause(row.cause), row.summary, row.remedy)
        return None

    @property
    def library(self) -> KnownLibrary | None:
        rows = well_known().libraries
        return next((row for row in rows if any(map(row.names.match, self.spellings))), None)


def diagnose_from_name(name: Unresolved) -> Result | None:
    """Find a cause that the name proves, whatever the build exports."""
    found = name.sign_among(well_known().signs)
    if name.need.dll or name.need.at_load:
        # It is known which DLL owes the name, so all that is left to learn is which build of it.
        return found if found and found.cause is Cause.DEBUG_RELEASE else None
    return found or _of_python(name) or _of_runtime(name)


def diagnose_as_foreign(name: Unresolved) -> Result | None:
    """Attribute a name to Windows, MinGW or a well-known library."""
    return (
        _of_windows(name)
        or name.sign_among(well_known().hints)
        or _of_mingw(name)
        or _of_library(name)
    )


def _of_python(name: Unresolved) -> Result | None:
    if name.is_mangled or not any(map(symbols.python_symbol, name.spellings)):
        return None
    library = "-lpython3XX" if name.is_gnu else "python3XX.lib"
    summary = "a name of Python's C API, which on Windows an extension has to link too"
    remedy = (
        "Link {library} from the `libs` folder of the Python whose headers you compile with. If "
        "you do, it is of another version, or for another machine, such as x86 against x64."
    )
    failure = name.need.failure
    if failure and failure.lacks_dllimport and not name.is_from_rust:
        summary = "a name of Python's C API, referred to without the `dllimport` of Python.h"
        remedy = (
            "Unless {source} is part of Python or links it statically, do not define "
            "`Py_BUILD_CORE` or `Py_NO_ENABLE_SHARED` for it. "
        ) + remedy
    return name.missing(Cause.NOT_ON_LINK_LINE, summary, remedy, library=library)


def _of_runtime(name: Unresolved) -> Result | None:
    supplier = name.supplier(symbols.runtime_symbol)
    if supplier is None or (name.is_gnu and name.supplier(symbols.mingw_symbol)):
        return None
    library = supplier.library
    if name.is_gnu:
        summary = "a name of MSVC's runtime: {source} was probably compiled with MSVC"
        return name.missing(Cause.OTHER_COMPILER, summary)
    if supplier.dll == "ucrtbased.dll":
        summary = "only the debug runtime has it, so {source} was compiled for Debug"
        return name.missing(Cause.DEBUG_RELEASE, summary)
    if library == "legacy_stdio_definitions.lib":
        remedy = "Link {library}, or rebuild {source} with your toolset."
        if name.is_imported:
            remedy += " It imports the name, as /MD does: use one of /MD and /MT throughout."
        return name.missing(
            Cause.OLD_RUNTIME,
            "it has been inline since Visual Studio 2015: {source} was compiled with an "
            "earlier one or with MinGW, or declares it without <stdio.h>",
            remedy,
            library=library,
        )
    if library is None:
        remedy = "Link with the toolset, and the options such as /fsanitize, that compiled it."
    elif library not in _DEFAULT_LIBRARIES:
        remedy = "Link {library}."
    elif name.is_imported:
        remedy = (
            "The runtime's DLL (/MD) is what {source} was compiled for. Use one of /MD and "
            "/MT throughout, and take off any /NODEFAULTLIB."
        )
    else:
        remedy = (
            "Take off any /NODEFAULTLIB, /Zl or /ENTRY that keeps {library} out, and use one "
            "toolset and one of /MD and /MT throughout."
        )
    summary = "a name of the C or C++ runtime" + (", in {library}" if library else "")
    return name.missing(Cause.SDK_LIBRARY, summary, remedy, library=library)


def _of_windows(name: Unresolved) -> Result | None:
    supplier = name.supplier(symbols.windows_symbol)
    if name.may_lack_extern_c and _SEVERAL_WORDS.fullmatch(name.name):
        supplier = symbols.windows_symbol(name.name)
    if supplier is None:
        return None
    library = supplier.library
    # No library has some of the GUIDs that the headers of Windows declare.
    if not library and not supplier.dll and (hint := name.sign_among(well_known().hints)):
        return hint
    if library and name.is_gnu:
        library = f"-l{library.removesuffix('.lib')}"
    library = library or "the import library that its documentation names"
    summary = "a function of Windows, in {dll}" if supplier.dll else "a name of Windows"
    remedy = "Link {library}, after the files that need it." if name.is_gnu else "Link {library}."
    if name.may_lack_extern_c:
        summary = "probably " + summary + ', declared without `extern "C"`'
        remedy = 'Include the header of Windows, inside `extern "C"` if it has none. ' + remedy
    elif supplier.dll and not symbols.windows_symbol(name.name):
        summary += ", probably declared without `WINAPI`: this name for x86 has no `@`"
        remedy = (
            "Include the header of Windows, with a `_WIN32_WINNT` that has the function, or "
            "declare it `WINAPI`. If the code is meant for x64, build it for that. "
        ) + remedy
    return name.missing(Cause.SDK_LIBRARY, summary, remedy, library=library, dll=supplier.dll)


def _of_mingw(name: Unresolved) -> Result | None:
    supplier = name.supplier(symbols.mingw_symbol)
    if supplier is None:
        return None
    if name.linker == "gnu" or name.need.from_mingw:
        return _left_out_by_mingw(name, supplier.library or "")
    if name.is_gnu or any(map(symbols.is_mingw_internal, name.spellings)):
        return name.missing(
            Cause.OTHER_COMPILER,
            "a name of MinGW's runtime: {source} was compiled with MinGW",
            "Rebuild {source} with MSVC, or link it as a DLL with a C interface.",
        )
    return name.missing(
        Cause.OTHER_COMPILER,
        "MinGW's runtime has it, as Unix does, and MSVC's does not",
        "Call MSVC's counterpart in {source}, or link a library that supplies it. If that "
        "was compiled with MinGW, rebuild it with MSVC.",
    )


def _left_out_by_mingw(name: Unresolved, library: str) -> Result:
    # MinGW links one of these by itself, and a program must not have both.
    if library in symbols.MINGW_C_LIBRARIES:
        return name.missing(
            Cause.SDK_LIBRARY,
            "a name of the C runtime: {source} was probably built with another MinGW or C "
            "runtime than the one that links",
            "Rebuild {source} with your toolchain, or link with the one that built it. "
            "MinGW comes for msvcrt and for the UCRT, which do not mix. Take off any -nostdlib.",
        )
    alike = "one MinGW throughout, with the same runtime, threads and exceptions."
    stem = library.removeprefix("lib").partition(".")[0]
    if stem == "stdc++":
        remedy = (
            "Link with g++ or clang++, or put -lstdc++ (for Clang's library, -lc++) after the "
            "files that need it. Use "
        ) + alike
        return name.missing(Cause.SDK_LIBRARY, "a name of MinGW's C++ runtime", remedy)
    link = "Link -l{stem} after the files that need it, and use " if stem else "Use "
    return name.missing(Cause.SDK_LIBRARY, "a name of MinGW's runtime", link + alike, stem=stem)


def _of_library(name: Unresolved) -> Result | None:
    library = name.library
    if library is None:
        return None
    if name.may_lack_extern_c:
        summary = 'probably a C function of {title}, declared without `extern "C"`'
        remedy = 'Include its headers inside `extern "C" {{ }}`.'
        return name.missing(Cause.EXTERN_C, summary, remedy, title=library.title)
    remedy = "Link {title}, built for the same machine and of the headers' version."
    if name.is_imported and library.static:
        remedy = (
            "If you link the static {title}, define `{static}` when compiling "
            "{source}. Otherwise link its import library, built for the same machine."
        )
    elif library.shared and not name.is_imported:
        remedy += " If it is a DLL, define `{shared}`."
    summary = "probably a name of {title}, which is not linked as it is declared"
    return name.missing(
        Cause.NOT_ON_LINK_LINE,
        summary,
        remedy,
        title=library.title,
        static=library.static,
        shared=library.shared,
    )


def renamed_by_macro(name: Unresolved, indexes: Iterable[NameIndex]) -> Result | None:
    """Find a function that <windows.h> renamed on one side, as `GetObject` to `GetObjectW`."""
    wanted = name.wanted
    leaf = wanted.name[-1].base
    stem = leaf[:-1] if leaf.endswith(("A", "W")) else leaf
    # Such macros start with a capital, and the table is not worth loading for other names.
    if not name.is_mangled or not stem[:1].isupper():
        return None
    if not (windows_symbol(f"{stem}A") and windows_symbol(f"{stem}W")):
        return None
    others = [other for other in (stem, f"{stem}A", f"{stem}W") if other != leaf]
    for index in indexes:
        for other in others:
            if index.named(wanted._replace(name=(*wanted.scope, Component(other)))):
                summary = "the library has it as `{other}`: <windows.h> has a macro `{stem}`"
                return name.missing(Cause.WINDOWS_MACRO, summary, other=other, stem=stem)
    return None


def spelled_for_fortran(name: Unresolved, indexes: Iterable[NameIndex]) -> Result | None:
    """Find a C name as a Fortran compiler spells it: `SOLVE`, `solve` or `solve_`."""
    # What is linked already found its name once, so its spelling was right.
    if name.wanted.language != "c" or name.need.at_load or not name.need.failure:
        return None
    stem = name.name.rstrip("_")
    forms = (stem.upper(), stem.lower(), f"{stem.lower()}_")
    if name.name not in forms:
        return None
    for index in indexes:
        for other in (form for form in forms if form != name.name):
            found = index.named(name.wanted._replace(name=(Component(other),)))
            if any(signature_of(each).language == "c" for each in found):
                summary = "the library has `{other}`, probably the same name spelled another way"
                return name.missing(Cause.DECORATION, summary, _FORTRAN_REMEDY, other=other)
    return None

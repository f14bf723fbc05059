"""What to do about a symbol whose declaration was found, given how its library exports."""

from contextlib import suppress
from dataclasses import replace

from dllaudit.audit.headers.exporting import Declined, Way
from dllaudit.audit.headers.library import Library
from dllaudit.audit.headers.planning import Planner
from dllaudit.audit.headers.targets import Target
from dllaudit.audit.problem import Result
from dllaudit.audit.rules import Cause
from dllaudit.names.signature import bases
from dllaudit.prose import Message, Text, joined, listing

_NO_WAY = (
    "The library exports nothing, and has no export macro. Give its declarations one, as CMake's "
    "`generate_export_header` writes it, or export them by a .def file or by "
    "`WINDOWS_EXPORT_ALL_SYMBOLS`."
)
_DATA_WITHOUT_MACRO = (
    "The library exports by export-all or a .def file, and export-all leaves out constants. Data "
    "needs a macro either way: `__declspec(dllexport)` while the DLL is compiled, and "
    "`__declspec(dllimport)` for consumers."
)
_MAY_BE_OLDER = (
    "If the library is older than its headers, build it again, and see that no older copy comes "
    "first on the linker's path."
)
_MAY_BE_STALE = (
    "If the macro is new, build again. If the definition was removed, delete the declaration. If "
    "an option of the build leaves it out, declare it under that option's `#if`."
)


def advised(result: Result, targets: list[Target], planner: Planner) -> Result:
    """Give a traced result its remedy. It points to `fix` only where that would act."""
    library, target = planner.library, targets[0] if targets else None
    if result.cause in (Cause.NEEDS_DLLIMPORT, Cause.STATIC_LIBRARY):
        macro = target.annotation if target else _macro_of_class(result, library)
        remedy = _for_consumers_define(result, macro, library) if macro else ""
        return replace(result, remedy=remedy or result.remedy)
    if target is None:
        return result
    if result.cause is Cause.NOT_ANNOTATED:
        remedy = for_missing_macro(target, result.dll, library)
        try:
            planner.plan(result, targets)
        except Declined as declined:
            return replace(result, remedy=declined.remedy or remedy)
        return replace(result, remedy=joined(remedy, "`dllaudit fix` writes the patch."))
    if result.cause is Cause.INLINE:
        return replace(result, remedy=_for_inline(result, target))
    if result.cause is Cause.NOT_DEFINED and target.annotation and library.build.modules:
        if idle := for_idle_macro(target.annotation, library):
            return replace(result, detail=idle[0], remedy=idle[1])
        otherwise = _MAY_BE_OLDER if result.need.failure else ""
        if result.need.is_declaration:
            otherwise = _MAY_BE_STALE
        return replace(result, remedy=result.remedy or joined(for_undefined(target), otherwise))
    return result


def for_missing_macro(target: Target, dll: str | None, library: Library) -> Text:
    way = library.exporting.way_of(dll, target.header)
    if way is Way.NONE:
        return _NO_WAY
    with suppress(Declined):
        macro = library.exporting.choose(dll, target).name
        where = "declaration" if target.entity else "class"
        step = Message("Add `{macro}` to the {where}.", macro=macro, where=where)
        idle = for_idle_macro(macro, library)
        return joined(step, idle[1]) if idle else step
    return _DATA_WITHOUT_MACRO if way is Way.LIST else Cause.NOT_ANNOTATED.advice


def for_undefined(target: Target) -> str:
    if target.owner:
        return "Define it in a source file that is compiled into the DLL."
    return (
        "Define it in a source file that is compiled into the DLL, and include its header there: "
        "a definition that does not see the macro is not exported."
    )


def for_idle_macro(macro: str, library: Library) -> tuple[Text, Text] | None:
    """Say why a macro exports nothing, and what to do. None if nothing shows that it is idle."""
    defect = library.exporting.defect(macro) if library.definitions.of(macro) else None
    has_exports = any(module.exports for module in library.build.modules)
    switches = library.exporting.switch_of(macro) if defect or not has_exports else []
    if switches:
        text = "Define {names} while the DLL is compiled: `{macro}` is `dllexport` only then."
        defect = defect or Message("nothing that has `{macro}` is exported", macro=macro)
    elif defect:
        text = "See that `{macro}` is `__declspec(dllexport)` while the DLL is compiled."
    else:
        return None
    return defect, Message(text, macro=macro, names=_either(switches))


def _for_inline(result: Result, target: Target) -> str:
    wanted = result.need.selector.wanted
    if not result.consumer:
        return "Include the header. There is nothing to link."
    if (wanted and wanted.language == "c") or target.declarations[0].is_c:
        return "In C, make the definition `static inline`."
    if result.need.is_entry:
        return "Rebuild the consumer against these headers, and take it out of the manifest."
    return "Rebuild the consumer against these headers."


def _macro_of_class(result: Result, library: Library) -> str | None:
    """A macro such as `Q_OBJECT` may declare the member, and then its class tells."""
    wanted = result.need.selector.wanted
    owners = library.targets.of_class(bases(wanted.scope)) if wanted and wanted.scope else []
    return owners[0].annotation if len(owners) == 1 else None


def _for_consumers_define(result: Result, macro: str, library: Library) -> Text:
    """Name the define for which a consumer's `dllimport` does not fit the library that it links."""
    switches, failure = library.definitions.switches(macro), result.need.failure
    is_imported = switches.default == "dllimport"
    names: list[str] = []
    if result.cause is Cause.STATIC_LIBRARY:
        names = (
            switches.for_consumers("") if is_imported and failure and failure.is_imported else []
        )
        text = (
            "Define {names} when compiling the consumer: that takes `dllimport` off `{macro}`. "
            "Then link the static library."
        )
    elif is_imported:
        names = switches.giving("dllexport", "")
        text = (
            "Do not define {names} when compiling the consumer: that takes `dllimport` off "
            "`{macro}`. If the consumer declares the symbol itself, include the header instead."
        )
    else:
        names = switches.for_consumers("dllimport")
        text = "Define {names} when compiling the consumer: `{macro}` is `dllimport` only then."
    return Message(text, names=_either(names), macro=macro) if names else ""


def _either(names: list[str]) -> str:
    return listing([f"`{name}`" for name in names], by="or")

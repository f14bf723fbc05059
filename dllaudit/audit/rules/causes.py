"""Why a need is not met."""

from dllaudit.audit.rules.entry import Entry


class Cause(Entry):
    """The id of each cause, with its meaning and its advice."""

    TYPE_CHANGED = (
        "type-changed",
        "A type in the signature was replaced, which changes the linker name.",
        "Rebuild the consumer against this build's headers. To keep built consumers loading, "
        "export the old signature as well.",
    )
    PARAMETERS_CHANGED = (
        "parameters-changed",
        "Parameters were added, removed or reordered. Default arguments count too.",
        "Rebuild the consumer against this build's headers, or keep the old signature as an "
        "overload that calls the new one.",
    )
    QUALIFIER_CHANGED = (
        "qualifier-changed",
        "A `const`, `volatile`, `&`, `static` or `virtual` was added or removed.",
        "Rebuild the consumer against this build's headers, or export the old signature as well.",
    )
    ACCESS_CHANGED = (
        "access-changed",
        "The member's access differs. MSVC puts `public`, `protected` or `private` into its "
        "linker name.",
        "Rebuild the consumer against this build's headers, with no `#define private public`, "
        "or restore the member's access.",
    )
    CALLING_CONVENTION = (
        "calling-convention",
        "The two sides were compiled with different calling conventions.",
        "State the library's convention in the declaration, or match its /Gd, /Gz, /Gr or /Gv.",
    )
    CLASS_VS_STRUCT = (
        "class-vs-struct",
        "One side declares a type as `class` and the other as `struct`. MSVC puts that keyword "
        "into the linker name.",
        "Make every forward declaration use the keyword of the type's definition.",
    )
    WCHAR_T = (
        "wchar-t",
        "One side was compiled with /Zc:wchar_t-, which makes `wchar_t` an `unsigned short`.",
        "Compile both sides with the same /Zc:wchar_t setting.",
    )
    NAMESPACE_MOVED = (
        "namespace-moved",
        "Another scope exports the same name and signature, so the symbol probably moved there.",
        "Rebuild the consumer against this build's headers, using the new qualified name.",
    )
    MOVED_TO_BASE = (
        "moved-to-base",
        "The class is still exported, and what is probably its base class has this member.",
        "Rebuild the consumer against this build's headers: its source needs no change. To keep "
        "built consumers loading, leave a member in the class that calls the base's.",
    )
    INHERITED_CONSTRUCTOR = (
        "inherited-constructor",
        "A constructor inherited with `using Base::Base` is imported with its class, but the "
        "library's compiler did not export it.",
        "In the library, write the constructor out in the derived class, passing its arguments "
        "on to the base, in place of `using Base::Base`.",
    )
    NOT_INSTANTIATED = (
        "not-instantiated",
        "The template is exported for other arguments only.",
        "Use an exported instantiation, or instantiate and export this one in the library.",
    )
    EXTERN_C = (
        "extern-c",
        "One side has C linkage and the other C++.",
        'Give the declaration the same linkage on both sides, with `extern "C"` in the header.',
    )
    DECORATION = (
        "decoration",
        "A C name is decorated differently: `f`, `_f@8`, `@f@8` or `f@@8`, or Fortran's `F`, `f_`.",
        "Declare the calling convention and parameters as the library does, and link the import "
        "library that came with the DLL.",
    )
    OTHER_COMPILER = (
        "other-compiler",
        "One side was built by MSVC and the other by GCC or MinGW, whose C++ names never match.",
        'Build both sides with the same compiler, or go through an `extern "C"` interface.',
    )
    WRONG_MACHINE = (
        "wrong-machine",
        "The two sides are built for different processors.",
        "Use the build for the consumer's machine, or build the consumer for the library's.",
    )
    NEEDS_DLLIMPORT = (
        "needs-dllimport",
        "The symbol is exported as data, which an import library offers only as `__imp_name`.",
        "Declare it with `__declspec(dllimport)` in the consumer, normally through the "
        "library's export macro.",
    )
    STATIC_LIBRARY = (
        "static-library",
        "A static library defines the symbol, and no DLL exports it.",
        "Link that static library, and declare the symbol without `dllimport`.",
    )
    NOT_ON_LINK_LINE = (
        "not-on-link-line",
        "The build or a well-known library has the symbol, so the linker was probably not given "
        "that library.",
        "Add the import library to the consumer's link line.",
    )
    ORDINAL_SHIFTED = (
        "ordinal-shifted",
        "An ordinal that something imports now stands for another export, or for none.",
        "Pin the ordinal in a .def file, as in `name @12`, or link its users again.",
    )
    OTHER_VERSION = (
        "other-version",
        "The consumer was built with a version of the library that had the symbol.",
        "Use the version of the library that the consumer was built with, or a consumer that is "
        "built for this one. If you maintain the library, export the symbol again to keep built "
        "consumers loading.",
    )
    SDK_LIBRARY = (
        "sdk-library",
        "The name belongs to Windows or to the compiler's runtime, whose library is not linked.",
        "Add that library to the link line.",
    )
    TOOLSET_TOO_OLD = (
        "toolset-too-old",
        "A library calls a helper of the C++ runtime that only a newer toolset has.",
        "Update Visual Studio to at least the version that built that library, or rebuild the "
        "library with your toolset.",
    )
    OLD_RUNTIME = (
        "old-runtime",
        "An object was compiled for the C runtime as it was before Visual Studio 2015.",
        "Rebuild that object or its library with your toolset.",
    )
    DEBUG_RELEASE = (
        "debug-release",
        "One side was compiled for Debug and the other for Release.",
        "Build both in one configuration: link the Debug library, whose name often ends in `d`, "
        "to Debug code (/MDd), and the Release library to Release code (/MD).",
    )
    MOC_NOT_RUN = (
        "moc-not-run",
        "Qt's moc generates this definition, and the generated file is not linked.",
        "Run moc on the class's header: turn on CMAKE_AUTOMOC and list the header among the "
        'target\'s sources, or run qmake again. A class in x.cpp needs `#include "x.moc"` at '
        "the end of that file.",
    )
    WINDOWS_MACRO = (
        "windows-macro",
        "A macro of <windows.h> put an A or a W after the function's name on one side.",
        "`#undef` the macro after including <windows.h>, or rename the function. If both sides "
        "include it, define `UNICODE` for both or for neither.",
    )
    ENTRY_POINT = (
        "entry-point",
        "The function at which the program's subsystem starts is not defined.",
        "Define `main` for /SUBSYSTEM:CONSOLE, or `WinMain` for /SUBSYSTEM:WINDOWS.",
    )
    NOT_DEFINED = (
        "not-defined",
        "The symbol is not exported, although it is annotated or other members of its class are.",
        "Define it in a source file that is compiled into the DLL. If it was removed or made "
        "inline, rebuild the consumer.",
    )
    NOT_ANNOTATED = (
        "not-annotated",
        "The header declares the symbol without the export macro.",
        "Add the export macro to the declaration.",
    )
    NOT_LISTED = (
        "not-listed",
        "The header declares the function, and the library exports by a .def file or by "
        "export-all, which leaves it out.",
        "Add it to the DLL's .def file. If the DLL exports all that it defines, define it in one "
        "of the DLL's own source files, not in a static library that the DLL links.",
    )
    INLINE = (
        "inline",
        "The header defines the symbol, so it needs no export.",
        "Rebuild the consumer against this build's headers. In C, make the definition `static "
        "inline`.",
    )


# Those that a header can settle.
SOURCE_CAUSES = (Cause.NOT_ANNOTATED, Cause.NOT_LISTED, Cause.NOT_DEFINED, Cause.INLINE)

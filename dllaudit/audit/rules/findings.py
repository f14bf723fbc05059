"""What can be wrong besides a need.

A row is the id, its meaning and its advice, and then, where they are not `Entry`'s defaults, its
severity, the check that emits it and the files of its key.
"""

from dllaudit.audit.rules.entry import Check, Entry, KeyedBy


class Rule(Entry):
    """The id of each kind of finding."""

    FORBIDDEN_EXPORT = (
        "forbidden-export",
        "A DLL exports something that a manifest forbids.",
        "Remove the export macro. If the code is bundled, build it with its export macro empty.",
        "error",
        Check.BANS,
    )
    OVER_BUDGET = (
        "over-budget",
        "A DLL has more exports than its budget, or more than Windows' limit of 65,535.",
        "Run `dllaudit budget` for the changes that save most, and whom they would break.",
        "error",
        Check.BUDGETS,
    )
    NEAR_EXPORT_LIMIT = (
        "near-export-limit",
        "A DLL has used 90% of its 65,535 exports. Past that number its link fails with LNK1189.",
        "Run `dllaudit budget` for the changes that save most, and whom they would break.",
        "warning",
        Check.BUDGETS,
    )
    EXPORT_IN_USE = (
        "export-in-use",
        "A consumer, or a binary of the build, uses an export that `budget --drop` selects.",
        "Keep these exported one by one, narrow the selector, or change their user first.",
        "error",
        Check.DROPS,
    )
    STALE_IMPORT_LIBRARY = (
        "stale-import-library",
        "An import library does not match its DLL, so consumers link and then fail to load.",
        "Ship the import library that was linked together with this DLL.",
        "error",
        Check.IMPORT_LIBRARIES,
    )
    UNSORTED_NAMES = (
        "unsorted-names",
        "A DLL's name table is out of order, so the loader misses names that are there.",
        "Link the DLL again, and check any tool that edits it afterwards.",
    )
    BROKEN_FORWARDER = (
        "broken-forwarder",
        "An export forwards to something that does not exist.",
        "Export the target, or correct the forwarder in the .def file.",
        "error",
        None,
        KeyedBy.DLL,
    )
    DLL_NOT_FOUND = (
        "dll-not-found",
        "A DLL is needed and is not among the inputs. On loading this is WinError 126.",
        "Ship the DLL or add it to the paths. If something else installs it, use `--assume`.",
        "error",
        Check.DEPENDENCIES,
        KeyedBy.DLL,
    )
    IMPORT_NOT_FOUND = (
        "import-not-found",
        "A binary imports a symbol that its DLL does not export. This is WinError 127.",
        "Ship the version of the DLL that the binary was linked against, or rebuild the binary.",
    )
    WRONG_MACHINE = (
        "wrong-machine",
        "Files that must work together are built for different processors. This is WinError 193 "
        "on loading, and LNK1112 on linking.",
        "Use files that are all built for one machine.",
    )
    FLAVOURS_MIXED = (
        "flavours-mixed",
        "A binary and a DLL that it loads use the debug and the release C++ runtime, which lay "
        "out standard containers differently and have a heap each.",
        "Use the DLL of the same configuration, or build both in one.",
        "warning",
    )
    SHADOWED_DLL = (
        "shadowed-dll",
        "The copy of a DLL that the loader takes lacks something that another copy has.",
        "Remove or update the copy that is taken, or put the other earlier in the search order.",
        "error",
        Check.DEPENDENCIES,
    )
    NOT_ON_SEARCH_PATH = (
        "not-on-search-path",
        "A needed DLL exists, but not in a folder that the loader is known to search.",
        "Add its folder to the search: with `os.add_dll_directory` in Python, or else on PATH.",
        "warning",
        Check.DEPENDENCIES,
        KeyedBy.DLL,
    )
    PACKAGE_MISMATCH = (
        "package-mismatch",
        "Installed packages were not built for each other, or one is incomplete.",
        "Install the versions that the packages require, from one index or channel.",
        "error",
        Check.DEPENDENCIES,
        KeyedBy.NO_FILE,
    )
    RUNTIME_TOO_OLD = (
        "runtime-too-old",
        "The Visual C++ runtime is older than the toolset that built a binary which uses it. "
        "This is only a warning, unless the pair is known to break.",
        "Install or ship a Visual C++ redistributable that is at least as new as the toolset.",
        "error",
        Check.DEPENDENCIES,
        KeyedBy.DLL,
    )
    WRONG_PYTHON = (
        "wrong-python",
        "The Python that an extension was built for is not the interpreter's, or not the one "
        "that its wheel's tags name.",
        "Install or build the extension for this Python, or use the Python that it is for.",
        "error",
        Check.DEPENDENCIES,
    )
    WINDOWS_TOO_OLD = (
        "windows-too-old",
        "A binary imports something that an older Windows lacks. There it is WinError 126 or 127.",
        "Use a newer Windows, or a version that was built for the old one. In your own code, "
        "lower `_WIN32_WINNT`, or look the function up with `GetProcAddress`.",
        "error",
        Check.DEPENDENCIES,
    )
    LOAD_UNEXPLAINED = (
        "load-unexplained",
        "A message shows that loading failed, and nothing in the files at hand explains it.",
        "Give `--env` or `--host`, with `--system` and `--path`, as on the machine that fails. "
        "There, `gflags /i PROGRAM +sls` makes a debugger show each step of the loader.",
    )
    WRONG_MACRO = (
        "wrong-macro",
        "A declaration carries another DLL's export macro, so its own DLL sees it as an import.",
        "Replace the macro with that of the DLL which defines the symbol.",
        "warning",
    )
    UNREADABLE_FILE = (
        "unreadable-file",
        "A file in a folder or wheel is damaged. What needs that file could not be checked.",
        "Build or download the file again.",
    )
    WAIVER_EXPIRED = (
        "waiver-expired",
        "A waiver is past its `until` date, and no longer applies.",
        "Fix what it covered, or set a new date.",
    )
    WAIVER_UNUSED = (
        "waiver-unused",
        "A waiver covers nothing that fails.",
        "Remove it from the manifest, as `--prune-waivers` does.",
        "warning",
    )
    DUPLICATE_DEFINITION = (
        "duplicate-definition",
        "Several objects define one symbol (LNK2005), as when a header defines a function.",
        "If a header defines it, make it `inline` or `static`, or move it to one source file.",
    )
    LIBRARY_NOT_FOUND = (
        "library-not-found",
        "The linker cannot open a library or another input (LNK1104, LNK1181).",
        "Add the library's folder with `/LIBPATH:`, or correct its name.",
    )
    OUTPUT_LOCKED = (
        "output-locked",
        "The linker cannot write its output, as when the program still runs (LNK1104, LNK1168).",
        "End the program, or the debugger or Python that has it loaded. If none does, see that "
        "the folder exists and is writable, and that no virus scanner holds the file.",
    )
    INVALID_LINK_INPUT = (
        "invalid-link-input",
        "The linker was given a file that is no library or object (LNK1107, LNK1136), or an "
        "option that it does not take (LNK1117, LNK1146, LNK4044).",
        "Link a DLL's import library in place of the DLL. Get a damaged file again.",
    )
    SETTINGS_DIFFER = (
        "settings-differ",
        "The inputs of a link differ in their runtime or another setting (LNK2038, LNK4098).",
        "Compile all objects and static libraries with the same settings.",
    )
    LINK_FAILED = (
        "link-failed",
        "The linker stopped for a reason that its code tells, such as no entry point (LNK1561).",
        "Follow the advice for that code, and link again.",
    )
    IMPORTED_LOCALLY = (
        "imported-locally",
        "A symbol is declared `dllimport` and linked statically (LNK4217, LNK4049, LNK4286).",
        "For a static library, define the macro that empties its export macro, often "
        "`NAME_STATIC` or `NAME_STATIC_DEFINE`. In a DLL's own sources, define the one that "
        "makes it `dllexport`, often `NAME_EXPORTS`.",
        "warning",
    )
    UNDEFINED_EXPORT = (
        "undefined-export",
        "A .def file or an /EXPORT option names a symbol that the DLL does not define.",
        "Define the symbol, correct its spelling, or take it off the list of exports.",
    )
    REMOVED = (
        "removed",
        "The old build exports a name that the new one does not export in any form.",
        "Export it again, or announce the break and give `--allow major`. If it is internal, "
        "exclude it in a manifest's [public].",
        "error",
        Check.CHANGES,
    )
    ADDED = (
        "added",
        "The new build adds to the public interface, and `--allow patch` forbids that.",
        "Keep it for a minor release, or leave it out of [public] if it is internal.",
        "error",
        Check.CHANGES,
    )
    MACHINE_DROPPED = (
        "machine-dropped",
        "The previous release supported a processor for which this release has no artifact.",
        "Give that machine's artifact too, or announce that it is no longer supported.",
        "error",
        Check.CHANGES,
    )
    BUMP_TOO_SMALL = (
        "bump-too-small",
        "Something public broke, and the new version number promises that nothing did.",
        "Restore what broke, or raise the first number of the version that is not 0.",
        "warning",
        Check.CHANGES,
    )
    PUBLIC_UNUSED = (
        "public-unused",
        "An entry of `dlls` or `include` in [public] matches nothing, and so guards nothing. "
        "That is only a warning, unless something that it may have meant was lost.",
        "Correct its spelling, or remove it. The members of a class are `Class::*`.",
        "error",
        Check.CHANGES,
    )
    HEADERS_MISMATCH = (
        "headers-mismatch",
        "The headers declare almost none of a DLL's exports, so they make none of them internal.",
        "Give that DLL's own public headers. If it promises nothing, leave it out of [public].",
        "warning",
        Check.CHANGES,
    )
    VIRTUAL_MOVED = (
        "virtual-moved",
        "A virtual function is in another slot, so code built before calls the wrong one.",
        "Restore the order, and add virtual functions last and under new names. Or rebuild "
        "every consumer.",
        "error",
        Check.LAYOUTS,
        KeyedBy.DLL,
    )
    VIRTUALS_CHANGED = (
        "virtuals-changed",
        "A class gained, lost or changed a virtual function. Adding one that is known to be last, "
        "and is not pure, is only a warning.",
        "Keep the old slots, and put new functions into a derived interface. Or rebuild every "
        "consumer.",
        "error",
        Check.LAYOUTS,
        KeyedBy.DLL,
    )
    BASES_CHANGED = (
        "bases-changed",
        "A class has other base classes, or has them at other offsets.",
        "Restore the bases and their order, or rebuild every consumer.",
        "error",
        Check.LAYOUTS,
        KeyedBy.DLL,
    )
    SIZE_CHANGED = (
        "size-changed",
        "A type changed in size. That breaks code which creates, copies or derives from it.",
        "Keep the size, as with a pointer to private data, or rebuild every consumer.",
        "error",
        Check.LAYOUTS,
        KeyedBy.DLL,
    )
    FIELD_CHANGED = (
        "field-changed",
        "A field of a public type moved, was removed or has a different type.",
        "Restore the field, and add new ones last or in reserved room. Or rebuild every consumer.",
        "error",
        Check.LAYOUTS,
        KeyedBy.DLL,
    )
    ENUM_CHANGED = (
        "enum-changed",
        "An enumerator was removed or has a different value, or its enum changed in size.",
        "Keep the old values, and add enumerators last. Or rebuild every consumer.",
        "error",
        Check.LAYOUTS,
        KeyedBy.DLL,
    )
    SIGNATURE_CHANGED = (
        "signature-changed",
        "An export kept its name, but its type or the way in which it is called changed.",
        "Keep the old export as it was, and give the new one a new name. Or rebuild every "
        "consumer.",
        "error",
        Check.LAYOUTS,
        KeyedBy.DLL,
    )
    PDB_MISMATCH = (
        "pdb-mismatch",
        "A DLL's PDB belongs to another build, is damaged or holds no types, so types were not "
        "compared.",
        "Use the PDB of the same link, compiled with /Zi or /Z7 and linked with /DEBUG:FULL.",
        "warning",
    )
    NEW_DEPENDENCY = (
        "new-dependency",
        "A release needs an outside DLL that the previous release did not.",
        "Ship the DLL or drop the dependency. If users are known to have it, use `--assume`.",
        "error",
        Check.NEW_DEPENDENCIES,
        KeyedBy.DLL,
    )
    ARTIFACTS_DIFFER = (
        "artifacts-differ",
        "Two artifacts of one release hold the same DLL with different exports or dependencies.",
        "Build all artifacts from one commit, with the same options.",
        "error",
        Check.ARTIFACTS,
    )
    LOG_CUT_OFF = (
        "log-cut-off",
        "A link log does not name every error of the link, so what it leaves out was not checked.",
        "Give the whole log. lld-link stops after 20 errors, unless it has /errorlimit:0.",
    )
    NO_DECLARATION_EXPORTED = (
        "no-declaration-exported",
        "A DLL exports none of what its headers declare.",
        "See that the export macro is `__declspec(dllexport)` while the DLL is compiled, and that "
        "`--headers` names this library's headers.",
        "error",
        Check.DECLARATIONS,
        KeyedBy.DLL,
    )
    NOTHING_CHECKED = (
        "nothing-checked",
        "The audit had nothing to check against the build, so a pass would mean nothing.",
        "Give the DLLs that the consumer uses, and assume only the others.",
    )

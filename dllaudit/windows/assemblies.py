"""The side-by-side assemblies of Windows, and of the Visual C++ versions that shipped as such."""

import re

from dllaudit.model.binary import Assembly

COMMON_CONTROLS = "comctl32.dll"
# System32 has version 5, which lacks these. MSVC's comctl32.lib imports them by ordinal, and the
# ordinals were held against Wine's comctl32.dll.
_ONLY_IN_VERSION_6 = {
    "#344": "TaskDialog",
    "#345": "TaskDialogIndirect",
    "#380": "LoadIconMetric",
    "#381": "LoadIconWithScaleDown",
}
# By the number in the names of their DLLs and assemblies. These rows are model-written.
_VISUAL_CPP = {"80": "2005", "90": "2008"}
_PARTS = {"msvc[mpr]": "CRT", "mfcm?": "MFC", "atl": "ATL", "vcomp": "OpenMP"}


def is_common_controls_6(assembly: Assembly) -> bool:
    is_named = assembly.name.lower() == "microsoft.windows.common-controls"
    return is_named and assembly.version.startswith("6.")


def comes_with_windows(assembly: Assembly) -> bool:
    return assembly.name.lower().startswith("microsoft.windows.")


def common_controls_6_function(dll: str, label: str) -> str | None:
    """Name the function, if only version 6 of comctl32.dll has this import."""
    name = _ONLY_IN_VERSION_6.get(label, label)
    return name if dll.lower() == COMMON_CONTROLS and name in _ONLY_IN_VERSION_6.values() else None


def assembly_with(dll: str) -> str | None:
    """Name the assembly of Visual C++ that has this DLL, as in `Microsoft.VC90.CRT`."""
    for stem, part in _PARTS.items():
        if found := re.fullmatch(rf"{stem}(80|90)u?\.dll", dll.lower()):
            return f"Microsoft.VC{found[1]}.{part}"
    return None


def visual_cpp_of(assembly: str) -> tuple[str, bool] | None:
    """Give the year of the Visual C++ that has this assembly, and whether it is a debug one."""
    found = re.match(r"microsoft\.vc(80|90)\.(debug)?", assembly.lower())
    return (_VISUAL_CPP[found[1]], bool(found[2])) if found else None

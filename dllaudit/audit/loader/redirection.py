"""What takes a binary's imports off the usual search order: manifests, load flags and packaging."""

from enum import IntFlag

from dllaudit.model.binary import Assembly
from dllaudit.model.module import Module
from dllaudit.model.surroundings import Folder, Surroundings
from dllaudit.windows.assemblies import is_common_controls_6


class SearchFlags(IntFlag):
    """The `LOAD_LIBRARY_SEARCH_` flags, which `/DEPENDENTLOADFLAG` takes."""

    DLL_LOAD_DIR = 0x100
    APPLICATION_DIR = 0x200
    USER_DIRS = 0x400
    SYSTEM32 = 0x800


_DEFAULT_DIRS = 0x1000


def confinement(importer: Module, dll: str) -> SearchFlags:
    """Give the only folders that are searched for an import. Empty for the usual order."""
    flags = importer.image.dependent_load_flags if importer.image else 0
    # A delay import or a forwarder is loaded later, without these flags.
    if not flags or all(entry.delayed for entry in importer.imports if entry.dll.lower() == dll):
        return SearchFlags(0)
    if flags & _DEFAULT_DIRS:
        flags |= SearchFlags.APPLICATION_DIR | SearchFlags.USER_DIRS | SearchFlags.SYSTEM32
    return SearchFlags(flags & sum(SearchFlags))


def folder_on_disk(module: Module, surroundings: Surroundings) -> Folder | None:
    return surroundings.files.folder_of(module) if surroundings.files else None


def asks_for_common_controls_6(module: Module, surroundings: Surroundings) -> bool:
    """Whether its manifest does. One that lies beside it is not read, and is taken to."""
    if module.image and module.image.assemblies is not None:
        return any(map(is_common_controls_6, module.image.assemblies))
    folder = folder_on_disk(module, surroundings)
    return bool(folder and folder.file(f"{module.name}.manifest"))


def assembly_folders(module: Module, surroundings: Surroundings) -> dict[Assembly, Folder | None]:
    """Map each assembly that it asks for to the folder of that name beside it."""
    assemblies = (module.image and module.image.assemblies) or ()
    folder = folder_on_disk(module, surroundings) if assemblies else None
    return {assembly: folder and folder.below(assembly.name) for assembly in assemblies}


def has_no_code(module: Module, surroundings: Surroundings) -> bool:
    """Whether it is an extension module before which no code runs that could add a folder."""
    if not module.name.lower().endswith(".pyd"):
        return False
    owner = surroundings.owner_of(module)
    if owner is None:
        return module.is_without_code
    # It may have been installed into the package of another distribution.
    folder = folder_on_disk(module, surroundings)
    return owner.is_without_code and not (folder and folder.file("__init__.py"))

"""The installed packages: which files each owns, and what it requires on Windows."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator

from dllaudit.errors import FormatError
from dllaudit.formats import package_records as records
from dllaudit.inputs.environment.folders import DiskFolder, EnvironmentFolders
from dllaudit.inputs.files.file import blaming, named_file
from dllaudit.inputs.files.kinds import WIDE_ENCODINGS
from dllaudit.inputs.requirement_specs import conda_requirement, pip_requirement
from dllaudit.model.surroundings import Package, Requirement
from dllaudit.names.library_names import canonical_package

# Nine files in ten, and never loaded as a binary.
TEXT_SUFFIXES = (".py", ".pyc", ".pyi", ".h", ".hpp", ".cuh", ".txt")
_INFO_SUFFIXES = (".dist-info", ".egg-info")


class Packages:
    """The packages that pip and conda have installed into one environment."""

    def __init__(self, folders: EnvironmentFolders, markers: dict[str, str]) -> None:
        self._disk = folders.disk
        self._markers = markers
        # By canonical name. A conda package is also here under the name that pip knows it by.
        self.by_name: dict[str, list[Package]] = defaultdict(list)
        # By the lower-case name of a top-level module.
        self.by_module: dict[str, list[Package]] = defaultdict(list)
        # By lower-case file name.
        self._installers: dict[str, list[Package]] = defaultdict(list)
        # By real path, which is slow to find, so a claim waits until its file's name is asked for.
        self._owners: dict[str, Package] = {}
        self._waiting: dict[str, list[tuple[str, Package]]] = defaultdict(list)
        # For those that list no files: editable installs and old eggs.
        self._folders: dict[str, Package] = {}
        self._requirements: dict[Package, list[Requirement]] = {}
        for prefix in reversed(folders.prefixes):
            if folder := prefix.below("conda-meta"):
                for path in folder.ending_in(".json"):
                    self._add_conda(path, prefix)
        for site in folders.sites:
            for path in site.ending_in(*_INFO_SUFFIXES):
                self._add_distribution(path, site)
        for entry in folders.path_entries:
            if entry.folder is None:
                continue
            if owner := self.owner_of(entry.source):
                self._folders[entry.folder.real_path.lower()] = owner
            elif not entry.package:
                # `setup.py develop` leaves the metadata among the sources.
                for path in entry.folder.ending_in(*_INFO_SUFFIXES):
                    self._add_distribution(path, entry.folder)

    def _add_conda(self, path: str, prefix: DiskFolder) -> None:
        text = _text(path)
        with blaming(path):
            (name, version, depends), build, files = records.read_conda_record(text)
        package = Package(name, version, "conda", depends, build, records.is_without_code(files))
        self.by_name[canonical_package(name)].append(package)
        self._claim(package, prefix.path, files)

    def _add_distribution(self, path: str, site: DiskFolder) -> None:
        stem = os.path.splitext(os.path.basename(path))[0]
        info = self._disk.folder(path)
        # An old egg's metadata is the one file.
        source = info.file("METADATA") or info.file("PKG-INFO") or path
        # pip renames what it is about to remove, and leaves it if a DLL in it is in use.
        if stem.startswith("~") or not os.path.isfile(source):
            return
        name, version, requirements = records.read_metadata(_text(source))
        name = name or stem.partition("-")[0]
        text = _text(info.file("RECORD"))
        with blaming(os.path.join(path, "RECORD")):
            files = records.read_record(text)
        modules = records.read_lines(_text(info.file("top_level.txt")))
        package = self.owner_of(source)
        if package is None or package.installer == "pip":
            requirements = requirements or records.read_egg_requirements(
                _text(info.file("requires.txt"))
            )
            package = Package(name, version or stem.partition("-")[2], "pip", requirements)
            package.is_without_code = records.is_without_code(files)
            self._claim(package, site.path, files)
            self._claim(package, path, records.read_lines(_text(info.file("installed-files.txt"))))
            for module in modules if not files else ():
                if folder := site.below(module):
                    self._folders[folder.real_path.lower()] = package
        if package not in self.by_name[canonical_package(name)]:
            self.by_name[canonical_package(name)].append(package)
        tops = {file.replace("\\", "/").partition("/")[0].removesuffix(".py") for file in files}
        for module in {top.lower() for top in (*tops, *modules) if top.isidentifier()}:
            self.by_module[module].append(package)

    def _claim(self, package: Package, start: str, files: Iterable[str]) -> None:
        for file in files:
            if "\0" not in file and (not file.endswith(TEXT_SUFFIXES) or "_editable_" in file):
                path = os.path.join(start, file.replace("\\", "/"))
                name = os.path.basename(path).lower()
                self._installers[name].append(package)
                self._waiting[name].append((path, package))

    def owner_of(self, path: str) -> Package | None:
        place = self._disk.real_path(path).lower()
        # The last claim on a file holds, as pip overwrites conda's.
        for claimed, package in self._waiting.pop(os.path.basename(place), ()):
            self._owners[self._disk.real_path(os.path.normpath(claimed)).lower()] = package
        if place in self._owners:
            return self._owners[place]
        holding = [folder for folder in self._folders if place.startswith(folder + os.sep)]
        return self._folders[max(holding, key=len)] if holding else None

    def installers_of(self, name: str) -> list[Package]:
        return self._installers.get(name.lower(), [])

    def requirements_of(self, package: Package) -> list[Requirement]:
        if package not in self._requirements:
            self._requirements[package] = list(self._judged(package))
        return self._requirements[package]

    def _judged(self, package: Package) -> Iterator[Requirement]:
        for text in package.requirements:
            if package.installer == "conda":
                wanted = conda_requirement(text)
            else:
                wanted = pip_requirement(text, self._markers)
            if wanted is None:
                continue
            candidates = self.by_name.get(canonical_package(wanted.name))
            for found in candidates or (None,):
                is_met = wanted.allows(found) if found else False
                yield Requirement(wanted.name, wanted.text, found, is_met, wanted.is_extra)

    def reach(self, package: Package, with_extras: bool) -> list[Package]:
        """List the package, and then the installed ones that it requires, at any depth."""
        reached, seen = [package], {package}
        for member in reached:
            for requirement in self.requirements_of(member):
                found = requirement.installed
                if found and found not in seen and (with_extras or not requirement.is_extra):
                    seen.add(found)
                    reached.append(found)
        return reached


def _text(path: str | None) -> str:
    """Read a file that an installer wrote, which must be in UTF-8."""
    if path is None:
        return ""
    with blaming(path):
        data = named_file(path).read()
        if data[:2] in WIDE_ENCODINGS:
            raise FormatError("it was saved as UTF-16, which pip and conda cannot read either")
        return data.decode("utf-8-sig", "replace")

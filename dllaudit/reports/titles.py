"""What a report calls a build: its package or project, where its folder is just `lib`."""

import os
import re

from dllaudit.model.build import Build
from dllaudit.model.paths import path_parts
from dllaudit.prose import listing

# Folders that every project has.
_COMMON = re.compile(
    r"(s?bin|libs?|dlls?|library|binaries|build|out|output|dist|install(ed)?|target|stage|src"
    r"|artifacts|cmake|release|debug|relwithdebinfo|minsizerel|x64|x86|amd64|arm64|intel64"
    r"|win(dows)?|msvc|vc|runtime|native|site|packages|old|new|v?\d++|[-_. /])+",
    re.IGNORECASE,
)
# What lies in these is a user or a scratch folder, and no project.
_ABOVE_PROJECTS = ("home", "users", "tmp", "temp")
_BUILDS_NAMED = 3


def title_of(build: Build, subject: str | None = None) -> str:
    """Name a build. `subject` replaces its label where a report is about several builds."""
    if not build.modules or not _COMMON.fullmatch(build.label):
        return subject or build.label
    largest = max(build.modules, key=lambda module: len(module.exports))
    folders = path_parts(largest.real_path or largest.path)[:-1]
    if build.label in folders:
        del folders[len(folders) - folders[::-1].index(build.label) :]
    project, version = _project(folders)
    project = project or largest.name
    if subject is None or subject == build.label:
        return f"{project} {version}".strip()
    return subject if project in subject else f"{project}, {subject}"


def title_of_many(labels: list[str], first_path: str) -> str:
    """Name builds that are known only by their paths, as those of a matrix are."""
    packages = {re.sub(r"-\d.*", "", label) for label in labels}
    if len(labels) > _BUILDS_NAMED and len(packages) == 1:
        return f"{len(labels):,} builds of {packages.pop()}"
    subject = listing(labels, _BUILDS_NAMED)
    if not all(map(_COMMON.fullmatch, labels)):
        return subject
    project, _ = _project(path_parts(os.path.abspath(first_path)))
    return f"{project}, {subject}" if project else subject


def _project(folders: list[str]) -> tuple[str, str]:
    """Guess a project's name and version from its folders."""
    version = ""
    while folders and _COMMON.fullmatch(folders[-1]):
        if re.fullmatch(r"v?[\d.]+", folder := folders.pop()):
            version = folder
    if len(folders) < 3 or len(folders[-1]) < 3 or folders[-2].lower() in _ABOVE_PROJECTS:
        return "", version
    parent, name = folders[-2:]
    # As `torch-2.5.1/torch`, where the outer folder has the version.
    return parent if parent.startswith(f"{name}-") else name, version

"""Lists the releases that a spec names, and fetches each as a build."""

import functools
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from dllaudit.errors import FetchError, InputError
from dllaudit.inputs.builds.pypi import cache, pip
from dllaudit.inputs.builds.pypi.pip import Listing, read_listing
from dllaudit.inputs.builds.pypi.spec import Spec, parse_spec, target_of
from dllaudit.inputs.files.file import (
    FETCHED_DIGESTS,
    LIBRARY_SUFFIXES,
    OBJECT_SUFFIXES,
    using_temporary_folder,
)
from dllaudit.limits import MEGABYTE
from dllaudit.model.build import Build, Offered
from dllaudit.settings import Settings

_Pack = Callable[[Path, Settings], bytes]


class Index:
    """pip's view of the packages, for one run. Each package is listed once."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.target = target_of(settings.wheels)
        self._listings: dict[str, Listing] = {}

    def listing(self, package: str) -> Listing:
        if package not in self._listings:
            self.settings.progress(f"Listing the releases of {package}", 0, 0)
            try:
                log = pip.list_versions(package, self.target)
                listing = read_listing(log, package, self.target.minor_version)
            except FetchError as error:
                listing = Listing(outage=str(error))
            self._listings[package] = listing
        return self._listings[package]

    def versions(self, spec: Spec) -> list[Version]:
        listing = self.listing(spec.package)
        if found := listing.matching(spec):
            return found
        if listing.outage:
            raise FetchError(listing.outage)
        if not listing.fitting and not listing.unfitting and not listing.yanked:
            raise FetchError(f"pip finds no package {spec.package}")
        if any(spec.versions.filter(listing.unfitting)):
            raise FetchError(f"it has no wheel for {self.target}")
        known = f"; there are {_span(sorted(listing.fitting))}" if listing.fitting else ""
        raise FetchError(f"pip finds no such release for {self.target}{known}")

    def offered(self, spec: Spec) -> Offered:
        listing = self.listing(spec.package)
        notes = [f"Wheels of {spec.package} other than those for {self.target}"]
        others = listing.unfitting - {*listing.fitting, *listing.yanked}
        asked = spec.versions.filter([*others, *listing.fitting], listing.takes_prereleases or None)
        if not spec.pin and (without := sorted(others.intersection(asked))):
            notes.append(f"Releases of {spec.package} with no wheel for that: {_span(without)}")
        if listing.outage:
            notes.append(f"Releases of {spec.package} on one of pip's indexes: {listing.outage}")
        return Offered(tuple(sorted({*listing.fitting, *others})), tuple(notes))

    def fetch(
        self, package: str, version: Version, place: str, suffixes: tuple[str, ...]
    ) -> tuple[Build, str]:
        """Return a release's build and its wheel's SHA-256. `place` is for the progress display."""
        title = f"{package} {version}{place}"

        @functools.cache
        def compiled() -> bytes:
            try:
                return self._cached(package, version, title, "compiled", cache.pack_compiled)
            except FetchError as error:
                raise InputError(f"{title}: {error}") from None

        self.settings.progress(f"Reading the snapshot of {title}", 0, 0)
        if self.settings.pdbs:
            # The types then depend on more than the wheel, so no entry can stand for them.
            entry = self._download(package, version, title, cache.pack)
        else:
            entry = self._cached(package, version, title, "snapshot", cache.pack)
        build, sha256 = cache.unpack(entry, self.settings.layouts, compiled)
        return narrowed(build, suffixes), sha256

    def _cached(self, package: str, version: Version, title: str, kind: str, pack: _Pack) -> bytes:
        sources = self.listing(package).sources(version)
        path = cache.entry_path(f"{package}-{version}", kind, [*self.target, *sources])
        entry = cache.read_entry(path)
        if entry is None:
            cache.prepare(path)
            entry = self._download(package, version, title, pack)
            # Where pip did not say which files it found, another index's could pass for them.
            if sources:
                cache.write_entry(path, entry)
        return entry

    def _download(self, package: str, version: Version, title: str, pack: _Pack) -> bytes:
        progress = self.settings.progress

        def arriving(size: int) -> None:
            progress(f"Fetching {title}: {size // MEGABYTE} MB", 0, 0)

        def reading(activity: str, done: int, total: int) -> None:
            progress(f"{activity} of {title}", done, total)

        with (
            using_temporary_folder(f"{package} {version}"),
            tempfile.TemporaryDirectory(prefix="dllaudit-", ignore_cleanup_errors=True) as scratch,
        ):
            wheel = pip.download(package, version, self.target, Path(scratch).resolve(), arriving)
            return pack(wheel, replace(self.settings, progress=reading))


def narrowed(build: Build, suffixes: tuple[str, ...]) -> Build:
    """Return the build as if only the wheel's files with these suffixes had been read."""
    if LIBRARY_SUFFIXES[0] not in suffixes:
        return replace(
            build,
            modules=[replace(module, libraries=[]) for module in build.modules if module.image],
            static_libraries=[],
            unreadable=[
                file
                for file in build.unreadable
                if not file.path.lower().endswith(LIBRARY_SUFFIXES)
            ],
        )
    if OBJECT_SUFFIXES[0] not in suffixes:
        libraries = [library for library in build.static_libraries if not library.is_object]
        return replace(build, static_libraries=libraries)
    return build


def fetch_release(text: str, settings: Settings, suffixes: tuple[str, ...]) -> Build:
    """Fetch the one release that `pypi:NAME==VERSION` names."""
    spec = parse_spec(text)
    if not spec.pin:
        raise InputError(
            f"{text}: one release is needed here, as in pypi:{spec.package}==1.2; "
            "only the builds of `matrix` and `find` may be a range"
        )
    index = Index(settings)
    try:
        build, sha256 = index.fetch(spec.package, index.versions(spec)[0], "", suffixes)
    except FetchError as error:
        raise InputError(f"{text}: {error}") from None
    FETCHED_DIGESTS[text] = sha256
    return build


def _span(versions: list[Version]) -> str:
    if len(versions) > 8:
        return f"{len(versions)} from {versions[0]} to {versions[-1]}"
    return ", ".join(map(str, versions))

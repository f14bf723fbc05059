"""Reads a binary's classes, no sooner than they are needed."""

import os
from collections.abc import Callable
from functools import cache

from dllaudit.errors import FormatError
from dllaudit.formats.bounded import Bytes
from dllaudit.formats.rtti import read_classes
from dllaudit.inputs.files.file import File, blaming
from dllaudit.model.binary import Image
from dllaudit.model.classes import Classes
from dllaudit.settings import Settings

# With fewer, reading the classes takes no longer than opening the cache.
_EXPORTS_WORTH_CACHING = 5_000


def class_finder(
    file: File, data: Bytes, image: Image, settings: Settings
) -> Callable[[], Classes]:
    """Make the function that gives the classes of this file, whose contents are `data`."""
    # All classes are read for a consumer or a snapshot, and a member would be unpacked twice.
    if settings.inner_classes or file.member:
        classes = read_classes(data, image, settings.inner_classes)
        return lambda: classes
    first_seen = _state(file)

    def refuse_if_changed() -> None:
        if _state(file) != first_seen:
            raise FormatError("it changed during the audit")

    def read() -> Classes:
        with file.contents() as again:
            refuse_if_changed()
            return read_classes(again, image, inner_classes=False)

    @cache
    def find() -> Classes:
        with blaming(file.path):
            if len(image.exports) < _EXPORTS_WORTH_CACHING:
                return read()
            from dllaudit.inputs.builds.class_cache import cached_classes

            classes = cached_classes(file, read)
            refuse_if_changed()
            return classes

    return find


def _state(file: File) -> tuple[int, int]:
    status = os.stat(file.path)
    return status.st_size, status.st_mtime_ns

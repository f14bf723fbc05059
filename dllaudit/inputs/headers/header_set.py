"""A library's headers, from folders or archives. They are parsed when first asked for."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from dllaudit.errors import InputError
from dllaudit.formats.cpp.preprocessor import Preprocessor, Source
from dllaudit.inputs.files.file import File, blaming, expand
from dllaudit.inputs.files.kinds import HEADER_SUFFIXES, WIDE_ENCODINGS
from dllaudit.inputs.files.walk import distinct_files
from dllaudit.inputs.headers import parsing
from dllaudit.inputs.headers.parsing import PART_SUFFIXES, HeaderText, Includes
from dllaudit.model.build import Unreadable
from dllaudit.model.headers import Header
from dllaudit.model.paths import Paths
from dllaudit.settings import Progress, Settings, silent


@dataclass(eq=False)
class HeaderSet:
    files: list[HeaderText]
    # Those that manifests name.
    export_macros: Collection[str] = ()
    # Archives, and members of them, that may hold more headers.
    unreadable: list[Unreadable] = field(default_factory=list)
    # Parsed earlier, as for a snapshot. One whose text and macros are the same is not parsed again.
    known: Sequence[Header] = ()
    progress: Progress = silent
    # The typedefs that manifests state.
    types: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def _preprocessed(self) -> tuple[Preprocessor, Includes]:
        return parsing.preprocess(self.files, self.export_macros)

    @property
    def preprocessor(self) -> Preprocessor:
        return self._preprocessed[0]

    @property
    def includes(self) -> Includes:
        return self._preprocessed[1]

    @cached_property
    def sources(self) -> dict[Header, Source]:
        """Each header that is for Windows, with its text and directives."""
        parsed = parsing.parse(self.preprocessor, self.includes.files, self.known, self.progress)
        return {header: source for source, header in parsed.items()}

    @cached_property
    def headers(self) -> list[Header]:
        """What each header that is for Windows says."""
        return list(self.sources)


def load_headers(
    paths: Paths,
    macros: Collection[str],
    settings: Settings,
    known: Sequence[Header] = (),
) -> HeaderSet:
    """Read the headers at these paths. `macros` are known to export."""
    roots = expand(paths)
    met = distinct_files(roots, HEADER_SUFFIXES + PART_SUFFIXES, settings.progress)
    files = [file for file in met if file.problem is None]
    unreadable = [Unreadable(file.path, file.problem) for file in met if file.problem]
    texts = []
    if all(file.name.lower().endswith(PART_SUFFIXES) for file in files):
        nothing = f"{', '.join(roots)}: no headers there (no {', '.join(HEADER_SUFFIXES)})"
        raise InputError(": ".join(unreadable[0]) if unreadable else nothing)
    for position, file in enumerate(files):
        settings.progress("Reading headers", position, len(files))
        if "\0" not in (text := header_text(file)).text:
            texts.append(text)
        elif file.relative is None:
            raise InputError(f"{file.path}: it is not a header, a folder or an archive")
        elif not file.name.lower().endswith(PART_SUFFIXES):
            unreadable.append(Unreadable(file.path, "it is binary, or UTF-16 without its BOM"))
    return HeaderSet(texts, macros, unreadable, known, settings.progress)


def header_text(file: File) -> HeaderText:
    """Decode a header so that `HeaderText.encode` gives its bytes back."""
    with blaming(file.path):
        data = file.read()
    encoding = WIDE_ENCODINGS.get(data[:2], "utf-8")
    if len(data) % 2 and encoding != "utf-8":
        raise InputError(f"{file.path}: it starts as UTF-16, and ends within a character")
    return HeaderText.decode(file.path, file.relative or file.path, data, encoding)

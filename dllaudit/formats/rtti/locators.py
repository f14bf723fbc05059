"""The records of RTTI, the virtual tables that point to them, and their classes' names."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import repeat
from operator import itemgetter
from struct import Struct, unpack_from
from typing import NamedTuple

from dllaudit import limits
from dllaudit.errors import FormatError
from dllaudit.formats.bounded import check_count, decode_name, unpack
from dllaudit.formats.pe import Reader

_RELOCATIONS = 5
_PAGE = 0x1000
_IS_ODD = bytes([number & 1 for number in range(256)])


class _PointerRuns:
    """Runs of pointers to code that follow a pointer to data, found through the relocations.

    A large DLL has half a million pointers, so they are handled a page or a run at a time.
    """

    def __init__(self, reader: Reader, exported: set[int]) -> None:
        self._word = 8 if reader.is_wide else 4
        self._image_base = reader.image_base
        self._exported = exported
        self._pages, self._indexes, self._targets = _pointers(reader, self._word)
        code = [section for section in reader.sections if section.executable]
        edges = sorted(self._image_base + edge for section in code for edge in section[:2])
        if len(edges) >= len(_IS_ODD):
            raise FormatError("it has more sections of code than Windows loads")
        sides = bytes(map(bisect_right, repeat(edges), self._targets))
        self._is_code = sides.translate(_IS_ODD) + b"\0"

    def __iter__(self) -> Iterator[tuple[int, int]]:
        """Each run, as the number of its first pointer and the address of the data before it."""
        at = 0
        while at := self._is_code.find(b"\0\1", at) + 1:
            yield at, self._targets[at - 1] - self._image_base

    def read(self, at: int) -> tuple[int, list[int]] | None:
        """A run's address, and those of its functions. None if a gap comes before it."""
        pages, indexes, word, is_code = self._pages, self._indexes, self._word, self._is_code
        start = pages[at] + word * indexes[at]
        if pages[at - 1] + word * indexes[at - 1] != start - word:
            return None
        end, place = at + 1, start + word
        while is_code[end] and pages[end] + word * indexes[end] == place:
            if place in self._exported:
                break
            end += 1
            place += word
        image_base = self._image_base
        return start, [pointer - image_base for pointer in self._targets[at:end]]


def _pointers(reader: Reader, word: int) -> tuple[list[int], list[int], list[int]]:
    """For each pointer outside of code, in order: its page, its index there, and its value."""
    pages: list[int] = []
    indexes: list[int] = []
    targets: list[int] = []
    image_base = reader.image_base
    image_end = image_base + max((section.end for section in reader.sections), default=0)
    for page, relocated in sorted(_relocated_words(reader, word).items()):
        section = reader.section_at(page)
        if section is None or section.executable:
            continue
        start = section.offset + page - section.start
        size = max(0, min(_PAGE, section.offset + section.stored - start))
        contents = memoryview(reader.data[start : start + size].ljust(_PAGE, b"\0"))
        words = contents.cast("Q") if word == 8 else contents.cast("I")
        if relocated is None:
            relocated = [at for at, value in enumerate(words) if image_base < value < image_end]
        pages += repeat(page, len(relocated))
        indexes += relocated
        targets += _picked(words, relocated)
    return pages, indexes, targets


def _picked(values: Sequence[int], indexes: Sequence[int]) -> Sequence[int]:
    return itemgetter(*indexes)(values) if len(indexes) > 1 else [values[at] for at in indexes]


def _relocated_words(reader: Reader, word: int) -> dict[int, list[int] | None]:
    """The relocated words of each page. None in a /FIXED program, where any may be a pointer."""
    what = "the relocation table"
    address, size = reader.directory(_RELOCATIONS)
    if not address:
        check_count(sum(section.stored for section in reader.sections) // _PAGE, "its data")
        return {
            page: None
            for section in reader.sections
            for page in range(section.start, section.start + section.stored, _PAGE)
        }
    pages: dict[int, list[int] | None] = {}
    # The type of a relocation is in its top 4 bits: DIR64, or HIGHLOW on x86.
    wanted = 0xA000 if word == 8 else 0x3000
    index_of = [-1] * 0x10000
    index_of[wanted : wanted + _PAGE : word] = range(_PAGE // word)
    at = reader.offset(address, size, what)
    end = at + size
    while at + 8 <= end:
        page, length = unpack("<II", reader.data, at, what)
        if not length:
            break
        if length < 8 or at + length > end:
            raise FormatError(f"{what} is damaged")
        section = reader.section_at(page)
        if section and not section.executable:
            entries = unpack(f"<{(length - 8) // 2}H", reader.data, at + 8, what)
            indexes = sorted({*_picked(index_of, entries), *(pages.get(page) or ())})
            pages[page] = indexes[bisect_right(indexes, -1) :]
        at += length
    return pages


# An operator's code or a plain name, and the first name of its scope.
_MEMBER = re.compile(r"\?(?:\?_{0,2}[0-9A-Z]|([^?@]+@))([^@]+)")
# A scope without templates, in which a digit stands for a name that came earlier.
_PART = re.compile(r"\d|[^?@]+@")
_ABBREVIATED_SCOPE = re.compile(r"(?:[^?@\d][^@]*+@)*+\d(?:\d|[^?@\d][^@]*@)*@")
# What follows the class in the name of a virtual method or of a thunk to one.
_VIRTUAL = frozenset("EFMNUVGHOPWX$")


class MemberIndex:
    """Finds the linker names of a class's members, without demangling any."""

    def __init__(self, names: Iterable[str]) -> None:
        # By the class's own name, without its namespaces and template arguments.
        self._by_head: defaultdict[str, list[str]] = defaultdict(list)
        for member in filter(None, map(_MEMBER.match, names)):
            self._by_head[member[2]].append(member.string)
        self.heads = self._by_head.keys()
        # As `?$Pool`, those of which some instance has a member here.
        self.templates = {head.encode() for head in self._by_head if head.startswith("?$")}
        self._sorted: dict[str, list[tuple[str, str]]] = {}
        self._virtual: dict[str, list[str]] = {}

    def __contains__(self, key: str) -> bool:
        return bool(self._of(key))

    def virtual_methods(self, key: str) -> list[str]:
        if key not in self._virtual:
            mark = slice(len(key), len(key) + 1)
            self._virtual[key] = [name for rest, name in self._of(key) if rest[mark] in _VIRTUAL]
        return self._virtual[key]

    def _of(self, key: str) -> list[tuple[str, str]]:
        head = key[: key.index("@")]
        if head not in self._by_head:
            return []
        if head not in self._sorted:
            members = filter(None, map(_MEMBER.match, self._by_head[head]))
            self._sorted[head] = sorted([(_from_scope(each), each.string) for each in members])
        near = self._sorted[head]
        return near[bisect_left(near, (key,)) : bisect_left(near, (key + "\x7f",))]


def _from_scope(member: re.Match[str]) -> str:
    """The name from its class on, which is spelled as it would be with no method before it."""
    rest = member.string[member.start(2) :]
    scope = _ABBREVIATED_SCOPE.match(rest) if member[1] else None
    if scope is None:
        return rest
    with_method: list[str] = [member[1]]
    alone: list[str] = []
    key = ""
    for part in _PART.findall(scope[0]):
        if not part.isdecimal():
            with_method.append(part)
        elif int(part) < len(with_method):
            part = with_method[int(part)]
        if part in alone:
            key += str(alone.index(part))
        else:
            key += part
            alone.append(part)
    return f"{key}@{rest[scope.end() :]}"


_LOCATOR, _WIDE_LOCATOR = Struct("<5I"), Struct("<6I")
_HIERARCHY, _BASE = Struct("<4I"), Struct("<5I")
_CLASS_PREFIXES = (b".?AV", b".?AU")
# Enough of a type's name to hold that of its template.
_HEAD_BYTES = 92
# Lambdas, anonymous namespaces, and classes inside functions.
_LOCAL_MARKS = ("<lambda_", "@?A0x", "@?1??")


class BaseRecord(NamedTuple):
    key: str
    # How many of the records that follow are its own bases.
    contained: int
    offset: int
    # Which virtual base it is or lies in, as a place in the table of those. None if in none.
    virtual_base: int | None


class TableRecord(NamedTuple):
    offset: int
    address: int
    functions: list[int]


class ClassRecord(NamedTuple):
    bases: list[BaseRecord]
    tables: list[TableRecord]


class RttiReader:
    """Reads RTTI records. A bad one gives None and no exception: there are tens of thousands."""

    def __init__(self, reader: Reader, members: MemberIndex, imported: MemberIndex) -> None:
        self.reader = reader
        self.data = reader.data
        self.members = members
        self.imported = imported
        self.sections = sorted(reader.sections)
        self.starts = [section.start for section in self.sections]
        # On x86 the records hold full addresses, and elsewhere relative ones.
        self.bias = 0 if reader.is_wide else reader.image_base
        self.name_field = (16 if reader.is_wide else 8) - self.bias
        self.keys: dict[int, str | None] = {}
        self.bases: dict[int, BaseRecord | None] = {}
        self.bases_left = limits.BASE_CLASSES_PER_BINARY

    def classes(self, exported: set[int], named: set[str] | None) -> dict[str, ClassRecord]:
        """The classes by key, without local ones, unless those show a base's layout.

        With `named`, only the exported classes, those of these names, and their bases.
        """
        runs = _PointerRuns(self.reader, exported)
        located = self.locators(runs)
        found: dict[str, ClassRecord] = {}
        instances: dict[tuple[bytes, int], int] = {}
        shared_templates = self.members.templates | self.imported.templates
        descriptors = located if named is None else self.wanted_descriptors(located, named)
        for descriptor in descriptors:
            head = self.head(descriptor)
            is_limited = (
                head[:2] == b"?$" and head not in shared_templates and len(head) < _HEAD_BYTES
            )
            for at, offset, hierarchy in located[descriptor]:
                if (run := runs.read(at)) is None:
                    continue
                if is_limited and descriptor not in self.keys:
                    shape = head, len(run[1])
                    instances[shape] = count = instances.get(shape, 0) + 1
                    if count > limits.TEMPLATE_INSTANCES:
                        continue
                if (key := self.key(descriptor)) is None:
                    break
                if key not in found:
                    bases = self.hierarchy(hierarchy, key)
                    if bases is None or self.is_irrelevant(key, bases):
                        continue
                    found[key] = ClassRecord(bases, [])
                found[key].tables.append(TableRecord(offset, *run))
        return found

    def locators(self, runs: _PointerRuns) -> dict[int, list[tuple[int, int, int]]]:
        """For each type descriptor, its runs, each with the offset and the class's hierarchy."""
        located: dict[int, list[tuple[int, int, int]]] = {}
        data, is_wide = self.data, self.reader.is_wide
        record = _WIDE_LOCATOR if is_wide else _LOCATOR
        for run, locator in runs:
            if (at := self.offset(locator, record.size)) is not None:
                fields = record.unpack_from(data, at)
                if fields[0] == is_wide and (not is_wide or fields[5] == locator):
                    located.setdefault(fields[3], []).append((run, fields[1], fields[4]))
        return located

    def wanted_descriptors(self, descriptors: Collection[int], named: set[str]) -> Iterator[int]:
        """The exported and `named` classes, then the bases that reading those put in `keys`."""
        heads = {*self.members.heads, *named, *(f"?${name}" for name in named)}
        wanted = {head.encode(errors="replace")[:_HEAD_BYTES] for head in heads}
        first = [
            descriptor
            for descriptor in descriptors
            if (head := self.head(descriptor)) in wanted or not head.isascii()
        ]
        yield from first
        rest = self.keys.keys() - first
        yield from [descriptor for descriptor in descriptors if descriptor in rest]

    def head(self, descriptor: int) -> bytes:
        """A class's name without namespaces and template arguments: `Pool` or `?$Pool`."""
        at = self.offset(descriptor + self.name_field, 4)
        return b"" if at is None else self.data[at + 4 : at + 4 + _HEAD_BYTES].partition(b"@")[0]

    def is_irrelevant(self, key: str, bases: list[BaseRecord]) -> bool:
        if not any(map(key.__contains__, _LOCAL_MARKS)) or key in self.members:
            return False
        # Any other base may be an interface of a library, though nothing is imported from it.
        return all(base.key.endswith("@std@@") for base in bases) and not any(
            base.key in self.imported for base in bases
        )

    def offset(self, address: int, size: int) -> int | None:
        start, _, offset, stored, _ = self.sections[bisect_right(self.starts, address) - 1]
        return offset + address - start if 0 <= address - start <= stored - size else None

    def key(self, descriptor: int) -> str | None:
        if descriptor not in self.keys:
            at = self.offset(descriptor + self.name_field, 4)
            is_class = at is not None and self.data[at : at + 4] in _CLASS_PREFIXES
            name = self.reader.strings.at(at + 4, "a class's name") if at and is_class else b""
            self.keys[descriptor] = decode_name(name) if name.endswith(b"@") else None
        return self.keys[descriptor]

    def hierarchy(self, address: int, key: str) -> list[BaseRecord] | None:
        if (at := self.offset(address - self.bias, _HIERARCHY.size)) is None:
            return None
        _, _, count, array = _HIERARCHY.unpack_from(self.data, at)
        at = self.offset(array - self.bias, 4 * count)
        if at is None or not 0 < count <= limits.BASE_CLASSES:
            return None
        self.bases_left -= count
        if self.bases_left < 0:
            raise FormatError(f"its classes have over {limits.BASE_CLASSES_PER_BINARY:,} bases")
        known, addresses = self.bases, unpack_from(f"<{count}I", self.data, at)
        bases = [base for each in addresses if (base := known.get(each) or self.base(each))]
        return bases[1:] if len(bases) == count and bases[0].key == key else None

    def base(self, address: int) -> BaseRecord | None:
        if address not in self.bases:
            self.bases[address] = None
            if (at := self.offset(address - self.bias, _BASE.size)) is not None:
                descriptor, contained, offset, pointer, place = _BASE.unpack_from(self.data, at)
                if key := self.key(descriptor):
                    virtual_base = None if pointer == 0xFFFFFFFF else place
                    self.bases[address] = BaseRecord(key, contained, offset, virtual_base)
        return self.bases[address]

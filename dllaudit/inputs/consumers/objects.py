"""What object files and static libraries need: the symbols that none of them defines."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from dllaudit.errors import InputError
from dllaudit.formats.coff import ANY_MACHINE, CoffObject, without_ec_marks
from dllaudit.inputs.files.file import File, noting_damage, short_name
from dllaudit.inputs.files.objects import objects_in
from dllaudit.model.needs import Consumer, Location, Need
from dllaudit.names.demangle import IMPORT_PREFIX
from dllaudit.names.selector import Selector


class _Reference(NamedTuple):
    path: str
    machine: str | None
    # To `x`, and not to `__imp_x`.
    is_direct: bool
    from_mingw: bool


@dataclass
class _Link:
    """The symbols of objects that get linked together, by their names without `__imp_`."""

    has_code: bool = False
    defined: set[str] = field(default_factory=set)
    wanted: dict[str, _Reference] = field(default_factory=dict)
    # These keep their `__imp_`: a fallback for `x` is none for `__imp_x`.
    alternate_names: dict[str, str] = field(default_factory=dict)

    def add(self, found: CoffObject, path: str) -> None:
        directives = found.directives
        defined: list[str] = []
        wanted: list[str] = []
        for symbol in found.symbols:
            (wanted if symbol.is_undefined else defined).append(symbol.name)
        wanted += directives.includes
        exports = directives.exports
        alternate_names = directives.alternate_names
        if found.machine == "x86":
            # MinGW leaves the underscore out of the exports that it asks for.
            own = set(defined)
            exports = [name for name in exports if f"_{name}" not in own]
        wanted += exports
        if found.machine == "arm64ec":
            defined = list(map(without_ec_marks, defined))
            wanted = list(map(without_ec_marks, wanted))
            alternate_names = {
                without_ec_marks(name): without_ec_marks(fallback)
                for name, fallback in alternate_names.items()
            }
        self.alternate_names |= alternate_names
        self.defined.update(name.removeprefix(IMPORT_PREFIX) for name in defined)
        machine = None if found.machine == ANY_MACHINE else found.machine
        self.has_code |= machine is not None
        direct = _Reference(path, machine, is_direct=True, from_mingw=found.is_from_gcc)
        imported = direct._replace(is_direct=False)
        for name in wanted:
            if name.startswith(IMPORT_PREFIX):
                self.wanted.setdefault(name.removeprefix(IMPORT_PREFIX), imported)
            else:
                self.wanted[name] = direct

    def needs(self, consumer: str) -> Iterator[Need]:
        for plain in sorted(self.wanted.keys() - self.defined):
            path, machine, is_direct, from_mingw = self.wanted[plain]
            tried = self._names_tried(plain if is_direct else IMPORT_PREFIX + plain)
            *earlier, last = names = [name.removeprefix(IMPORT_PREFIX) for name in tried]
            if not self.defined.isdisjoint(names):
                continue
            # What the objects ask for outright, with no fallback, has a need of its own.
            if earlier and last in self.wanted and last not in self.alternate_names:
                continue
            yield Need(
                consumer,
                Selector(last, last, alternatives=tuple(earlier)),
                location=Location(path),
                reason=f"/alternatename makes it the fallback of {plain}" if earlier else None,
                machine=machine,
                # MinGW reaches data through a pointer that its linker can patch, with no dllimport.
                lacks_dllimport=tried[-1] == last and f".refptr.{last}" not in self.defined,
                from_mingw=from_mingw,
            )

    def _names_tried(self, name: str) -> list[str]:
        """List the name and its chain of fallbacks, any one of which satisfies the linker."""
        tried = {name: None}
        while (name := self.alternate_names.get(name, name)) not in tried:
            tried[name] = None
        return list(tried)


def consumer_of_objects(path: str, files: list[File]) -> Consumer:
    """Make one consumer of objects and static libraries that get linked together."""
    consumer = Consumer(short_name(path), path, [], is_unlinked=True)
    # ARM64X is two links in one: native ARM64 code sees nothing of the rest, nor the rest of it.
    links: dict[bool, _Link] = defaultdict(_Link)
    for file in files:
        with noting_damage(file, consumer.unreadable):
            for found in objects_in(file):
                links[found.machine == "arm64"].add(found, file.path)
                if found.machine == ANY_MACHINE:
                    links[True].add(found, file.path)
    if not links and not consumer.unreadable:
        raise InputError(f"{path}: it holds no objects; an import library needs nothing itself")
    # What an object for any machine refers to is asked once, in the link of the other objects.
    in_use = [link for link in links.values() if link.has_code] or list(links.values())[:1]
    consumer.needs = [need for link in in_use for need in link.needs(consumer.name)]
    return consumer

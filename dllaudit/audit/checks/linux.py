"""Which needs of a Linux consumer are the build's, and what its binaries do not show."""

from collections.abc import Iterator, Sequence

from dllaudit.audit.match.matcher import Matcher
from dllaudit.audit.results import NotChecked
from dllaudit.model.needs import Consumer, Need
from dllaudit.names.linux_libraries import is_base_library
from dllaudit.prose import Message

_BUILT_FOR_LINUX = (
    "{name} was built for Linux, so its code under `#ifdef _WIN32` is unseen, and so are the "
    "virtual functions that it only inherits or calls through a table"
)
_THREAD_LOCAL = "Variables that are `thread_local` on Linux, which no DLL can export"
_BASE_SYSTEM = "What it takes from libraries that come with Linux, and not with Windows"
_RESERVED = "Taken for names of compilers and their tools, as they start with two underscores"
_UNREAD = "Linux binaries among those for Windows, which are read only if given by themselves"


def without_linux_names(
    consumer: Consumer, matchers: Sequence[Matcher]
) -> tuple[list[Need], list[NotChecked]]:
    """List a consumer's needs without those that Linux meets, and what is then not checked.

    The matchers are those of the build and of any earlier one, whose exports are always needs.
    """
    own = consumer.own_linux_libraries

    def is_absent(library: str) -> bool:
        return not any(matcher.linux.has_counterpart(library) for matcher in matchers)

    def is_met_by_own(need: Need) -> bool:
        """A file of the consumer's that is a copy of the library itself meets nothing."""
        is_own = not own.isdisjoint(need.linux_libraries)
        return is_own and any(map(is_absent, need.linux_libraries))

    needs, reserved = [], set()
    for need in consumer.needs:
        if not need.selector.linux:
            needs.append(need)
        elif not is_met_by_own(need):
            # Such a copy may have parts of the runtime linked in, and export them.
            is_foreign = matchers[0].linux.is_foreign(need)
            prefix = None if is_foreign else matchers[0].linux.reserved_prefix(need)
            if not (is_foreign or prefix) or any(each.exports_for(need) for each in matchers):
                needs.append(need)
            elif prefix:
                reserved.add(prefix)
    linked = {library for need in consumer.needs for library in need.linux_libraries}
    base = [each for each in linked - own if is_base_library(each) and is_absent(each)]
    return needs, list(_notes(consumer, base, reserved))


def _notes(consumer: Consumer, base: list[str], reserved: set[str]) -> Iterator[NotChecked]:
    if consumer.own_linux_libraries or any(need.selector.linux for need in consumer.needs):
        yield NotChecked(Message(_BUILT_FOR_LINUX, name=consumer.name), needs_input=True)
    for what, names in (
        (_THREAD_LOCAL, consumer.thread_locals),
        (_BASE_SYSTEM, base),
        (_RESERVED, reserved),
        (_UNREAD, consumer.unread_linux_files),
    ):
        if names:
            yield NotChecked(what, needs_input=True, names=tuple(sorted(names)))

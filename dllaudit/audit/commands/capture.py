"""`capture`: which of a consumer's needs belong in its manifest, and under which DLL."""

from dataclasses import dataclass, field

from dllaudit.audit.checks.linking.log import cut_off_problems, other_error_notes
from dllaudit.audit.checks.linux import without_linux_names
from dllaudit.audit.match.foreign_names import ForeignNames
from dllaudit.audit.match.matcher import Matcher
from dllaudit.audit.rules import Status
from dllaudit.errors import InputError
from dllaudit.model.build import Build
from dllaudit.model.needs import Consumer, Need
from dllaudit.names.selector import Selector
from dllaudit.settings import Settings
from dllaudit.windows.dlls import is_assumed


@dataclass
class Capture:
    """The outcome of `capture`."""

    needs: list[Need] = field(default_factory=list)
    # DLLs that neither the provider nor Windows has, and names of Windows and of Python.
    left_out: set[str] = field(default_factory=set)
    # DLLs of Windows, of the redistributable and of Python, and those assumed.
    assumed: set[str] = field(default_factory=set)
    # Why there may be needs that the sources do not show.
    not_checked: list[str] = field(default_factory=list)


def capture(consumers: list[Consumer], provider: Build | None, settings: Settings) -> Capture:
    """Choose the needs to write down. With a provider, only those that are its to meet."""
    unreadable = [file for consumer in consumers for file in consumer.unreadable]
    unreadable += provider.unreadable if provider else ()
    if unreadable:
        path, reason = unreadable[0]
        raise InputError(f"{path}: {reason}, so the manifest would be incomplete")
    matcher = Matcher(provider or Build(), settings)
    foreign = ForeignNames(matcher)
    own = {dll for consumer in consumers for dll in consumer.own_dlls}
    found = Capture()
    for consumer in consumers:
        for problem in cut_off_problems(consumer.cut_off, consumer.path):
            found.not_checked.append(
                f"Incomplete [{problem.rule}]: {problem.message}. {problem.advice}"
            )
        found.not_checked += (f"{note}." for note in other_error_notes(consumer))
        needs, not_checked = without_linux_names(consumer, [matcher])
        found.not_checked += (f"Not checked: {note}." for note in not_checked)
        for need in needs:
            if need.selector.linux:
                _add_linux_need(found, need, matcher)
            elif need.dll is None:
                origin = foreign.origin(need) if consumer.is_unlinked else None
                if origin is None:
                    found.needs += _resolved(need, matcher)
                elif origin != "runtime":
                    found.left_out.add(need.selector.text)
            elif matcher.build.named(need.dll):
                found.needs.append(need)
            elif need.at_load and is_assumed(need.dll, settings.assume):
                found.assumed.add(need.dll.lower())
            elif need.dll.lower() in own:
                continue
            elif provider:
                found.left_out.add(need.dll)
            else:
                found.needs.append(need)
    if not found.needs:
        others = f" (it imports {', '.join(sorted(found.left_out))})" if found.left_out else ""
        source = "the provider" if provider else "anything but Windows and the runtime"
        raise InputError(f"nothing to capture: the consumer needs nothing from {source}{others}")
    return found


def _add_linux_need(found: Capture, need: Need, matcher: Matcher) -> None:
    """Keep its signature, which fits any build. Only a provider can settle whose it is."""
    result = matcher.match(need)
    if result.assumed and result.dll:
        found.assumed.add(result.dll)
    elif not matcher.build.modules:
        found.needs.append(need)
    elif result.status is Status.UNCHECKED and result.dll in need.linux_libraries:
        found.left_out.add(result.dll)
    else:
        found.needs.append(need._replace(linux_libraries=()))


def _resolved(need: Need, matcher: Matcher) -> list[Need]:
    """Give a need the DLL and the linker name under which the provider exports it, if it does."""
    matches = matcher.exports_for(need)
    if not matches or need.selector.linker_name is not None:
        return [need._replace(dll=matches[0].dll if matches else None)]
    return [
        need._replace(dll=s.dll, selector=Selector(s.label, s.name, None if s.name else s.ordinal))
        for s in matches
    ]

"""Decides whether an annotation mends a need, and where it goes.

`fix` acts on this decision, and the other commands point to `fix` by it.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from dllaudit.audit.declared.classes import Placed
from dllaudit.audit.declared.entities import place_of
from dllaudit.audit.headers.editing import Editor
from dllaudit.audit.headers.exporting import Declined, Way
from dllaudit.audit.headers.library import Library
from dllaudit.audit.headers.targets import Target, ambiguity, places
from dllaudit.audit.headers.whole_classes import WholeClasses
from dllaudit.audit.problem import Declared, Result
from dllaudit.audit.rules import Cause, Status
from dllaudit.formats.cpp.tokens import tokens_in
from dllaudit.model.headers import Declaration, Header
from dllaudit.model.policy import Macro
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import Name, bases, spell
from dllaudit.prose import Message

_DEEPEST_FIELD = 3
_CPP_SUFFIXES = (".hpp", ".hxx", ".hh", ".h++")
_ONLY_CPP = frozenset({"namespace", "class", "template"})


class Plan(NamedTuple):
    macro: Macro
    header: Header
    # Where in the header's text the macro goes.
    positions: list[int]
    # Where a macro on the class would go, which takes the place of these.
    covered_at: int | None


class Planner:
    def __init__(self, library: Library) -> None:
        self.library = library
        self.classes, self.exporting = library.classes, library.exporting
        self.editor = Editor(library.headers, library.definitions)
        self.whole_classes = WholeClasses(library.declarations)

    def plan(self, result: Result, targets: list[Target]) -> Plan:
        """Raises `Declined` unless the edit is certain."""
        target = self._certain(result, targets)
        self._check_linkage(result, target)
        macro = self.exporting.choose(result.dll, target)
        self._check_instantiations(result, target, macro)
        if defect := self.exporting.defect(macro.name):
            raise Declined(defect)
        self._check_address_is_no_constant(target)
        self._check_macro_suits(macro, target)
        header, owner = target.header, target.owner
        macro = self.editor.with_header(macro, header)
        # Every declaration has to agree: a friend's, and those in the branches of an #if.
        if owner and self._goes_on_class(target, owner):
            owners = dict.fromkeys([owner, *(site.owner for site in target.sites)])
            plan = Plan(macro, header, [each.head.insertion for each in owners if each], None)
        else:
            positions = [each.insertion for each in target.declarations if not each.annotation]
            covered_at = owner.head.insertion if owner and not target.is_member_template else None
            plan = Plan(macro, header, positions, covered_at)
        for position in plan.positions:
            if obstacle := self.editor.obstacle(macro, header, position):
                raise Declined(obstacle)
        return plan

    def _certain(self, result: Result, targets: list[Target]) -> Target:
        wanted = result.need.selector.wanted
        if len(targets) > 1:
            raise Declined(ambiguity(targets))
        if result.status is Status.MISSING and not targets and not result.declaration and wanted:
            if call := self.library.targets.macro_call(wanted):
                raise Declined(f"a macro seems to declare it, at {call}")
            raise Declined(result.detail or result.summary)
        if result.cause is Cause.NOT_LISTED:
            raise Declined("the library exports its functions without a macro", result.cause.advice)
        if result.cause != Cause.NOT_ANNOTATED or not targets:
            raise Declined(f"an annotation would not help: {result.summary}")
        (target,) = targets
        if any(declaration.is_generated for declaration in target.declarations):
            raise Declined(f"a macro declares it, at {target.place}")
        by_header = {site.header: place_of(*site) for site in target.sites}
        if len(by_header) > 1:
            raise Declined(f"several headers declare it: {places(by_header.values())}")
        if obstacle := next(filter(None, map(_obstacle, target.declarations)), None):
            raise Declined(f"{obstacle}, at {target.place}")
        if target.owner and self.classes.annotation(target.owner):
            raise Declined(
                f"it is a member template, at {target.place}, which its class's macro does not "
                "cover",
                "Export an explicit instantiation.",
            )
        return target

    def _goes_on_class(self, target: Target, owner: Placed) -> bool:
        if target.is_member_template:
            return False
        name, at = bases(owner.head.name), place_of(*owner)
        # Where a forward declaration has the macro, a member may not have it too.
        announced = self.classes.forward_declarations(name)
        if announced and any(any(m.index.in_scope(name)) for m in self.library.build.modules):
            raise Declined(
                f"its class, at {at}, is exported through a forward declaration",
                "Define it in a source file that is compiled into the DLL.",
            )
        if not (announced or owner.head.is_template or target.entity is None):
            # Whoever derives from it, or makes one inline, needs every virtual function.
            return (
                not owner.head.is_generated
                and self.exporting.way_of(None, owner.header) is Way.MACRO
                and self.whole_classes.is_polymorphic(owner)
                and self.whole_classes.takes_macro(owner, _DEEPEST_FIELD)
                # The macro would instantiate all of such a base, which may not compile.
                and not any(base.is_template for _, base in self.classes.ancestors(owner))
            )
        if owner.head.is_generated:
            raise Declined(f"a macro declares its class, at {at}")
        if not self.whole_classes.takes_macro(owner, 1):
            raise Declined(
                f"its class, at {at}, has annotated members, or some that cannot be exported"
            )
        return True

    def _check_instantiations(self, result: Result, target: Target, macro: Macro) -> None:
        """On the template, the macro makes consumers import the instantiations that they made
        themselves. On an `extern template` alone, it exports nothing."""
        wanted = result.need.selector.wanted
        name = wanted.name if wanted else ()
        templates = [name[: at + 1] for at, part in enumerate(name) if part.arguments[:1] == "<"]
        if target.owner and target.owner.head.is_template and not templates:
            templates = [target.owner.head.name]
        for template in templates:
            if lines := list(self._extern_templates(template, macro)):
                arguments = template[-1].arguments.replace(" ", "")
                at, edit = max(lines, key=lambda line: arguments in line[1].replace(" ", ""))
                raise Declined(
                    f"its template has an `extern template`, at {at}, and a source file must "
                    "change",
                    Message(
                        "Write `extern template {edit};` at {at}, and `template {edit};` in the "
                        "library's source, and likewise for each instantiation that consumers "
                        "need.",
                        edit=edit,
                        at=str(at),
                    ),
                )

    def _extern_templates(self, name: Name, macro: Macro) -> Iterator[tuple[Declared, str]]:
        """List a template's `extern template` lines, each as it would be with the macro."""
        for placed in self.classes.instantiations(bases(name)):
            if (head := placed.head).instantiation == "extern":
                yield place_of(*placed), f"{head.tag} {macro.name} {spell(head.name[-1:])}"
        for entity in self.library.declarations.named(bases(name)):
            for header, found in entity.sites:
                if found.instantiation == "extern":
                    listed = "" if found.parameters is None else f"({', '.join(found.parameters)})"
                    text = f"{macro.name} {found.type} {spell(found.name[-1:])}{listed}"
                    yield place_of(header, found), text

    def _check_linkage(self, result: Result, target: Target) -> None:
        selector = result.need.selector
        name = selector.linker_name
        needed = signature_of(name).language if name else selector.language
        if needed is None or target.owner:
            return
        is_c = any(declaration.is_c for declaration in target.declarations)
        is_c = is_c or (needed != "c" and self._is_c_by_option(target))
        compiled_as = {"c"} if is_c else self.exporting.languages_in(target.header)
        if needed == "c" and not compiled_as and self._may_be_cpp(target.header):
            compiled_as = {"msvc"}
        if needed == "c" and compiled_as and "c" not in compiled_as:
            raise Declined(
                f'a C name is needed, and {target.place} declares it for C++, without `extern "C"`',
                'Declare it `extern "C"`, and add the export macro.',
            )
        if needed != "c" and compiled_as == {"c"}:
            raise Declined(
                f"a C++ name is needed, and the library compiles {target.place} with C linkage",
                'Add the export macro, and see that the consumer compiles it as `extern "C"`.',
            )

    def _is_c_by_option(self, target: Target) -> bool:
        """Whether it stands in an `extern "C"` block that only some define opens."""
        source, depth = self.library.headers.sources[target.header], 0
        for branch in source.outline.branches:
            if not branch.is_default and branch.end < target.declarations[0].insertion:
                words = [token.text for token in tokens_in(source.text, branch.start, branch.end)]
                depth += (words == ["extern", '"C"', "{"]) - (words == ["}"])
        return depth > 0

    def _may_be_cpp(self, header: Header) -> bool:
        if header.name.lower().endswith(_CPP_SUFFIXES) or _ONLY_CPP & set(header.words.split()):
            return True
        modules = self.library.build.modules
        return any(name[:1] == "?" for module in modules for name in module.by_link_name)

    def _check_address_is_no_constant(self, target: Target) -> None:
        """That of an imported variable is known only once the DLL is loaded."""
        leaf = target.declarations[0].name[-1].base if target.is_data else None
        if leaf and (at := self._constant_addresses.get(leaf)):
            raise Declined(
                f"its address has to be a constant at {at}, which `dllimport` rules out",
                Message(
                    "Add the export macro, and take the address at run time at {at}.", at=str(at)
                ),
            )

    @cached_property
    def _constant_addresses(self) -> dict[str, Declared]:
        """The words in each constant that takes an address or binds a reference, with its place."""
        found: dict[str, Declared] = {}
        for header, source in self.library.headers.sources.items():
            for each in header.contents.declarations:
                if each.parameters is None and each.is_defined and each.value[:1] != '"':
                    end = source.text.find(";", each.insertion)
                    if all(source.text.find(sign, each.insertion, end) < 0 for sign in "&*"):
                        continue
                    words = {token.text for token in tokens_in(source.text, each.insertion, end)}
                    if words & {"constexpr", "constinit"} and words & {"&", "*"}:
                        found |= dict.fromkeys(words, place_of(header, each))
        return found

    def _check_macro_suits(self, macro: Macro, target: Target) -> None:
        words = self.library.definitions.expansion(macro.name)
        is_template = any(declaration.is_template for declaration in target.declarations)
        if "extern" in words and (target.owner or is_template):
            raise Declined(f"`{macro.name}` has an `extern` in it, which cannot stand there")
        name = bases(target.declarations[0].name) if target.entity else ()
        if '"C"' in words and len(self.library.declarations.named(name)) > 1:
            raise Declined(f'`{macro.name}` has an `extern "C"` in it, which allows no overloads')
        if target.is_data and "dllexport" in words and "dllimport" not in words:
            raise Declined(
                f"it is data, and `{macro.name}` never expands to `__declspec(dllimport)`",
                Message(
                    "Add `{macro}`, and define that as `__declspec(dllimport)` for consumers.",
                    macro=macro.name,
                ),
            )


def _obstacle(declaration: Declaration) -> str | None:
    """Say why no macro may be put on it."""
    if declaration.is_hidden:
        return "it is marked as hidden"
    if declaration.is_thread_local:
        return "Windows cannot export a `thread_local` variable"
    return "its statement declares more than this" if declaration.shares_statement else None

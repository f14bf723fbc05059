"""Whether a class needs the export macro as a whole, and whether it compiles with it."""

import re
from functools import cache

from dllaudit.audit.declared.classes import Placed
from dllaudit.audit.declared.index import Declarations
from dllaudit.model.headers import Declaration
from dllaudit.names.index import identifiers_in

_CONTAINER = re.compile(r"(?:[Vv]ector|[Mm]ap|[Ss]et|[Ll]ist|deque|queue|stack) <")
_NOT_A_VALUE = re.compile(r"\(|[*&][^<>]*$|shared_ptr")


class WholeClasses:
    def __init__(self, declarations: Declarations) -> None:
        self.classes = declarations.classes
        self.aliases = declarations.overloads.aliases
        self._copy_fails = cache(self._find_copy_failure)

    def is_polymorphic(self, placed: Placed) -> bool:
        family = [placed, *self.classes.ancestors(placed)]
        return any(member.is_virtual for each in family for member in self.classes.members(each))

    def takes_macro(self, placed: Placed, depth: int) -> bool:
        """Whether it still compiles when exported, which defines every implicit member.

        Fields are followed to `depth` by their types' names, which errs towards no.
        """
        if any(each.annotation or each.is_thread_local for each in self.classes.members(placed)):
            return False
        return not self._copy_fails(placed, depth, False)

    def _find_copy_failure(self, placed: Placed, depth: int, is_element: bool) -> bool:
        """A container of what cannot be copied claims to be copyable, and so does its holder."""
        copies, moves = self._taking_itself(placed, "&"), self._taking_itself(placed, "&&")
        if moves or any(each.is_deleted for each in copies):
            return is_element and all(each.is_deleted for each in copies)
        if not depth:
            return False
        parts = [(base, is_element) for base in self.classes.ancestors(placed)]
        for field in (each for each in placed.head.fields if not _NOT_A_VALUE.search(each.type)):
            meanings = (self.aliases.get(word, set()) for word in identifiers_in(field.type))
            spelled = " ".join([field.type, *(min(some) for some in meanings if len(some) == 1)])
            is_held = is_element or bool(_CONTAINER.search(spelled))
            if is_held and "unique_ptr" in spelled:
                return True
            for word in identifiers_in(spelled):
                parts += ((part, is_held) for part in self.classes.ending_in((word,)))
        return any(self._copy_fails(part, depth - 1, is_held) for part, is_held in parts)

    def _taking_itself(self, placed: Placed, reference: str) -> list[Declaration]:
        """List its constructors and assignments that copy (`&`) or move (`&&`)."""
        name = placed.head.name[-1].base
        return [
            member
            for member in self.classes.members(placed)
            if member.name[-1].base in (name, "operator=") and len(member.parameters or ()) == 1
            if {name, reference} <= set("".join(member.parameters or ()).split())
        ]

"""A type as a header writes it, once its typedefs are resolved. It has no size yet."""

from typing import NamedTuple

from dllaudit.audit.declared.types.scopes import Entry
from dllaudit.model.types import Primitive


class Foreign(NamedTuple):
    """A type of which the headers give only the name: another library's, or a standard one."""

    name: str
    # The library's own types that its name holds.
    arguments: tuple[Entry, ...] = ()
    size: int | None = None


class PointerTo(NamedTuple):
    """A pointer or a reference."""

    target: "Written"


class ArrayOf(NamedTuple):
    """An array, whose length is 0 if it is open."""

    element: "Written"
    length: int


class FunctionOf(NamedTuple):
    """The type of a function."""

    returns: "Written"
    parameters: tuple["Written", ...]
    convention: str
    is_variadic: bool

    @property
    def listed(self) -> str:
        """Its parameters, as `(int, bool)`."""
        spellings = [each.spelling for each in self.parameters]
        return f"({', '.join([*spellings, '...'] if self.is_variadic else spellings)})"


class Written:
    """It is spelled as the types of a PDB are, and is equal only to itself."""

    __slots__ = ("form", "left", "right", "unqualified")

    def __init__(
        self,
        form: Primitive | Entry | Foreign | PointerTo | ArrayOf | FunctionOf,
        left: str,
        right: str = "",
    ) -> None:
        self.form = form
        # A declarator goes between these, as `*` does in `int (*)[3]`.
        self.left, self.right = left, right
        self.unqualified = self

    @property
    def spelling(self) -> str:
        return self.left + self.right

    def as_const(self) -> "Written":
        if self.unqualified is not self:
            return self
        left = f"{self.left} const" if isinstance(self.form, PointerTo) else f"const {self.left}"
        found = Written(self.form, left, self.right)
        found.unqualified = self
        return found

    def pointer(self, mark: str = "*") -> "Written":
        if not isinstance(self.form, FunctionOf | ArrayOf):
            return Written(PointerTo(self), self.left + mark, self.right)
        convention = self.form.convention if isinstance(self.form, FunctionOf) else "cdecl"
        prefix = "" if convention == "cdecl" else f"__{convention} "
        return Written(PointerTo(self), f"{self.left} ({prefix}{mark}", f"){self.right}")

    def array(self, length: int) -> "Written":
        return Written(ArrayOf(self, length), self.left, f"[{length or ''}]{self.right}")

    def as_parameter(self) -> "Written":
        if isinstance(self.form, ArrayOf):
            return self.form.element.pointer()
        return self.pointer() if isinstance(self.form, FunctionOf) else self.unqualified

    def entries(self) -> tuple[Entry, ...]:
        """List the library's classes and enums that it names."""
        match self.form:
            case Entry():
                return (self.form,)
            case Foreign(arguments=arguments):
                return arguments
            case PointerTo(inner) | ArrayOf(inner):
                return inner.entries()
            case FunctionOf(returns, parameters):
                return tuple(entry for each in (returns, *parameters) for entry in each.entries())
        return ()

"""The types of a DLL, as its PDB describes them.

A `Type` is a small value that ends at the name of a class or enum. What that name stands for is a
`Definition`, which `Types` decodes when asked. Typedefs are gone, and `const` is only spelling.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, TypeAlias

from dllaudit.model.binary import Symbol

Access: TypeAlias = Literal["public", "protected", "private"]
Tag: TypeAlias = Literal["struct", "class", "union", "enum"]
Representation: TypeAlias = Literal["void", "integer", "bool", "float", "other"]


@dataclass(frozen=True, slots=True)
class Primitive:
    """A built-in type. Any two of one representation are equal, as `long` and `unsigned int`."""

    kind: Representation
    size: int
    spelling: str = field(compare=False)
    is_signed: bool = field(default=False, compare=False)


@dataclass(frozen=True, slots=True)
class Pointer:
    """A pointer or a reference, which differ only in spelling."""

    target: "Type"
    size: int
    spelling: str = field(default="", compare=False)
    # The class, for a pointer to a member.
    member_of: "Type | None" = None


@dataclass(frozen=True, slots=True)
class Array:
    element: "Type"
    # In bytes, and 0 if the length is open.
    size: int
    spelling: str = field(default="", compare=False)

    @property
    def length(self) -> int:
        return self.size // self.element.size if self.element.size else 0


@dataclass(frozen=True, slots=True)
class Named:
    """A class, union or enum. Its size is 0 if the PDB only declares it."""

    tag: Tag = field(compare=False)
    name: str
    size: int = field(compare=False)
    # Which definition of this PDB is meant, as one name can have several. None if it has none.
    index: int | None = field(compare=False)
    spelling: str = field(default="", compare=False)
    # Its name is one that the compiler made up, so it says nothing about another build.
    is_anonymous: bool = field(default=False, compare=False)
    # Headers give only its name. It may be any kind of type, and its size is a stand-in.
    is_unknown: bool = field(default=False, compare=False)


@dataclass(frozen=True, slots=True)
class Function:
    """The type of a function, or of a member function."""

    returns: "Type"
    parameters: tuple["Type", ...]
    # Without underscores: cdecl, stdcall, fastcall, thiscall, vectorcall or clrcall.
    convention: str = "cdecl"
    is_variadic: bool = False
    # The class of a member function, and whether that takes `this`.
    owner: "Type | None" = field(default=None, compare=False)
    has_this: bool = False
    # The compiler's own word that the result, a C++ class, goes through a hidden pointer.
    # A plain struct that is too large for a register does so without this.
    returns_indirectly: bool = False
    spelling: str = field(default="", compare=False)
    size: int = field(default=0, compare=False)


Type: TypeAlias = Primitive | Pointer | Array | Named | Function


@dataclass(frozen=True, slots=True)
class Source:
    """Where a type is defined. The path is that of the machine that built the DLL."""

    path: str
    line: int


@dataclass(frozen=True, slots=True)
class Field:
    """A data member. Those of an anonymous struct or union belong to the record around it."""

    name: str
    type: Type
    offset: int
    # A bit field's first bit within the `type` at `offset`, and its width.
    bit_offset: int = 0
    bit_width: int | None = None
    access: Access = "public"


@dataclass(frozen=True, slots=True)
class Base:
    """A base class, with its place in the derived one."""

    type: Named
    # For a virtual base, the offset of the pointer to the table of virtual bases.
    offset: int
    # A virtual base's place in that table, from 1.
    virtual_index: int | None = None
    # False for a virtual base that is inherited through another base.
    is_direct: bool = True
    access: Access = "public"


@dataclass(frozen=True, slots=True)
class Virtual:
    """A virtual function, with its slot in a table."""

    name: str
    type: Function
    slot: int
    is_pure: bool = False
    # The class that introduced the slot, and the one whose function fills it.
    introduced_by: str = ""
    defined_by: str = ""
    # The name with its parameters, as `run(int, bool) const`.
    spelling: str = ""


@dataclass(frozen=True, slots=True)
class VirtualTable:
    # The bases that lead to this table. Empty for the table to which the class itself adds.
    path: tuple[str, ...]
    # In the order of their slots, with the inherited ones.
    virtuals: tuple[Virtual, ...]


@dataclass(frozen=True, slots=True)
class Record:
    """The definition of a struct, class or union."""

    tag: Tag
    name: str
    size: int
    fields: tuple[Field, ...] = ()
    bases: tuple[Base, ...] = ()
    # Only those that this class introduces. `Types.tables` has the inherited ones too.
    virtuals: tuple[Virtual, ...] = ()
    source: Source | None = None
    # Whether it starts with a table pointer that no base gave it.
    has_table_pointer: bool = False
    # What decides how it is passed and returned, as far as it declares them itself.
    has_constructor: bool = False
    has_copy_constructor: bool = False
    has_destructor: bool = False
    has_assignment: bool = False
    is_anonymous: bool = False


@dataclass(frozen=True, slots=True)
class Enumerator:
    name: str
    value: int


@dataclass(frozen=True, slots=True)
class Enum:
    name: str
    size: int
    underlying: Type
    enumerators: tuple[Enumerator, ...] = ()
    source: Source | None = None
    is_anonymous: bool = False


Definition: TypeAlias = Record | Enum


class Types(Protocol):
    """The types in a DLL's PDB. No method raises: damage gives None or nothing, and a `problem`.

    So look at `problem` after a walk, and discard what the walk found if there is one.
    """

    @property
    def path(self) -> str: ...

    @property
    def problem(self) -> "Unusable | None": ...

    def of_export(self, symbol: Symbol) -> Type | None:
        """The type of an export: a `Function` for code, and the variable's type for data."""

    def definition(self, named: Named) -> Definition | None: ...

    def source(self, named: Named) -> Source | None:
        """Where the type is defined, without decoding its definition."""

    def named(self, name: str) -> list[Named]:
        """Every definition with this qualified name."""

    def defined_in(self, path: str) -> list[Named]: ...

    def tables(self, named: Named) -> tuple[VirtualTable, ...]: ...


class PdbIdentity(NamedTuple):
    """What a DLL and its PDB both record."""

    guid: bytes
    age: int

    @property
    def key(self) -> str:
        """The identity as a symbol store spells it in the names of its folders."""
        guid = self.guid[3::-1] + self.guid[5:3:-1] + self.guid[7:5:-1] + self.guid[8:]
        return f"{guid.hex().upper()}{self.age:X}"


Reason: TypeAlias = Literal[
    "other-build", "truncated", "damaged", "stripped", "fastlink", "portable", "too-large"
]


@dataclass(frozen=True, slots=True)
class Unusable:
    """A PDB that was found for a DLL, and gives no types."""

    path: str
    reason: Reason
    # A clause, as "it is truncated: ...".
    detail: str

"""A DLL's public types in a snapshot, so that a baseline needs no PDB.

A number that stands for a type is its position in `types`. A type refers only to earlier ones.
"""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypeVar, cast, get_args

from typing_extensions import TypedDict

from dllaudit import limits
from dllaudit.errors import FormatError
from dllaudit.model.public_types import PublicTypes, Reached, Visibility
from dllaudit.model.types import (
    Access,
    Array,
    Base,
    Enum,
    Enumerator,
    Field,
    Function,
    Named,
    Pointer,
    Primitive,
    Reason,
    Record,
    Representation,
    Source,
    Tag,
    Type,
    Unusable,
    Virtual,
    VirtualTable,
)

_Item = TypeVar("_Item")
_Kind = TypeVar("_Kind", Named, Function)
_LARGEST_ENUM = 16


class SpelledJson(TypedDict):
    spelling: str
    size: int


class PrimitiveJson(SpelledJson):
    primitive: Representation
    is_signed: bool


class PointerJson(SpelledJson):
    target: int
    member_of: int | None


class ArrayJson(SpelledJson):
    element: int


class NamedJson(SpelledJson):
    """A class or enum. Its `id` is null if it is only declared, and may have no definition."""

    tag: Tag
    name: str
    id: int | None
    is_anonymous: bool


class FunctionJson(SpelledJson):
    returns: int
    parameters: list[int]
    convention: str
    is_variadic: bool
    has_this: bool
    returns_indirectly: bool


class FieldJson(TypedDict):
    name: str
    type: int
    offset: int
    bit_offset: int
    bit_width: int | None
    access: Access


class TypeBaseJson(TypedDict):
    type: int
    offset: int
    virtual_index: int | None
    is_direct: bool
    access: Access


class VirtualJson(TypedDict):
    name: str
    type: int
    slot: int
    is_pure: bool
    introduced_by: str
    defined_by: str
    spelling: str


class VirtualTableJson(TypedDict):
    """`virtuals` are positions in the DLL's list of those."""

    path: list[str]
    virtuals: list[int]


class DefinitionJson(TypedDict):
    id: int
    name: str
    size: int
    is_anonymous: bool
    standing: Visibility
    file: str | None
    line: int


Trait = Literal[
    "has_table_pointer",
    "has_constructor",
    "has_copy_constructor",
    "has_destructor",
    "has_assignment",
]


class RecordJson(DefinitionJson):
    tag: Tag
    fields: list[FieldJson]
    bases: list[TypeBaseJson]
    tables: list[VirtualTableJson]
    traits: list[Trait]
    arguments: list[int]


class EnumJson(DefinitionJson):
    underlying: int
    enumerators: dict[str, int]


TypeJson = PrimitiveJson | PointerJson | ArrayJson | NamedJson | FunctionJson


class UnusablePdbJson(TypedDict):
    path: str
    reason: Reason
    detail: str


class PublicTypesJson(TypedDict):
    """What a PDB shows of the types that the exports lead to. It is empty with a `problem`."""

    problem: NotRequired[UnusablePdbJson]
    has_headers: bool
    untyped: list[str]
    cut: list[str]
    exports: dict[str, int]
    owners: dict[str, int]
    records: list[RecordJson]
    enums: list[EnumJson]
    virtuals: list[VirtualJson]
    types: list[TypeJson]


def encode_types(types: PublicTypes | Unusable) -> PublicTypesJson:
    if isinstance(types, PublicTypes):
        return _Encoder(types).written
    written = _Encoder(PublicTypes({}, {}, {})).written
    written["problem"] = {"path": types.path, "reason": types.reason, "detail": types.detail}
    return written


def decode_types(dll: str, saved: PublicTypesJson) -> PublicTypes | Unusable:
    """Decode JSON of the right shape. A reference to nothing raises `FormatError`."""
    if "problem" in saved:
        return Unusable(**saved["problem"])
    return _Decoder(dll, saved).types


def _plain(item: Field | Base | Virtual, type_position: int) -> Any:
    """Encode an item under the names that its fields have in the model."""
    return {name: getattr(item, name) for name in item.__slots__} | {"type": type_position}


class _Encoder:
    def __init__(self, types: PublicTypes) -> None:
        self._types: list[TypeJson] = []
        self._virtuals: list[VirtualJson] = []
        # By identity, as equal types can be spelled in different ways.
        self._positions: dict[int, int] = {}
        self._virtual_positions: dict[tuple[object, ...], int] = {}
        # A PDB's own numbers change with every link, and would make two snapshots differ.
        self._ids: dict[int, int] = {}
        exports = {label: self._type(found) for label, found in types.exports.items()}
        owners = {label: self._type(found) for label, found in types.owners.items()}
        records, enums = [], []
        for index, reached in types.reached.items():
            if isinstance(reached.definition, Record):
                records.append(self._record(index, reached, reached.definition))
            else:
                enums.append(self._enum(index, reached, reached.definition))
        self.written: PublicTypesJson = {
            "has_headers": types.has_headers,
            "untyped": list(types.untyped),
            "cut": list(types.cut),
            "exports": exports,
            "owners": owners,
            "records": records,
            "enums": enums,
            "virtuals": self._virtuals,
            "types": self._types,
        }

    def _id(self, index: int) -> int:
        return self._ids.setdefault(index, len(self._ids))

    def _type(self, found: Type) -> int:
        if id(found) not in self._positions:
            written = {"spelling": found.spelling, "size": found.size, **self._facts(found)}
            self._positions[id(found)] = len(self._types)
            self._types.append(cast(TypeJson, written))
        return self._positions[id(found)]

    def _facts(self, found: Type) -> dict[str, object]:
        if isinstance(found, Primitive):
            return {"primitive": found.kind, "is_signed": found.is_signed}
        if isinstance(found, Pointer):
            owner = self._type(found.member_of) if found.member_of else None
            return {"target": self._type(found.target), "member_of": owner}
        if isinstance(found, Array):
            return {"element": self._type(found.element)}
        if isinstance(found, Named):
            return {
                "tag": found.tag,
                "name": found.name,
                "id": None if found.index is None else self._id(found.index),
                "is_anonymous": found.is_anonymous,
            }
        return {
            "returns": self._type(found.returns),
            "parameters": list(map(self._type, found.parameters)),
            "convention": found.convention,
            "is_variadic": found.is_variadic,
            "has_this": found.has_this,
            "returns_indirectly": found.returns_indirectly,
        }

    def _virtual(self, virtual: Virtual) -> int:
        written = _plain(virtual, self._type(virtual.type))
        position = self._virtual_positions.setdefault(tuple(written.values()), len(self._virtuals))
        if position == len(self._virtuals):
            self._virtuals.append(written)
        return position

    def _definition(self, index: int, reached: Reached) -> DefinitionJson:
        definition, source = reached.definition, reached.definition.source
        return {
            "id": self._id(index),
            "name": definition.name,
            "size": definition.size,
            "is_anonymous": definition.is_anonymous,
            "standing": reached.visibility,
            "file": source.path if source else None,
            "line": source.line if source else 0,
        }

    def _record(self, index: int, reached: Reached, record: Record) -> RecordJson:
        return {
            **self._definition(index, reached),
            "tag": record.tag,
            "fields": [_plain(field, self._type(field.type)) for field in record.fields],
            "bases": [_plain(base, self._type(base.type)) for base in record.bases],
            "tables": [
                {"path": list(table.path), "virtuals": list(map(self._virtual, table.virtuals))}
                for table in reached.tables
            ],
            "traits": [trait for trait in get_args(Trait) if getattr(record, trait)],
            "arguments": list(map(self._type, reached.arguments)),
        }

    def _enum(self, index: int, reached: Reached, enum: Enum) -> EnumJson:
        return {
            **self._definition(index, reached),
            "underlying": self._type(enum.underlying),
            "enumerators": {one.name: one.value for one in enum.enumerators},
        }


class _Decoder:
    def __init__(self, dll: str, saved: PublicTypesJson) -> None:
        self._dll = dll
        self._types: list[Type] = []
        # Of each type, how deep it is nested and how many types it has when written out.
        self._extents: list[tuple[int, int]] = []
        for entry in saved["types"]:
            self._add(cast(dict[str, Any], entry))
        self._virtuals = [
            Virtual(**cast(Any, {**entry, "type": self._of_kind(entry["type"], Function)}))
            for entry in saved["virtuals"]
        ]
        reached = {entry["id"]: self._record(entry) for entry in saved["records"]}
        reached |= {entry["id"]: self._enum(entry) for entry in saved["enums"]}
        if len(reached) != len(saved["records"]) + len(saved["enums"]):
            raise self._malformed("has the id of another")
        self.types = PublicTypes(
            {label: self._type(position) for label, position in saved["exports"].items()},
            reached,
            {label: self._of_kind(at, Named) for label, at in saved["owners"].items()},
            saved["has_headers"],
            tuple(saved["untyped"]),
            tuple(saved["cut"]),
        )

    def _malformed(self, fault: str) -> FormatError:
        return FormatError(f"a type of {self._dll} {fault}")

    def _at(self, items: Sequence[_Item], position: int) -> _Item:
        if not 0 <= position < len(items):
            raise self._malformed("refers to something that the snapshot does not list before it")
        return items[position]

    def _type(self, position: int) -> Type:
        return self._at(self._types, position)

    def _virtual(self, position: int) -> Virtual:
        return self._at(self._virtuals, position)

    def _of_kind(self, position: int, kind: type[_Kind]) -> _Kind:
        if not isinstance(found := self._type(position), kind):
            raise self._malformed("is used as a kind of type that it is not")
        return found

    def _add(self, entry: dict[str, Any]) -> None:
        inner = [entry[key] for key in ("target", "element", "returns") if key in entry]
        extents = [self._at(self._extents, at) for at in (*inner, *entry.get("parameters", ()))]
        depth = 1 + max((depth for depth, _ in extents), default=-1)
        count = 1 + sum(count for _, count in extents)
        if depth > limits.TYPE_DEPTH or count > limits.TYPE_CHARACTERS:
            raise self._malformed("is nested deeper than the limit")
        self._types.append(self._new_type(entry, entry["size"], entry["spelling"]))
        self._extents.append((depth, count))

    def _new_type(self, entry: dict[str, Any], size: int, spelling: str) -> Type:
        if "primitive" in entry:
            return Primitive(entry["primitive"], size, spelling, entry["is_signed"])
        if "target" in entry:
            owner = None if entry["member_of"] is None else self._type(entry["member_of"])
            if isinstance(owner, Pointer | Array | Function):
                raise self._malformed("is used as a kind of type that it is not")
            return Pointer(self._type(entry["target"]), size, spelling, owner)
        if "element" in entry:
            return Array(self._type(entry["element"]), size, spelling)
        if "tag" in entry:
            name, is_anonymous = entry["name"], entry["is_anonymous"]
            return Named(entry["tag"], name, size, entry["id"], spelling, is_anonymous)
        return Function(
            self._type(entry["returns"]),
            tuple(map(self._type, entry["parameters"])),
            entry["convention"],
            entry["is_variadic"],
            has_this=entry["has_this"],
            returns_indirectly=entry["returns_indirectly"],
            spelling=spelling,
        )

    def _record(self, entry: RecordJson) -> Reached:
        fields = (cast(Any, {**one, "type": self._type(one["type"])}) for one in entry["fields"])
        bases = (cast(Any, {**b, "type": self._of_kind(b["type"], Named)}) for b in entry["bases"])
        record = Record(
            entry["tag"],
            entry["name"],
            entry["size"],
            tuple(Field(**field) for field in fields),
            tuple(Base(**base) for base in bases),
            source=_source(entry),
            is_anonymous=entry["is_anonymous"],
            **cast(Any, dict.fromkeys(entry["traits"], True)),
        )
        tables = (
            VirtualTable(tuple(table["path"]), tuple(map(self._virtual, table["virtuals"])))
            for table in entry["tables"]
        )
        arguments = (self._of_kind(position, Named) for position in entry["arguments"])
        return Reached(record, entry["standing"], tuple(tables), tuple(arguments))

    def _enum(self, entry: EnumJson) -> Reached:
        if not 0 <= entry["size"] <= _LARGEST_ENUM:
            raise self._malformed(f"is an enum of {entry['size']} bytes")
        enum = Enum(
            entry["name"],
            entry["size"],
            self._type(entry["underlying"]),
            tuple(Enumerator(*one) for one in entry["enumerators"].items()),
            _source(entry),
            entry["is_anonymous"],
        )
        return Reached(enum, entry["standing"])


def _source(entry: DefinitionJson) -> Source | None:
    return None if entry["file"] is None else Source(entry["file"], entry["line"])

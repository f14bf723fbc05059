"""Decodes a type index into a `Type`, with its spelling in C++."""

import struct
from dataclasses import replace
from typing import NamedTuple

from dllaudit import limits
from dllaudit.formats.bounded import decode_name
from dllaudit.formats.pdb.msf import PdbError, wrong_kind
from dllaudit.formats.pdb.type_stream import (
    FIRST_INDEX,
    RecordTable,
    Tags,
    is_anonymous,
    read_number,
    read_tag,
)
from dllaudit.model.types import Array, Function, Named, Pointer, Primitive, Representation, Type

# The built-in types, which have indexes and no records.
_SIGNED = {
    0x08: ("HRESULT", 4),
    0x10: ("signed char", 1),
    0x11: ("short", 2),
    0x12: ("long", 4),
    0x13: ("long long", 8),
    0x14: ("__int128", 16),
    0x68: ("__int8", 1),
    0x70: ("char", 1),
    0x72: ("short", 2),
    0x74: ("int", 4),
    0x76: ("long long", 8),
    0x78: ("__int128", 16),
}
_UNSIGNED = {
    0x20: ("unsigned char", 1),
    0x21: ("unsigned short", 2),
    0x22: ("unsigned long", 4),
    0x23: ("unsigned long long", 8),
    0x24: ("unsigned __int128", 16),
    0x69: ("unsigned __int8", 1),
    0x71: ("wchar_t", 2),
    0x73: ("unsigned short", 2),
    0x75: ("unsigned int", 4),
    0x77: ("unsigned long long", 8),
    0x79: ("unsigned __int128", 16),
    0x7A: ("char16_t", 2),
    0x7B: ("char32_t", 4),
    0x7C: ("char8_t", 1),
}
_OTHERS: dict[int, tuple[Representation, int, str]] = {
    0x00: ("void", 0, "void"),
    0x03: ("void", 0, "void"),
    0x30: ("bool", 1, "bool"),
    0x31: ("bool", 2, "__bool16"),
    0x32: ("bool", 4, "__bool32"),
    0x33: ("bool", 8, "__bool64"),
    0x40: ("float", 4, "float"),
    0x41: ("float", 8, "double"),
    0x42: ("float", 10, "long double"),
    0x43: ("float", 16, "__float128"),
    0x46: ("float", 2, "_Float16"),
    0x50: ("other", 8, "_Complex float"),
    0x51: ("other", 16, "_Complex double"),
    0x52: ("other", 20, "_Complex long double"),
    0x53: ("other", 32, "_Complex __float128"),
    0x56: ("other", 4, "_Complex _Float16"),
}
_PRIMITIVES = {
    **{
        code: Primitive("integer", size, name, is_signed=True)
        for code, (name, size) in _SIGNED.items()
    },
    **{code: Primitive("integer", size, name) for code, (name, size) in _UNSIGNED.items()},
    **{code: Primitive(*row) for code, row in _OTHERS.items()},
}


_MODIFIER, _POINTER, _ARRAY = b"\x01\x10", b"\x02\x10", b"\x03\x15"
_PROCEDURE, _METHOD, _ARGUMENTS = b"\x08\x10", b"\x09\x10", b"\x01\x12"
_NULL_POINTER = 0x103
_CONVENTIONS = {0: "cdecl", 4: "fastcall", 7: "stdcall", 11: "thiscall", 22: "clrcall"}
_CONVENTIONS |= {24: "vectorcall"}
_QUALIFIERS = ("", "const", "volatile", "const volatile")
# By a pointer's mode.
_MARKS = {1: "&", 4: "&&"}
_MEMBER_MODES = (2, 3)
_CONST_POINTER, _THIS_IS_LVALUE, _THIS_IS_RVALUE = 0x400, 0x100000, 0x200000


class Decoded(NamedTuple):
    """A type, with the pieces that spell a type which is derived from it."""

    type: Type
    # A declarator goes between these, as `*` does in `int (*)[3]`.
    left: str
    right: str = ""
    depth: int = 0
    # Its spelling without an outermost `const`, where it has one. A parameter's type ignores that.
    unqualified: str = ""
    # Of a function, what tells it from its overloads, as `(int, bool) const`.
    parameters: str = ""


def too_deep() -> PdbError:
    return PdbError(f"its types are nested over {limits.TYPE_DEPTH} deep, the limit", "too-large")


class Decoder:
    """Decodes each type index once."""

    def __init__(self, table: RecordTable, tags: Tags, pointer_size: int) -> None:
        self._table = table
        self._tags = tags
        self.pointer_size = pointer_size
        self._known: dict[int, Decoded] = {}
        self._spelled = 0

    def type(self, index: int) -> Type:
        return self.decode(index).type

    def named(self, index: int) -> Named:
        found = self.type(index)
        if not isinstance(found, Named):
            raise wrong_kind(index, "a class")
        return found

    def decode(self, index: int, level: int = 0) -> Decoded:
        found = self._known.get(index)
        if found is None:
            if level > limits.TYPE_DEPTH:
                raise too_deep()
            found = self._read(index, level + 1)
            if found.depth > limits.TYPE_DEPTH:
                raise too_deep()
            # A type can name another twice, so a few records can describe a vast one.
            length = len(found.type.spelling)
            self._spelled += length
            if length > limits.TYPE_CHARACTERS or self._spelled > limits.TABLE_TEXT_BYTES:
                raise _too_long()
            self._known[index] = found
        return found

    def _read(self, index: int, level: int) -> Decoded:
        if index < FIRST_INDEX:
            return self._built_in(index)
        record = self._table.record(index)
        kind = record[:2]
        if kind in (_PROCEDURE, _METHOD):
            return self._function(record, level)
        if kind == _POINTER:
            return self._pointer(record, level)
        if kind == _MODIFIER:
            target, flags = struct.unpack_from("<2xIH", record)
            return _qualified(self.decode(target, level), _QUALIFIERS[flags & 3])
        if kind == _ARRAY:
            return self._array(record, level)
        return self._tag(index, record, level)

    def _built_in(self, index: int) -> Decoded:
        mode, code = divmod(index, 0x100)
        found: Type = _PRIMITIVES.get(code) or Primitive("other", 0, f"<type {code:#x}>")
        if index == _NULL_POINTER:
            found = Pointer(found, self.pointer_size, "std::nullptr_t")
        elif mode:
            found = Pointer(found, 8 if mode == 6 else 4, f"{found.spelling}*")
        return Decoded(found, found.spelling)

    def _pointer(self, record: bytes, level: int) -> Decoded:
        index, flags = struct.unpack_from("<2xII", record)
        target, left, right, depth, _, _ = self.decode(index, level)
        mode, owner = flags >> 5 & 7, None
        mark = _MARKS.get(mode, "*")
        if mode in _MEMBER_MODES:
            owner = self._owner(struct.unpack_from("<I", record, 10)[0], level)
            mark = f"{owner.spelling}::*"
        if isinstance(target, Function | Array):
            convention = (
                _convention_prefix(target.convention) if isinstance(target, Function) else ""
            )
            left, right = f"{left} ({convention}{mark}", f"){right}"
        else:
            left += f" {mark}" if owner else mark
        size = flags >> 13 & 0x3F or self.pointer_size
        found = Decoded(Pointer(target, size, left + right, owner), left, right, depth + 1)
        return _qualified(found, "const") if flags & _CONST_POINTER else found

    def _owner(self, index: int, level: int) -> Type:
        owner = self.decode(index, level).type
        if not isinstance(owner, Named | Primitive):
            raise wrong_kind(index, "a class")
        return owner

    def _array(self, record: bytes, level: int) -> Decoded:
        (index,) = struct.unpack_from("<2xI", record)
        element, left, right, depth, _, _ = self.decode(index, level)
        size = read_number(record, 10)[0]
        right = f"[{size // element.size if size and element.size else ''}]{right}"
        return Decoded(Array(element, size, left + right), left, right, depth + 1)

    def _function(self, record: bytes, level: int) -> Decoded:
        owner, this, after = None, 0, ""
        if record[:2] == _PROCEDURE:
            result, call, options, listed = struct.unpack_from("<2xIBB2xI", record)
        else:
            result, home, this, call, options, listed = struct.unpack_from("<2x3IBB2xI", record)
            owner = self._owner(home, level)
            after = self._qualifiers_of_this(this)
        arguments = self._table.record(listed)
        if arguments[:2] != _ARGUMENTS:
            raise wrong_kind(listed, "a list of parameters")
        indexes = struct.unpack_from(f"<{struct.unpack_from('<2xI', arguments)[0]}I", arguments, 6)
        is_variadic = indexes[-1:] == (0,)
        returns, left, right, depth, _, _ = self.decode(result, level)
        parameters, spellings, length = [], [], 0
        for index in indexes[:-1] if is_variadic else indexes:
            parameter, _, _, nesting, unqualified, _ = self.decode(index, level)
            parameters.append(parameter)
            spellings.append(unqualified or parameter.spelling)
            length += len(parameter.spelling)
            depth = max(depth, nesting)
        if length > limits.TYPE_CHARACTERS:
            raise _too_long()
        if is_variadic:
            spellings.append("...")
        spelled = f"({', '.join(spellings)}){after}"
        right = spelled + right
        convention = _CONVENTIONS.get(call) or f"convention {call}"
        found = Function(
            returns,
            tuple(parameters),
            convention,
            is_variadic,
            owner,
            has_this=bool(this),
            returns_indirectly=bool(options & 1),
            spelling=f"{left} {_convention_prefix(convention)}{right}",
        )
        return Decoded(found, left, right, depth + 1, parameters=spelled)

    def _qualifiers_of_this(self, index: int) -> str:
        if index < FIRST_INDEX:
            return ""
        target, flags = struct.unpack_from("<2xII", self._table.record(index))
        record = self._table.record(target) if target >= FIRST_INDEX else b""
        found = f" {_QUALIFIERS[record[6] & 3]}".rstrip() if record[:2] == _MODIFIER else ""
        if flags & _THIS_IS_LVALUE:
            return f"{found} &"
        return f"{found} &&" if flags & _THIS_IS_RVALUE else found

    def _tag(self, index: int, record: bytes, level: int) -> Decoded:
        tag = read_tag(record)
        if tag is None:
            spelling = f"<type of kind 0x{record[1::-1].hex()}>"
            return Decoded(Primitive("other", 0, spelling), spelling)
        if tag.is_forward and (defined := self._tags.definition_of(tag)) is not None:
            return self.decode(defined, level)
        name = decode_name(tag.name)
        size = self.decode(tag.size, level).type.size if tag.tag == "enum" else tag.size
        own = None if tag.is_forward else index
        named = Named(
            tag.tag, name, size, index=own, spelling=name, is_anonymous=is_anonymous(name)
        )
        return Decoded(named, name)


def _convention_prefix(convention: str) -> str:
    return "" if convention in ("cdecl", "thiscall") else f"__{convention} "


def _too_long() -> PdbError:
    return PdbError("the names of its types are longer than the limit", "too-large")


def _qualified(plain: Decoded, qualifier: str) -> Decoded:
    if not qualifier:
        return plain
    is_pointer = isinstance(plain.type, Pointer)
    left = f"{plain.left} {qualifier}" if is_pointer else f"{qualifier} {plain.left}"
    found = replace(plain.type, spelling=left + plain.right)
    return Decoded(found, left, plain.right, plain.depth, plain.unqualified or plain.type.spelling)

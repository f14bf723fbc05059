"""Follows the grammar of MSVC's linker names, without building their text."""

import re
import struct
import zlib
from typing import NamedTuple

_NUMBER = re.compile(r"\??(?:\d|[A-P]*@)")
_OPERATOR = re.compile(r"\?_{0,2}[0-9A-Z]")
_LOCAL_SCOPE = re.compile(r"\?(?:\d|@|[B-P][A-P]*@)\?")
_POINTER = re.compile(r"(?:[PQRSAB]|\$\$[QR])(?:(6)|(8)|E?I?F?(?:[A-D]|([Q-T])))")
_THIS = re.compile(r"E?I?F?[GH]?[A-D]")
_NAMED_TYPE = re.compile(r"[TUV]|W4|\$\$Y")
_TYPE_PREFIX = re.compile(r"\?[A-D]|\$\$C[A-D]|\$\$B")
_SIMPLE_TYPE = re.compile(r"\$\$\$?[TVZ]|\$S|_[A-Z]|[C-OX]")
_VALUE = re.compile(r"\$?([01EFGHIJ])")
_NUMBERS_IN_VALUE = {"0": 1, "1": 0, "E": 0, "F": 2, "G": 3, "H": 1, "I": 2, "J": 3}
_VARIABLE_END = re.compile(r"E?I?F?(?:[A-D]|([Q-T]))")
_FUNCTION_CLASS = re.compile(r"(?:\$\$J0|\$\$h)?(?:([CDKLSTYZ])|([GHOPWX])|(\$[0-5])|[A-V])")
_COMPOUND_VALUE = re.compile(r"[237]")
_FLOAT_FORMATS = {"A": ">f", "B": ">d"}
_TO_DIGITS = str.maketrans("ABCDEFGHIJKLMNOP", "0123456789abcdef")
_TO_LETTERS = str.maketrans("0123456789abcdef", "ABCDEFGHIJKLMNOP")
# Far from any number that a program would give to a template.
_STAND_IN_BASE = 0x5D11_A0D1_0000_0000
# A value's parts come back as a list. These mark the commas and keywords that do not belong.
_TYPE_FOLLOWS, _MEMBERS_FOLLOW, _NOTHING = "\x01", "\x02{", "\x03"
_SEAMS = re.compile(r"\x01, \w+ |, \x02|\x03, |(?<=\{), |, (?=\})")

FAILURES = (ValueError, IndexError, RecursionError, struct.error)


class _Edit(NamedTuple):
    """A span that LLVM's demangler cannot read, and what to give it instead."""

    start: int
    end: int
    code: str


class Walk:
    """Adds up the length of a name's text, and rewrites the forms of C++20 and C++23.

    A name that does not fit the grammar raises one of `FAILURES`.
    """

    def __init__(self, name: str) -> None:
        self.text = name
        self.at = 0
        self.names: dict[str, int] = {}
        self.parameters: list[int] = []
        self.edits: list[_Edit] = []
        # What each number that stands in for other text is to become.
        self.stand_ins: dict[str, str] = {}

    def take(self, literal: str) -> bool:
        found = self.text.startswith(literal, self.at)
        if found:
            self.at += len(literal)
        return found

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self.text, self.at)
        if found:
            self.at = found.end()
        return found

    def expect(self, pattern: re.Pattern[str]) -> re.Match[str]:
        found = self.match(pattern)
        if not found:
            raise ValueError(self.at)
        return found

    def edit(self, length: int, code: str = "") -> None:
        """Note an edit of the characters that were read last."""
        self.edits.append(_Edit(self.at - length, self.at, code))

    def stand_in(self, text: str) -> str:
        """The code of a template argument that `restored` turns into this text."""
        number = _STAND_IN_BASE + zlib.crc32(text.encode())
        self.stand_ins[str(number)] = text
        return f"$0{format(number, 'x').translate(_TO_LETTERS)}@"

    def edited(self) -> str:
        """What has been read of the name, in forms that LLVM's demangler knows."""
        pieces, at = [], 0
        for start, end, code in self.edits:
            pieces += [self.text[at:start], code]
            at = end
        return "".join([*pieces, self.text[at : self.at]])

    def restored(self, demangled: str) -> str:
        """The text of the name, from that of `edited`."""
        text = re.sub(r"\d+", lambda number: self.stand_ins.get(number[0], number[0]), demangled)
        return _SEAMS.sub("", text)

    def declared_name(self) -> int:
        self.at += 1
        size = 1 if self.match(_OPERATOR) else self.piece(remember_template=False)
        return size + self.qualified_name()

    def symbol(self) -> int:
        # A constructor repeats its class's name, and a conversion its result.
        repeats = 2 if self.text.startswith(("??0", "??1", "??B", "??$?"), self.at) else 1
        size = self.declared_name()
        kind = self.text[self.at]
        if kind in "01234":
            self.at += 1
            size += self.type()
            return size + (self.qualified_name() if self.expect(_VARIABLE_END)[1] else 0)
        if kind in "67":
            self.at += 2
            while not self.take("@"):
                size += self.qualified_name()
            return size
        without_this, adjusted, displaced = self.expect(_FUNCTION_CLASS).groups()
        for _ in range(2 if displaced else bool(adjusted)):
            self.expect(_NUMBER)
        return repeats * (size + self.function(has_this=not without_this))

    def qualified_name(self) -> int:
        size = 0
        while not self.take("@"):
            size += self.symbol() if self.match(_LOCAL_SCOPE) else self.piece()
        return size

    def piece(self, remember_template: bool = True) -> int:
        start = self.at
        if self.text[start].isdigit():
            self.at += 1
            # Equal names share a slot, and one name can be spelled in several ways, so the
            # slot meant may be any from this one on.
            return max(list(self.names.values())[int(self.text[start]) :])
        if self.take("?$"):
            size = self.template()
            if not remember_template:
                return size
        else:
            self.at = self.text.index("@", start) + 1
            size = self.at - start
        self.names.setdefault(self.text[start : self.at], size)
        return size

    def template(self) -> int:
        outer = self.names, self.parameters
        self.names, self.parameters = {}, []
        size = 1 if self.match(_OPERATOR) else self.piece()
        while not self.take("@"):
            size += self.template_argument()
        self.names, self.parameters = outer
        return size

    def template_argument(self) -> int:
        if self.text.startswith(("$2", "$7", "$A", "$B"), self.at):
            self.at += 1
            self.edit(1)
            return self.value()
        if self.take("$M"):
            self.type()
            if self.text[self.at] in "27AB":
                self.edit(0, self.stand_in(_NOTHING).removeprefix("$"))
                return self.value()
        elif not self.text.startswith("$", self.at):
            return self.type()
        value = self.match(_VALUE)
        if not value:
            return self.type()
        size = self.symbol() if value[1] in "1EHIJ" else 1
        for _ in range(_NUMBERS_IN_VALUE[value[1]]):
            self.expect(_NUMBER)
        return size

    def value(self) -> int:
        """Read a constant of C++20. Its parts become template arguments, so that names recur."""
        start, kind = self.at, self.text[self.at]
        self.at += 1
        if kind in "237":
            return self.compound_value(kind)
        if kind in "1E":
            self.edit(1, "$1")
            return self.symbol()
        if kind in "56C":
            return self.subobject(kind)
        number = self.expect(_NUMBER)[0]
        if kind == "0":
            self.edit(self.at - start, f"$0{number}")
        elif kind in _FLOAT_FORMATS:
            bits = int(number[:-1].translate(_TO_DIGITS), 16) if "@" in number else int(number) + 1
            layout = _FLOAT_FORMATS[kind]
            packed = struct.pack(">Q", bits)[-struct.calcsize(layout) :]
            self.edit(self.at - start, self.stand_in(repr(struct.unpack(layout, packed)[0])))
        else:
            raise ValueError(start)
        return 1

    def compound_value(self, kind: str) -> int:
        """Read a struct (2), an array (3) or a union (7), whose one member is named."""
        if kind == "3":
            self.edit(1)
            size = self.hidden_type(then="{")
        else:
            self.edit(1, self.stand_in(_TYPE_FOLLOWS))
            size = self.type()
            self.edit(0, self.stand_in(_MEMBERS_FOLLOW))
        while not self.take("@"):
            if kind == "7":
                size += self.member_name()
            elif kind == "2" and not _COMPOUND_VALUE.match(self.text, self.at):
                size += self.hidden_type(then=_NOTHING)
            size += self.value()
            if kind == "3" and self.take("@"):
                self.edit(1)
        self.edit(1, self.stand_in("}"))
        return size

    def hidden_type(self, then: str) -> int:
        """Read a type that only back-references need. LLVM omits that of an `auto` argument."""
        self.edit(0, "$M")
        size = self.type()
        self.edit(0, self.stand_in(then).removeprefix("$"))
        return size

    def subobject(self, kind: str) -> int:
        """Read the address (5) of a member (6) or of an element (C)."""
        self.edit(1)
        size = self.value()
        if kind != "5":
            size += self.member_name() if kind == "6" else self.value()
        if not self.take("@"):
            raise ValueError(self.at)
        self.edit(1)
        return size

    def member_name(self) -> int:
        self.edit(0, f"{self.stand_in(_TYPE_FOLLOWS)}U")
        size = self.piece()
        self.edit(0, "@")
        return size

    def function(self, has_this: bool) -> int:
        if has_this:
            self.expect(_THIS)
        self.at += 1
        size = 1 if self.take("@") else self.type()
        if not self.take("X"):
            while not (self.take("@") or self.take("Z")):
                size += self.parameter()
        if not self.take("_E"):
            self.take("Z")
        return size

    def parameter(self) -> int:
        # An explicit `this` is the first parameter of a function that is encoded as static.
        if self.take("_V"):
            self.edit(2)
        start = self.at
        if self.text[start].isdigit():
            self.at += 1
            return self.parameters[int(self.text[start])]
        size = self.type()
        if self.at - start > 1:
            self.parameters.append(size)
        return size

    def type(self) -> int:
        while self.match(_TYPE_PREFIX):
            pass
        if self.match(_NAMED_TYPE) or self.take("?"):
            return self.qualified_name()
        if pointer := self.match(_POINTER):
            function, method, member = pointer.groups()
            size = self.qualified_name() if method or member else 1
            return size + (self.function(bool(method)) if function or method else self.type())
        if self.take("$$A6"):
            return self.function(has_this=False)
        if self.take("$$A8@@"):
            return self.function(has_this=True)
        if self.take("Y"):
            for _ in range(int(self.expect(_NUMBER)[0]) + 1):
                self.expect(_NUMBER)
            return 1 + self.type()
        self.expect(_SIMPLE_TYPE)
        return 1

"""How long a linker name may become when demangled, found without demangling it.

Back-references can nest, so 121 bytes can stand for 128 MB of text. The demangler has no limit
of its own and cannot be interrupted, so the question has to be asked first.
"""

import re

from dllaudit import limits

# The demangler makes this many characters in a few milliseconds.
_HARMLESS = 1 << 22
_NOT_DIGITS = bytes(set(range(256)) - set(b"0123456789"))
# Digits that follow a lowercase letter belong to an identifier.
_MAY_REFER_BACK = re.compile(r"[a-z]\d+|\$0\d|(\d)")
_GNU_REFERENCE = re.compile(r"[ST][0-9A-Z]{0,2}_")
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


def is_safe_to_demangle(name: str) -> bool:
    """Whether the demangler is sure to finish quickly on this name."""
    if len(name) > limits.MANGLED_CHARACTERS:
        return False
    if name[0] != "?":
        return _gnu_bound(name) <= _HARMLESS * 16
    # Each back-reference at most doubles the text, as does each nested constructor's name.
    nested = name.count("??")
    if len(name) << len(name.encode().translate(None, _NOT_DIGITS)) + nested <= _HARMLESS:
        return True
    if len(name) << len("".join(_MAY_REFER_BACK.findall(name))) + nested <= _HARMLESS:
        return True
    try:
        # The walk counts bytes of the linker name, and each stands for several characters.
        return _Walk(name).symbol() <= _HARMLESS // 16
    except (ValueError, IndexError, RecursionError):
        return False


def _gnu_bound(name: str) -> float:
    """References multiply the text only across nesting levels, each of which ends in E."""
    references = len(_GNU_REFERENCE.findall(name))
    levels = min(name.count("E") + 1, references, 200)
    return len(name) * (1 + references / levels) ** levels if levels else len(name)


class _Walk:
    """Follows MSVC's grammar, adding up lengths where a demangler would build text."""

    def __init__(self, name: str) -> None:
        self.text = name
        self.at = 0
        self.names: dict[str, int] = {}
        self.parameters: list[int] = []

    def take(self, literal: str) -> bool:
        found = self.text.startswith(literal, self.at)
        self.at += found * len(literal)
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

    def symbol(self) -> int:
        self.at += 1
        # A constructor repeats its class's name, and a conversion its result.
        repeats = 2 if self.text.startswith(("?0", "?1", "?B", "?$?"), self.at) else 1
        size = 1 if self.match(_OPERATOR) else self.piece(remember_template=False)
        size += self.qualified_name()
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
        if self.take("$M"):
            self.type()
        elif not self.text.startswith("$", self.at):
            return self.type()
        value = self.match(_VALUE)
        if not value:
            return self.type()
        size = self.symbol() if value[1] in "1EHIJ" else 1
        for _ in range(_NUMBERS_IN_VALUE[value[1]]):
            self.expect(_NUMBER)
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

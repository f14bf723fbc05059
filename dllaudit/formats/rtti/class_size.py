"""`sizeof`, from the constant that a deleting destructor passes to `operator delete` on x64.

Such a destructor takes `this` and a flag, frees the object if the flag is set, and returns
`this`. Only a function that does all three counts, so a member's size is never taken for it.
"""

import re
from typing import NamedTuple

from capstone import CS_ARCH_X86, CS_MODE_64, Cs

from dllaudit.formats.rtti.slot_code import Excerpt

# Each register by its 64, 32, 16 and 8 bits.
_REGISTERS = [
    *((f"r{letter}x", f"e{letter}x", f"{letter}x", f"{letter}l") for letter in "abcd"),
    *((f"r{name}", f"e{name}", name, f"{name}l") for name in ("si", "di", "bp", "sp")),
    *((f"r{number}", f"r{number}d", f"r{number}w", f"r{number}b") for number in range(8, 16)),
]
_FULL_REGISTER = {part: parts[0] for parts in _REGISTERS for part in parts}
# A write to one of these replaces the whole register.
_WIDE_REGISTERS = {part for parts in _REGISTERS for part in parts[:2]}

_ENDS = {"ret", "retf", "jmp", "int3", "int", "ud2", "hlt"}
_MEMORY = re.compile(r"\[(\w+)(?: ([-+]) (\w+))?")
_DISASSEMBLER = Cs(CS_ARCH_X86, CS_MODE_64)


class Instruction(NamedTuple):
    """An instruction in capstone's text form, which is many times faster than its details."""

    address: int
    end: int
    # Without prefixes.
    mnemonic: str
    first: str
    second: str

    @property
    def falls_through(self) -> bool:
        return not (self.mnemonic in _ENDS or self.mnemonic.startswith(("j", "call", "loop")))

    @property
    def base(self) -> str:
        """The register from which the second operand's address counts."""
        memory = _MEMORY.search(self.second)
        return memory[1] if memory else ""

    @property
    def target(self) -> int | None:
        """Where a branch or call goes, or the place of the pointer that it goes through."""
        if self.first[:1].isdigit():
            return int(self.first, 0)
        memory = _MEMORY.search(self.first)
        if memory is None or memory[1] != "rip":
            return None
        return self.end + (int(memory[2] + memory[3], 0) if memory[2] else 0)


def reachable(code: bytes, start: int) -> list[Instruction]:
    """Disassemble what `start` can reach. Without padding, another function may follow."""
    found = []
    targets = {start}
    is_reached = False
    for address, size, prefixed, operands in _DISASSEMBLER.disasm_lite(code, start):
        if not is_reached and address not in targets:
            continue
        mnemonic = prefixed.rpartition(" ")[2]
        first, _, second = operands.partition(", ")
        instruction = Instruction(address, address + size, mnemonic, first, second)
        found.append(instruction)
        is_reached = mnemonic not in _ENDS
        if mnemonic[0] == "j" and first[:1].isdigit():
            targets.add(int(first, 0))
        if not is_reached and max(targets) <= address:
            break
    return found


_VOLATILE = ("rax", "rcx", "rdx", "r8", "r9")
# The least alignment for which `operator delete` is told of it.
_OVER_ALIGNED = 32
_POINTER = 8
_THIS, _FLAG = "this", "flag"

# What each whole register is known to hold.
_Values = dict[str, str | int | None]


def size_freed_by(excerpt: Excerpt) -> int | None:
    instructions = reachable(excerpt.code, excerpt.address)
    values: _Values = {"rcx": _THIS, "rdx": _FLAG}
    size = None
    returns_this = False
    for index, instruction in enumerate(instructions):
        if instruction.mnemonic == "call":
            values.update(dict.fromkeys(_VOLATILE))
        elif _is_assignment(instruction):
            _assign(instruction, values)
            returns_this = returns_this or values.get("rax") == _THIS
        elif size is None and _tests_flag(instruction, values):
            size = _size_if_set(instructions, index + 1, dict(values), excerpt)
        if size and returns_this:
            return size
    return None


def _is_assignment(instruction: Instruction) -> bool:
    return instruction.mnemonic in ("mov", "lea") and instruction.first in _WIDE_REGISTERS


def _assign(instruction: Instruction, values: _Values) -> None:
    target, source = _FULL_REGISTER[instruction.first], instruction.second
    if instruction.mnemonic == "lea":
        values[target] = _THIS if values.get(instruction.base) == _THIS else None
    elif source in _FULL_REGISTER:
        values[target] = values.get(_FULL_REGISTER[source])
    elif source[0].isdigit():
        values[target] = int(source, 0)
    # A load from the stack restores a register on a way out, and the code after that is not on it.
    elif instruction.base != "rsp" or target in _VOLATILE:
        values[target] = None


def _tests_flag(instruction: Instruction, values: _Values) -> bool:
    register = instruction.first
    if instruction.mnemonic != "test" or values.get(_FULL_REGISTER.get(register, "")) != _FLAG:
        return False
    return instruction.second == (register if register in _WIDE_REGISTERS else "1")


def _size_if_set(
    instructions: list[Instruction], start: int, values: _Values, excerpt: Excerpt
) -> int | None:
    """The size that is freed if the flag is set: follow the branch, then straight to the call."""
    has_branched = False
    at = start
    while at < len(instructions):
        instruction = instructions[at]
        mnemonic = instruction.mnemonic
        at += 1
        if _is_assignment(instruction):
            _assign(instruction, values)
        elif mnemonic == "je" and not has_branched:
            has_branched = True
        elif mnemonic == "jne" and not has_branched:
            has_branched = True
            target = instruction.target
            at = next((i for i, other in enumerate(instructions) if other.address == target), -1)
            if at < start:
                return None
        elif mnemonic == "call" and has_branched:
            target = instruction.target
            if target is None or target not in excerpt.deallocators:
                return None
            return _size_passed(values, excerpt.deallocators[target])
        elif not instruction.falls_through:
            return None
        elif instruction.first in _FULL_REGISTER and not _moves_this(instruction, values):
            values[_FULL_REGISTER[instruction.first]] = None
    return None


def _moves_this(instruction: Instruction, values: _Values) -> bool:
    """Whether it adjusts `this` by a constant, as from a base to the whole object."""
    return (
        instruction.mnemonic in ("add", "sub")
        and values.get(instruction.first) == _THIS
        and instruction.second.lstrip("-")[0].isdigit()
    )


def _size_passed(values: _Values, is_plain: bool) -> int | None:
    size = values.get("rdx")
    if values.get("rcx") != _THIS or not isinstance(size, int) or size < _POINTER:
        return None
    # Without sized deallocation, an over-aligned class passes its alignment in the same place.
    may_be_alignment = size >= _OVER_ALIGNED and size.bit_count() == 1
    if may_be_alignment and not is_plain and not isinstance(values.get("r8"), int):
        return None
    return size

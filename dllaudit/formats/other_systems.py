"""Tells the binaries of Linux and macOS by their first bytes."""

from dllaudit.errors import FormatError

ELF_MAGIC = b"\x7fELF"
_MACH_O_MAGICS = (
    b"\xcf\xfa\xed\xfe",
    b"\xce\xfa\xed\xfe",
    b"\xfe\xed\xfa\xcf",
    b"\xfe\xed\xfa\xce",
)
# A Java class starts alike, with a version of 45 or more where this has its number of machines.
_UNIVERSAL_MAGICS = tuple(b"\xca\xfe\xba" + bytes([last, 0, 0, 0]) for last in (0xBE, 0xBF))


def other_system(head: bytes) -> str | None:
    """Say what a binary of another system is, and what it can be used for."""
    if head.startswith(ELF_MAGIC):
        return (
            "an ELF file, built for Linux. A Linux shared object or program can only be a "
            "consumer: give it to `-c` or to `capture`"
        )
    if head.startswith(_MACH_O_MAGICS) or (head.startswith(_UNIVERSAL_MAGICS) and head[7:] < b"-"):
        return "a Mach-O file, built for macOS, which dllaudit does not read"
    return None


def refuse_other_system(head: bytes) -> None:
    if what := other_system(head):
        raise FormatError(f"it is {what}")

"""What a file is, told from its first bytes."""

import re
import struct
from typing import Literal

from dllaudit.formats import ar
from dllaudit.formats.coff import is_object
from dllaudit.inputs.files.file import IMAGE_SUFFIXES, LIBRARY_SUFFIXES, OBJECT_SUFFIXES

BinaryKind = Literal["image", "library", "object"]
USUAL_SUFFIXES: dict[BinaryKind, tuple[str, ...]] = {
    "image": IMAGE_SUFFIXES,
    "library": LIBRARY_SUFFIXES,
    "object": OBJECT_SUFFIXES,
}
HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".h++", ".cuh", ".inl", ".ipp")
# Code is ASCII in every other encoding, and Latin-1 gives back each byte as it was.
WIDE_ENCODINGS = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}
# Taken at their word. They are nearly all of a large wheel, and opening each would double its time.
SOURCE_SUFFIXES = (*HEADER_SUFFIXES, ".py", ".pyi", ".pyc", ".c", ".cc", ".cpp", ".cxx", ".cu")
# Zip files that hold arrays or a document, and no build.
DATA_SUFFIXES = (".npz", ".docx", ".xlsx", ".xlsm", ".xlsb", ".pptx", ".ods", ".odt")
# The usual name of the LGPL's text.
LICENSE_NAME = "copying.lib"

HEAD_BYTES = 4096
IMAGE_MAGIC = b"MZ"
_ANONYMOUS_OBJECT_MAGICS = (b"\0\0\xff\xff\x01\0", b"\0\0\xff\xff\x02\0")
_SYMBOL_BYTES = 18
_HEADER_START = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s++|//[^\n]*+|/\*.*?\*/)*+#(?:ifndef|if|pragma|include)\b", re.DOTALL
)


def kind_by_name(name: str) -> BinaryKind | None:
    return next((k for k, usual in USUAL_SUFFIXES.items() if name.lower().endswith(usual)), None)


def starts_like_a_header(head: bytes) -> bool:
    """Whether a directive follows its first comments, which tells `Node` from `LICENSE`."""
    return _HEADER_START.match(head) is not None


def kind_by_content(head: bytes, size: int) -> BinaryKind | None:
    """Identify a binary by more than its magic number, which data can have by chance."""
    if head.startswith(IMAGE_MAGIC) and len(head) >= 64:
        start = int.from_bytes(head[60:64], "little")
        # One that is cut short before its signature is a damaged image, and is to be reported.
        if start <= HEAD_BYTES - 4 and b"PE\0\0".startswith(head[start : start + 4]):
            return "image"
    # A library starts with its index. A Debian package, in the same format, does not.
    if head.startswith(ar.MAGIC + b"/"):
        return "library"
    if len(head) >= 20 and is_object(head):
        sections, table, symbols = struct.unpack_from("<2xH4xII", head)
        has_symbols = sections and symbols and 20 <= table <= size - symbols * _SYMBOL_BYTES
        if head.startswith(_ANONYMOUS_OBJECT_MAGICS) or (has_symbols and head[20:21] == b"."):
            return "object"
    return None

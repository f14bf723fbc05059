"""Text files as users save them."""

import codecs

from dllaudit import limits
from dllaudit.errors import FormatError
from dllaudit.formats.other_systems import refuse_other_system

_WINDOWS_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp850", "cp852", "cp866"),
    *("cp932", "gb18030", "cp949", "cp950"),
]
# A coloured log has so many of a terminal's control codes that chardet would call it binary.
_TERMINAL_CODES_AS_SPACES = bytes.maketrans(b"\a\b\v\f\x0f\x1a\x1b", b" " * 7)
# That of UTF-32 starts with that of UTF-16, and so comes first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


def decode_text(data: bytes) -> tuple[str, str]:
    """The text, without any byte order mark, and its encoding."""
    from chardet import detect

    refuse_other_system(data[:8])
    if len(data) > limits.TEXT_BYTES:
        raise FormatError(f"it has over {limits.TEXT_BYTES // limits.MEGABYTE} MB of text")
    # Given all the bytes, chardet tests for UTF-8 exactly, and guesses only when that fails.
    encoding = detect(
        data.translate(_TERMINAL_CODES_AS_SPACES),
        max_bytes=limits.TEXT_BYTES,
        include_encodings=_WINDOWS_ENCODINGS,
        no_match_encoding=None,
        compat_names=False,
    )["encoding"]
    if encoding is None:
        raise FormatError("it is not text in any known encoding")
    try:
        # Unlike `bytes.decode`, this takes a log that was cut off inside a character.
        return codecs.getincrementaldecoder(encoding)().decode(data), encoding
    except UnicodeError as error:
        raise FormatError(f"it is damaged text: {error}") from None


def encode_like(original: bytes, text: str) -> bytes:
    """Encode the new text of a TOML file as its original bytes were encoded."""
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if original.startswith(mark):
            return mark + text.encode(encoding, "backslashreplace")
    earlier, encoding = decode_text(original)
    if original.isascii() and b"\0" not in original:
        encoding = "utf-8"
    if not encoding.startswith("utf"):
        # A code page is a guess. It gives the file's own bytes back, but may garble other letters.
        new = {ord(letter) for letter in set(text) - set(earlier) if not letter.isascii()}
        text = text.translate({code: f"\\U{code:08x}" for code in new})
    return text.encode(encoding, "backslashreplace")

"""Text files as users save them."""

from dllaudit import limits
from dllaudit.errors import FormatError

_WINDOWS_ENCODINGS = [
    *("ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "cp1250", "cp1251", "cp850", "cp866", "cp932", "gb18030", "cp949", "cp950"),
]


def decode_text(data: bytes) -> tuple[str, str]:
    """The text, without any byte order mark, and its encoding."""
    from charset_normalizer import from_bytes

    if len(data) > limits.TEXT_BYTES:
        raise FormatError(f"it has over {limits.TEXT_BYTES // limits.MEGABYTE} MB of text")
    # Linker names look like noise to the detector, so it may not reject a reading as noisy.
    best = from_bytes(
        data, threshold=100.0, cp_isolation=_WINDOWS_ENCODINGS, preemptive_behaviour=False
    ).best()
    if best is None:
        raise FormatError("it is not text in any known encoding")
    return str(best), best.encoding

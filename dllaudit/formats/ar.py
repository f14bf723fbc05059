"""The `ar` container of import libraries and static libraries."""

from collections import defaultdict
from collections.abc import Iterator
from io import BytesIO
from typing import IO

from dllaudit import limits
from dllaudit.errors import FormatError
from dllaudit.formats.bounded import Bytes, decode_name, take, unpack

MAGIC = b"!<arch>\n"
THIN_MAGIC = b"!<thin>\n"
_HEADER_SIZE = 60
# The index of an ARM64EC library is empty, with its symbols in the third or fourth member.
_INDEXES = (b"/ ", b"/<ECSYMBOLS>/")


def _member_size(header: bytes, offset: int) -> int:
    size = header[48:58].rstrip()
    if header[58:] != b"`\n" or not size.isdigit():
        raise FormatError(f"the member header at offset {offset:#x} is truncated or damaged")
    return int(size)


def _is_special(header: bytes) -> bool:
    """Whether the member is an index or a name table: `/...`, but not a long name's `/123`."""
    return header[0] == ord("/") and not header[1:2].isdigit()


def _read_first_index(stream: IO[bytes], size: int) -> tuple[tuple[int, ...], bytes]:
    """Read the members' offsets, and then the names, which are too large to copy again."""
    what = "the symbol index"
    (count,) = unpack(">I", stream.read(min(4, size)), 0, what)
    offsets = unpack(f">{min(count, size)}I", stream.read(min(4 * count, size - 4)), 0, what)
    return offsets, stream.read(size - 4 - 4 * count)


def read_index(stream: IO[bytes], file_size: int) -> bytes | None:
    """The NUL-separated names that the archive defines, reading no further than its index."""
    if stream.read(len(MAGIC)) != MAGIC:
        raise FormatError("it is a thin archive, which only lists files that are elsewhere")
    names: bytes | None = None
    offset = len(MAGIC)
    while header := stream.read(_HEADER_SIZE):
        size = _member_size(header, offset)
        if not _is_special(header):
            break
        if size > limits.TABLE_TEXT_BYTES or offset + _HEADER_SIZE + size > file_size:
            raise FormatError("its symbol index is larger than the file or than the limit")
        size += size % 2
        if offset == len(MAGIC) and header.startswith(_INDEXES[0]):
            offsets, names = _read_first_index(stream, size)
            if max(offsets, default=0) + _HEADER_SIZE > file_size:
                raise FormatError("it is truncated: its index lists members past its end")
        else:
            body = stream.read(size)
            if header.startswith(_INDEXES[1]):
                (count,) = unpack("<I", body, 0, "the ARM64EC symbol index")
                names = (names or b"") + b"\0" + body[4 + 2 * count :]
        offset += _HEADER_SIZE + size
        # A large static library's other indexes repeat the first, and hold many megabytes.
        if names and size > limits.MEGABYTE:
            break
    return names


def index_names(index: bytes) -> Iterator[str]:
    """Yield its names, decoding a megabyte at a time: all at once would double a large index."""
    start = 0
    while start < len(index):
        end = index.find(b"\0", start + limits.MEGABYTE) + 1 or len(index)
        yield from filter(str.strip, decode_name(index[start:end]).split("\0"))
        start = end


def names_by_member(data: Bytes) -> dict[int, list[str]]:
    """What the index says that each member defines, under the member's offset."""
    header = take(data, len(MAGIC), _HEADER_SIZE, "the symbol index")
    if not header.startswith(_INDEXES[0]):
        return {}
    size = _member_size(header, len(MAGIC))
    body = take(data, len(MAGIC) + _HEADER_SIZE, size, "the symbol index")
    offsets, index = _read_first_index(BytesIO(body), size)
    names = defaultdict(list)
    for offset, name in zip(offsets, index_names(index), strict=False):
        names[offset].append(name)
    return names


def members(data: Bytes) -> Iterator[tuple[int, bytes]]:
    """The offset and contents of each ordinary member. Names are left out: many share one."""
    offset = len(MAGIC)
    end = len(data)
    while offset < end:
        header = data[offset : offset + _HEADER_SIZE]
        size = _member_size(header, offset)
        if not _is_special(header):
            yield offset, take(data, offset + _HEADER_SIZE, size, "an archive member")
        offset += _HEADER_SIZE + size + size % 2

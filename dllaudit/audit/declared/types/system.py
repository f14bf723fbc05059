"""What MSVC, its standard library and the Windows SDK fix about types and constants."""

from dllaudit.model.types import Primitive
from dllaudit.names.standard_types import fundamental_type, standard_typedefs

_SIGNED = {"char": 1, "signed char": 1, "short": 2, "int": 4, "long": 4, "long long": 8}
_UNSIGNED = {f"unsigned {name}": size for name, size in _SIGNED.items()}
_UNSIGNED |= {"wchar_t": 2, "char8_t": 1, "char16_t": 2, "char32_t": 4}
_PRIMITIVES = {
    **{name: Primitive("integer", size, name, is_signed=True) for name, size in _SIGNED.items()},
    **{name: Primitive("integer", size, name) for name, size in _UNSIGNED.items()},
    "void": Primitive("void", 0, "void"),
    "bool": Primitive("bool", 1, "bool"),
    "float": Primitive("float", 4, "float"),
    "double": Primitive("float", 8, "double"),
    "long double": Primitive("float", 8, "long double"),
}
_PRIMITIVES |= {"int64_t": _PRIMITIVES["long long"], "uint64_t": _PRIMITIVES["unsigned long long"]}
INT = _PRIMITIVES["int"]

_TYPEDEFS = {
    "bool": "_Bool",
    "char": "CHAR",
    "unsigned char": "BYTE UCHAR BOOLEAN UINT8 u_char std::byte",
    "short": "SHORT INT16",
    "unsigned short": "WORD USHORT UINT16 u_short wint_t",
    "wchar_t": "WCHAR",
    "int": "BOOL INT INT32 errno_t socklen_t",
    "unsigned int": "UINT UINT32 u_int",
    "long": "LONG HRESULT NTSTATUS off_t _off_t clock_t",
    "unsigned long": "DWORD ULONG u_long",
    "long long": "LONGLONG INT64 LONG64 fpos_t",
    "unsigned long long": "ULONGLONG UINT64 ULONG64 DWORD64",
    "float": "FLOAT",
    "size_t": "SIZE_T UINT_PTR ULONG_PTR DWORD_PTR WPARAM SOCKET",
    "ptrdiff_t": "SSIZE_T ssize_t INT_PTR LONG_PTR LPARAM LRESULT",
    "void": "VOID",
    "void *": "HANDLE PVOID LPVOID LPCVOID HWND HMODULE HINSTANCE HDC std::nullptr_t",
    "char *": "LPSTR",
    "const char *": "LPCSTR",
    "wchar_t *": "LPWSTR",
    "const wchar_t *": "LPCWSTR",
}

CONSTANTS = {"CHAR_BIT": 8, "MAX_PATH": 260, "_MAX_PATH": 260, "FILENAME_MAX": 260}
CONSTANTS |= dict.fromkeys(("INT_MAX", "INT32_MAX", "LONG_MAX"), 2**31 - 1)
CONSTANTS |= dict.fromkeys(("INT_MIN", "INT32_MIN", "LONG_MIN"), -(2**31))
CONSTANTS |= dict.fromkeys(("UINT_MAX", "UINT32_MAX", "ULONG_MAX"), 2**32 - 1)

# The size of each class in a release build, as pointers and further bytes.
_STANDARD_SIZES = {
    (1, 0): "unique_ptr forward_list",
    (2, 0): "shared_ptr weak_ptr enable_shared_from_this list map multimap set multiset "
    "string_view wstring_view exception_ptr",
    (2, 16): "string wstring u8string u16string u32string basic_string",
    (3, 0): "vector",
    (5, 0): "deque",
    (6, 16): "function",
    (8, 0): "unordered_map unordered_multimap unordered_set unordered_multiset",
}
_SIZE_OF = {f"std::{n}": size for size, names in _STANDARD_SIZES.items() for n in names.split()}


def primitive(words: list[str]) -> Primitive | None:
    return _PRIMITIVES.get(fundamental_type(words))


def typedefs(pointer_size: int) -> dict[str, str]:
    own = {name: meaning for meaning, names in _TYPEDEFS.items() for name in names.split()}
    return standard_typedefs(pointer_size * 8) | own


def standard_size(template: str, arguments: list[str], pointer_size: int) -> int | None:
    """Give the size of a class of the standard library, where its name is enough to tell."""
    # A deleter may take room, and `vector<bool>` is a class of its own.
    is_special = template == "std::unique_ptr" and len(arguments) > 1
    if template not in _SIZE_OF or is_special or (template, arguments) == ("std::vector", ["bool"]):
        return None
    pointers, rest = _SIZE_OF[template]
    return pointers * pointer_size + rest

"""What the C++ standard and MSVC fix: fundamental types, typedefs and default arguments."""

FUNDAMENTAL_WORDS = frozenset(
    {"void", "bool", "char", "short", "int", "long", "float", "double", "signed", "unsigned"}
    | {"wchar_t", "__wchar_t", "char8_t", "char16_t", "char32_t", "auto"}
    | {"__int8", "__int16", "__int32", "__int64", "__int128"}
)
_SIZED = {"__int8": "char", "__int16": "short", "__int32": "int", "__wchar_t": "wchar_t"}


def fundamental_type(words: list[str]) -> str:
    """One spelling for the many of a type, such as `long long int` and `__int64`."""
    words = [_SIZED.get(word, word) for word in words]
    unsigned = "unsigned" in words
    if "__int64" in words or words.count("long") == 2:
        return "uint64_t" if unsigned else "int64_t"
    core = " ".join(sorted(set(words) - {"signed", "unsigned", "int"}, reverse=True)) or "int"
    if unsigned:
        return f"unsigned {core}"
    return "signed char" if core == "char" and "signed" in words else core


def standard_typedefs(pointer_bits: int) -> dict[str, str]:
    wide = "long long" if pointer_bits == 64 else "int"
    signed = {"ptrdiff_t": wide, "intptr_t": wide, "intmax_t": "long long"}
    for bits, meaning in {8: "char", 16: "short", 32: "int", 64: "long long"}.items():
        signed[f"int{bits}_t"] = signed[f"int_least{bits}_t"] = meaning
        signed[f"int_fast{bits}_t"] = "int" if bits == 16 else meaning
    names = {name: f"signed {meaning}" for name, meaning in signed.items()}
    names |= {f"u{name}": f"unsigned {meaning}" for name, meaning in signed.items()}
    names |= {"size_t": f"unsigned {wide}", "time_t": "long long", "va_list": "char*"}
    names |= {"FILE": "_iobuf", "streamsize": "long long", "streamoff": "long long"}
    return names | {f"std::{name}": meaning for name, meaning in names.items()}


_ALLOCATOR = "std::allocator<{0}>"
_PAIR_ALLOCATOR = "std::allocator<std::pair<{0} const, {1}>>"
_TRAITS = "std::char_traits<{0}>"
_STREAMS = ("ios", "istream", "ostream", "iostream", "streambuf", "filebuf", "string_view")
_FILE_STREAMS = ("ifstream", "ofstream", "fstream")
_STRINGS = ("string", "stringbuf", "istringstream", "ostringstream", "stringstream")
_HASHING = ("", "std::hash<{0}>", "std::equal_to<{0}>")

# By position; "" where an argument has no default.
DEFAULT_ARGUMENTS: dict[str, tuple[str, ...]] = {
    f"std::{name}": defaults
    for names, defaults in [
        (("vector", "list", "deque", "forward_list"), ("", _ALLOCATOR)),
        (("set", "multiset"), ("", "std::less<{0}>", _ALLOCATOR)),
        (("map", "multimap"), ("", "", "std::less<{0}>", _PAIR_ALLOCATOR)),
        (("unordered_set", "unordered_multiset"), (*_HASHING, _ALLOCATOR)),
        (("unordered_map", "unordered_multimap"), ("", *_HASHING, _PAIR_ALLOCATOR)),
        (("unique_ptr",), ("", "std::default_delete<{0}>")),
        (("stack", "queue"), ("", "std::deque<{0}>")),
        (("priority_queue",), ("", "std::vector<{0}>", "std::less<{0}>")),
        (("less", "greater", "equal_to"), ("void",)),
        (("span",), ("", "-1")),
        (("ratio",), ("", "1")),
        (("chrono::duration",), ("", "std::ratio<1>")),
        (("basic_regex",), ("", "std::regex_traits<{0}>")),
        (tuple(f"basic_{name}" for name in _STREAMS + _FILE_STREAMS), ("", _TRAITS)),
        (tuple(f"basic_{name}" for name in _STRINGS), ("", _TRAITS, _ALLOCATOR)),
    ]
    for name in names
}

_CHARACTERS = {"": "char", "w": "wchar_t", "u8": "char8_t", "u16": "char16_t", "u32": "char32_t"}

# Instantiations that everyone knows by another name.
ALIASES: dict[str, str] = {
    f"std::basic_{name}<{character}>": f"std::{prefix}{name}"
    for name in (*_STREAMS, *_FILE_STREAMS, *_STRINGS, "regex")
    for prefix, character in _CHARACTERS.items()
    if len(prefix) < 2 or name in ("string", "string_view")
} | {
    "std::chrono::duration<int64_t, std::ratio<1, 1000000000>>": "std::chrono::nanoseconds",
    "std::chrono::duration<int64_t, std::ratio<1, 1000000>>": "std::chrono::microseconds",
    "std::chrono::duration<int64_t, std::ratio<1, 1000>>": "std::chrono::milliseconds",
    "std::chrono::duration<int64_t>": "std::chrono::seconds",
    "std::chrono::duration<int, std::ratio<60>>": "std::chrono::minutes",
    "std::chrono::duration<int, std::ratio<3600>>": "std::chrono::hours",
    "nullptr_t": "std::nullptr_t",
}

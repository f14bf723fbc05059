"""How two signatures differ: the cause, a summary to group by, and the distance."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from dllaudit.names.demangle import demangle
from dllaudit.names.index import same_parameter
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import Name, Signature, bases, spell
from dllaudit.names.tokens import is_word, split_list, tokenize
from dllaudit.prose import Message, Text, joined

Edit = tuple[str, str]
# Each is the id of a cause.
Kind = Literal[
    "access-changed",
    "calling-convention",
    "class-vs-struct",
    "decoration",
    "extern-c",
    "namespace-moved",
    "other-compiler",
    "parameters-changed",
    "qualifier-changed",
    "type-changed",
    "wchar-t",
    "wrong-machine",
]

_SCOPES = re.compile(r"[\w$]+::")
_CV = re.compile(r"\bconst\b ?|\bvolatile\b ?| const\b| volatile\b")
_TAG = re.compile(r"\b(class|struct|union) ([\w:$]+)")
_WIDE_CHARACTER = {"wchar_t", "unsigned short"}
_WIDE_STRING = {"std::wstring", "std::basic_string<unsigned short>"}
_EDITS_IN_SUMMARY = 3


class Difference(NamedTuple):
    """How two forms of one name differ."""

    cause: Kind
    # Equal for all symbols that one change to the library broke.
    summary: Text


@lru_cache(1 << 16)
def without_scopes(text: str) -> str:
    return _SCOPES.sub("", text)


def outline(signature: Signature) -> list[str]:
    """List the parts that tell overloads apart, one string each."""
    arguments = "".join([component.arguments for component in signature.name])
    return [arguments, signature.type, *(signature.parameters or ()), signature.qualifiers]


def distance(old: Signature, new: Signature) -> tuple[int, ...]:
    """Measure how far two signatures are apart. A type's change of namespace counts least."""
    from rapidfuzz.distance import Indel, Levenshtein

    before, after = outline(old), outline(as_stated_by(old, new))
    bare_before, bare_after = [*map(without_scopes, before)], [*map(without_scopes, after)]
    return (
        bare_before[0] != bare_after[0],
        Levenshtein.distance(bare_before, bare_after),
        Indel.distance(",".join(bare_before), ",".join(bare_after)),
        Indel.distance(",".join(before), ",".join(after)),
    )


def as_stated_by(pattern: Signature, export: Signature) -> Signature:
    """Blank the parts of an export's signature that a selector does not state."""
    if pattern.access and pattern.convention:
        return export
    parameters = export.parameters
    if pattern.parameters and parameters and len(pattern.parameters) == len(parameters):
        stated = zip(pattern.parameters, parameters, strict=True)
        # Only a selector can leave out a type's scope, and it has no convention.
        parameters = tuple(
            wanted
            if not pattern.convention and same_parameter(wanted, found, export.name)
            else found
            for wanted, found in stated
        )
    is_complete = bool(pattern.convention or pattern.access)
    return export._replace(
        type=export.type if pattern.type else "",
        parameters=parameters,
        access=export.access if is_complete else "",
        storage=export.storage if is_complete or pattern.storage else "",
        convention=export.convention if pattern.convention else "",
    )


def compare_names(old: str, new: str) -> Difference:
    """Tell how two linker names of one entity differ."""
    before, after = signature_of(old), signature_of(new)
    if before.language == after.language == "c":
        return Difference("decoration", "the x86 name decoration differs")
    return compare(before, after) or compare_texts(demangle(old), demangle(new))


def compare_texts(old: str, new: str) -> Difference:
    """Tell how two demangled names differ whose signatures are equal as C++."""
    for (old_tag, name), (new_tag, _) in zip(_TAG.findall(old), _TAG.findall(new), strict=False):
        if old_tag != new_tag:
            wording = "`{name}` is a {new} in the library, and was taken for a {old}"
            return Difference(
                "class-vs-struct", Message(wording, name=name, old=old_tag, new=new_tag)
            )
    return Difference("qualifier-changed", "the linker names differ in a detail of their encoding")


def compare(old: Signature, new: Signature) -> Difference | None:
    """Find the gravest difference between two signatures. None if they are equal as C++."""
    if "c" in (old.language, new.language) and old.language != new.language:
        has, needs = ("C", "C++") if new.language == "c" else ("C++", "C")
        wording = "the library has it with {has} linkage, and it is needed with {needs}"
        return Difference("extern-c", Message(wording, has=has, needs=needs))
    if old.language != new.language:
        has, needs = ("GCC", "MSVC") if new.language == "gnu" else ("MSVC", "GCC")
        wording = "the library has it as {has} names it, and it is needed as {needs} does"
        return Difference("other-compiler", Message(wording, has=has, needs=needs))
    if bases(old.name) != bases(new.name):
        return Difference("namespace-moved", _describe_move(old.name, new.name))
    if new.language == "msvc" and _is_bare(new) and not _is_bare(old):
        return Difference("type-changed", "the library has it with types that cannot be read")
    new = as_stated_by(old, new)
    if (old.parameters is None) != (new.parameters is None):
        if _is_bare(old):
            return Difference("type-changed", "it is needed with types that cannot be read")
        if new.parameters is None:
            return Difference("type-changed", "a function became a variable")
        return Difference("type-changed", "a variable became a function")
    return _compare_types(old, new) or _compare_specifiers(old, new)


def _is_bare(signature: Signature) -> bool:
    return signature.parameters is None and not signature.type


def _describe_move(old: Name, new: Name) -> Message:
    while old and new and old[-1].base == new[-1].base:
        old, new = old[:-1], new[:-1]
    source, target = (f"`{spell(name)}`" if name else "the global scope" for name in (old, new))
    return Message("moved from {source} to {target}", source=source, target=target)


def _compare_types(old: Signature, new: Signature) -> Difference | None:
    before, after = old.parameters or (), new.parameters or ()
    if len(before) != len(after):
        summary = "parameters were added" if len(after) > len(before) else "parameters were removed"
        return Difference("parameters-changed", summary)
    if before != after and sorted(before) == sorted(after):
        return Difference("parameters-changed", "parameters were reordered")
    pairs = [(a.arguments, b.arguments) for a, b in zip(old.name, new.name, strict=True)]
    pairs = [pair for pair in pairs if pair[0]]
    # MSVC leaves a deduced return type out of the name.
    result = new.type or ("auto" if old.type and new.language == "msvc" else "")
    pairs += [(old.type, result), *zip(before, after, strict=True)]
    edits = sorted({edit for a, b in pairs if a != b for edit in _edits(a, b)})
    if not edits:
        return None
    replaced = [(a, b) for a, b in edits if _CV.sub("", a) != _CV.sub("", b)]
    if not replaced:
        return Difference("qualifier-changed", _describe_qualifiers("a type", *edits[0]))
    if all({a, b} in (_WIDE_CHARACTER, _WIDE_STRING) for a, b in replaced):
        return Difference("wchar-t", "`wchar_t` on one side is `unsigned short` on the other")
    shown = [_became(a, b) for a, b in replaced[:_EDITS_IN_SUMMARY]]
    more = "more" if len(replaced) > _EDITS_IN_SUMMARY else ""
    return Difference("type-changed", joined(*shown, more, by=", and "))


def _became(old: str, new: str) -> Message:
    return Message("`{old}` became `{new}`", old=old, new=new)


def _describe_qualifiers(subject: str, old: str, new: str) -> Message:
    for word in ("const", "volatile", "&"):
        if gained := new.count(word) - old.count(word):
            wording = "{subject} gained `{word}`" if gained > 0 else "{subject} lost `{word}`"
            return Message(wording, subject=subject, word=word)
    return Message("{subject} has its `const` in another place", subject=subject)


def _compare_specifiers(old: Signature, new: Signature) -> Difference | None:
    if old.qualifiers != new.qualifiers:
        summary = _describe_qualifiers("a method", old.qualifiers, new.qualifiers)
        return Difference("qualifier-changed", summary)
    if old.access != new.access:
        before, after = (f"a {s.access} member" if s.access else "a non-member" for s in (old, new))
        return Difference("access-changed", Message("{old} became {new}", old=before, new=after))
    if old.storage != new.storage:
        wording = "a member became `{new}`" if new.storage else "a member is no longer `{old}`"
        return Difference("qualifier-changed", Message(wording, old=old.storage, new=new.storage))
    if old.convention != new.convention:
        return Difference("calling-convention", _became(old.convention, new.convention))
    return None


def _parts(type_text: str) -> list[str]:
    """Split a type into tokens, with a qualified name or `unsigned short` as one."""
    parts: list[str] = []
    for token in tokenize(type_text):
        if parts and (token == "::" or parts[-1].endswith("::")):
            parts[-1] += token
        elif parts and is_word(token) and parts[-1] in ("unsigned", "signed", "long"):
            parts[-1] += f" {token}" if token != "const" else ""
        else:
            parts.append(token)
    return parts


@lru_cache(1 << 16)
def _edits(old: str, new: str) -> tuple[Edit, ...]:
    """Find the smallest replacements that turn one type into the other."""
    before, after = _parts(old), _parts(new)
    edits: list[Edit] = []
    if len(before) != len(after):
        # A value that also became a reference is still the same replacement of its type.
        bare = [text.removeprefix("const ").rstrip("&") for text in (old, new)]
        is_replaced = bare[0] != bare[1] and bare != [old, new]
        return _edits(*bare) if is_replaced else (_trimmed(old, new),)
    for a, b in zip(before, after, strict=True):
        if a == b:
            continue
        if is_word(a) and is_word(b) and "const" not in (a, b):
            edits.append((a, b))
            continue
        items_a, items_b = split_list(a[1:-1]), split_list(b[1:-1])
        if a[0] != b[0] or a[0] not in "<(" or len(items_a) != len(items_b):
            return (_trimmed(old, new),)
        for item_a, item_b in zip(items_a, items_b, strict=True):
            edits += _edits(item_a, item_b) if item_a != item_b else ()
    return tuple(edits) or ((old, new),)


def _trimmed(old: str, new: str) -> Edit:
    """Drop the `const` and `&` that both have, so that one replacement makes one group."""
    if _CV.sub("", old) == _CV.sub("", new):
        return old, new
    while old[-1:] == new[-1:] and old[-1:] in ("*", "&"):
        old, new = old[:-1], new[:-1]
    if old.startswith("const ") and new.startswith("const "):
        return old.removeprefix("const "), new.removeprefix("const ")
    return old, new

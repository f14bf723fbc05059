"""Which declarations a consumer has to import, by Clang's account: the oracle for needs."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from tests.support import clang_index

_CLASSES = {"CLASS_DECL", "STRUCT_DECL", "UNION_DECL"}
_TEMPLATES = {"CLASS_TEMPLATE", "CLASS_TEMPLATE_PARTIAL_SPECIALIZATION", "FUNCTION_TEMPLATE"}
_SCOPES = {"NAMESPACE", "LINKAGE_SPEC", "UNEXPOSED_DECL", "FRIEND_DECL", *_CLASSES}
_SYMBOLS = {"FUNCTION_DECL", "CXX_METHOD", "CONSTRUCTOR", "DESTRUCTOR", "CONVERSION_FUNCTION"}
_SYMBOLS |= {"VAR_DECL"}


class Declared(NamedTuple):
    # Each as (path, line, unqualified name).
    places: set
    link_name: str
    is_need: bool


class Account(NamedTuple):
    declared: list[Declared]
    # The headers that Clang read.
    files: set[str]
    errors: list[str]


def leaf(name):
    return "operator" if name.startswith("operator") and not name.isidentifier() else name


def account(root, headers, *flags):
    unit = clang_index.parse(root, [Path(__file__).with_name("threads.h"), *headers], *flags)
    prefix = str(root)
    cursors, templates = defaultdict(list), []
    pending = list(unit.cursor.get_children())
    for cursor in pending:
        if (file := cursor.location.file) and file.name.startswith(prefix):
            kind = cursor.kind.name
            if kind in _SCOPES:
                pending += cursor.get_children()
            elif kind in _TEMPLATES:
                templates.append(cursor)
            elif kind in _SYMBOLS:
                cursors[cursor.canonical.hash].append(cursor)
    undefined = [same for same in cursors.values() if not any(map(_is_defined, same))]
    private = [same[0] for same in undefined if _is_private(same[0])]
    code = [c for same in cursors.values() for c in same if c.is_definition()] + templates
    used = _used(private, code)
    needs = {same[0].hash for same in undefined} - {c.hash for c in private if c.hash not in used}
    declared = [
        Declared(set(map(_place, same)), same[0].mangled_name, same[0].hash in needs)
        for same in cursors.values()
    ]
    files = {str(Path(each.include.name).resolve()) for each in unit.get_includes()}
    return Account(declared, files, [str(each) for each in unit.diagnostics if each.severity > 2])


def _place(cursor):
    where = cursor.location
    return str(Path(where.file.name).resolve()), where.line, leaf(cursor.spelling)


def _scopes(cursor):
    while (cursor := cursor.semantic_parent) and cursor.kind.name != "TRANSLATION_UNIT":
        yield cursor


def _is_defined(cursor):
    """Whether the consumer has it already, or may not use it."""
    if cursor.is_definition() or cursor.linkage.name != "EXTERNAL":
        return True
    # One that a header of the system declared first is the system's.
    if cursor.canonical.location.is_in_system_header:
        return True
    if any(scope.kind.name in _TEMPLATES for scope in _scopes(cursor)):
        return True
    if cursor.kind.name == "VAR_DECL":
        return cursor.semantic_parent.kind.name in _CLASSES and _has_value(cursor)
    is_gone = cursor.availability.name == "NOT_AVAILABLE"
    return is_gone or cursor.is_pure_virtual_method() or cursor.is_default_method()


def _has_value(member):
    is_array = member.type.kind.name == "CONSTANTARRAY"
    last = list(member.get_children())[-1:]
    is_after_name = any(each.extent.start.offset >= member.location.offset for each in last)
    return is_after_name and last[0].kind.is_expression() and not is_array


def _is_private(cursor):
    return any(each.access_specifier.name == "PRIVATE" for each in (cursor, *_scopes(cursor)))


def _used(private, code):
    """Find the private members that the code of their class or of its friends refers to."""
    by_scope = defaultdict(list)
    for cursor in code:
        for scope in (cursor, *_scopes(cursor)):
            by_scope[scope.spelling].append(cursor)
    by_class = defaultdict(list)
    for member in private:
        by_class[member.semantic_parent.hash].append(member)
    used = set()
    for members in by_class.values():
        owner = members[0].semantic_parent
        friends = (each for each in owner.get_children() if each.kind.name == "FRIEND_DECL")
        names = {each.spelling for each in (owner, *_scopes(owner))}
        names |= {*(t.spelling for each in friends for t in each.get_tokens())}
        names -= {scope.spelling for scope in _scopes(owner) if scope.kind.name == "NAMESPACE"}
        for cursor in (cursor for name in names for cursor in by_scope.get(name, ())):
            if cursor.kind.name in _TEMPLATES:
                # Until it is instantiated, a template's calls are only names.
                words = {token.spelling for token in cursor.get_tokens()}
                used.update(each.hash for each in members if each.spelling in words)
            else:
                nodes = (node for node in cursor.walk_preorder() if node.kind.is_expression())
                used.update(node.referenced.canonical.hash for node in nodes if node.referenced)
    return used

"""What a library's headers declare, after macros are expanded.

These facts need no source text any more. The cache and snapshots hold them as they are, so a field
keeps its name, and a new one has a default.
"""

from typing import Literal, TypeAlias

from msgspec import Struct

from dllaudit.model.types import Access, Tag
from dllaudit.names.signature import Name

# The tests of the `#if`s around something that nothing settles, such as `defined(WITH_ZLIB)`.
Condition: TypeAlias = tuple[str, ...]
# What the name of a class or enum without one starts with. A number follows, unique in its header.
UNNAMED = "__unnamed_"
ANONYMOUS_NAMESPACE = "`anonymous namespace'"


def negated(test: str) -> str:
    """Give the test of the `#else` branch."""
    return test[2:-1] if test.startswith("!(") else f"!({test})"


def are_exclusive(one: Condition, other: Condition) -> bool:
    """Whether no compiler sees both branches."""
    return any(negated(test) in other for test in one)


class Fact(Struct, kw_only=True, omit_defaults=True, eq=False, gc=False):
    """Something that stands at one line of a header. Each is equal only to itself."""

    line: int
    condition: Condition = ()


class Declaration(Fact, kw_only=True):
    """One declaration or definition of a function or variable."""

    name: Name
    # The result or the variable's type. Types are spelled as tokens with a space between.
    type: str = ""
    # With their names and without default arguments. None for a variable.
    parameters: tuple[str, ...] | None = None
    # Such as ` const &`.
    qualifiers: str = ""
    # Such as `__stdcall`, if it is stated.
    convention: str = ""
    # A variable's initializer.
    value: str = ""
    # The export macro, or `dllexport` or `dllimport` itself.
    annotation: str | None = None
    # Where in the text a macro would go.
    insertion: int = 0
    # The class in whose body it stands, by its index in the header. A friend has none.
    owner: int | None = None
    access: Access = "public"
    # The names of its own template's parameters, and those of all templates around it too.
    own_parameters: tuple[str, ...] = ()
    template_parameters: tuple[str, ...] = ()
    # It has a template head, which is empty for a specialization.
    is_template: bool = False
    # It is written `extern template` or `template`, with no head.
    instantiation: Literal["extern", "definition"] | None = None
    # It is written with its scope, as a definition outside its class is.
    is_qualified: bool = False
    is_c: bool = False
    is_friend: bool = False
    # A friend in a public section that takes its class, by which a consumer's call finds it.
    is_public_friend: bool = False
    is_static: bool = False
    is_virtual: bool = False
    is_pure: bool = False
    # It says `override`, or `final` without `virtual`.
    is_override: bool = False
    is_deleted: bool = False
    is_defaulted: bool = False
    # It has a body or a value, is defaulted, or says that a header has one.
    is_defined: bool = False
    says_inline: bool = False
    is_thread_local: bool = False
    # A macro or an attribute says that it is not to be exported.
    is_hidden: bool = False
    # A macro declares it, and its line is that of the call.
    is_generated: bool = False
    # Its statement declares more than this.
    shares_statement: bool = False
    # It may as well be a call of a macro that no header defines.
    is_doubtful: bool = False


class Field(Fact, kw_only=True):
    # Empty for padding, and for a struct or union whose members are those of the class.
    name: str
    type: str
    bits: str = ""
    # What `alignas` or `__declspec(align)` is given.
    alignment: str = ""
    access: Access = "public"


class Base(Struct, frozen=True, omit_defaults=True, gc=False):
    type: str
    access: Access = "public"
    is_virtual: bool = False


class Class(Fact, kw_only=True):
    """The head of a class, struct or union, and its fields."""

    tag: Tag
    name: Name
    annotation: str | None = None
    insertion: int = 0
    # The class in whose body it stands, by its index in the header.
    owner: int | None = None
    access: Access = "public"
    template_parameters: tuple[str, ...] = ()
    is_template: bool = False
    instantiation: Literal["extern", "definition"] | None = None
    is_hidden: bool = False
    is_generated: bool = False
    is_final: bool = False
    bases: tuple[Base, ...] = ()
    fields: tuple[Field, ...] = ()
    # The unqualified names of the classes and functions that it calls friends.
    friends: tuple[str, ...] = ()
    # Each `using Base::name`, without the keyword, and its line.
    usings: tuple[tuple[str, int], ...] = ()
    # That of `#pragma pack`, or 0.
    packing: int = 0
    alignment: str = ""
    # An `#include` or an unknown macro in its body may add members.
    is_partial: bool = False


class Enumerator(Fact, kw_only=True):
    name: str
    # The expression, or empty where it is one more than the last.
    value: str = ""


class Enum(Fact, kw_only=True):
    name: Name
    underlying: str = ""
    is_scoped: bool = False
    access: Access = "public"
    enumerators: tuple[Enumerator, ...] = ()
    # An `#include` or an unknown macro in its body may add enumerators.
    is_partial: bool = False


class Alias(Fact, kw_only=True):
    """A `typedef`, or a `using` that gives a type or a namespace a name."""

    name: Name
    type: str
    is_template: bool = False


class Contents(Struct, omit_defaults=True):
    """All that one header says, in the order of its text."""

    declarations: list[Declaration] = []
    classes: list[Class] = []
    # Forward declarations with an export macro or in a class, and explicit instantiations.
    class_heads: list[Class] = []
    enums: list[Enum] = []
    aliases: list[Alias] = []
    # The words of bodies, initializers and default arguments, with spaces between. They are under
    # the class that the code belongs to, as `geo::Box`, or else under the empty string.
    uses: dict[str, str] = {}
    # Likewise the words of each macro that it defines, which a consumer's code may expand.
    macros: dict[str, str] = {}
    # The names that it gives to others only under an option, which were left as they are.
    renames: dict[str, str] = {}
    # Each call of a macro that no header defines, in place of a statement, and its line.
    unknown_calls: list[tuple[str, int]] = []
    # The position of each `#include` that stands within a namespace, a class or an enum.
    nested_includes: list[int] = []
    # The tests in its conditions that fail where no option is defined.
    options: list[str] = []
    # An unknown macro opens or names a namespace, so the names here may lack a part.
    hides_namespaces: bool = False
    # What could not be read and why, with its line.
    problems: list[tuple[str, int]] = []


class Header(Struct, omit_defaults=True, eq=False):
    # Below the folder or archive that was given.
    name: str
    contents: Contents
    # As an editor or a CI system would open it.
    path: str = ""
    # Equal for two headers whose text is the same, and whose macros are.
    digest: str = ""
    # Those of its words, and of its macros' words, that a macro of another header could replace.
    words: str = ""
    # What other headers include it under, if each does so under an `#if` that nothing settles.
    condition: Condition = ()
    # Another header includes it within a namespace, a class or an enum, so its scope is unknown.
    is_fragment: bool = False
    # The names of the headers at hand that it includes whatever the options.
    includes: tuple[str, ...] = ()

"""What fills a DLL: its exports by namespace, class, template and kind of member."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from dllaudit.model.binary import Symbol
from dllaudit.names.linker_name import sketch_of
from dllaudit.names.signature import (
    Component,
    Name,
    Signature,
    bases,
    is_constructor_or_destructor,
    is_copy_constructor,
)
from dllaudit.settings import Progress, silent

GLOBAL_NAMESPACE = "(global namespace)"
ASSIGNMENTS, DESTRUCTORS = "assignment operators", "destructors"
# Libraries that projects commonly bundle, by their outermost namespace.
_THIRD_PARTY = """
    absl asio asmjit boost cereal Eigen flatbuffers fmt folly gflags glog gloo google grpc icu
    Json nlohmann onnx pugi pybind11 rapidjson re2 snappy spdlog std tbb testing tinyxml2 YAML
"""
_THIRD_PARTY_SET = frozenset(_THIRD_PARTY.split())
# Those of them that hold several libraries, each in a namespace of its own.
_VENDORS = frozenset({"google"})
_INTERNAL = frozenset({"detail", "details", "impl", "internal", "priv"})
_ANY_LEAF = Component("")


@dataclass
class Breakdown:
    """Exports by what they belong to. Only `by_namespace` holds every one, each once."""

    by_namespace: dict[str, list[Symbol]] = field(default_factory=lambda: defaultdict(list))
    classes: Counter[str] = field(default_factory=Counter)
    templates: Counter[str] = field(default_factory=Counter)
    special_members: Counter[str] = field(default_factory=Counter)
    third_party: Counter[str] = field(default_factory=Counter)
    # Namespaces whose name says that they are not for consumers.
    internal: Counter[str] = field(default_factory=Counter)
    # Those of `templates` that are functions or variables, and so have no members.
    function_templates: set[str] = field(default_factory=set)
    # What many classes have alike, by namespace and by the last part of its selector.
    members: Counter[tuple[str, str]] = field(default_factory=Counter)

    @property
    def namespaces(self) -> Counter[str]:
        return Counter({name: len(symbols) for name, symbols in self.by_namespace.items()})


def break_down(exports: Sequence[Symbol], dll: str, progress: Progress = silent) -> Breakdown:
    """Count a DLL's exports by namespace, class, template and kind of member."""
    found = Breakdown()
    # A class's members differ only in their last name, and so are sorted together.
    alike: dict[tuple[Name, Component, bool, str], list[tuple[Symbol, Signature]]]
    alike = defaultdict(list)
    activity, total = f"Sorting the exports of {dll}", len(exports)
    for position, symbol in enumerate(exports):
        if not position % 256:
            progress(activity, position, total)
        signature = sketch_of(symbol.label)
        scope, leaf = signature.name[:-1], signature.name[-1]
        is_member = bool(signature.access or (scope and leaf.base[0] == "`"))
        heading = "(C names)" if signature.language == "c" else ""
        heading = "(by ordinal only)" if symbol.name is None else heading
        key = scope, leaf if leaf.arguments else _ANY_LEAF, is_member, heading
        alike[key].append((symbol, signature))
    for (scope, leaf, is_member, heading), members in alike.items():
        path, count = bases((*scope, leaf)), len(members)
        # A linker name does not tell an outer class from a namespace.
        outer = path[: -2 if is_member else -1]
        namespace = heading or "::".join(outer[:2]) or GLOBAL_NAMESPACE
        found.by_namespace[namespace] += [symbol for symbol, _ in members]
        if is_member:
            found.classes["::".join(path[:-1])] += count
        for _, signature in members if scope else ():
            _count_member(signature, namespace, found)
        depth = next((at for at, c in enumerate((*scope, leaf), 1) if c.arguments[:1] == "<"), 0)
        if depth:
            found.templates["::".join(path[:depth])] += count
        if depth == len(path):
            found.function_templates.add("::".join(path))
        if not _INTERNAL.isdisjoint(outer):
            end = next(at for at, part in enumerate(outer, 1) if part in _INTERNAL)
            found.internal["::".join(outer[:end])] += count
        if scope and path[0].partition("_")[0] in _THIRD_PARTY_SET:
            library = path[: 2 if path[0] in _VENDORS and len(scope) > 1 else 1]
            found.third_party["::".join(library)] += count
    # A library is no third party to its own DLL.
    for name, count in list(found.third_party.items()):
        if name.rpartition("::")[2].lower() in dll.lower() or (count > total / 2 and name != "std"):
            del found.third_party[name]
    return found


def _count_member(signature: Signature, namespace: str, found: Breakdown) -> None:
    """Count what is exported with its class, though nobody may have written it or may need it."""
    leaf = signature.name[-1].base
    if leaf == "operator=":
        found.special_members[ASSIGNMENTS] += 1
        found.members[namespace, leaf] += 1
    elif signature.parameters is None:
        if leaf == "`vftable'":
            # A shell would run what follows the backtick.
            found.members[namespace, "*vftable*"] += 1
        elif signature.access:
            found.members[namespace, leaf] += 1
    elif not is_constructor_or_destructor(signature.name):
        return
    elif leaf[0] == "~":
        found.special_members[DESTRUCTORS] += 1
        found.members[namespace, "~*"] += 1
    elif not signature.parameters:
        found.special_members["default constructors"] += 1
    elif is_copy_constructor(signature):
        found.special_members["copy and move constructors"] += 1

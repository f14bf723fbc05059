"""A build together with its headers."""

from dllaudit.audit.declared.shared import declarations_of
from dllaudit.audit.headers.definitions import Definitions
from dllaudit.audit.headers.exporting import Exporting
from dllaudit.audit.headers.targets import Targets
from dllaudit.inputs.headers.header_set import HeaderSet
from dllaudit.model.build import Build
from dllaudit.model.policy import Macro


class Library:
    def __init__(self, headers: HeaderSet, build: Build, macros: dict[str, Macro]) -> None:
        """`macros` are those that manifests give, by the pattern of their DLL."""
        self.headers, self.build = headers, build
        self.declarations = declarations_of(headers, build)
        self.classes = self.declarations.classes
        self.targets = Targets(self.declarations, build)
        self.definitions = Definitions(headers)
        self.exporting = Exporting(self.declarations, self.definitions, build, macros)

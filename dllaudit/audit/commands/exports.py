"""`exports`: what does a build export?"""

from dataclasses import dataclass, replace

from dllaudit.model.binary import Symbol
from dllaudit.model.build import Build


@dataclass(frozen=True)
class Exports:
    """The outcome of `exports`."""

    build: Build

    @property
    def symbols(self) -> list[Symbol]:
        return [symbol for module in self.build.modules for symbol in module.exports]

    def for_snapshot(self) -> Build:
        """Return the build with the types of its PDBs recorded on each module."""
        from dllaudit.audit.public.types import BuildTypes
        from dllaudit.inputs.builds.type_walk import ANY_NAME

        types = BuildTypes(self.build.headers)
        modules = [
            replace(module, saved_types=types.of(module, ANY_NAME)) for module in self.build.modules
        ]
        return replace(self.build, modules=modules)

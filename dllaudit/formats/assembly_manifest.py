"""The side-by-side assemblies that a binary's embedded manifest asks for."""

from contextlib import suppress
from xml.parsers import expat

from dllaudit.model.binary import Assembly

_REQUIRED = [("dependency", False), ("dependentAssembly", False), ("assemblyIdentity", False)]


def read_assemblies(manifest: bytes) -> tuple[Assembly, ...]:
    """List the required assemblies, up to any error: tools pad a manifest with stray bytes."""
    found = []
    # The elements that are open, each with whether it is marked as optional.
    path: list[tuple[str, bool]] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        path.append((tag.rpartition(":")[2], attributes.get("optional") == "yes"))
        if path[-3:] == _REQUIRED and attributes.get("name"):
            found.append(Assembly(attributes["name"], attributes.get("version", "")))

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: path.pop()
    # The last two are for an encoding that expat does not know.
    with suppress(expat.ExpatError, LookupError, ValueError):
        parser.Parse(manifest, True)
    return tuple(dict.fromkeys(found))

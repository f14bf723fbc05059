"""Everything that a PDB's reader can be asked, starting from the exports."""

import io
from functools import cache

from dllaudit.formats.pdb.debug_directory import read_debug_link
from dllaudit.formats.pdb.reader import open_pdb
from dllaudit.formats.pe import read_image
from dllaudit.inputs.builds.load import load_build
from dllaudit.model.types import Array, Function, Named, Pointer, Record
from dllaudit.settings import Settings
from tests.support import pdbs


@cache
def _debugged_dll(machine):
    data = pdbs.built("kit.dll", machine)
    link, exports = read_debug_link(data), read_image(data, "kit.dll").exports
    addresses = {one.label: link.addresses[one.ordinal - link.first_ordinal] for one in exports}
    return link.identity, addresses, exports


def opened(data, machine="x64"):
    """These bytes as the PDB of the sample kit.dll, and that one's exports."""
    identity, addresses, exports = _debugged_dll(machine)
    return open_pdb("kit.pdb", lambda: io.BytesIO(data), len(data), identity, addresses), exports


def module_of(path, name=None, **settings):
    modules = load_build(path, Settings(layouts=True, **settings)).modules
    return next(module for module in modules if name in (None, module.name))


def reached(types, exports):
    """Each export's type, and the definitions that those lead to, by their index."""
    typed = {symbol.label: types.of_export(symbol) for symbol in exports}
    definitions, waiting = {}, list(typed.values())
    while waiting:
        match waiting.pop():
            case Pointer(target=inner) | Array(element=inner):
                waiting.append(inner)
            case Function() as function:
                waiting += (function.returns, function.owner, *function.parameters)
            case Named(index=index) as named if index not in definitions:
                found = definitions[index] = types.definition(named)
                if isinstance(found, Record):
                    virtuals = [one for table in types.tables(named) for one in table.virtuals]
                    waiting += (part.type for part in (*found.fields, *found.bases, *virtuals))
    return typed, {index: found for index, found in definitions.items() if found}

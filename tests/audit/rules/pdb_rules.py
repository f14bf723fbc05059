"""A pair for each rule that needs PDBs."""

from tests.audit.rules.pair import Pair
from tests.support.type_pairs import stored, unchanged

DIFF = "diff old new"


def changed(name, **fields):
    return Pair(DIFF, stored(name), unchanged(name), **fields)


SOURCE = stored("field_removed")
TYPE_RULES = {
    "field-changed": changed("field_removed", also=("size-changed",)),
    "enum-changed": changed("enumerator_inserted"),
    "signature-changed": changed("parameter_of_a_c_function"),
    "pdb-mismatch": Pair(
        DIFF,
        {"new/kit.pdb": SOURCE["new/kit.pdb"]},
        {},
        unchanged("field_removed"),
        exit_code=0,
    ),
}

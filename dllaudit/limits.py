"""Sizes past which input is refused. Each is far above what real builds hold."""

MEGABYTE = 1 << 20

# Windows' own limit: ordinals have 16 bits.
EXPORTS_PER_DLL = 65_535

TABLE_ENTRIES = 1_000_000
NAME_BYTES = 65_536
# Entries of a table may overlap, so a small file can describe a vast amount of text.
TABLE_TEXT_BYTES = 256 * MEGABYTE
# MSVC replaces a name of 4,096 bytes or more by a hash, so a longer one is not its work.
MANGLED_CHARACTERS = 4_200
DEMANGLED_CHARACTERS = 65_536
# Direct and indirect ones, in RTTI.
BASE_CLASSES = 1_000
BASE_CLASSES_PER_BINARY = 2_000_000
# Of one template that is not exported. Thousands can be there, which all show the same bases.
TEMPLATE_INSTANCES = 32
UNPACKED_MEMBER_BYTES = 4096 * MEGABYTE
UNPACKED_ARCHIVE_BYTES = 32_768 * MEGABYTE
ARCHIVE_ENTRIES = 1_000_000
# An archive on disk is at depth 0, also in a folder, and one inside it at depth 1.
ARCHIVE_DEPTH = 1
TAR_HEADER_BYTES = MEGABYTE
SNAPSHOT_BYTES = 512 * MEGABYTE
# Past its first megabytes, a gzipped snapshot may unpack to only so many times its size.
SNAPSHOT_RATIO = 250
SNAPSHOT_BYTES_AT_ANY_RATIO = 16 * MEGABYTE
TEXT_BYTES = 128 * MEGABYTE
# Of settings. A manifest or a file of waivers may hold as much as any text.
TOML_BYTES = 64 * MEGABYTE
# Parsed, each token takes hundreds of bytes.
TOML_TOKENS = 1_000_000
# tomllib takes memory by the square of a dotted key's parts.
TOML_KEY_PARTS = 32
# A PDB is read in place. Its types take 4 bytes of memory each until they are reached.
PDB_BYTES = 16_384 * MEGABYTE
# Pointers, arrays and function types inside each other, and generations of base classes.
TYPE_DEPTH = 100
# From an export to a type, through fields, bases and virtual functions.
TYPE_STEPS = 100
TYPE_CHARACTERS = MEGABYTE
TABLES_PER_CLASS = 1_000
# The tokens that one call of a macro may make, and all the calls of one header.
MACRO_TOKENS = 500_000
MACRO_TOKENS_PER_HEADER = 5_000_000
# Past this, the cache of parsed headers starts afresh.
CACHE_FILE_BYTES = 256 * MEGABYTE

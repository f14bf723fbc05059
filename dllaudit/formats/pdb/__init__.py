"""Program databases, read in place and only as far as they are asked about.

`msf` reads streams, `type_stream` finds records, `decoder` and `definitions` turn them into types,
`debug_directory` ties a DLL to its PDB, and `reader` is the entry point.
"""

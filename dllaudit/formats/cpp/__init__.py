"""C and C++ headers, read with no compiler and no flags.

`preprocessor` runs the directives of all headers, to learn their macros and which `#if`s are on.
After that each header is read by itself: `macros` expands its tokens, `parser` follows its scopes,
and `declarators` takes one statement apart.
"""

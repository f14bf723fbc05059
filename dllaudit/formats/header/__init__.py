"""C and C++ headers, read without a compiler.

`source` blanks what is not code, `outline` cuts the rest into statements, `tokens` takes the
macros out of one, and `declarations` has tree-sitter parse it. `file` runs these steps on demand.
Positions hold throughout. As each statement is parsed alone, one that cannot be read does not take
its neighbours with it.
"""

"""Ten times the work, which should take at most twelve times the time and the memory.

Each row is a function that writes inputs of a size into a folder and returns the arguments.
Both sides of the work grow, as needs and exports do, so that anything quadratic shows as 100.
"""

import json
import os
from functools import partial
from pathlib import Path

from tests.benchmark.meter import in_turns, work_alone
from tests.support import environments, forge
from tests.support.cli import manifest, write

TARGET = 12
EXPORTS_PER_DLL, FAILURES_PER_DLL = 100, 10


def function(number, parameter="H"):
    return f"?method{number}@Class{number // 20}@space@@QEAAX{parameter}@Z"


def broken(number):
    """In turn changed, and gone."""
    return function(number, "N") if number % 2 else function(number).replace("method", "gone")


def one_dll(folder, size):
    return write(f"{folder}/a.dll", forge.dll([function(n) for n in range(size)]))


def checking(folder, size, spell, **keys):
    """A manifest with an entry for every third export."""
    entries = map(spell, range(0, size, 3))
    return f"check {one_dll(folder, size)} -m {manifest(*entries, path=f'{folder}/m.toml', **keys)}"


def exports(folder, size):
    return f"exports {one_dll(folder, size)}"


def entries(folder, size):
    return checking(folder, size, lambda n: f"space::Class{n // 20}::method{n}")


def failing_entries(folder, size):
    return f"{checking(folder, size, broken)} -o {folder}/r.html"


def any_scope_selectors(folder, size):
    return checking(folder, size, lambda n: f"*::method{n}")


def other_wildcards(folder, size):
    shapes = [
        "space::Class{1}::*",
        "*::Class{1}::*",
        "space::*::method{0}",
        "*thod{0}",
        "*ass{1}::m*",
    ]
    return checking(folder, size, lambda n: shapes[n % 5].format(n, n // 20))


def wildcard_waivers(folder, size):
    shapes = ["space::Class{1}::gone{0}*", "*::gone{0}", "space::Class*::gone{0}"]
    waived = [shapes[n // 3 % 3].format(n, n // 20) for n in range(0, size, 3)]
    tail = f'[[waive]]\nreason = "porting"\nsymbols = {json.dumps(waived)}'
    return checking(folder, size, lambda n: function(n).replace("method", "gone"), tail=tail)


def changes(folder, size):
    changed = [function(n, "H" if n % 3 else "N") for n in range(size)]
    return f"diff {one_dll(folder, size)} {write(f'{folder}/b.dll', forge.dll(changed))}"


def log_lines(folder, size):
    line = 'a.obj : error LNK2019: unresolved external symbol "void f(void)" ({})\n'
    lines = (line.format(function(n, "N")) + "compiling\n" * 9 for n in range(0, size, 3))
    return f"explain {write(f'{folder}/a.log', ''.join(lines))} {one_dll(folder, size)}"


def numbers_of(dll):
    return range(dll * EXPORTS_PER_DLL, (dll + 1) * EXPORTS_PER_DLL)


def used_of(dll):
    return [function(n) for n in numbers_of(dll)[: 2 * FAILURES_PER_DLL]]


def many_dlls(folder, size, failures=FAILURES_PER_DLL):
    """A chain, in which each DLL has lost some of what the next one imports."""
    for dll in range(size):
        names = [broken(n) for n in numbers_of(dll)[:failures]]
        names += [function(n) for n in numbers_of(dll)[failures:]]
        imports = {f"{dll - 1}.dll": used_of(dll - 1)} if dll else None
        write(f"{folder}/{dll}.dll", forge.dll(names, imports))
    return folder


def healthy_release(folder, size):
    return f"release {many_dlls(folder, size, failures=0)}"


def failing_deps(folder, size):
    return f"deps {many_dlls(folder, size)}"


def failing_diff(folder, size):
    return f"diff {many_dlls(f'{folder}/old', size, failures=0)} {many_dlls(f'{folder}/new', size)}"


def failing_consumer(folder, size):
    imports = {f"{dll}.dll": used_of(dll) for dll in range(size)}
    consumer = write(f"{folder}/app.exe", forge.dll(imports=imports))
    return f"check {many_dlls(f'{folder}/build', size)} -c {consumer}"


def entries_without_dll(folder, size, spell=function):
    used = (spell(n) for dll in range(size) for n in numbers_of(dll)[: 2 * FAILURES_PER_DLL])
    needs = manifest(*used, path=f"{folder}/m.toml")
    return f"check {many_dlls(f'{folder}/build', size)} -m {needs}"


def wildcards_without_dll(folder, size):
    return entries_without_dll(folder, size, lambda n: f"*::method{n}")


def packages(folder, size):
    """Each has a module and a DLL, which are named as those of all the others."""
    root = environments.installation(Path(folder))
    module = environments.extension("_core", {"python311.dll": ["Py_Main"], "kit.dll": ["run"]})
    files = {"__init__.py": "", "_core.pyd": module, "libs/kit.dll": forge.dll(["run"])}
    for name in map("package{}".format, range(size)):
        own = {f"{name}/{path}": contents for path, contents in files.items()}
        environments.pip_package(root, name, "1.0", own)
    return f"deps --env {folder}"


def headers(folder, size, is_chain=False):
    """Each declares a class of 20 methods, of which one is not exported."""
    write(f"{folder}/include/api.h", "#define API __declspec(dllimport)\n")
    for number in range(size):
        numbers = range(number * 20, number * 20 + 20)
        included = f"{number - 1}.h" if is_chain and number else "api.h"
        methods = "".join(f"void method{n}(int);\n" for n in numbers)
        body = f"namespace space {{ struct API Class{number} {{\n{methods}}}; }}\n"
        write(f"{folder}/include/{number}.h", f'#pragma once\n#include "{included}"\n{body}')
    dll = write(f"{folder}/a.dll", forge.dll([function(n) for n in range(size * 20) if n % 20]))
    return f"check {dll} --headers {folder}/include"


def include_chain(folder, size):
    """The macro is missing, so the advice has to follow the chain to its definition."""
    command = headers(folder, size, is_chain=True)
    for number in range(size):
        with open(f"{folder}/include/{number}.h", "a") as header:
            header.write(f"int forgotten{number}(int);\n")
    return command


# The function, the full size in exports, DLLs, headers or packages, and the right exit code.
ROWS = {
    "exports": (exports, 60_000, 0),
    "manifest entries": (entries, 60_000, 0),
    "failing entries": (failing_entries, 60_000, 1),
    "*::name selectors": (any_scope_selectors, 60_000, 0),
    "other wildcards": (other_wildcards, 60_000, 0),
    "wildcard waivers": (wildcard_waivers, 15_000, 0),
    "changes": (changes, 60_000, 1),
    "log lines": (log_lines, 60_000, 1),
    "headers": (headers, 2_000, 1),
    "includes in a chain": (include_chain, 2_000, 1),
    "DLLs, release": (healthy_release, 1_000, 0),
    "DLLs, deps": (failing_deps, 300, 1),
    "DLLs, diff": (failing_diff, 300, 1),
    "DLLs, check -c": (failing_consumer, 300, 1),
    "DLLs, entries without dll": (entries_without_dll, 300, 1),
    "DLLs, *::name without dll": (wildcards_without_dll, 300, 1),
    "packages, deps --env": (packages, 1_500, 0),
}


def report(is_wanted, runs):
    # No folder can be made below a file, so every run parses its headers.
    os.environ["DLLAUDIT_CACHE_DIR"] = str(write("no-cache", ""))
    print(f"{'Ten times the':30}CPU s  tenth  ratio    MB  ratio  (target: {TARGET})")
    for name, (prepare, size, exit_code) in ROWS.items():
        if is_wanted(name):
            sizes = (size, size // 10, 3)
            full, tenth, tiny = (prepare(f"{prepare.__name__}-{each}", each) for each in sizes)
            measure = partial(work_alone, warm_up=tiny, exit_code=exit_code)
            (seconds, peak), (less, less_peak) = in_turns(measure, (full, tenth), runs)
            times = f"{seconds:7.2f}{less:7.2f}{seconds / less:7.1f}"
            print(f"{name:28}{times}{peak:6.0f}{peak / less_peak:7.1f}", flush=True)

"""`deps` against Wine's loader."""

import shutil

import pytest

from tests.support.cli import PLUGIN, V1, V2, run_json, write
from tests.support.toolchain import library, llvm_imports, tool, wine

pytestmark = pytest.mark.toolchain

# Wine stubs out a missing import and passes over a dependency for another machine, so each
# import is probed by itself.
PROBE = """
#include <stdio.h>
#include <windows.h>
int main(int count, char** words) {
  int loaded = 1;
  for (int at = 1; loaded && at < count; at += 2)
    loaded = LoadLibraryA(words[at]) && GetProcAddress(GetModuleHandleA(words[at]), words[at + 1]);
  printf("%lu", loaded && LoadLibraryA("plugin.dll") ? 0 : GetLastError());
}
"""
RULES = {0: set(), 126: {"dll-not-found"}, 127: {"import-not-found"}, 193: {"wrong-machine"}}


@pytest.mark.parametrize("error", RULES)
def test_verdict_equals_wines(here, error):
    shutil.copytree(V2 if error == 127 else V1, "app")
    shutil.copy(PLUGIN, "app")
    if error == 126:
        (here / "app/geo_core.dll").unlink()
    if error == 193:
        library("app/geo_core", "API int f() { return 0; }", machine="x86")
    tool("x86_64-w64-mingw32-gcc", write("probe.c", PROBE), "-o", "probe.exe")
    imports = [word for pair in llvm_imports(PLUGIN) for word in pair]
    assert wine("../probe.exe", *imports, cwd="app").stdout == str(error)
    done = run_json("deps", "app")
    assert (done.code, set(done.rules)) == (bool(error), RULES[error])

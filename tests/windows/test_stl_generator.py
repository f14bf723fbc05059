"""The generator takes the names with external linkage from the sources that the STL lists."""

from dllaudit.windows.generator.stl import static_names
from tests.support.cli import write

BUILD_FILE = """
set(IMPLIB_SOURCES
    ${CMAKE_CURRENT_LIST_DIR}/src/listed.cpp
)
set(SOURCES ${CMAKE_CURRENT_LIST_DIR}/src/unlisted.cpp)
"""
LISTED = """
#define ONLY_IMPLIB 1
#include "shared.cpp"
extern "C" {
void _Declared();
static void _Local() {}
namespace { void _Unnamed() {} }
_Success_(return == 0) int __stdcall _Defined(int) noexcept { return 0; }
}
namespace std { const int _Tables<float>::_Rows[2] = {1, 2}; }
"""
SHARED = """
_STD_BEGIN void _Register() {} _STD_END
#if !ONLY_IMPLIB
void _In_the_dll() {}
#endif
"""


def test_static_names(tmp_path):
    write(tmp_path / "stl/CMakeLists.txt", BUILD_FILE)
    sources = {"listed": LISTED, "shared": SHARED, "unlisted": "void _Unlisted() {}"}
    for stem, text in sources.items():
        write(tmp_path / f"stl/src/{stem}.cpp", text)
    assert set(static_names(tmp_path)) == {"_Defined", "std::_Register", "std::_Tables<float>"}

"""The define that makes a consumer's `dllimport` fit its library is read from the header."""

import pytest

from tests.support import forge
from tests.support.cli import run, write

pytestmark = pytest.mark.usefixtures("here")

IMPORT, EMPTY = "#define KIT_API __declspec(dllimport)", "#define KIT_API"
BUILDING = "#if defined(KIT_BUILD)\n#define KIT_API __declspec(dllexport)"


def advice(choice, symbol):
    write("include/export.h", f"#ifndef EXPORT_H\n#define EXPORT_H\n{choice}\n#endif\n")
    write("include/kit.h", '#include "export.h"\nextern KIT_API int level;')
    log = write("link.log", f"a.obj : error LNK2001: unresolved external symbol {symbol}")
    return run("explain", log, "build", "--headers", "include").prose


@pytest.mark.parametrize(
    ("choice", "define"),
    [
        (f"{BUILDING}\n#elif defined KIT_PLAIN\n{EMPTY}\n#else\n{IMPORT}\n#endif", "KIT_PLAIN"),
        (
            f"{BUILDING}\n#elif _MSC_VER >= 1400L && \\\n !KIT_LIB // why\n{IMPORT}\n"
            f"#else\n{EMPTY}\n#endif",
            "KIT_LIB",
        ),
        (
            f"#define IN __declspec(dllimport)\n{BUILDING}\n#else\n#define KIT_API IN\n#endif\n"
            f"#ifdef KIT_LIB\n#undef KIT_API\n{EMPTY}\n#endif",
            "KIT_LIB",
        ),
        (f"{BUILDING}\n#else\n{IMPORT}\n#endif", None),
        (f"{BUILDING}\n#elif defined(__GNUC__)\n{EMPTY}\n#else\n{IMPORT}\n#endif", None),
        (f"{BUILDING}\n#elif KIT_HAS(LIB)\n{EMPTY}\n#else\n{IMPORT}\n#endif", None),
    ],
)
def test_static_library(choice, define):
    write("build/kit.lib", forge.archive([(forge.obj(["level"]), ["level"])]))
    text = advice(choice, "__imp_level")
    assert "[static-library]" in text
    assert f"Define `{define}` when" in text if define else "Define `" not in text

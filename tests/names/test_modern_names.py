"""Names of C++20 and C++23, as clang-cl 19 writes them for the declarations beside them."""

import pytest

from dllaudit.names.linker_name import readable
from tests.support import forge
from tests.support.cli import manifest, run, run_json, write

pytestmark = pytest.mark.usefixtures("here")

AREA = "?area@Box@geo@@SAH_VAEBU12@@Z"
AT = "??$at@$2UPt@geo@@H00H01@@geo@@YAHXZ"
OTHER_AT = "??$at@$2UPt@geo@@H02H0?BJA@@@geo@@YAHXZ"
PLAIN = "?plain@Box@geo@@QEBAHH@Z"
# No compiler has a type `_9`. It stands for what a later one may bring.
UNREADABLE = "?later@Box@geo@@QEAAH_9@Z"
GRID = "?$Grid@$2UPt@geo@@H00H01@@geo@@"
DECLARATIONS = {
    AREA: "int geo::Box::area(const geo::Box&)",
    "??HBox@geo@@SAH_VU01@H@Z": "int geo::Box::operator+(geo::Box, int)",
    AT: "int geo::at<geo::Pt{1, 2}>()",
    OTHER_AT: "int geo::at<geo::Pt{3, -400}>()",
    "??$fl@$BDPPIAAAAAAAAAAAA@@geo@@YAHXZ": "int geo::fl<1.5>()",
    "??$ff@$ADPMAAAAA@@geo@@YAHXZ": "int geo::ff<1.5>()",
    "??$named@$2U?$Str@$02@geo@@3D0GI@@0GJ@@0A@@@@@geo@@YAHXZ": (
        "int geo::named<geo::Str<3>{{104, 105, 0}}>()"
    ),
    "??$dd@$2UD@geo@@2UPt@2@H00H01@NBDPPAAAAAAAAAAAAA@PEBH0A@@@geo@@YAHXZ": (
        "int geo::dd<geo::D{geo::Pt{1, 2}, 1.0, 0}>()"
    ),
    f"??0{GRID}QEAA@XZ": "geo::Grid<geo::Pt{1, 2}>::Grid()",
    f"?size@{GRID}QEBAHUPt@2@@Z": "int geo::Grid<geo::Pt{1, 2}>::size(geo::Pt) const",
    f"?n@{GRID}2HA": "int geo::Grid<geo::Pt{1, 2}>::n",
}
HEADER = """
#define API __declspec(dllexport)
namespace geo {
struct Pt { int x, y; };
struct Box { API int area(this const Box& self); API int plain(int) const; API int later(Odd); };
template <Pt P> int at();
extern template API int at<Pt{1,2}>();
extern template API int at<Pt{3, -400}>();
}
"""


def build(*exports):
    write("build/geo.dll", forge.dll(exports))
    return "build"


@pytest.mark.parametrize(("name", "declaration"), DECLARATIONS.items())
def test_declaration_selects_its_name_alone(name, declaration):
    assert readable(name) == declaration
    done = run("find", declaration, build(*DECLARATIONS), "-f", "json")
    assert [each for each in DECLARATIONS if f'"{each}"' in done.out] == [name]


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("geo::Box::area", AREA),
        ("geo::Box::area(this const Box&)", AREA),
        ("geo::at", AT),
        ("geo::at<Pt{1,2}>", AT),
        ("geo::uu", "??$uu@$7TU@geo@@i@00@@geo@@YAHXZ"),
        ("geo::dd", "??$dd@$2UD@geo@@PEBH5CE?g@2@3PAHA00@@@@geo@@YAHXZ"),
        ("geo::Box::later", UNREADABLE),
        ("geo::Box::l*", UNREADABLE),
    ],
)
def test_found_by_scope_and_identifier(pattern, name):
    assert run("find", pattern, build(name, PLAIN)).code == 0
    assert run("check", "build", "-m", manifest(pattern)).code == 0
    assert run("check", build(PLAIN), "-m", manifest(pattern)).code == 1


def test_other_value_is_another_instantiation():
    done = run_json("check", build(OTHER_AT), "-c", write("use.obj", forge.obj([], [AT])))
    assert done.causes == ["not-instantiated"]


@pytest.mark.parametrize(
    ("needed", "exported"),
    [
        ("?area@Box@geo@@QEBAHXZ", AREA),
        (AREA, "?area@Box@geo@@QEBAHXZ"),
        ("?later@Box@geo@@QEAAHH@Z", UNREADABLE),
        (UNREADABLE, "?later@Box@geo@@QEAAHH@Z"),
        (UNREADABLE.replace("_9", "_8"), UNREADABLE),
    ],
)
def test_function_that_is_exported_in_another_form(needed, exported):
    done = run("check", build(exported, PLAIN), "-c", write("use.obj", forge.obj([], [needed])))
    assert done.code == 1
    assert "[not-defined]" not in done.prose
    assert "variable" not in done.prose


@pytest.mark.parametrize("lost", [None, AREA, AT, OTHER_AT, UNREADABLE])
def test_headers_as_the_consumer(lost):
    write("include/geo.h", HEADER)
    exports = [name for name in (AREA, AT, OTHER_AT, PLAIN, UNREADABLE) if name != lost]
    done = run_json("check", build(*exports), "--headers", "include")
    assert (done.code, done.statuses.count("missing")) == ((1, 1) if lost else (0, 0)), done.out


def test_captured_manifest_tells_the_forms_apart():
    needs = [AREA, AT, UNREADABLE]
    write("needs.toml", run("capture", write("use.obj", forge.obj([], needs))).out)
    assert run("check", build(*needs), "-m", "needs.toml").code == 0
    others = ["?area@Box@geo@@SAHAEBU12@@Z", OTHER_AT, UNREADABLE.replace("_9", "_8")]
    assert "ok" not in run_json("check", build(*others), "-m", "needs.toml").statuses

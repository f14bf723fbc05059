"""What an earlier build adds to the diagnosis of a need."""

import pytest

from tests.support import forge
from tests.support.cli import run, run_json, write


@pytest.mark.parametrize("name", ["Compress", "deflate", "frobnicate"])
@pytest.mark.parametrize("is_dll_gone", [False, True])
def test_name_that_the_old_build_exported_is_not_foreign(here, name, is_dll_gone):
    """Windows has a `Compress`, zlib a `deflate`, and no table has the third."""
    write("old/geo.dll", forge.dll(["geo_area"]))
    write("new/geo.dll", forge.dll(["geo_area"]))
    write("old/pack.dll", forge.dll(["pack_version", name]))
    if not is_dll_gone:
        write("new/pack.dll", forge.dll(["pack_version"]))
    write("use.obj", forge.obj(["use"], ["__imp_geo_area", f"__imp_{name}"]))
    done = run_json("diff", "old", "new", "-c", "use.obj")
    [result] = [each for each in done.json["results"] if each["status"] != "ok"]
    assert (done.code, result["status"], result["cause"]) == (1, "missing", None)
    assert result["dll"] == "pack.dll"
    assert "export it again" in result["message"]
    assert run("matrix", "old", "new", "-c", "use.obj").code == 1

import sys

import pytest

from tests.support.cli import PLUGIN_MANIFEST, ROOT, V2
from tests.support.toolchain import tool

pytestmark = pytest.mark.toolchain


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(here, source):
    if source == "wheel":
        tool(sys.executable, "-m", "build", "--outdir", "dist", ROOT)
        (requirement,) = here.glob("dist/*.whl")
    else:
        requirement = f"git+{ROOT.as_uri()}"
    tool(sys.executable, "-m", "venv", "env")
    tool("env/bin/pip", "install", "--quiet", requirement)
    done = tool("env/bin/dllaudit", "check", V2, "-m", PLUGIN_MANIFEST, "-o", "r.html", check=False)
    assert (done.returncode, done.stderr) == (1, "")
    assert list(here.glob("env/lib/*/site-packages/dllaudit/schema.json"))
    assert "geo::perimeter" in (here / "r.html").read_text()
    done = tool("env/bin/dllaudit", "check", V2, "-m", "ipex-xpu", check=False)
    assert (done.returncode, done.stderr) == (1, "")
    assert "torch_python.dll" in done.stdout

"""Names in the commands that advice tells the user to paste."""

import shutil
import subprocess

import pytest

from dllaudit.prose import quoted
from tests.support import environments, forge
from tests.support.cli import run, write

QUOTABLE = ["geo.dll", "my lib.dll", "geo>=1,!=1.5,<2", r"C:\Program Files (x86)\é", "it's", "a|b"]
# Each means something between double quotes to cmd.exe, PowerShell or sh, or ends them.
UNQUOTABLE = [
    "%TEMP%",
    "!x!",
    "$x",
    "a`b",
    'a"b',
    "a\u201db",
    "a\nb",
    "a\\",
    r"\\a",
    "a & b",
    "-r",
    "",
]


@pytest.mark.skipif(not shutil.which("sh"), reason="needs sh")
@pytest.mark.parametrize("name", QUOTABLE)
def test_shell_reads_a_quoted_name_back(here, name):
    done = subprocess.run(["sh", "-c", f"printf '[%s]' {quoted(name)}"], capture_output=True)
    assert done.stdout.decode() == f"[{name}]"


@pytest.mark.parametrize("name", UNQUOTABLE)
def test_name_that_no_quotes_protect(name):
    assert quoted(name) is None


@pytest.mark.parametrize(
    ("dll", "advice"),
    [
        ("vendor.dll", "--assume vendor.dll`"),
        ("my lib.dll", '--assume "my lib.dll"`'),
        ("$lib.dll", "--assume`"),
    ],
)
def test_assume(here, dll, advice):
    write("b/geo.dll", forge.dll(["f"]))
    write("app.exe", forge.dll(imports={dll: ["g"]}))
    done = run("check", "b", "-c", "app.exe", "-f", "json")
    assert advice in done.json["results"][0]["message"]


@pytest.mark.parametrize(
    ("name", "advice"), [("fast", "--no-cache-dir fast`"), ("fast & echo MARK", "run pip by hand")]
)
def test_reinstall(here, name, advice):
    root = environments.installation(here / "env", "3.12")
    module = environments.extension("_fast", {"python311.dll": ["Py_Main"]})
    environments.pip_package(root, name, "1.0", {"fast/_fast.pyd": module})
    done = run("deps", "--env", root, "-f", "json")
    assert advice in done.json["findings"][0]["advice"]


def test_making_an_import_library(here):
    write("sdk/my geo.dll", forge.dll(["area"]))
    log = write("link.log", "LINK : fatal error LNK1104: cannot open file 'my geo.lib'\n")
    advice = run("explain", log, "sdk", "-f", "json").json["findings"][0]["advice"]
    assert '`dllaudit def "sdk/my geo.dll" -o "my geo.def"`' in advice.replace("\\", "/")
    assert '`lib /def:"my geo.def" /machine:x64 /out:"my geo.lib"`' in advice


def test_command_that_a_captured_manifest_records(here):
    write("my app.exe", forge.dll(imports={"geo.dll": ["f"]}))
    done = run("capture", "my app.exe", "--assume", "av*.dll")
    assert 'dllaudit capture "my app.exe" --assume "av*.dll"' in done.out

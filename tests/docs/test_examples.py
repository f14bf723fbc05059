import re
import shlex
import shutil
from xml.etree import ElementTree

import pytest

from dllaudit.cli.main import app
from tests.docs.examples import EXAMPLE, PAGES, blocks, output_of
from tests.support.cli import PLUGIN_MANIFEST, ROOT, SAMPLES, V1, V2, manifest, run, run_json, write
from tests.support.toolchain import tool

OUTPUTS = dict(found for page in PAGES for found in EXAMPLE.findall(page.read_text("utf-8")))


@pytest.mark.parametrize("command", OUTPUTS)
def test_output_is_real(command):
    def words(text):
        """Windows joins paths with a backslash."""
        return text.replace("\\", "/").split()

    assert words(output_of(command)) == words(OUTPUTS[command])


def test_readme_names_every_command():
    readme = PAGES[0].read_text("utf-8")
    assert [c for c in app.registered_commands if f"`{c.callback.__name__}`" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_manifest(here):
    text = blocks("toml", "manifests.md")[0]
    assert run("check", V1, "-m", write("m.toml", text)).out.startswith("PASS")


def test_waivers_and_public_interface(here):
    _, waivers = blocks("toml", "manifests.md")
    (public,) = blocks("toml", "public.md")
    done = run_json("diff", V1, V2, "-m", write("m.toml", waivers + public))
    waived = [loss["symbol"] for loss in done.json["losses"] if loss["waived"]]
    assert [name.partition("@")[0] for name in waived] == ["?perimeter"]
    assert [dll["name"] for dll in done.json["dlls"]] == ["geo_core.dll"]


def test_python(monkeypatch):
    (code,) = blocks("python", "reports.md")
    monkeypatch.chdir(ROOT)
    names = {}
    exec(code, names)
    assert names["page"].startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("target", "symbol", "errors"),
    [("geo_core", "geo::perimeter", 1), ("geo_io", "geo::parse_square", 0)],
)
def test_visual_studio_step(here, target, symbol, errors):
    (project,) = blocks("xml")
    command = ElementTree.fromstring(project).findtext("*/Command")
    shutil.copytree(SAMPLES / "v2" / "bin", "out dir")
    write("out dir/half_linked.dll", b"MZ")
    manifest(symbol, path="manifests/m.toml", dll=f"{target}.dll")
    macros = {
        "OutDir": "out dir/",
        "TargetName": target,
        "TargetPath": f"out dir/{target}.dll",
        "ProjectDir": "",
    }
    done = run(*shlex.split(re.sub(r"\$\((\w+)\)", lambda name: macros[name[1]], command))[1:])
    assert (done.code, done.out.count(" DLLAUDIT_")) == (errors, errors)


@pytest.mark.toolchain
def test_pipelines(here):
    github, gitlab = blocks("yaml")
    assert tool("actionlint", write("workflow.yml", github)).stdout == ""
    tool("check-jsonschema", "--builtin-schema", "vendor.gitlab-ci", write("gitlab.yml", gitlab))


PROJECT = """
cmake_minimum_required(VERSION 3.21)
project(geo CXX)
include_directories(include)
add_library(geo_core SHARED src/core.cpp)
add_library(geo_io SHARED src/io.cpp)
target_compile_definitions(geo_core PRIVATE GEO_BUILDING_CORE)
target_compile_definitions(geo_io PRIVATE GEO_BUILDING_IO)
target_link_libraries(geo_io PRIVATE geo_core)
"""
WITHOUT_SDK = {
    "SYSTEM_NAME": "Windows",
    "BUILD_TYPE": "Release",
    "CXX_COMPILER": "clang-cl-19",
    "LINKER": shutil.which("lld-link-19"),
    "RC_COMPILER": "llvm-rc-19",
    "CXX_COMPILER_WORKS": "ON",
    "CXX_FLAGS": "/GS- /Zl /GR-",
    "CXX_STANDARD_LIBRARIES": "",
    "SHARED_LINKER_FLAGS": "/noentry /nodefaultlib /manifest:no",
}


@pytest.mark.toolchain
@pytest.mark.parametrize(("version", "errors"), [("v1", 0), ("v2", 3)])
def test_cmake_step(here, version, errors):
    shutil.copytree(SAMPLES / version, "my project")
    write("my project/CMakeLists.txt", PROJECT + blocks("cmake", "gate.md")[0])
    write("my project/manifests/plugin.toml", PLUGIN_MANIFEST.read_bytes())
    settings = [f"-DCMAKE_{name}={value}" for name, value in WITHOUT_SDK.items()]
    tool("cmake", "-S", "my project", "-B", "build", "-G", "Ninja", *settings)
    done = tool("cmake", "--build", "build", check=False)
    assert (bool(done.returncode), done.stdout.count("error DLLAUDIT_")) == (bool(errors), errors)
    assert "Checked 8 symbols" in done.stdout

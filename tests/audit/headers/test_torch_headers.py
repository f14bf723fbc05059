import re
import shutil

import pytest

from dllaudit.audit.declared.index import Declarations
from dllaudit.inputs.headers.header_set import load_headers
from dllaudit.names.linker_name import signature_of
from dllaudit.settings import Settings
from tests.support import clang_index, wheels
from tests.support.cli import IPEX, run, run_json, write
from tests.support.toolchain import llvm_exports, tool

pytestmark = [pytest.mark.wheels, pytest.mark.toolchain]

DECLARED = [
    ("Dtype.h", 26),
    ("DynamicTypes.h", 36),
    ("Exceptions.h", 317),
    ("Stream.h", 11),
    ("tensor/python_tensor.h", 30),
    ("utils.h", 172),
    ("utils.h", 181),
    ("utils/object_ptr.h", 52),
    ("utils/python_arg_parser.h", 135),
]


def test_a_wheels_own_headers():
    wheel = wheels.torch("2.0.1")
    done = run_json("check", wheel, "-m", IPEX, "--headers", wheel)
    assert done.causes == ["not-annotated"] * 9
    assert [result["declaration"] for result in done.json["results"]] == [
        {"file": f"torch/include/torch/csrc/{file}", "line": line} for file, line in DECLARED
    ]


def test_fix(here, torch_lib):
    shutil.copytree(torch_lib("2.0.1").parent / "include", "include")
    command = ["fix", torch_lib("2.0.1") / "torch_python.dll", "-m", IPEX, "--headers", "include"]
    patch = run(*command).out
    files = sorted({f"torch/csrc/{file}" for file, _ in DECLARED})
    assert sorted(re.findall(r"^\+\+\+ b/(.*)", patch, re.MULTILINE)) == files
    annotated = re.findall(r"^\+.*TORCH_PYTHON_API", patch, re.MULTILINE)
    assert len(annotated) == 9

    def knows_macro(file):
        flags = ["-E", "-dM", "-M", "-MG", "-xc++", "-std=c++17", "-w", "-Iinclude"]
        return (
            "torch/csrc/Export.h" in tool("clang-19", *flags, f"include/{file}", check=False).stdout
        )

    lacking = [file for file in files if not knows_macro(file)]
    assert "torch/csrc/utils/object_ptr.h" in lacking
    assert patch.count("+#include <torch/csrc/Export.h>") == len(lacking)
    tool("git", "apply", write("fix.patch", patch).resolve(), cwd="include")
    assert all(map(knows_macro, files))
    # The DLL has not been built again, so nothing is left to patch and the link still fails.
    assert run(*command)[:2] == (1, "")


def test_wrong_macros(torch_lib):
    arguments = [torch_lib("2.1.0") / "torch_python.dll", "-m", IPEX]
    arguments += ["--headers", torch_lib("2.1.0").parent / "include"]
    assert run("fix", *arguments)[:2] == (0, "")
    done = run_json("check", *arguments)
    assert (done.code, done.rules) == (0, ["wrong-macro"] * 3)
    names = [finding["message"].split("`")[1] for finding in done.json["findings"]]
    assert names == ["THPDtype_New", "THPStreamClass", "torch::tensors::get_default_dispatch_key"]


def test_headers(torch_lib):
    header = torch_lib("2.1.0").parent / "include/torch/csrc/utils.h"
    listed = run_json("headers", header, "--build", torch_lib("2.1.0")).json["declarations"]
    states = {entry["name"]: (entry["annotated"], entry["exported"]) for entry in listed}
    exported = ("setError", "invalidArguments", "addPyMethodDefs", "unpackLongs")
    for name in exported:
        assert states.pop(f"THPUtils_{name}") == (True, True)
    assert set(states.values()) == {(False, False)}
    assert {"THPUtils_checkIntTuple", "storage_fill"} <= states.keys()


def test_c10_is_located_where_clang_has_it(torch_lib):
    root = torch_lib("2.1.0").parent / "include"
    paths = sorted(path.relative_to(root).as_posix() for path in root.glob("c10/**/*.h"))
    usable = [p for p in paths if not re.search("cuda|hip|is_google_glog|complex_(math|utils)", p)]
    # With this, the one #if that matters takes the branch that MSVC takes.
    places = clang_index.declarations(root, usable, "-DC10_IPHONE")
    declarations = Declarations(load_headers(root, (), Settings()).headers, {})
    declared = confirmed = 0
    for _, name in llvm_exports(torch_lib("2.1.0") / "c10.dll"):
        expected = places[clang_index.identity(name)] | places[clang_index.pattern(name)]
        found = [entity.place[:2] for entity in declarations.locate(signature_of(name))]
        declared += bool(expected)
        confirmed += len(found) == 1 and found[0] in expected
        if len(found) == 1 and found[0] not in expected:
            # Clang's index omits explicit instantiations, which these two templates have.
            assert re.match(r"\?\?\$(?:addTypeMetaData|_typeMetaData)@", name), (name, found)
            assert found[0][0] == "c10/util/typeid.h"
    print(f"located {confirmed} of {declared}")
    assert confirmed >= 0.95 * declared > 1000

"""Real packages on conda-forge's Python: healthy, and broken as users break them."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support import real_environments as real
from tests.support.cli import run, run_json
from tests.support.environments import SITE, put
from tests.support.toolchain import llvm_exports, llvm_imports

pytestmark = pytest.mark.wheels

TORCH_FAILS = (
    "OSError: [WinError 1114] A dynamic link library (DLL) initialization routine failed. Error "
    r'loading "C:\Users\me\env\Lib\site-packages\torch\lib\c10.dll" or one of its dependencies.'
)
GENAI_FAILS = (
    "ImportError: DLL load failed while importing py_openvino_genai: "
    "The specified procedure could not be found."
)
TORCHAUDIO_FAILS = r"""Traceback (most recent call last):
  File "C:\Users\me\env\Lib\site-packages\torchaudio\_extension\utils.py", line 60, in _load_lib
    torch.ops.load_library(path)
  File "C:\Users\me\env\Lib\ctypes\__init__.py", line 376, in __init__
    self._handle = _dlopen(self._name, mode)
OSError: [WinError 127] The specified procedure could not be found
"""


@pytest.fixture
def root():
    with real.scratch_folder() as scratch:
        yield real.linked_copy(real.large(), Path(scratch, "env"), ["include", "*.lib"])


def answers(root, module, message):
    """Of `deps` for the module, and of `explain` for what its import prints."""
    return [
        run_json("deps", module, "--env", root),
        run_json("explain", "-", "--env", root, stdin=message.encode()),
    ]


def only_finding(done, rule):
    assert (done.code, done.rules) == (1, [rule]), done.out + done.err
    (finding,) = done.json["findings"]
    assert finding["severity"] == "error"
    assert "export macro" not in done.out
    return finding


@pytest.mark.parametrize("target", [[], ["torch"], ["torchvision"], ["numpy"], ["openvino_genai"]])
def test_a_healthy_environment_has_nothing_to_report(target):
    done = run_json("deps", *target, "--env", real.large())
    assert (done.code, done.rules) == (0, [])


def test_a_failure_in_a_healthy_environment_asks_for_what_was_not_given():
    done = run("explain", "-", "--env", real.large(), stdin=GENAI_FAILS.encode())
    assert "load-unexplained" in done.out
    assert "Give `--system`, as on" in done.prose


def test_a_healthy_virtual_environment_has_nothing_to_report(root):
    venv = root.with_name("venv")
    put(venv / "Scripts/python.exe", (root / "Lib/venv/scripts/nt/python.exe").read_bytes())
    (venv / "Lib").mkdir()
    (root / SITE).rename(venv / SITE)
    for home in (root, r"C:\Python311"):
        put(venv / "pyvenv.cfg", f"home = {home}\r\nversion = 3.11.9\r\n")
        done = run_json("deps", "--env", venv)
        assert (done.code, done.rules) == (0, [])


def test_an_old_runtime_beside_python_crashes_torch(root):
    (root / "msvcp140.dll").unlink()
    shutil.copy(real.old_runtime() / "msvcp140.dll", root)
    for done in answers(root, "torch", TORCH_FAILS):
        message = only_finding(done, "runtime-too-old")["message"]
        for fact in ("msvcp140.dll", real.OLD_RUNTIME, "c10.dll", "14.42", "mutex", "1114"):
            assert fact in message
    assert (
        "conda install --force-reinstall vc14_runtime" in run("deps", "torch", "--env", root).prose
    )


def test_an_old_openvino_beside_python_is_taken(root):
    stray = shutil.copy(real.unpacked_wheel(real.OLD_OPENVINO) / "openvino/libs/openvino.dll", root)
    for done in answers(root, "openvino_genai", GENAI_FAILS):
        assert stray in only_finding(done, "shadowed-dll")["message"]
        assert "?can_constant_fold@Slice@v8@op@ov@@" in done.out


@pytest.mark.toolchain
def test_torchaudio_for_another_torch_is_a_mismatch_of_packages(root):
    site = root / SITE
    wheel = real.unpacked_wheel(real.OLD_TORCHAUDIO)
    shutil.copytree(wheel, site, copy_function=os.link, dirs_exist_ok=True)
    imports = llvm_imports(site / "torchaudio/lib/libtorchaudio.pyd")
    lacking = {name for dll, name in imports if dll == "c10.dll"}
    lacking -= {name for _, name in llvm_exports(site / "torch/lib/c10.dll")}
    for done in answers(root, "torchaudio", TORCHAUDIO_FAILS):
        finding = only_finding(done, "package-mismatch")
        assert "torchaudio 2.7.0 requires torch==2.7.0, and torch 2.9.1" in finding["message"]
        assert set(finding["symbols"]) == lacking
    # Its optional modules need FFmpeg, which no version of torch brings.
    findings = run_json("deps", "torio", "--env", root).json["findings"]
    assert {f["rule"] for f in findings if f["dll"].startswith("av")} == {"dll-not-found"}
    assert 'pip install "torch==2.7.0"' in run("deps", "torchaudio", "--env", root).prose

"""Which process a binary is loaded into, and advice that the owner of that process can follow."""

import sys

import pytest

from dllaudit.inputs.environment import targets
from tests.support import environments as envs
from tests.support import forge
from tests.support.cli import run, run_json, write
from tests.support.packing import zipped

FAILED = "ImportError: DLL load failed while importing _fast: "


def install(env, imports=None, requires=()):
    files = {"fast/_fast.pyd": envs.extension("_fast", imports)}
    envs.pip_package(env, "fast", "1.0", files, requires)
    return env / envs.SITE / "fast/_fast.pyd"


def explain(message, *arguments):
    return run("explain", write("error.txt", message), *arguments)


def test_another_program_has_its_own_process_and_folder(here):
    for folder, name in (("app", "old"), ("tools", "new")):
        write(f"{folder}/{folder}.exe", forge.dll(imports={"z.dll": [name]}))
        write(f"{folder}/z.dll", forge.dll([name]))
    assert run_json("deps", "tools/tools.exe", "--host", "app/app.exe").rules == []
    write("tools/z.dll", forge.dll(["old"]))
    assert run("deps", "tools/tools.exe", "--host", "app/app.exe").code == 1


def test_a_program_has_to_find_the_python_that_it_embeds(here):
    write("System32/kernel32.dll", forge.dll(["Sleep"]))
    write("app/app.exe", forge.dll(imports={"python311.dll": ["Py_Main"]}))
    command = "deps", "app/app.exe", "--system", "System32"
    assert run_json(*command).rules == ["dll-not-found"]
    assert run_json(*command, "--path", envs.installation(here / "python")).rules == []


def test_windows_own_system32_is_the_default_there_alone(here, own_windows, monkeypatch):
    monkeypatch.setattr(targets, "_own_windows", own_windows)
    write("app.exe", forge.dll(imports={"kernel32.dll": ["Sleep", "NoSuchFunction"]}))
    done = run("deps", "app.exe", "--host", "app.exe")
    is_windows = sys.platform == "win32"
    assert (done.code, "NoSuchFunction" in done.out) == (int(is_windows), is_windows)


def test_the_interpreter_as_host_stands_for_its_environment(here):
    env = envs.virtual_environment(here / "venv", envs.installation(here / "base"))
    module = install(env, {"python311.dll": ["Py_Later"]})
    launcher = env / "Scripts/python.exe"
    for options in (["--host", launcher], ["--host", launcher, "--env", env], ["--env", env]):
        assert run_json("deps", module, *options).rules == ["wrong-python"]


def test_a_wheel_that_is_not_installed_reaches_its_own_dlls(here):
    files = {"g/m.pyd": envs.extension("m", {"z.dll": ["f"]}), "g.libs/z.dll": forge.dll(["f"])}
    wheel = write("g-1-cp311-cp311-win_amd64.whl", zipped(files))
    assert run_json("deps", wheel, "--env", envs.installation(here / "env")).rules == []


def test_required_packages_that_were_not_followed_are_named(here):
    env = envs.installation(here / "env")
    envs.pip_package(env, "base", "1.0", {"base/_base.pyd": envs.extension("_base")})
    install(env, requires=["base"])
    assert "Other extension modules of base," in run("deps", "fast", "--env", env).prose
    assert "Other extension modules" not in run("deps", "--env", env).prose


@pytest.mark.parametrize("dll", ["python311.dll", "zlib.dll"])
def test_pip_is_not_asked_for_what_only_conda_is_known_to_have(here, dll):
    env = envs.conda_environment(here / "env")
    envs.conda_package(env, "libzlib", "1.2", {"Library/bin/zlib.dll": forge.dll(["old"])})
    install(env, {dll: ["new"]})
    done = run("deps", "fast", "--env", env)
    assert done.code == 1
    assert "pip install" not in done.prose


@pytest.mark.parametrize(("version", "step"), [("3.7", "on PATH"), ("3.8", "add_dll_directory")])
def test_advice_for_an_absent_dll_fits_the_python(here, version, step):
    env = envs.installation(here / "env", version)
    install(env, {"cudart.dll": ["f"]})
    absent = run("deps", "fast", "--env", env).prose
    write(env / "cuda/cudart.dll", forge.dll(["f"]))
    for words in (absent, run("deps", "fast", "--env", env).prose):
        assert step in words.partition("Not checked")[0]
        assert "Ship the DLL" not in words


def test_a_dll_of_windows_is_not_to_be_shipped(here):
    write("System32/kernel32.dll", forge.dll(["Sleep"]))
    write("app.exe", forge.dll(imports={"mfplat.dll": ["MFStartup"]}))
    assert "Media Feature Pack" in run("deps", "app.exe", "--system", "System32").prose


def test_explain_offers_no_option_that_it_lacks(here):
    write("b/app.exe", forge.dll(imports={"z.dll": ["f"]}))
    words = explain("app.exe exited with 0xC0000135", "b").prose
    assert "z.dll" in words
    assert "--assume" not in words


def test_the_module_that_a_message_names_is_damaged(here):
    env = envs.installation(here / "env")
    module = write(install(env), b"")
    write(module.with_name("sound.dll"), forge.dll(["f"]))
    for place in (["--env", env], [module.parent]):
        done = explain(FAILED + "%1 is not a valid Win32 application.", *place, "-f", "json")
        assert (done.code, done.rules) == (1, ["unreadable-file"])


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (FAILED + "Access is denied.", "permissions"),
        (FAILED + "An Application Control policy has blocked this file.", "signed"),
        (FAILED + "The filename or extension is too long.", "shorter path"),
        (FAILED + "The operating system cannot run %1.", "WinError 127"),
        ('OSError: [WinError 1455] Zu klein. Error loading "C:\\_fast.pyd" or', "paging file"),
    ],
)
def test_other_reasons_are_not_blamed_on_the_redistributable(here, message, words):
    env = envs.installation(here / "env")
    install(env, {"msvcp140.dll": ["_Mtx_lock"]})
    done = explain(message, "--env", env)
    assert words in done.prose
    assert "not installed" not in done.prose


def test_a_refusal_that_is_not_about_loading_is_no_failure_to_load(here):
    message = "PermissionError: [WinError 5] Access is denied: 'C:\\fast\\_fast.pyd'"
    assert "no link or load failure" in explain(message, ".").err


def test_127_names_what_would_give_126_as_not_checked(here):
    env = envs.installation(here / "env")
    install(env, {"gone.dll": ["f"]})
    done = explain("OSError: [WinError 127] Not found", "--env", env)
    findings, _, notes = done.prose.partition("Not checked")
    assert "gone.dll" in notes
    assert "gone.dll" not in findings


@pytest.mark.parametrize(("machine", "rules"), [("x64", []), ("x86", ["wrong-machine"])])
def test_a_virtual_environment_without_its_interpreter(here, machine, rules):
    env = envs.virtual_environment(here / "venv", "C:\\Absent\\Python311", machine=machine)
    install(env, {"VCRUNTIME140.dll": ["memcpy"]})
    write("System32/kernel32.dll", forge.dll(["Sleep"]))
    assert run_json("deps", "fast", "--env", env, "--system", "System32").rules == rules


def test_an_old_runtime_keeps_its_key_when_it_gains_an_importer(here):
    write("b/msvcp140.dll", forge.dll(["_Mtx_lock"], version=(14, 29, 0, 0)))
    keys = []
    for name in ("z.dll", "a.dll"):
        write(f"b/{name}", forge.dll(["f"], {"msvcp140.dll": ["_Mtx_lock"]}, linker=(14, 42)))
        keys += [finding["key"] for finding in run_json("deps", "b").json["findings"]]
    assert len(keys) == 2
    assert keys[0] == keys[1]

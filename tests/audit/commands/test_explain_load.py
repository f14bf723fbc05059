"""Each fixture is built with one reason not to load, and the message is what Windows would say."""

import pytest

from tests.support import forge
from tests.support.cli import run, run_json, write
from tests.support.environments import SITE, extension, installation, pip_package, put

FAST = "fast/_fast.cp311-win_amd64.pyd"
FAILED = "ImportError: DLL load failed while importing _fast: "
NO_MODULE = FAILED + "The specified module could not be found."
NO_PROCEDURE = FAILED + "The specified procedure could not be found."
INIT_FAILED = f'OSError: [WinError 1114] Failed. Error loading "C:\\e\\{FAST}" or one of its'
ENTRY_POINT = "The procedure entry point {} could not be located in the dynamic link library {}."


@pytest.fixture
def env(here):
    return installation(here / "env")


def install(env, imports, requires=(), **options):
    pip_package(env, "fast", "2.7.0", {FAST: extension("_fast", imports, **options)}, requires)


def explain(message, *arguments):
    """The rules of its errors, and its words."""
    write("error.txt", message)
    done = run("explain", "error.txt", *arguments)
    assert done.code == 1, done.out + done.err
    assert "export macro" not in done.prose
    findings = run_json("explain", "error.txt", *arguments).json["findings"]
    return [finding["rule"] for finding in findings if finding["severity"] == "error"], done.prose


def test_packages_that_do_not_fit(env):
    pip_package(env, "base", "2.8.0", {"base/lib/core.dll": forge.dll(["stays"])})
    install(env, {"core.dll": ["gone"]}, ["base==2.7.0"])
    for message in (NO_PROCEDURE, ENTRY_POINT.format("gone", f"C:\\e\\{FAST}")):
        rules, words = explain(message, "--env", env)
        assert rules == ["package-mismatch"]
        assert all(word in words for word in ("gone", "2.8.0", "base==2.7.0"))


def test_an_old_runtime_for_1114(env):
    install(env, {"msvcp140.dll": ["_Mtx_lock"]}, linker=(14, 42))
    put(env / "msvcp140.dll", forge.dll(["_Mtx_lock"], linker=(14, 29)))
    rules, words = explain(INIT_FAILED, "--env", env)
    assert rules == ["runtime-too-old"]
    assert "14.29" in words
    put(env / "msvcp140.dll", forge.dll(["_Mtx_lock"], linker=(14, 44)))
    assert explain(INIT_FAILED, "--env", env)[0] == ["load-unexplained"]


def test_an_assumed_runtime_is_the_guess_for_126_only(env):
    install(env, {"MSVCP140.dll": ["_Mtx_lock"], "VCRUNTIME140.dll": ["memcpy"]})
    rules, words = explain(NO_MODULE, "--env", env)
    assert rules == ["dll-not-found"]
    assert all(word in words for word in ("msvcp140.dll", "redistributable", "probably"))
    assert explain(NO_PROCEDURE, "--env", env)[0] == ["load-unexplained"]


def test_a_warning_that_fits_becomes_the_error(env):
    pip_package(env, "other", "1.0", {"other/tbb12.dll": forge.dll(["spawn"])})
    install(env, {"tbb12.dll": ["spawn"]})
    rules, words = explain(NO_MODULE, "--env", env)
    assert rules == ["not-on-search-path"]
    assert "probably the cause" in words.lower()
    assert explain(INIT_FAILED, "--env", env)[0] == ["load-unexplained"]


def test_a_copy_that_another_package_may_have_loaded_first(env):
    old_runtime = forge.dll(["_Mtx_lock"], linker=(14, 26))
    pip_package(
        env, "gui", "5", {"gui/msvcp140.dll": old_runtime, "gui/core.dll": forge.dll(["a"])}
    )
    install(env, {"msvcp140.dll": ["_Mtx_lock"], "core.dll": ["b"]}, linker=(14, 42))
    put(env / SITE / "fast/core.dll", forge.dll(["a", "b"]))
    for message, rule in ((INIT_FAILED, "runtime-too-old"), (NO_PROCEDURE, "shadowed-dll")):
        rules, words = explain(message, "--env", env)
        assert rules == [rule]
        assert "Import gui last" in words


def test_faults_that_fit_come_first(env):
    install(env, {"absent.dll": ["f"], "core.dll": ["gone"]})
    put(env / SITE / "fast/core.dll", forge.dll(["stays"]))
    assert explain(NO_MODULE, "--env", env)[0] == ["dll-not-found", "import-not-found"]
    assert explain(NO_PROCEDURE, "--env", env)[0] == ["import-not-found"]


@pytest.mark.parametrize("ending", [NO_MODULE, "ImportError: DLL load failed: ?"])
def test_the_traceback_tells_modules_of_one_name_apart(env, ending):
    install(env, {"mine.dll": ["f"]})
    pip_package(env, "slow", "1", {"slow/_fast.pyd": extension("_fast", {"theirs.dll": ["f"]})})
    frame = '  File "C:\\e\\site-packages\\fast\\__init__.py", line 1\n    from . import _fast\n'
    _, words = explain(frame + ending, "--env", env)
    assert "mine.dll" in words
    assert "theirs.dll" not in words


def test_a_module_that_is_not_there_gets_the_nearest_name(env):
    install(env, {})
    write("error.txt", NO_MODULE.replace("_fast", "_fost"))
    done = run("explain", "error.txt", "--env", env)
    assert (done.code, done.out) == (2, "")
    assert "_fast" in done.err


def test_a_dll_that_ctypes_asks_for_is_itself_absent(env):
    rules, words = explain(
        "Could not find module 'z.dll' (or one of its dependencies)", "--env", env
    )
    assert rules == ["dll-not-found"]
    assert "z.dll itself" in words


def test_a_python_of_another_machine(here):
    installation(here / "env", "3.8", "x86")
    write("kit.dll", forge.dll(["f"]))
    message = "OSError: [WinError 193] %1 is not a valid Win32 application"
    assert explain(message, "kit.dll", "--env", "env")[0] == ["wrong-machine"]
    rules, words = explain(message, "kit.dll")
    assert rules == ["load-unexplained"]
    assert "(1) the process is for another machine than x64" in words


@pytest.fixture
def two_copies(here):
    write("app/app.exe", forge.dll(imports={"net.dll": ["start"]}))
    write("app/base.dll", forge.dll(["open"]))
    write("shared/net.dll", forge.dll(["start"], {"base.dll": ["reserve"]}))
    write("shared/base.dll", forge.dll(["open", "reserve"]))


@pytest.mark.parametrize("named", [r"C:\WINDOWS\system32\net.DLL", "base.dll"])
def test_copies_that_differ_whichever_file_the_dialog_names(two_copies, named):
    message = f"无法定位程序输入点reserve于动态链接库 {named} 上."
    assert explain(message, "app", "shared")[0] == ["shadowed-dll"]


def test_an_exit_code_is_about_the_host(two_copies):
    arguments = ("--host", "app/app.exe", "--path", "shared")
    assert explain("exit code -1073741511", *arguments)[0] == ["shadowed-dll"]
    assert explain("exit code 3221225781", *arguments[:2])[0] == ["dll-not-found"]


@pytest.mark.parametrize("named", ["KERNEL32.dll", r"C:\b\kit.dll"])
def test_a_function_that_windows_got_later(here, named):
    function = "GetSystemTimePreciseAsFileTime"
    write("b/kit.dll", forge.dll(["now"], {"KERNEL32.dll": [function]}))
    rules, words = explain(ENTRY_POINT.format(function, named), "b")
    assert rules == ["windows-too-old"]
    assert "Windows 8" in words


@pytest.mark.parametrize(
    ("message", "rules", "word"),
    [
        (ENTRY_POINT.format("_Mtx_lock", "a.exe"), ["runtime-too-old"], "msvcp140.dll"),
        (ENTRY_POINT.format("PyCMethod_New", "a.pyd"), ["wrong-python"], "PyCMethod_New"),
        (ENTRY_POINT.format("TaskDialogIndirect", "a.exe"), ["import-not-found"], "manifest"),
        (ENTRY_POINT.format("gone", "a.exe"), [], "another version"),
        (ENTRY_POINT.format("now", "a.exe"), [], "another copy"),
        ("VCRUNTIME140_1.dll was not found.", ["dll-not-found"], "redistributable"),
        ("MSVCP140D.dll was not found.", ["dll-not-found"], "Release"),
        ("kit.dll was not found.", ["dll-not-found"], "not on the search path"),
    ],
)
def test_a_dialog_whose_importer_is_not_at_hand(here, message, rules, word):
    write("b/kit.dll", forge.dll(["now"]))
    found, words = explain(message, "b")
    assert found == rules
    assert word in words


def test_a_dialog_is_a_consumer_too(here):
    write("dialog.txt", ENTRY_POINT.format("f", "app.exe"))
    for export, code in (("f", 0), ("g", 1)):
        assert run("check", write("a.dll", forge.dll([export])), "-c", "dialog.txt").code == code


def test_something_to_examine_is_needed(here):
    done = run("explain", write("error.txt", NO_MODULE))
    assert done.code == 2
    assert "--env" in done.err


def test_load_failure_alone_asks_for_the_program_or_environment(here):
    write("error.txt", "The code execution cannot proceed because a.dll was not found.")
    done = run("explain", "error.txt")
    assert done.code == 2
    assert "error.txt is about a failure to load: give the program with --host" in done.err

from tests.support import forge
from tests.support.cli import run_json, write


def test_chain_to_an_absent_dll(here):
    write("top.pyd", forge.dll(imports={"middle.dll": ["f"]}))
    write("Middle.DLL", forge.dll(["f"], imports={"gone.dll": ["g"], "KERNEL32.dll": ["Sleep"]}))
    done = run_json("deps", here)
    assert (done.code, done.rules) == (1, ["dll-not-found"])
    assert "top.pyd -> Middle.DLL -> gone.dll" in done.json["findings"][0]["message"]
    assert run_json("deps", here, "--assume", "go*").code == 0


def test_absent_delay_loaded_dll_is_a_warning(here):
    done = run_json("deps", write("top.dll", forge.dll(delayed={"gone.dll": ["g"]})))
    assert (done.code, done.json["findings"][0]["severity"]) == (0, "warning")


def test_import_cycle_ends(here):
    write("a.dll", forge.dll(["f"], imports={"b.dll": ["g"]}))
    write("b.dll", forge.dll(["g"], imports={"a.dll": ["f"]}))
    assert run_json("deps", here).code == 0


def test_forwarders(here):
    write("top.dll", forge.dll(imports={"a.dll": ["f"]}))
    write("a.dll", forge.dll([("f", "b.#1")]))
    write("b.dll", forge.dll(["g"]))
    assert run_json("deps", here).code == 0
    write("b.dll", forge.dll([("g", "a.f")]))
    done = run_json("deps", here)
    assert done.code == 1
    assert "in a circle" in done.out

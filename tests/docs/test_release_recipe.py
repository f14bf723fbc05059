"""The recipe of docs/releases.md, as written, on a project that has old faults."""

import shlex
from pathlib import Path

from tests.docs.examples import blocks
from tests.support import forge
from tests.support.cli import run, write

AREA, VOLUME, CACHE = "?area@geo@@YAHH@Z", "?volume@geo@@YAHH@Z", "?cache@detail@geo@@YAHXZ"


def shell(script):
    return [run(*shlex.split(line)[1:]) for line in script.splitlines()]


def build(folder, exports, needed):
    write(f"{folder}/geo.dll", forge.dll(exports, imports={dll: ["open"] for dll in needed}))


def test_from_nothing_to_the_next_release(here):
    start, accept, sign_off, move_on, _ = blocks("sh", "releases.md")
    adopt, gate = start.splitlines(keepends=True)
    (public,) = blocks("toml", "releases.md")
    build("last-release", [AREA, VOLUME, CACHE], [])
    build("build/Release", [AREA], [])
    write("last-release/include/geo.h", "namespace geo { int area(int), volume(int), cache(); }")
    write("include/geo.h", "namespace geo { int area(int); }")

    write("abi/public.toml", public)
    assert shell(adopt)[0].code == 0
    known = Path("abi/known.toml").read_text()
    assert [name in known for name in (VOLUME, CACHE)] == [True, False]
    (green,) = shell(gate)
    assert (green.code, "WARN" in green.out) == (0, False)

    for exports, needed in (([CACHE], []), ([AREA], ["libssl.dll"])):
        build("build/Release", exports, needed)
        assert shell(gate)[0].code == 1
    assert [done.code for done in shell(accept + gate + sign_off)] == [1, 0, 0, 0]
    assert "geo::volume" in Path("changes.md").read_text()

    _, pruning = shell(move_on)
    assert "`int geo::volume(int)` no longer fails" in pruning.prose
    assert VOLUME not in Path("abi/known.toml").read_text()
    (green,) = shell(gate)
    assert (green.code, "WARN" in green.out) == (0, False)

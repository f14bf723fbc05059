"""Random builds, linked by lld-link and loaded by Wine: no false pass, and no false alarm."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.agreement import assert_commands_agree
from tests.support.cli import run_json, write
from tests.support.generated import FIRST_ORDINAL, generate, with_names_reversed
from tests.support.outcomes import SYSTEM_DLL, expected
from tests.support.toolchain import compile_text, tool, wine_settings

pytestmark = pytest.mark.toolchain

SEEDS = range(1000, 1100)
LINK = ["lld-link-19", "/nodefaultlib", "/threads:1"]
PROGRAM = ["/entry:start", "/subsystem:console"]
BODY = "int datum = 1; int start(void) { return 0; }"


def _import_name(dll, symbol):
    return symbol if isinstance(symbol, str) else f"{dll[:5].lower()}_at_{symbol}"


def _export_option(export):
    target = "datum" if export.is_data else "start"
    words = [f"/export:{export.name}={export.forwarder if export.forward else target}"]
    words.append(f"@{export.ordinal}")
    traits = {"NONAME": export.is_nameless, "DATA": export.is_data}
    traits["PRIVATE"] = not export.in_library
    return ",".join(words + [word for word, applies in traits.items() if applies])


class Linker:
    """Every binary is the same object, with other exports and imports on the command line."""

    def __init__(self, cases):
        self.bodies = {m: compile_text(f"{m}.c", BODY, machine=m) for m in ("x64", "arm64")}
        binaries = [b for c in cases for b in (c.program, *c.old.values(), *c.new.values())]
        wanted = {(dll, binary.machine) for binary in binaries for dll, _ in binary.imports}
        self.stubs = {key: self._stub(number, *key) for number, key in enumerate(sorted(wanted))}

    @staticmethod
    def _stub(number, dll, machine):
        """Offers all that is ever imported from a DLL, so that cycles and faults can be linked."""
        stem = dll[:5].lower()
        names = [f"{stem}_{suffix}" for suffix in (*range(20), "never")]
        ordinals = range(FIRST_ORDINAL, FIRST_ORDINAL + 20)
        names += [f"{_import_name(dll, n)} @{n} NONAME" for n in ordinals]
        lines = [f'LIBRARY "{dll}"', "EXPORTS", *(["Sleep"] if dll == SYSTEM_DLL else names)]
        listed = write(f"stubs/{number}.def", "\n".join(lines))
        tool("llvm-lib-19", f"/def:{listed}", f"/machine:{machine}", f"/out:stubs/{number}.lib")
        return f"stubs/{number}.lib"

    def link(self, folder, binary, exports):
        """Returns the image and the import library."""
        output, library = Path(folder, binary.name), Path(folder, "linked.lib")
        output.parent.mkdir(parents=True)
        options = ["/dll", "/noentry", f"/implib:{library}"] if exports else [*PROGRAM]
        options += map(_export_option, exports)
        options += [f"/include:__imp_{_import_name(*entry)}" for entry in binary.imports]
        options += dict.fromkeys(self.stubs[dll, binary.machine] for dll, _ in binary.imports)
        tool(*LINK, f"/out:{output}", self.bodies[binary.machine], *options)
        return output.read_bytes(), library.read_bytes() if exports else None

    def files(self, folder, binary):
        """A stale import library comes from an earlier link, which had more exports."""
        present = [export for export in binary.exports if export.in_dll]
        image, library = self.link(f"{folder}/now", binary, present)
        if stale := [e for e in binary.exports if e.in_library and not e.in_dll]:
            _, library = self.link(f"{folder}/earlier", binary, present + stale)
        return image if binary.is_sorted else with_names_reversed(image), library


class Built(NamedTuple):
    consumer: Path
    # None where the consumer's object did not link.
    program: Path | None


def _build(linker, seed, case):
    made = {}
    for side, build in (("old", case.old), ("new", case.new)):
        for key, binary in build.items():
            if side == "old" or binary != case.old.get(key):
                made[key] = linker.files(f"{seed}/links/{side}/{binary.stem}", binary)
            image, library = made[key]
            if binary.is_shipped:
                write(f"{seed}/{side}/bin/{binary.name}", image)
            if library:
                # The consumer links against them even where the build does not ship them.
                folder = f"{side}/lib" if case.has_libraries else f"{side}-lib"
                write(f"{seed}/{folder}/{binary.stem}.lib", library)
    program = Path(f"{seed}/app/app.exe")
    if not case.is_object:
        linker.link(program.parent, case.program, [])
        return Built(program, program)
    lines = [f"USE int {use.name}{'' if use.is_data else '(void)'};" for use in case.uses]
    lines += [f"void *take_{use.name}(void) {{ return &{use.name}; }}" for use in case.uses]
    compiled = Path(compile_text(f"{seed}/app/app{seed}.c", "\n".join([*lines, BODY])))
    compiled = compiled.rename(program.with_suffix(".obj"))
    libraries = sorted(Path(str(seed)).glob("new*/**/*.lib"))
    done = tool(*LINK, *PROGRAM, "/opt:noref", f"/out:{program}", compiled, *libraries, check=False)
    assert not done.returncode or "undefined symbol" in done.stderr or "machine" in done.stderr
    return Built(compiled, None if done.returncode else program)


def _starts(program, folder):
    """Wine stubs out a missing import where Windows refuses to start, and says so."""
    if program is None:
        return False
    settings = wine_settings("warn+module")
    done = tool("wine", program.resolve(), cwd=folder, env=settings, check=False, timeout=120)
    return done.returncode == 0 and "No implementation for" not in done.stderr


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    """The folder of all cases, and for each seed its consumer and whether that links and starts."""
    root = tmp_path_factory.mktemp("generated")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    # An idle shell keeps Wine's server up, which would otherwise start anew for each program.
    with (
        pytest.MonkeyPatch.context() as patch,
        subprocess.Popen(["wine", "cmd"], env=wine_settings(), **pipes) as shell,
        ThreadPoolExecutor(os.cpu_count()) as pool,
    ):
        patch.chdir(root)
        cases = {seed: generate(seed) for seed in SEEDS}
        linker = Linker(cases.values())
        assert shell.stdout.readline()

        def judge(seed):
            built = _build(linker, seed, cases[seed])
            return root / built.consumer, _starts(built.program, f"{seed}/new/bin")

        verdicts = dict(zip(SEEDS, pool.map(judge, SEEDS), strict=True))
        shell.stdin.write(b"exit\n")
    return root, verdicts


def test_generated_builds_against_lld_link_and_wine(oracle):
    root, verdicts = oracle
    wrong = {}
    for seed, (consumer, works) in verdicts.items():
        try:
            _assert_verdicts(generate(seed), root / str(seed), consumer, works)
        except AssertionError as error:
            wrong[seed] = str(error).splitlines()[0]
    assert not wrong, "\n".join(f"{seed}: {reason}" for seed, reason in wrong.items())
    working = sum(works for _, works in verdicts.values())
    assert len(SEEDS) / 4 < working < len(SEEDS) * 3 / 4


def _assert_verdicts(case, folder, consumer, works):
    known = expected(case)
    assert known.consumer_deps == works, f"the plan and the tools differ, after {case.changes}"
    program = consumer.with_suffix(".exe")
    if program.exists():
        loads = run_json("deps", program, folder / "new").json["passed"]
        assert loads == works, f"deps differs, after {case.changes}"
    # `check` passes a consumer that does not start only for want of a DLL, which it has to name.
    passed = run_json("check", folder / "new", "-c", consumer).json["passed"]
    assert passed == works or (passed and known.absent), f"check differs, after {case.changes}"
    assert_commands_agree(case, folder / "old", folder / "new", consumer)

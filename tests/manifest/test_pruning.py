"""`--prune-waivers` on manifests as people write them."""

from pathlib import Path

import pytest

from tests.support import forge
from tests.support.cli import run, run_json, write

pytestmark = pytest.mark.usefixtures("here")
# Of the names in these, only `gone` is lost.
PRUNED = {
    "entry": (
        '[[waive]]\nreason = "r"\nsymbols = ["a", "gone", "b"]  # mine\n',
        '[[waive]]\nreason = "r"\nsymbols = ["gone"]  # mine\n',
    ),
    "notes": (
        '[[waive]]\nreason = "r"\nkeys = [\n  #: a\n  "export|k.dll|a",\n  #: gone\n'
        '  "export|k.dll|gone",\n  #: b\n  "export|k.dll|b",\n]\n',
        '[[waive]]\nreason = "r"\nkeys = [\n  #: gone\n  "export|k.dll|gone",\n]\n',
    ),
    "table": (
        '\n#: title\n[[waive]]\nreason = "r"\nsymbols = [\n  "a",\n]\n\n'
        '# mine\n[[waive]]\nreason = "s"\nrule = "removed"\n\n[public]\nexclude = ["x"]\n',
        '\n# mine\n[[waive]]\nreason = "s"\nrule = "removed"\n\n[public]\nexclude = ["x"]\n',
    ),
    "inline": (
        'waive = [{reason = "r", symbols = ["a"]}, {reason = "s", symbols = ["gone"]}]\n',
        'waive = [{reason = "s", symbols = ["gone"]}]\n',
    ),
    "last": ('\n[[waive]]\nreason = "r"\nsymbols = ["a"]\n', "waive = []\n"),
}


def prune():
    write("old/k.dll", forge.dll(["a", "b", "gone"]))
    write("new/k.dll", forge.dll(["a", "b"]))
    return run("diff", "old", "new", "-m", "w.toml", "--prune-waivers")


@pytest.mark.parametrize(("end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16")])
@pytest.mark.parametrize("case", PRUNED)
def test_only_unused_waivers_go(case, end, encoding):
    before, after = (f"schema = 1\n{t}".replace("\n", end).encode(encoding) for t in PRUNED[case])
    write("w.toml", before)
    assert prune().code == (case == "last")
    assert Path("w.toml").read_bytes() == after
    assert run_json("diff", "old", "new", "-m", "w.toml").rules == []


def test_read_only_manifest_stays():
    text = "schema = 1\n" + PRUNED["entry"][0]
    write("w.toml", text).chmod(0o444)
    assert (prune().code, Path("w.toml").read_text()) == (2, text)

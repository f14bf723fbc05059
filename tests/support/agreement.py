"""Asks every command about one generated case, whose files are written already."""

from tests.support.cli import run, run_json
from tests.support.outcomes import expected


def _passes(*arguments):
    done = run_json(*arguments)
    assert done.code in (0, 1), done.err
    assert done.json["passed"] == (done.code == 0)
    return done.json["passed"], done.json


def _unnamed(dlls, document):
    """Those that neither "Not checked" nor a finding names."""
    warned = [f["dll"] for f in document["findings"] if f["rule"] == "dll-not-found"]
    said = " ".join(document["not_checked"] + warned).lower()
    return {dll for dll in dlls if dll not in said}


def assert_commands_agree(case, old, new, consumer):
    known = expected(case)
    checks, check = _passes("check", new, "-c", consumer)
    crosses, matrix = _passes("matrix", new, "-c", consumer)
    is_compatible, diff = _passes("diff", old, new, "-c", consumer)
    got = {
        "check": checks,
        "matrix": crosses,
        "cell": matrix["cells"][0]["passed"],
        "deps of the build": _passes("deps", new)[0],
        "diff": is_compatible,
        "release": _passes("release", new, "-c", consumer)[0],
        "release --previous": _passes(
            "release", new, "-c", consumer, "--previous", old, "--allow", "major"
        )[0],
    }
    wanted = dict.fromkeys(
        ["check", "matrix", "cell"], checks if known.check is None else known.check
    )
    wanted |= {"deps of the build": known.build_deps, "diff": known.diff}
    wanted |= dict.fromkeys(["release", "release --previous"], known.release)
    if not case.is_object:
        got["deps of the consumer"] = _passes("deps", consumer, new)[0]
        wanted["deps of the consumer"] = known.consumer_deps
    wrong = {command: passed for command, passed in got.items() if passed != wanted[command]}
    assert not wrong, f"wrongly passed or failed: {wrong}, after {case.changes}"
    if checks:
        assert not _unnamed(known.absent, check), f"check is silent of one of {known.absent}"
        assert not _unnamed(known.absent, matrix), f"matrix is silent of one of {known.absent}"
    if is_compatible:
        assert not _unnamed(known.newly_absent, diff), f"diff is silent of {known.newly_absent}"


def problems_in(document):
    """Each finding, loss and failing result of a JSON report, with its severity."""
    parts = [document, *document.get("cells", ()), *document.get("checklist", ())]
    listed = [
        entry
        for part in parts
        for field in ("findings", "losses", "results")
        for entry in part.get(field, ())
    ]
    return {
        (entry["key"], entry.get("rule") or entry["status"]): entry["severity"]
        for entry in listed
        if entry.get("status") != "ok"
    }


def _problems(*arguments):
    return problems_in(_passes(*arguments)[1])


def assert_problems_agree(old, new, *needs):
    """`needs` are the options that name a consumer or a manifest."""
    check = _problems("check", new, *needs)
    assert _problems("matrix", new, *needs) == check

    # A release is whole, so it adds what is absent, and nothing is less grave in it.
    release = _problems("release", new, *needs)
    assert check.keys() <= release.keys()
    assert all(release[name] == "error" for name, severity in check.items() if severity == "error")

    # `diff` leaves out the faults that the old build had too.
    diff = _problems("diff", old, new, *needs, "--allow", "minor")
    since = _problems("release", new, *needs, "--previous", old, "--allow", "minor")
    assert release.keys() <= since.keys()
    is_for_same_machines = not any(rule == "wrong-machine" for _, rule in diff)
    if is_for_same_machines:
        assert diff.keys() <= since.keys()
        assert {name for name in since.keys() - release.keys() if name[1] != "new-dependency"} <= (
            diff.keys()
        )


def assert_snapshots_agree(old, new, *needs):
    saved = {old: "old.json", new: "new.json"}
    for build, snapshot in saved.items():
        assert run("exports", build, "-o", snapshot).code == 0
    for command in (
        ["check", new],
        ["matrix", old, new],
        ["diff", old, new],
        ["release", new, "--previous", old],
    ):
        from_snapshots = [saved.get(word, word) for word in command]
        assert _problems(*from_snapshots, *needs) == _problems(*command, *needs), command

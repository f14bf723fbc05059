"""conda-forge's builds, which MSVC made. The answers were checked against their headers."""

import shutil

import pytest

from tests.support import wheels
from tests.support.cli import run, run_json
from tests.support.conda_packages import package

pytestmark = pytest.mark.wheels

RULES = {"virtual-moved", "virtuals-changed", "bases-changed", "size-changed"}
RULES |= {"field-changed", "enum-changed", "signature-changed"}


def layout_findings(old, new):
    done = run_json("diff", old, new)
    assert done.code == 1
    assert "pdb-mismatch" not in done.rules
    return done.json["depth"]["dlls"], [f for f in done.json["findings"] if f["rule"] in RULES]


def test_python_changed_one_result_and_extended_one_capsule(here):
    old, new = package("python", "3.12.7"), package("python", "3.12.14")
    assert run("exports", old, "-o", "old.json.gz").code == 0
    for baseline in (old, "old.json.gz"):
        depths, findings = layout_findings(baseline, new)
        finding, capsule = sorted(findings, key=lambda each: each["severity"])
        assert depths["python312.dll"] == "types"
        assert finding["rule"] == "signature-changed"
        assert finding["subject"] == "_PyTraceMalloc_Init"
        assert (finding["old"], finding["new"]) == ("int", "PyStatus")
        # pyexpat.h appends five pointers to a struct that travels as a `void*`.
        assert (capsule["severity"], capsule["subject"]) == ("warning", "PyExpat_CAPI")
        assert capsule["new"] - capsule["old"] == 5 * 8


def test_openssl_changed_one_public_enum_and_is_quiet_on_its_opaque_types():
    depths, findings = layout_findings(package("openssl", "3.0.7"), package("openssl", "3.2.6"))
    assert depths["libcrypto-3-x64.dll"] == depths["libssl-3-x64.dll"] == "types"
    changed = {(f["rule"], f["dll"], f["subject"]) for f in findings}
    assert changed == {("enum-changed", "libssl-3-x64.dll", "OSSL_HANDSHAKE_STATE")}
    (root,) = (finding for finding in findings if not finding["root"])
    assert (root["member"], root["old"], root["new"]) == ("TLS_ST_CR_CERT_STATUS", 5, 6)
    assert root["location"]["file"].endswith("openssl/ssl.h")


def test_private_fields_that_tbb_renamed_in_place_break_nothing(here):
    """Its header asserts that they keep their sizes, for compatibility."""
    versions = ("2021.2.0", "2021.4.0")
    for version in versions:
        for name in (f"tbb-{version}", f"tbb_devel-{version}"):
            library = wheels.unpacked(name) / f"{name}.data" / "data" / "Library"
            shutil.copytree(library, version, dirs_exist_ok=True)
    depths, findings = layout_findings(*versions)
    assert depths["tbb12.dll"] == "types"
    assert {(f["severity"], f["rule"]) for f in findings} == {("warning", "enum-changed")}

import json

import pytest
from jsonschema import Draft202012Validator as Validator

import dllaudit
from dllaudit.reports.shapes import json_schema
from tests.support.cli import AUDITS, PLUGIN, ROOT, SAMPLE_HEADERS, V1, V2, run, run_json

SCHEMA = (ROOT / "dllaudit" / "schema.json").read_text()
COMMANDS = {
    **AUDITS,
    "find": ["find", "geo::*", V1],
    "exports": ["exports", V1],
    "budget": ["budget", V1, "-c", PLUGIN],
    "headers": ["headers", SAMPLE_HEADERS, "--build", V2],
    "rules": ["rules"],
}
SHAPES = {"check": "Audit", "explain": "Audit", "exports": "Snapshot"}


def test_shipped_schema_is_current():
    assert json.loads(SCHEMA) == json.loads(json_schema())
    Validator.check_schema(json.loads(SCHEMA))


@pytest.mark.parametrize("command", COMMANDS)
def test_output_validates(command):
    schema = json.loads(SCHEMA)
    document = run_json(*COMMANDS[command]).json
    Validator(schema).validate(document)
    # Against its own shape too, with no field that the schema does not know.
    for shape in schema["$defs"].values():
        shape["additionalProperties"] = False
    own = f"#/$defs/{SHAPES.get(command, command.title())}Json"
    Validator({"$defs": schema["$defs"], "$ref": own}).validate(document)


@pytest.mark.parametrize("name", ["text", "markdown", "html", "json"])
@pytest.mark.parametrize("command", COMMANDS)
def test_same_inputs_give_the_same_bytes(command, name):
    first, second = (run(*COMMANDS[command], "-f", name) for _ in range(2))
    assert first == second
    assert first.code in (0, 1)
    assert "geo" in first.out or command in ("rules", "matrix")


def test_api_renders_what_the_command_prints():
    assert (
        dllaudit.render(dllaudit.diff(V1, V2), "markdown")
        == run("diff", V1, V2, "-f", "markdown").out
    )

"""Runs the program in this process, as a shell would."""

import gc
import io
import json
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import typer

from dllaudit.cli.main import main
from dllaudit.inputs.files.file import OPENED

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = ROOT / "sample_dlls"
V1, V2 = SAMPLES / "v1" / "bin", SAMPLES / "v2" / "bin"
PLUGIN = SAMPLES / "extension" / "plugin.dll"
PLUGIN_MANIFEST = SAMPLES / "plugin.toml"
PLUGIN_OBJECT = SAMPLES / "extension" / "plugin-v2.obj"
PLUGIN_LOG = SAMPLES / "extension" / "plugin-v2.log"
LOGS = ROOT / "tests" / "data" / "logs"
IPEX = ROOT / "manifests" / "ipex-xpu.toml"

_PREPARED = {}


class Run(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def statuses(self):
        return [result["status"] for result in self.json["results"]]

    @property
    def causes(self):
        return [result["cause"] for result in self.json["results"]]

    @property
    def rules(self):
        return [finding["rule"] for finding in self.json["findings"]]

    @property
    def prose(self):
        """Standard output, without its line wrapping."""
        return " ".join(self.out.split())


def _prepared_once(app, prepare=typer.main.get_command):
    """Stands in for typer's `get_command`, which takes a sixth of a small run."""
    key = tuple(command.callback for command in app.registered_commands)
    if key not in _PREPARED:
        _PREPARED[key] = prepare(app)
    return _PREPARED[key]


def run(*arguments, stdin=b""):
    OPENED.clear()
    streams = [
        io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="") for data in (stdin, b"", b"")
    ]
    replaced = dict(zip(("stdin", "stdout", "stderr"), streams, strict=True))
    with (
        mock.patch.multiple(sys, argv=["dllaudit", *map(str, arguments)], **replaced),
        mock.patch.object(typer.main, "get_command", _prepared_once),
    ):
        try:
            main()
        except SystemExit as exit:
            code = exit.code or 0
        finally:
            gc.enable()
    for stream in streams[1:]:
        stream.flush()
    return Run(code, *(s.buffer.getvalue().decode("utf-8", "replace") for s in streams[1:]))


def run_json(*arguments, stdin=b""):
    return run(*arguments, "-f", "json", stdin=stdin)


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def manifest(*symbols, path="needs.toml", top="", tail="", **keys):
    """A manifest with one [[require]] table."""
    lines = [f"{key} = {json.dumps(value)}" for key, value in {**keys, "symbols": symbols}.items()]
    return write(path, "\n".join(["schema = 1", top, "[[require]]", *lines, tail]))


SAMPLE_HEADERS = SAMPLES / "v2" / "include"
# A failing run of each command that has the formats of CI systems.
AUDITS = {
    "check": ["check", V2, "-m", PLUGIN_MANIFEST, "--headers", SAMPLE_HEADERS],
    "explain": ["explain", PLUGIN_LOG, V2],
    "deps": ["deps", PLUGIN, V2],
    "diff": ["diff", V1, V2],
    "matrix": ["matrix", V1, V2, "-c", PLUGIN],
    "release": ["release", V2, "--previous", V1, "-m", PLUGIN_MANIFEST],
}

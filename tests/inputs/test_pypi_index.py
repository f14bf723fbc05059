"""`pypi:` builds from pip's configured index, and from a server that the test runs."""

import hashlib
import os
import subprocess
import sys
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from dllaudit.inputs.builds.pypi import pip
from tests.support import forge, wheels
from tests.support.cli import ROOT, run, run_json, write
from tests.support.index import geo, isolate

LACKING = {"2.0.1": 21, "2.1.0": 0, "2.1.2": 0, "2.2.0": 24}
PYTHON = ["--python-version", "3.11"]


@pytest.mark.wheels
def test_torchvision_across_releases(here, monkeypatch):
    """The wheels that other tests have downloaded serve as the index."""
    vision, folder = wheels.wheel(wheels.VISION), wheels.CACHE / "wheels"
    torches = {version: wheels.torch(version) for version in LACKING}
    isolate(monkeypatch, here / "cache", no_index=1, find_links=folder.as_uri())
    answer = run_json("matrix", "pypi:torch>=2.0,<2.3", "-c", vision).json
    assert [(cell["build"], cell["broken"]) for cell in answer["cells"]] == [
        (f"pypi:torch=={version}", count) for version, count in LACKING.items()
    ]
    (found,) = answer["ranges"]
    assert (found["works"], found["first_broken"]) == (["2.1.0", "2.1.2"], "2.2.0")
    assert found["requirement"] == "torch>=2.1.0,<2.2.0"
    monkeypatch.delattr(pip, "download")
    cached = run("check", "pypi:torch==2.0.1", "-c", vision, "-f", "json").out
    monkeypatch.chdir(folder)
    assert cached == run("check", torches["2.0.1"].name, "-c", vision, "-f", "json").out


@pytest.mark.wheels
def test_the_index_that_pip_is_configured_for(here, monkeypatch):
    monkeypatch.setenv("DLLAUDIT_CACHE_DIR", str(here / "cache"))
    fetched = run("exports", "pypi:torchvision==0.16.0", "-f", "json", *PYTHON)
    monkeypatch.chdir(wheels.CACHE / "wheels")
    assert fetched.code == 0
    assert fetched.out == run("exports", wheels.wheel(wheels.VISION).name, "-f", "json").out


@pytest.mark.wheels
def test_torchaudio_without_ffmpeg():
    done = run_json("matrix", wheels.torch("2.9.1"), "-c", wheels.wheel(wheels.AUDIO))
    (found,) = done.json["ranges"]
    assert found["broken"] == ["2.9.1"]
    assert "avutil-56.dll" in found["elsewhere"] and "c10.dll" not in found["elsewhere"]


@pytest.fixture
def server(here, monkeypatch):
    """An index behind a password and a token. 1.1 is yanked, and 1.2 is listed and absent."""
    files = {v: geo("served", v, "f") for v in ("1.0", "1.1", "1.2", "2.0rc1")}
    state = SimpleNamespace(downloads=[], reached=threading.Event(), go=threading.Event())
    state.go.set()
    page = "".join(
        f'<a href="/t0ken/{path.name}#sha256={hashlib.sha256(path.read_bytes()).hexdigest()}"'
        f"{' data-yanked=bad' if version == '1.1' else ''}>{path.name}</a>"
        for version, path in files.items()
    )
    files["1.2"].unlink()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            wheel = here / "served" / self.path.rpartition("/")[2]
            if self.headers["Authorization"] != f"Basic {b64encode(b'me:s3cret').decode()}":
                self.send_error(401)
                return
            if self.path == "/t0ken/simple/geo/":
                body = f"<!DOCTYPE html>{page}".encode()
            elif wheel.is_file():
                state.downloads.append(wheel.name.split("-")[1])
                state.reached.set()
                state.go.wait(60)
                body = wheel.read_bytes()
            else:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Type", "text/html" if body[:1] == b"<" else "binary/x")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        state.url = f"http://me:s3cret@127.0.0.1:{listener.server_port}/t0ken/simple"
        isolate(monkeypatch, here / "cache", index_url=state.url, retries=0, no_cache_dir=1)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield state
        state.go.set()
        listener.shutdown()


def start(*arguments):
    os.makedirs("temp", exist_ok=True)
    variables = {**os.environ, "PYTHONPATH": str(ROOT), "TMPDIR": os.path.abspath("temp")}
    command = [sys.executable, "-m", "dllaudit", *arguments, *PYTHON]
    return subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL)


def left_behind():
    files = [*Path("cache").rglob("*.*"), *Path("temp").iterdir()]
    return [path.suffix for path in files]


@pytest.mark.toolchain
def test_yanked_and_absent_releases_and_no_secret(server):
    consumer = write("ext.pyd", forge.dll(imports={"geo.dll": ["f"]}))
    done = run_json("matrix", "pypi:geo", "-c", consumer, *PYTHON)
    assert [cell["build"] for cell in done.json["cells"]] == ["pypi:geo==1.0", "pypi:geo==1.2"]
    assert done.code == 1 and "the index answers HTTP 404" in done.out
    assert "s3cret" not in done.out + done.err and "t0ken" not in done.out + done.err
    assert run("check", "pypi:geo==1.1", "-c", consumer, *PYTHON).code == 0
    assert run("check", "pypi:geo==1.0", "-c", consumer, *PYTHON).code == 0
    assert server.downloads == ["1.0", "1.1"]


@pytest.mark.toolchain
def test_pip_may_be_configured_for_prereleases(server, monkeypatch):
    monkeypatch.setenv("PIP_PRE", "1")
    releases = run_json("find", "f", "pypi:geo!=1.0,!=1.2,<3", *PYTHON).json["releases"]
    assert [release["version"] for release in releases] == ["2.0rc1"]


@pytest.mark.toolchain
def test_a_wrong_password(server, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", server.url.replace("s3cret", "wr0ng"))
    done = run("find", "f", "pypi:geo", *PYTHON)
    assert done == (2, "", "dllaudit: pypi:geo: the index refuses access\n")


@pytest.mark.toolchain
def test_an_interrupted_run_and_concurrent_ones(server):
    server.go.clear()
    stopped = start("exports", "pypi:geo==1.0")
    assert server.reached.wait(60)
    stopped.terminate()
    assert stopped.wait(60) != 0
    assert left_behind() == []
    server.go.set()
    runs = [start("exports", "pypi:geo==1.0") for _ in range(3)]
    assert [process.wait(120) for process in runs] == [0, 0, 0]
    assert left_behind() == [".snapshot"]
    server.downloads.clear()
    assert run("exports", "pypi:geo==1.0", *PYTHON).code == 0
    assert server.downloads == []

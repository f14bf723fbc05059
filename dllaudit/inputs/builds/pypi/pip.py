"""Runs pip to list and download releases, so that the user's index and credentials apply."""

import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from dllaudit.errors import FetchError, InputError
from dllaudit.inputs.builds.pypi.spec import Spec, WheelTarget
from dllaudit.inputs.requirement_specs import allows_python
from dllaudit.names.library_names import canonical_package

_SECONDS_BETWEEN_REPORTS = 0.25
_ENVIRONMENT = {
    # Without it, `-m` would run a `pip.py` that lies in the working folder.
    "PYTHONSAFEPATH": "1",
    "PYTHONIOENCODING": "utf-8",
    "PIP_QUIET": "0",
    "PIP_VERBOSE": "0",
    "PIP_NO_COLOR": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}
# What pip prints, and what that means. The first row that fits is taken.
_REASONS = (
    (r"EOFError|User for |\b40[13] Client Error|HTTP error 40[13]", "the index refuses access"),
    (r"DO NOT MATCH THE HASHES", "the download does not have the hash that the index states"),
    (r"\(constraint\)", "a constraint in pip's configuration excludes it"),
    (r"HTTP error (\d{3})|\b(5\d\d) (?:Server Error|error resp)", "the index answers HTTP {}"),
    (r"CERTIFICATE_VERIFY_FAILED|SSLError", "the index's certificate is not trusted"),
    (r"ProxyError", "the proxy cannot be reached"),
    (r"onnection (?:error|broken)|ConnectionError|timed out", "the index cannot be reached"),
    (r"Wheel .* is invalid|invalid wheel|BadZipFile", "its wheel is damaged"),
    (r"No space left|not enough space", "the temporary folder is full"),
)
_FOUND = re.compile(r"^ *Found link (\S+)(.*), version: (\S+)$", re.MULTILINE)
_REQUIRES_PYTHON = re.compile(r"\(requires-python:([^()]*)\)$")
_SKIPPED = re.compile(
    r"^ *(?:Skipping link: (yanked)?|Link requires a different Python).*?: "
    r"(\w+://\S+\.(?:whl|zip|tar\.gz)(?:[?#]\S*)?)(?: \((?:from|requires-python).*)?$",
    re.MULTILINE,
)
_AVAILABLE = re.compile(r"^Available versions: (.+)", re.MULTILINE)
# An index that lacks the package answers 404, which is usual where there are several.
_UNREACHED = re.compile(r"^Could not fetch URL \S+ (?!404).*", re.MULTILINE)


def list_versions(package: str, target: WheelTarget) -> str:
    """Run `pip index`, and return its log, which names each file that it considered."""
    code, log = _run(["index", "versions", "-vv", *_options(target), "--", package])
    if code and "No matching distribution" not in log:
        raise FetchError(reason_in(log))
    return log


def download(
    package: str,
    version: Version,
    target: WheelTarget,
    scratch: Path,
    report: Callable[[int], None],
) -> Path:
    """Download one wheel into `scratch`. `report` is told the bytes that have arrived."""
    folder = scratch / "wheel"
    # pip's own cache would keep the wheel. `==` would take `1.0+cpu` for `1.0`.
    arguments = ["download", "--no-deps", "--no-cache-dir", "--progress-bar=off"]
    arguments += [f"--dest={folder}", *_options(target), "--", f"{package}==={version}"]
    temporary = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(scratch))
    code, log = _run(arguments, temporary, lambda: report(_largest_file(scratch)))
    if not code:
        for wheel in folder.glob("*.whl"):
            if canonical_package(wheel.name.partition("-")[0]) == package:
                return wheel
    raise FetchError(reason_in(log))


def reason_in(log: str) -> str:
    """Say why pip failed, without repeating an address, as any part of one may be a token."""
    for pattern, reason in _REASONS:
        if found := re.search(pattern, log):
            return reason.format(*filter(None, found.groups()))
    lines = re.findall(r"^ERROR: (?!Exception:)(.+)", log, re.MULTILINE) or log.strip().splitlines()
    said = re.sub(r"\S*[/@]\S*", "[address]", lines[-1].strip()) if lines else "nothing"
    return f"pip says: {said[:200].rstrip('.')}"


def _options(target: WheelTarget) -> list[str]:
    return [
        "--only-binary=:all:",
        "--implementation=cp",
        f"--python-version={target.version}",
        f"--abi={target.abi}",
        f"--platform={target.platform}",
        # pip would take 3.11 for 3.11.0. `read_listing` allows for every patch version.
        *(["--ignore-requires-python"] if target.version == target.minor_version else []),
    ]


def _run(
    arguments: list[str],
    variables: dict[str, str] | None = None,
    waiting: Callable[[], None] = lambda: None,
) -> tuple[int, str]:
    # With no input pip cannot ask for a password. `--no-input` would turn the keyring off too.
    with subprocess.Popen(
        [sys.executable, "-m", "pip", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**os.environ, **_ENVIRONMENT, **(variables or {})},
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            log = None
            while log is None:
                waiting()
                with suppress(subprocess.TimeoutExpired):
                    log = process.communicate(timeout=_SECONDS_BETWEEN_REPORTS)[0]
        finally:
            process.kill()
    if process.returncode and "No module named pip" in log:
        raise InputError(
            f"a pypi: build is fetched by pip, which {sys.executable} lacks: "
            "run it with `-m ensurepip`, or install pip beside dllaudit"
        )
    return process.returncode, log


def _largest_file(folder: Path) -> int:
    with suppress(OSError):
        return max((path.stat().st_size for path in folder.glob("*/*.whl")), default=0)
    return 0


@dataclass
class Listing:
    """The releases that pip finds of a package, as its log names them."""

    # The addresses of the wheels that fit, by version.
    fitting: dict[Version, list[str]] = field(default_factory=lambda: defaultdict(list))
    # pip tells that a file is yanked before it tells whether it fits.
    yanked: dict[Version, list[str]] = field(default_factory=lambda: defaultdict(list))
    # Versions with a file that does not fit.
    unfitting: set[Version] = field(default_factory=set)
    # pip is configured to take pre-releases.
    takes_prereleases: bool = False
    # Why an index did not answer, if one did not.
    outage: str | None = None

    def matching(self, spec: Spec) -> list[Version]:
        """List the spec's versions, ascending. As with pip, only a pin takes a yanked one."""
        prereleases = self.takes_prereleases or None
        found = sorted(spec.versions.filter(self.fitting, prereleases))
        if spec.pin:
            return (found or sorted(spec.versions.filter(self.yanked, prereleases=True)))[-1:]
        return found

    def sources(self, version: Version) -> list[str]:
        """Identify this release's wheels, apart from another index's and from earlier ones."""
        return sorted(map(_identity, self.fitting.get(version) or self.yanked.get(version, [])))


def read_listing(log: str, package: str, python: str) -> Listing:
    """Read the log of `list_versions` for a Python such as `3.11`."""
    listing = Listing()
    is_allowed = cache(partial(allows_python, version=python))
    for address, remarks, text in _FOUND.findall(log):
        required = _REQUIRES_PYTHON.search(remarks)
        with suppress(ValueError):
            # `pip index` takes `--only-binary`, and some versions of it list sources all the same.
            if urlsplit(address).path.endswith(".whl") and is_allowed(
                required[1] if required else ""
            ):
                listing.fitting[Version(text)].append(address)
            else:
                listing.unfitting.add(Version(text))
    for is_yanked, address in _SKIPPED.findall(log):
        with suppress(ValueError):
            file = unquote(urlsplit(address).path.rpartition("/")[2])
            is_wheel = file.endswith(".whl")
            name, version = (parse_wheel_filename if is_wheel else parse_sdist_filename)(file)[:2]
            if name == package and is_yanked and is_wheel:
                listing.yanked[version].append(address)
            elif name == package and not is_yanked:
                listing.unfitting.add(version)
    # This line is pip's answer proper. It has no pre-release unless pip is told to take them.
    for text in ", ".join(_AVAILABLE.findall(log)).split(", "):
        with suppress(ValueError):
            if (version := Version(text)) not in listing.unfitting:
                listing.fitting.setdefault(version, [])
            listing.takes_prereleases |= version.is_prerelease
    if unreached := _UNREACHED.search(log):
        listing.outage = reason_in(unreached[0])
    return listing


def _identity(address: str) -> str:
    """Reduce an address to what identifies the wheel, without credentials and signatures."""
    parts = urlsplit(address)
    identity = f"{parts.netloc.rpartition('@')[2]}{parts.path}#{parts.fragment}"
    if parts.scheme == "file":
        from urllib.request import url2pathname

        # In a folder, a wheel is built again under the same name.
        with suppress(OSError, ValueError):
            share = f"//{parts.netloc}" if parts.netloc not in ("", "localhost") else ""
            status = os.stat(url2pathname(share + parts.path))
            return f"{identity} {status.st_size} {status.st_mtime_ns}"
    return identity

"""conda-forge's win-64 packages, which ship PDBs and headers: fetched once, and checked by hash.

Installing one rewrites its PDBs, so the tests read the package's own file.

python -m tests.support.conda_packages    fetches all of them
"""

import hashlib
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from tests.support import release_pairs
from tests.support.wheels import CACHE

SHA256 = {
    "python-3.12.7-hce54a09_0_cpython.conda": (
        "2308cfa9ec563360d29ced7fd13a6b60b9a7b3cf8961a95c78c69f486211d018"
    ),
    "python-3.12.14-hb12b558_0_cpython.conda": (
        "0911d8c3e93d5746e7cb1d8f76ba680aa7cbdf90a68dcd697e641e9f761642af"
    ),
    "openssl-3.0.7-hcfcfb64_0.tar.bz2": (
        "1610e24d7327a2c63019d18cc2dbf43a26d48f149053e64f49a2d942f89f9390"
    ),
    "openssl-3.2.6-h725018a_0.conda": (
        "e1b65d635b457f632b7e2cce6d452e2a0966b353d92d7a98b97c3f713af3f3bb"
    ),
    "qt6-main-6.8.2-h588cce1_0.conda": (
        "8776405bb5b256456fa1749bd26946944577f2d73b8c749f9d7c1a5c187bdca2"
    ),
    "expat-2.7.5-hac47afa_0.conda": (
        "1f8279cef280f4598893d0655682f7153c46e0101ec81b0479006479ca4c3c6e"
    ),
    "fmt-12.1.0-h7f4e812_0.conda": (
        "cce96406ec353692ab46cd9d992eddb6923979c1a342cbdba33521a7c234176f"
    ),
    "icu-78.3-h5112557_2.conda": (
        "75c549b55b673e15de8785a8e5dd85bca7eb612eee0ff4dc8d7bdaa15eacbdbb"
    ),
    "lerc-4.2.0-hd936e49_0.conda": (
        "93d666f63f284ef77b87b0b1f77b70f7d36d315a132f9afa64bc0012d937ba39"
    ),
    "libarchive-3.8.5-gpl_he24518a_100.conda": (
        "f56df319078c67a46548c16f77cff0a4c60ab763fd98ffa64313a47a43c285e4"
    ),
    "libcurl-8.18.0-h8206538_1.conda": (
        "f7dfa98e615a0ddc8de80b32eb6700ea4ebf7b872a6de22a7eadc30a52edd4bf"
    ),
    "libcurl-8.21.0-hdb0ef4a_4.conda": (
        "af17c990ec52b6aba29e052c438d7ac61bfd541d6d183a8f09aa4f2c532c9bab"
    ),
    "libpng-1.6.58-hdc8cecf_1.conda": (
        "8c49c32adf3ba2c59783630b82377f54ab72204ea99e2bafc90a47a8e25c1032"
    ),
    "libsqlite-3.53.4-hf5d6505_1.conda": (
        "0a45d7c0f20146fff787a106f8fa187872e309c70975ff8f0936e188914c26ad"
    ),
    "libssh2-1.11.1-h734d217_1.conda": (
        "1097b08429b4f53f5751a32c6d99a083d227ca7f7812c0b239eea124cec073a0"
    ),
    "libtiff-4.7.1-h8f73337_1.conda": (
        "f1b8cccaaeea38a28b9cd496694b2e3d372bb5be0e9377c9e3d14b330d1cba8a"
    ),
    "libtiff-4.7.2-h8f73337_0.conda": (
        "ec6d66308a6d6abaf3225f2f185113e6172e77eb0fa8622af982d7a5d6d47a2c"
    ),
    "libwebp-base-1.6.0-h4d5522a_0.conda": (
        "7b6316abfea1007e100922760e9b8c820d6fc19df3f42fb5aca684cfacb31843"
    ),
    "reproc-cpp-14.2.5.post0-he0c23c2_0.conda": (
        "ccf49fb5149298015ab410aae88e43600954206608089f0dfb7aea8b771bbe8e"
    ),
    "simdjson-4.2.4-h49e36cd_0.conda": (
        "4bb3d41240e455bffc919042d8bbe64ae6cfd560dc9eeda0e84fd8f33b53da26"
    ),
    "spdlog-1.17.0-h9f585f1_1.conda": (
        "90c9befa5f154463647c8e101bc7a4e05cb84b731e2dea5406bedfea02f8b012"
    ),
    "yaml-cpp-0.8.0-he0c23c2_0.conda": (
        "031642d753e0ebd666a76cea399497cc7048ff363edf7d76a630ee0a19e341da"
    ),
    "zstd-1.5.7-h534d264_7.conda": (
        "ca7daae4f218a11fab82cc2857f0ea518ec3f46acec60490485347a4c22c6b3e"
    ),
    **release_pairs.CONDA_PACKAGES,
}
# Wanted only for its headers, which are the same on every platform.
_OF_LINUX = ("qt6-main",)


def _fetch(path):
    parts = path.name.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
    spec, platform = "=".join(parts), "linux-64" if parts[0] in _OF_LINUX else "win-64"
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        create = f"micromamba create --quiet --yes --no-deps --platform {platform} -c conda-forge"
        command = [*create.split(), "--prefix", Path(scratch, "env"), spec]
        downloads = Path(scratch, "packages")
        subprocess.run(command, check=True, env=os.environ | {"CONDA_PKGS_DIRS": str(downloads)})
        shutil.move(next(downloads.rglob(path.name)), path)


@cache
def package(name, version):
    (full_name,) = (known for known in SHA256 if known.startswith(f"{name}-{version}-"))
    path = CACHE / "conda" / full_name
    if not path.exists():
        _fetch(path)
    with path.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    assert digest == SHA256[full_name], f"{path} is not the expected file: delete it"
    return path


def unpacked(name, version):
    folder = CACHE / "unpacked" / f"conda-{name}-{version}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            whole = Path(scratch, "whole")
            command = ["micromamba", "package", "extract", package(name, version), whole]
            subprocess.run(command, check=True, capture_output=True)
            whole.rename(folder)
    return folder


if __name__ == "__main__":
    for known in SHA256:
        print(package(*known.rsplit("-", 2)[:2]))

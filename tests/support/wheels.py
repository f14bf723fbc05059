"""Public wheels: downloaded once, checked by hash, and kept outside the checkout.

python -m tests.support.wheels    fetches all of them, and unpacks those that tests need so
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import zipfile
from functools import cache
from pathlib import Path

from tests.support import release_pairs

CACHE = Path(os.environ.get("DLLAUDIT_TEST_CACHE") or Path.home() / ".cache" / "dllaudit-tests")
VISION, XPU = "torchvision-0.16.0", "bigdl_core_xe_21-2.6.0"
TORCH_VERSIONS = ("2.0.1", "2.1.0", "2.4.0", "2.5.1", "2.9.1")
AUDIO = "torchaudio-2.7.0"
SHA256 = {
    AUDIO: "36b94819f5406b2599ac31542e2e7a7aaf4a5b5f466ce034f296b1ee1134c945",
    "mujoco-3.3.5": "66d455f3922a57a475bde42921812369536a50dbe89b7649dad2d48e93656b97",
    "mujoco-3.3.6": "ee1da56f4f142921cca9e04c0f23f5b50311da01eb7604e403abd366c67596f2",
    "ctranslate2-4.6.0": "865649cebae240fe8c5b3e868354ea6c611d2ec17f335848caf890fca6c62d71",
    "ctranslate2-4.6.1": "8eae30828ebd5e71525b7691d2199c83d16d2a11a51a97765fe2b8d0c5039ed9",
    "opencolorio-2.5.0": "04d8a985a1b4756d56e91abc827fa4b50150b7ecc2acf6556a68934a3a21efdc",
    "opencolorio-2.5.1": "0d9906cef258769e1e43dcab007cecead921010461dd65f82b024f99940193ed",
    "openvino-2025.3.0": "11c57fd340d957948b66cb91e1694f79b744fd754800bd1f7e0543d926b0a015",
    "openvino-2025.4.0": "8c716f4a19da08a8a10302add01a2cd11de129815e86e7922f265f1f18514294",
    "openvino-2025.4.1": "695f9b5cdb1bc6315383548517e9836b7580220b711ca9417a034ce55028bf85",
    "PySide6_Essentials-6.8.2": "629cb9a9118298adfdb36ba0fd3e3b47970c824323504a374edd0cf4a9609c02",
    "PySide6_Essentials-6.8.3": "3c0fae5550aff69f2166f46476c36e0ef56ce73d84829eac4559770b0c034b07",
    "pyarrow-19.0.0": "239ca66d9a05844bdf5af128861af525e14df3c9591bcc05bac25918e650d3a2",
    "pyarrow-19.0.1": "008a4009efdb4ea3d2e18f05cd31f9d43c388aad29c636112c2966605ba33466",
    "pyarrow-20.0.0": "3346babb516f4b6fd790da99b98bed9708e3f02e734c84971faccb20736848dc",
    "tbb-2021.2.0": "a6028ed84c5b4c5fb74263bd6bf8bd0d55c0c3b296d2a889898b7fcf7b4acae9",
    "tbb-2021.4.0": "d9c5085de71410f092720d5e7756973c9d29ee89a57cb3a6a55c65503f4f9ee0",
    "tbb_devel-2021.2.0": "3351c9722f1d2d1bbae2f8fa260a79b1a532fa2a7c4f7fc4654bf6ada931ea42",
    "tbb_devel-2021.4.0": "655ff545d4e1c7f9a657a561dc4f6423075ef7a68540f4f086b400e3ff0e78e0",
    "torch-2.0.1": "dbd68cbd1cd9da32fe5d294dd3411509b3d841baecb780b38b3b7b06c7754434",
    "torch-2.1.0": "5c3bfa91ce25ba10116c224c59d5b64cdcce07161321d978bd5a1f15e1ebce72",
    "torch-2.1.2": "e0ee6cf90c8970e05760f898d58f9ac65821c37ffe8b04269ec787aa70962b69",
    "torch-2.2.0": "03c8e660907ac1b8ee07f6d929c4e15cd95be2fb764368799cca02c725a212b8",
    "torch-2.4.0": "97730014da4c57ffacb3c09298c6ce05400606e890bd7a05008d13dd086e46b1",
    "torch-2.4.1": "092e7c2280c860eff762ac08c4bdcd53d701677851670695e0c22d6d345b269c",
    "torch-2.5.1": "603c52d2fe06433c18b747d25f5c333f9c1d58615620578c326d66f258686f9a",
    "torch-2.9.1": "0d06b30a9207b7c3516a9e0102114024755a07045f0c1d2f2a56b1819ac06bcb",
    "usd_core-25.5": "38ecd693d0c750eb4e63370834c763f50f243b2580d99cebde993cdd1706ea3a",
    "usd_core-25.5.1": "1e139a6a576170bd6510f8e5d7dcbf564e6cba7f53e96b8f2974fc013ca4aac1",
    "wxpython-4.2.3": "9040fe6ae7e0fd1b33c7020c392a08f94d205614a24e23b9c7a3a74a9836140d",
    "wxpython-4.2.4": "f48fe7b9f22c7733a06b5901559b5b7e4835fa852cbef0f620ffd0a0030aaf73",
    VISION: "9ee3d4df7d4a84f883f8ad11fb6510549f40f68dd5469eae601d7e02fb4809b2",
    XPU: "f37c7caa1dcffc90a529380ded5d14edab3588caef5e544b740bbe72aa5c654e",
    **release_pairs.WHEELS,
}
LINUX_IPEX = "intel_extension_for_pytorch-2.0.100"
LINUX_SHA256 = {
    LINUX_IPEX: "5edce99b815d29931972fba4d73a6e8407191de3e3ae642e861e81ce69fe098b",
    "intel_extension_for_pytorch-2.1.0": (
        "6d28cba6fda34f6d3e32d3c306bc302bcc024cf4fd39544ffb8e5c0259d36dac"
    ),
    VISION: "6a24a1e83e4bc7a31b39ef05d2ca4cd2182e95ff10f525edffe1473f7ce16ca1",
}
# No test reads these as a folder.
LEFT_PACKED = {*release_pairs.WHEELS, "torch-2.2.0"}
LEFT_PACKED |= {name for name in SHA256 if name.startswith(("ctranslate2", "usd_core", "wxpython"))}
# Distinct imports from torch's DLLs, and how many of them each torch lacks.
IMPORTS = {VISION: 286, XPU: 103}
BROKEN_IMPORTS = {
    VISION: dict(zip(TORCH_VERSIONS, (21, 0, 26, 27, 32), strict=True)),
    XPU: dict(zip(TORCH_VERSIONS, (17, 0, 12, 12, 15), strict=True)),
}
XPU_ASSUMED = [
    word
    for dll in ("intel-ext-pt-gpu.dll", "sycl7.dll", "svml_dispmd.dll")
    for word in ("--assume", dll)
]


@cache
def wheel(name):
    return _fetched(name, SHA256[name], "*win_amd64", "--platform win_amd64")


@cache
def linux_wheel(name):
    platforms = "--platform manylinux2014_x86_64 --platform manylinux1_x86_64"
    return _fetched(name, LINUX_SHA256[name], "*linux*_x86_64", platforms)


def _fetched(name, sha256, tags, platforms):
    # A build number may stand between the version and the tags.
    folder, pattern = CACHE / "wheels", f"{name}-{tags}.whl"
    if not any(folder.glob(pattern)):
        options = f"--quiet --no-deps --only-binary :all: {platforms} --python-version 3.11"
        command = [sys.executable, "-m", "pip", "download", *options.split(), "--dest", folder]
        subprocess.run([*command, name.replace("-", "==")], check=True)
    path = min(folder.glob(pattern))
    with path.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    assert digest == sha256, f"{path} is not the expected file: delete it"
    return path


def torch(version):
    return wheel(f"torch-{version}")


def unpacked(name):
    folder = CACHE / "unpacked" / name
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            with zipfile.ZipFile(wheel(name)) as archive:
                archive.extractall(Path(scratch, "whole"))
            Path(scratch, "whole").rename(folder)
    return folder


if __name__ == "__main__":
    for wheel_name in SHA256:
        print(wheel(wheel_name) if wheel_name in LEFT_PACKED else unpacked(wheel_name))
    for wheel_name in LINUX_SHA256:
        print(linux_wheel(wheel_name))

"""Whole-process time and peak memory on real wheels, beside a peer in the same run."""

import os
import shlex

from tests.benchmark import layouts
from tests.benchmark.meter import PROGRAM, beside_peers
from tests.support import real_environments, wheels
from tests.support.cli import IPEX, manifest


def rows():
    """Name, command, peer, and the targets for the ratio and for memory."""
    quoted = {v: shlex.quote(str(wheels.unpacked(f"torch-{v}"))) for v in wheels.TORCH_VERSIONS}
    lib = {version: f"{folder}/torch/lib" for version, folder in quoted.items()}
    dll = {version: f"{folder}/torch_cpu.dll" for version, folder in lib.items()}
    readobj = {version: f"llvm-readobj-19 --coff-exports {path}" for version, path in dll.items()}
    wheel, vision, ipex = (
        shlex.quote(str(path))
        for path in (wheels.torch("2.1.0"), wheels.wheel(wheels.VISION), IPEX)
    )
    manifest(
        "at::_ops::add_Tensor::call", "at::Tensor::sum", "torch::Library::*", dll="torch_cpu.dll"
    )
    find, usual = f"find at::_ops::add_Tensor::call {dll['2.1.0']}", readobj["2.1.0"]
    nm = f"llvm-nm-19 -C {lib['2.1.0']}/torch_cpu.lib | grep add_Tensor::call"
    fix = f"fix {lib['2.0.1']} -m {ipex} --headers {quoted['2.0.1']}/torch/include"
    traced = f"check {lib['2.5.1']} -m {wheels.VISION} --headers {quoted['2.5.1']}/torch/include"
    declared = f"check {lib['2.1.0']} --headers {quoted['2.1.0']}/torch/include"
    both = (wheels.torch("2.0.1"), "-c", wheels.linux_wheel(wheels.LINUX_IPEX))
    for_linux = f"check {shlex.join(map(str, both))}"
    protobuf = f"{lib['2.1.0']}/libprotobuf.lib"
    export_all = f"{PROGRAM} budget --export-all {protobuf}"
    environment = shlex.quote(str(real_environments.large()))
    # The run that warms the disk's cache fills dllaudit's too.
    os.environ["DLLAUDIT_CACHE_DIR"] = str(wheels.CACHE / "snapshots")
    releases = f"matrix 'pypi:torch>=2.0.0,<=2.2.2' -c {vision}"
    return [
        ("find", find, usual, 0.4, 100),
        ("find, to llvm-nm | grep", find, nm, 1.0, None),
        ("check, one DLL", f"check {dll['2.1.0']} -m needs.toml", usual, 0.6, 100),
        ("exports", f"exports {dll['2.1.0']}", usual, 0.9, 150),
        ("exports as JSON, names", f"exports {dll['2.1.0']} -f json --names-only", usual, 0.9, 150),
        ("exports --readable", f"exports {dll['2.1.0']} --readable", usual, 1.5, 150),
        ("budget", f"budget {dll['2.1.0']}", usual, 1.5, 150),
        ("def, to budget's", f"def {protobuf}", export_all, 1.0, None),
        ("check, torch/lib", f"check {lib['2.1.0']} -m {ipex}", usual, 1.0, 200),
        (
            "check, wheel, to unzip",
            f"check {wheel} -m {ipex}",
            f"unzip -p {wheel} '*.dll'",
            1.0,
            None,
        ),
        (
            "check -c, names",
            f"check {lib['2.5.1']} -c {vision} --names-only",
            readobj["2.5.1"],
            1.5,
            None,
        ),
        ("check, Linux wheel", for_linux, readobj["2.0.1"], 4.0, None),
        ("diff, names", f"diff {dll['2.0.1']} {dll['2.1.0']} --names-only", usual, 3.0, 300),
        ("check --headers", traced, readobj["2.5.1"], 2.5, None),
        ("all headers, first run", declared, usual, 20.0, 500),
        ("all headers, cached", declared, usual, 6.0, 500),
        ("fix", fix, readobj["2.0.1"], 5.0, None),
        ("deps, whole environment", f"deps --env {environment}", usual, 3.0, 400),
        ("deps, one package of it", f"deps torchvision --env {environment}", usual, 3.0, 400),
        ("matrix, 8 cached releases", releases, usual, 8.0, None),
        *layouts.rows(),
    ]


def report(is_wanted, runs):
    print("The peer is llvm-readobj-19 --coff-exports torch_cpu.dll, unless another is named.")
    beside_peers(rows(), is_wanted, runs)

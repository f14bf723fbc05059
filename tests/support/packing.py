"""Archives of each kind, from a mapping of names to bytes."""

import io
import tarfile
import warnings
import zipfile

from conda_package_streaming.package_streaming import zstd

SUFFIXES = [".whl", ".zip", ".nupkg", ".tar", ".tar.gz", ".tar.bz2", ".tar.xz", ".conda"]


def _pairs(members):
    return members.items() if isinstance(members, dict) else members


def zipped(members):
    """A list of pairs can hold a name twice. A string for bytes makes a symbolic link."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive, warnings.catch_warnings(action="ignore"):
        for name, data in _pairs(members):
            info = zipfile.ZipInfo(name)
            info.external_attr = (0o120777 if isinstance(data, str) else 0o100644) << 16
            archive.writestr(info, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tarred(members, compression="", link_type=tarfile.SYMTYPE):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, data in _pairs(members):
            info = tarfile.TarInfo(name)
            if isinstance(data, str):
                info.type, info.linkname = link_type, data
                archive.addfile(info)
            else:
                info.size = len(data)
                archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def packed(suffix, members):
    if suffix == ".conda":
        members = dict(members)
        index = members.pop("info/index.json", b"{}")
        return zipped(
            {
                "metadata.json": b'{"conda_pkg_format_version": 2}',
                "pkg-geo-1.0-0.tar.zst": zstd.compress(tarred(members)),
                "info-geo-1.0-0.tar.zst": zstd.compress(tarred({"info/index.json": index})),
            }
        )
    if suffix.startswith(".tar"):
        return tarred(members, suffix[len(".tar.") :])
    return zipped(members)

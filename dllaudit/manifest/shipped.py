"""The manifests that come with dllaudit."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# An installed package has a copy. In a clone they are beside the package.
_FOLDERS = (_PACKAGE / "manifests", _PACKAGE.parent / "manifests")


def shipped_manifests() -> dict[str, str]:
    """Map the name of each manifest that comes with dllaudit to its path."""
    folder = next((folder for folder in _FOLDERS if folder.is_dir()), _FOLDERS[0])
    return {path.stem: str(path) for path in sorted(folder.glob("*.toml"))}

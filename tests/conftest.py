import pytest
from hypothesis import HealthCheck, settings

from dllaudit.inputs.environment import targets
from tests.support import wheels

OPT_IN = ("wheels", "toolchain")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    for marker in OPT_IN:
        parser.addoption(f"--{marker}", action="store_true", help=f"also run the {marker} tests")


def pytest_collection_modifyitems(config, items):
    """Once asked for, an opt-in test fails where its tool is absent. It is never skipped."""
    unwanted = [marker for marker in OPT_IN if not config.getoption(marker)]
    left_out = {item for item in items if any(map(item.get_closest_marker, unwanted))}
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture(autouse=True)
def own_windows(monkeypatch):
    """On Windows the machine's System32 and PATH would be searched. Returns what finds them."""
    finder = targets._own_windows
    monkeypatch.setattr(targets, "_own_windows", lambda: None)
    return finder


@pytest.fixture(autouse=True)
def outside_github(monkeypatch):
    """Keeps the workspace and the summary of a job that runs the tests out of them."""
    for name in ("GITHUB_WORKSPACE", "GITHUB_STEP_SUMMARY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    """Keeps the user's cache out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DLLAUDIT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True, scope="session")
def kept_bytecode():
    """Without this, each Python that a test starts may compile all of dllaudit again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def torch_lib():
    return lambda version: wheels.unpacked(f"torch-{version}") / "torch" / "lib"

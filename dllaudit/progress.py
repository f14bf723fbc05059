"""How long work tells its caller where it is."""

from collections.abc import Callable

# Called with what is being done, the units done and the units in all, from any thread.
Progress = Callable[[str, int, int], None]


def silent(activity: str, done: int, total: int) -> None:
    """Report to nobody."""

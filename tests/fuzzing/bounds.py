"""What ends a run of mutations in which a reader runs away."""

import faulthandler
import sys


def bound_memory():
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))


def bound_time():
    """The process ends in a traceback unless this is called again within a minute."""
    faulthandler.dump_traceback_later(60, exit=True)

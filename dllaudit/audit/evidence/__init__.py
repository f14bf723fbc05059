"""Runs the checks: on a build, on a consumer of it, and on its changes since an earlier one."""

"""Commands that pass or fail."""

from dllaudit import api
from dllaudit.cli.options import (
    Assume,
    AuditFormat,
    Builds,
    Complete,
    FailOn,
    Manifests,
    Outputs,
)


def check(
    builds: Builds,
    manifests: Manifests = None,
    shown: AuditFormat = None,
    outputs: Outputs = None,
    assume: Assume = None,
    complete: Complete = False,
    fail_on: FailOn = "error",
) -> None:
    """Does this build export what its consumers need?

    \b
    Examples:
      dllaudit check build/Release -m consumers.toml -o report.html
    """
    from dllaudit.cli.delivery import deliver
    from dllaudit.reports.views.audit import view

    deliver(
        lambda progress: view(
            api.check(builds, manifests or (), assume=assume or (), progress=progress)
        ),
        shown,
        outputs,
        complete,
        fail_on,
    )

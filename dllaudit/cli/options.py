"""Arguments and options that several commands share.

A dataclass here is a group of options, which a command takes as one parameter. The fields of a
group of inputs are named as the API's keywords, so `**keywords(group)` passes them on.
"""

from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields, is_dataclass
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, Literal

from typer import Argument, Option

from dllaudit.reports.render import FailLevel, Format


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Spread each dataclass among a command's parameters into its fields, as typer needs them."""
    groups: dict[str, Any] = {}
    spread: list[Parameter] = []
    for parameter in signature(command).parameters.values():
        if is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            spread += _options_of(parameter.annotation)
        else:
            spread.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))

    def run(**values: Any) -> None:
        gathered = {
            name: group(**{field.name: values.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        command(**values, **gathered)

    return as_command(run, command, spread)


def keywords(*groups: object, **others: object) -> dict[str, Any]:
    """Gather the fields of groups, and single options, as keywords for the API."""
    return {name: value for group in groups for name, value in vars(group).items()} | others


def as_command(
    wrapper: Callable[..., None], command: Callable[..., None], parameters: list[Parameter]
) -> Callable[..., None]:
    """Give a wrapper the command's name and help, and these parameters, for typer to read."""
    # `def` is a keyword of Python, so its function is `def_`.
    wrapper.__name__, wrapper.__doc__ = command.__name__.removesuffix("_"), command.__doc__
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    wrapper.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return wrapper


def _options_of(group: Any) -> list[Parameter]:
    return [
        Parameter(
            field.name,
            Parameter.KEYWORD_ONLY,
            default=Parameter.empty if field.default is MISSING else field.default,
            annotation=field.type,
        )
        for field in fields(group)
    ]


def builds_argument(help: str) -> Any:
    """Declare the BUILD argument, which is optional because the settings may give it."""
    return Argument(metavar="[BUILD...]", help=help, default_factory=list, show_default=False)


Builds = Annotated[
    list[str], builds_argument("DLLs, libraries, folders, wheels, snapshots or pypi:NAME==1.2.")
]


def repeatable(*names: str, metavar: str, help: str) -> Any:
    """Declare an option whose value is an empty list when it is not given."""
    return Option(*names, metavar=metavar, help=help, default_factory=list, show_default=False)


Manifests = Annotated[
    list[str],
    repeatable(
        "--manifest",
        "-m",
        metavar="PATH",
        help="A manifest, a folder of them, or the name of one that comes with dllaudit. "
        "Repeatable.",
    ),
]
Consumers = Annotated[
    list[str],
    repeatable(
        "--consumer",
        "-c",
        metavar="PATH",
        help="A consumer's binary, objects, folder or wheel, for Windows or Linux. Repeatable.",
    ),
]
Assume = Annotated[
    list[str],
    repeatable(
        "--assume",
        metavar="DLL",
        help="Take this DLL to be present. The name may hold *. Repeatable.",
    ),
]
Headers = Annotated[
    list[str],
    repeatable("--headers", metavar="DIR", help="The library's headers: a folder or a wheel."),
]
Declared = Annotated[
    bool,
    Option(
        "--declared",
        help="Need all that the headers declare, beside the other consumers. With no other, "
        "--headers does that.",
    ),
]
OldHeaders = Annotated[
    list[str],
    repeatable(
        "--old-headers",
        metavar="DIR",
        help="The old release's headers, if it does not bring them. They say what was public.",
    ),
]
OldestWindows = Annotated[
    str | None,
    Option(
        "--windows",
        metavar="VERSION",
        help="The oldest Windows that must work: 7, 8, 8.1, 10, 11, or a build such as 10.0.17763.",
    ),
]
_Bump = Literal["patch", "minor", "major"]
Allow = Annotated[
    _Bump | None,
    Option("--allow", help="The greatest version bump that passes.", case_sensitive=False),
]
ReleaseAllow = Annotated[
    _Bump | None,
    Option(
        "--allow",
        help="The greatest version bump that passes, with --previous. The default is major where "
        "both version numbers are known and say so, and otherwise minor.",
        case_sensitive=False,
    ),
]
_FORMAT = Option("--format", "-f", help="The format of standard output.", case_sensitive=False)
ListingFormat = Annotated[Literal["text", "markdown", "html", "json"] | None, _FORMAT]
AuditFormat = Annotated[Format | None, _FORMAT]
Outputs = Annotated[
    list[str],
    repeatable(
        "--output",
        "-o",
        metavar="FILE",
        help="Also write a report, in the format that its extension names. Repeatable.",
    ),
]


@dataclass(kw_only=True)
class Needs:
    """The options that say what is asked of a build."""

    manifests: Manifests
    consumers: Consumers
    assume: Assume


@dataclass(kw_only=True)
class Layouts:
    """The options that say how deep builds are compared."""

    names_only: Annotated[
        bool, Option("--names-only", help="Leave out virtual tables and types.")
    ] = False
    pdb: Annotated[
        list[str],
        repeatable("--pdb", metavar="DIR", help="A folder of PDBs that are not beside their DLLs."),
    ]


@dataclass(kw_only=True)
class Fetching:
    """The options that choose the wheels of `pypi:` builds."""

    python_version: Annotated[
        str | None,
        Option(
            "--python-version",
            metavar="3.X",
            help="The Python version of pypi: builds. The default is the consumer's.",
        ),
    ] = None
    platform: Annotated[
        str | None,
        Option(
            "--platform",
            metavar="TAG",
            help="The platform of pypi: builds: win_amd64, win_arm64 or win32.",
        ),
    ] = None


@dataclass(kw_only=True)
class Loading:
    """The options that say where a binary is loaded."""

    env: Annotated[
        str | None,
        Option(
            "--env",
            metavar="DIR",
            help="A virtual or conda environment, or an installation of Python.",
        ),
    ] = None
    host: Annotated[
        str | None, Option("--host", metavar="EXE", help="The program that loads the target.")
    ] = None
    path: Annotated[
        list[str],
        repeatable("--path", metavar="DIR", help="A folder of PATH. Repeatable, in order."),
    ]
    system: Annotated[
        str | None,
        Option(
            "--system",
            metavar="DIR",
            help="The System32 folder. Windows' DLLs are looked up there, and not assumed.",
        ),
    ] = None
    windows: OldestWindows = None
    tree: Annotated[bool, Option("--tree", help="Show what loads, and from where.")] = False


@dataclass(kw_only=True)
class Report:
    """The options that say where a report goes, and in which format."""

    shown: AuditFormat = None
    outputs: Outputs
    complete: Annotated[
        bool, Option("--all", help="Fold and shorten nothing in text and Markdown.")
    ] = False


@dataclass(kw_only=True)
class ListingReport(Report):
    """The report options of a query, which has no format for CI systems."""

    shown: ListingFormat = None


@dataclass(kw_only=True)
class AuditReport(Report):
    """The report options of a command that passes or fails, with the formats of CI systems."""

    fail_on: Annotated[
        FailLevel, Option("--fail-on", help="The least severity that ends in exit code 1.")
    ] = "error"


@dataclass(kw_only=True)
class WaivingReport(AuditReport):
    """The report options of a command that applies the waivers of manifests."""

    write_waivers: Annotated[
        str | None,
        Option(
            "--write-waivers",
            metavar="FILE",
            help="Write a manifest that waives exactly today's failures.",
        ),
    ] = None
    prune_waivers: Annotated[
        bool,
        Option("--prune-waivers", help="Remove from the manifests the waivers that are unused."),
    ] = False

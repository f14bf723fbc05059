"""Arguments and options that several commands share."""

from typing import Annotated, Literal

from typer import Argument, Option

Builds = Annotated[
    list[str],
    Argument(metavar="BUILD...", help="DLLs, libraries, folders, wheels or snapshots."),
]
Manifests = Annotated[
    list[str] | None,
    Option("--manifest", "-m", metavar="PATH", help="A manifest, or a folder of them. Repeatable."),
]
Consumers = Annotated[
    list[str] | None,
    Option(
        "--consumer",
        "-c",
        metavar="PATH",
        help="A consumer's binary, objects, folder or wheel. Repeatable.",
    ),
]
Assume = Annotated[
    list[str] | None,
    Option("--assume", metavar="DLL", help="A DLL that you vouch for; may hold *. Repeatable."),
]
Headers = Annotated[
    list[str] | None,
    Option("--headers", metavar="DIR", help="The library's headers: a folder or a wheel."),
]
_FORMAT = Option("--format", "-f", help="What goes to standard output.", case_sensitive=False)
ListingFormat = Annotated[Literal["text", "markdown", "html", "json"] | None, _FORMAT]
AuditFormat = Annotated[
    Literal["text", "markdown", "html", "json", "sarif", "junit", "github", "msbuild"] | None,
    _FORMAT,
]
Outputs = Annotated[
    list[str] | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Also write a report, in the format that its extension names. Repeatable.",
    ),
]
Complete = Annotated[bool, Option("--all", help="Fold and shorten nothing in text and Markdown.")]
FailLevel = Literal["error", "warning", "never"]
FailOn = Annotated[FailLevel, Option("--fail-on", help="What ends in exit code 1.")]

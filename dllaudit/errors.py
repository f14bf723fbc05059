"""Everything that stops an audit. The command line turns each into exit code 2."""


class DllauditError(Exception):
    """The audit could not be done. The message names the cause."""


class InputError(DllauditError):
    """A path is absent, unreadable, or not what the command takes."""


class FormatError(InputError):
    """A file is damaged, or is past a limit."""


class FetchError(InputError):
    """A release could not be fetched from the package index. The message gives only the cause."""


class ManifestError(DllauditError):
    """A manifest has a mistake. The message gives file, line and cause."""


class SelectorError(DllauditError):
    """A selector is not a name, a signature or an ordinal."""


class OutputError(DllauditError):
    """A report, manifest or header could not be written."""

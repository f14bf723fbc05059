"""A report's content, apart from its format. Views make one, and each format renders any.

Strings called prose may mark code with `backticks`. All others are literal.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from dllaudit.audit.layouts import Sides
from dllaudit.model.needs import Severity
from dllaudit.names.contrast import Marked
from dllaudit.prose import count_of, listing

if TYPE_CHECKING:
    from dllaudit.audit.results import Verdict


class Item(NamedTuple):
    """One symbol or finding in words, as every format shows it."""

    title: str
    # The qualified name, for where there is no room for the title.
    name: str
    link_names: tuple[str, ...] = ()
    # Shown one above the other, in place of the title.
    contrast: tuple[Marked, Marked] | None = None
    # Prose.
    notes: tuple[str, ...] = ()
    # What the HTML report filters by.
    dlls: tuple[str, ...] = ()
    consumers: tuple[str, ...] = ()
    # Those of the JSON, by which a link finds it.
    keys: tuple[str, ...] = ()
    # What a search finds it by, besides its names.
    keywords: tuple[str, ...] = ()
    # Only a finding has one, and its title is prose.
    rule: str = ""
    # That of a finding. A symbol has its group's.
    severity: Severity | None = None
    # The consumer of each result that it stands for, where there are several.
    needed_by: tuple[str, ...] = ()
    # Other consumers of its group do not need it.
    is_for_some: bool = False

    @property
    def remarks(self) -> tuple[str, ...]:
        """The notes and who needs it, for a format with no other place for that."""
        if not self.is_for_some:
            return self.notes
        return (*self.notes, f"Needed by {listing(list(self.consumers))}.")


Tone = Literal["fail", "warn", "pass", "skip", "info"]

VERDICTS: dict[Tone, str] = {
    "fail": "FAIL",
    "warn": "WARN",
    "pass": "PASS",
    "skip": "SKIP",
    "info": "",
}
TONES: dict[Severity | None, Tone] = {"error": "fail", "warning": "warn", None: "skip"}
SYMBOLS = ("symbol", "symbols")


@dataclass
class Group:
    """Symbols with one cause and one remedy, or a finding."""

    tone: Tone
    status: str
    # Prose.
    heading: str
    advice: str = ""
    cause: str | None = None
    # The DLL and the consumer.
    context: str = ""
    labels: tuple[str, str] = ("needs", "has")
    # Items are made on demand, as a terminal shows three of a group's 4,000.
    sources: Sequence[Any] = ()
    make_item: Callable[[Any], Item] = Item._make
    # False where the names add little, as when their whole DLL is absent.
    is_worth_listing: bool = True
    # The names only bear out the heading, so the advice comes first and a few of them will do.
    is_evidence: bool = False
    # What one item is, and what several are.
    nouns: tuple[str, str] = SYMBOLS
    # The finding that the heading states.
    finding: Item | None = None
    # Of a changed layout: the steps from an export to the type, and the type's members.
    way: tuple[str, ...] = ()
    sides: Sides | None = None
    # How many of the last items only put a row of `sides` into words.
    in_sides: int = 0

    @property
    def count(self) -> int:
        return len(self.sources)

    @property
    def size(self) -> str:
        return count_of(self.count, *self.nouns) if self.count else ""

    @property
    def has_consequences(self) -> bool:
        """Whether its items are findings that follow from its own."""
        return self.finding is not None and self.nouns != SYMBOLS

    @property
    def way_in_words(self) -> str:
        """The steps from an export to the type, as prose."""
        steps = " > ".join(f"`{step}`" for step in self.way)
        return f"Reached by {steps}." if steps else ""

    def items(self, most: int | None = None) -> Iterator[Item]:
        return map(self.make_item, islice(self.sources, most))


def left_out(groups: list[Group]) -> str:
    """Count the groups that a report omits, as `3 more groups, with 40 symbols and 2 findings`."""
    symbols = sum(group.count for group in groups if group.nouns == SYMBOLS)
    findings = sum(group.count for group in groups if group.nouns != SYMBOLS)
    findings += sum(group.finding is not None for group in groups)
    counts = [count_of(n, noun) for noun, n in (("symbol", symbols), ("finding", findings)) if n]
    return ", with ".join(filter(None, (count_of(len(groups), "more group"), " and ".join(counts))))


class Cell(NamedTuple):
    """One cell of a table."""

    text: str
    tone: Tone | None = None
    # The anchor of a section.
    target: str | None = None
    is_code: bool = False
    is_number: bool = False
    # A search passes over its folders, which every row has.
    is_path: bool = False
    # It fails only for want of a DLL that no build has, so nothing is known to be broken.
    needs_other_dll: bool = False


@dataclass
class Table:
    columns: list[str]
    rows: list[list[Cell]]
    # It is short and the point of its report, so the terminal folds other things.
    is_whole: bool = False


class Bar(NamedTuple):
    label: str
    size: int
    is_rest: bool = False


@dataclass
class Bars:
    """A bar chart of the parts of a total."""

    title: str
    total: int
    # The longest first.
    bars: list[Bar]
    most: int

    def shown(self, most: int | None = None) -> list[Bar]:
        """Return the longest bars, and the rest as one so that they still add up."""
        most = min(most or self.most, self.most)
        if len(self.bars) <= most:
            return self.bars
        rest = self.bars[most - 1 :]
        return [
            *self.bars[: most - 1],
            Bar(f"({len(rest):,} more)", sum(bar.size for bar in rest), is_rest=True),
        ]


@dataclass
class Gauge:
    """How full one DLL is."""

    label: str
    value: int
    limit: int
    tone: Tone

    @property
    def caption(self) -> str:
        room = self.limit - self.value
        rest = f"room for {room:,} more" if room >= 0 else f"{-room:,} too many"
        return f"{self.value:,} of {self.limit:,} exports ({self.value / self.limit:.1%}), {rest}"


# A task's mark: it holds, it passes but needs a look, it failed, or it was not checked.
MARKS: dict[Tone, str] = {"pass": "[x]", "warn": "[~]", "fail": "[!]", "skip": "[ ]"}


class Task(NamedTuple):
    """One item of a checklist."""

    tone: Tone
    title: str
    # Prose.
    detail: str
    target: str | None = None


@dataclass
class Checklist:
    tasks: list[Task]


@dataclass
class Notes:
    """A list of sentences."""

    # Prose.
    lines: list[str]
    # What the terminal shows in their place, short of --all.
    brief: list[str] | None = None


class Branch(NamedTuple):
    """One line of a tree."""

    # The lines that join it to its parent.
    stem: str
    text: str
    tone: Tone | None = None
    problem: str = ""

    @property
    def mark(self) -> str:
        """The verdict, which is put first so that a long path cannot push it out of sight."""
        return f"[{VERDICTS[self.tone]} {self.problem}] " if self.tone else ""


@dataclass
class Tree:
    branches: list[Branch]


class Box(NamedTuple):
    name: str
    notes: list[str]
    tooltip: str
    tone: Tone | None


class Arrow(NamedTuple):
    # Positions among the boxes.
    start: int
    end: int
    tone: Tone | None
    style: str


@dataclass
class Picture:
    """A graph of boxes and arrows. Only HTML shows it."""

    # Prose.
    caption: str
    # What the arrows mean.
    legend: str
    boxes: list[Box]
    arrows: list[Arrow]


Block = Group | Table | Bars | Gauge | Checklist | Notes | Tree | Picture


@dataclass
class Section:
    """Blocks under a title, which may be empty. A document drops a section with no blocks."""

    title: str
    blocks: Sequence[Block]
    anchor: str = ""
    # Folded away in HTML and Markdown, and in the terminal only with --all.
    is_detail: bool = False
    # Unfolded in HTML and Markdown, and still too much for the terminal's summary.
    is_aside: bool = False
    # The one whom all of it concerns.
    consumer: str = ""

    @property
    def groups(self) -> list[Group]:
        return [block for block in self.blocks if isinstance(block, Group)]


@dataclass
class Document:
    """A whole report."""

    command: str
    subject: str
    tone: Tone
    # One verdict and one count, short enough for one line.
    headline: str
    sections: list[Section] = field(default_factory=list)
    # The terminal folds the report until it has no more lines than this. None for a listing.
    terminal_lines: int | None = 100
    # Sentences under the headline, each on a line of its own: what was checked, and how deep.
    summary: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.sections = [section for section in self.sections if section.blocks]

    @property
    def text_sections(self) -> list[Section]:
        return [s for s in self.sections if not isinstance(s.blocks[0], Picture)]


class BuildVerdict(NamedTuple):
    """A verdict on one build, as the formats of CI systems list it."""

    verdict: "Verdict"
    # The build's path, where a problem is shown that has no place of its own.
    path: str
    # Set where the run has several builds.
    label: str = ""
    lists_passes: bool = False


@dataclass
class View:
    """One command's outcome, ready for any format."""

    document: Callable[[], Document]
    json: Callable[[], Iterable[str]]
    # How many errors and warnings there are. They decide the exit code.
    severities: Counter[Severity | None] = field(default_factory=Counter)
    # For listings, whose text is one line an entry and goes to grep.
    lines: Callable[[], Iterable[str]] | None = None
    # Shown in place of the report, which has gone to a file.
    brief: str | None = None
    # Markdown that is no report, such as a changelog's section.
    markdown: Callable[[], Iterable[str]] | None = None
    # What `--write-waivers` works from.
    verdict: "Verdict | None" = None
    # The formats of CI systems are made from these five, and not from the document.
    command: str = ""
    headline: Callable[[], str] = str
    summary: Callable[[], list[str]] = list
    verdicts: Callable[[], Iterable[BuildVerdict]] = list
    checklist: Callable[[], list[Task]] = list

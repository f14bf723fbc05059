// Which rows a search and the choices beside it let through. Nothing here touches the page.

const FACETS = ["dll", "consumer", "severity", "status", "cause"];
const FIELDS = ["q", ...FACETS];

// Text copied from the terminal has backticks where the page has none.
const searchable = (text) => text.toLowerCase().replaceAll("`", "");

// A linker asks for `__imp_f`, or on x86 for `__imp__f@8`, where the DLL exports `f`.
const withoutImportPrefix = (word) => word.replace(/^__?imp_+([^_].*?)(@\d+)?$/, "$1");

// The ordinal `#12` is no part of `#120`.
function finderOf(word) {
  if (!/^#\d+$/.test(word)) return (text) => text.includes(word);
  const ordinal = new RegExp(`${word}(?!\\d)`);
  return (text) => ordinal.test(text);
}

// A DLL, a consumer or a cause is found by its whole name, or from the dot of its extension on.
// A smaller part counts only if no symbol has it, or `lib` would find every row of libfoo.dll.
const isName = (word, name) => name.startsWith(word) && (name === word || word.includes("."));

class Filter {
  // `symbols` are all the rows of the report that show a symbol.
  constructor(values = {}, symbols = []) {
    this.values = Object.fromEntries(FIELDS.map((name) => [name, values[name] ?? ""]));
    this.words = searchable(this.values.q).split(/\s+/).filter(Boolean).map(withoutImportPrefix);
    this.terms = this.words.map((word) => {
      const isIn = finderOf(word);
      return { word, isIn, isOfSymbol: symbols.some((row) => isIn(row.text)) };
    });
    this.chosen = FACETS.filter((name) => this.values[name]);
    this.isActive = this.words.length > 0 || this.chosen.length > 0;
    this.signature = JSON.stringify([this.words, FACETS.map((name) => this.values[name])]);
  }

  findsWords(row, heading = "") {
    return this.terms.every(({ word, isIn, isOfSymbol }) => {
      if (isIn(row.text)) return true;
      if (isOfSymbol) return row.facet.words.some((name) => isName(word, name));
      return isIn(heading) || row.facet.words.some(isIn);
    });
  }

  // One word must be whole, or the first letters of any name would find most headings.
  findsHeading(heading) {
    if (!this.terms.every(({ isIn }) => isIn(heading))) return false;
    const whole = heading.split(/[.,;:]?(?:\s+|$)/);
    return this.words.some((word) => whole.includes(word));
  }

  allows(facet, ignored) {
    return this.chosen.every((name) => name === ignored || facet[name].includes(this.values[name]));
  }

  // A line of a table, chart or note has no facets. `title` is that of its section, in lower case.
  findsLine(line, title) {
    const { dll, consumer, severity, status, cause } = this.values;
    if (severity || status || cause) return false;
    const text = `${title}\n${line.text}`;
    const isNamed = (name) => !name || text.split(/[\s,]+/).includes(name.toLowerCase());
    const isFound = ({ word, isIn }) =>
      isIn(line.text) ||
      (word.includes(".") && title.includes(word)) ||
      (/[\\/]/.test(word) && line.paths?.includes(word));
    return this.terms.every(isFound) && isNamed(dll) && isNamed(consumer);
  }
}

// How many results of the JSON a symbol's row stands for.
function needsOf({ neededBy }, consumer) {
  return Math.max(consumer ? neededBy.filter((name) => name === consumer).length : neededBy.length, 1);
}

const KINDS = {
  symbol: ["symbol", "symbols"],
  finding: ["finding", "findings"],
  line: ["line", "lines"],
};

// How many rows of each kind a filter found.
class Tally {
  constructor() {
    this.counts = { symbol: 0, finding: 0, line: 0 };
    // Rows that several consumers share are one symbol here, and a result each in the JSON.
    this.needs = 0;
  }

  add(other) {
    for (const kind in KINDS) this.counts[kind] += other.counts[kind];
    this.needs += other.needs;
  }

  get total() {
    return this.counts.symbol + this.counts.finding + this.counts.line;
  }

  caption(kinds = Object.keys(KINDS)) {
    const shared = this.needs > this.counts.symbol ? ` (needed ${figure(this.needs)} times)` : "";
    const phrase = (kind) => countOf(this.counts[kind], KINDS[kind]) + (kind === "symbol" ? shared : "");
    return kinds.filter((kind) => this.counts[kind]).map(phrase).join(", ");
  }
}

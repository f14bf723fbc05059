// The kinds of block. Each finds its rows that pass a filter, and draws them when it is in view.

const EXAMPLE_LETTERS = 90;
const FOLDER = /\bin \S*[\\/]\S*/g;

class Block {
  constructor(node, data, section) {
    Object.assign(this, data, { node, section, found: [], tally: new Tally() });
    node.querySelector(".unwritten")?.remove();
  }

  get hasMatches() {
    return this.tally.total > 0;
  }

  findLines(filter) {
    const { title } = this.section;
    this.found = filter.isActive ? this.rows.filter((row) => filter.findsLine(row, title)) : this.rows;
    this.tally.counts.line = this.found.length;
  }
}

class Group extends Block {
  constructor(node, data, section) {
    super(node, data, section);
    this.fold = node.querySelector(".symbols");
    // A finding's heading is a row of its own.
    this.heading = this.own ? "" : searchable(node.querySelector("h3").textContent);
    const layout = node.querySelector(".layout");
    this.layout = layout && new Layout(layout);
    // The symbols of a finding bear it out, and are not counted beside it.
    this.hasEvidence = Boolean(this.own) && !this.rows[0]?.message;
    if (!this.fold) return;
    this.opensAtFirst = this.fold.open;
    this.pager = new Pager(node.querySelector(".rows"), this.fold, PAGE_SYMBOLS, (row, mode) => drawItem(row, this, mode));
    this.fold.addEventListener("toggle", () => this.isDrawn !== this.fold.open && this.drawRows());
  }

  find(filter, facets) {
    this.findRows(filter, facets);
    if (!this.layout) return;
    // A member that no finding names is still on the page, so a search must not deny it.
    const isLeft = this.tally.total === 0 && filter.allows(this.own.facet);
    this.layout.find(isLeft ? filter.words : []);
    this.tally.counts.line += this.layout.found.length;
  }

  // `facets` counts, for each facet, the symbols and findings that have the words, whatever is chosen.
  findRows(filter, facets) {
    const isWhole = filter.words.length === 0 || filter.findsHeading(this.heading);
    const worded = isWhole ? this.rows : this.rows.filter((row) => filter.findsWords(row, this.heading));
    const hasOwn = Boolean(this.own) && (filter.findsWords(this.own) || (this.hasEvidence && worded.length > 0));
    const passes = (row) => filter.allows(row.facet);
    const listed = this.hasEvidence && hasOwn && worded.length === 0 ? this.rows : worded;
    this.found = filter.chosen.length ? listed.filter(passes) : listed;
    this.isOwnFound = hasOwn && passes(this.own);
    this.pager?.setRows(this.found);

    const count = (row) => {
      if (!facets.has(row.facet)) facets.set(row.facet, { symbol: 0, finding: 0 });
      facets.get(row.facet)[row.message ? "finding" : "symbol"]++;
    };
    this.tally = new Tally();
    if (hasOwn) count(this.own);
    if (this.isOwnFound) this.tally.counts[this.isFinding ? "finding" : "line"]++;
    if (this.hasEvidence) return;
    worded.forEach(count);
    const kind = this.rows[0].message ? "finding" : "symbol";
    this.tally.counts[kind] += this.found.length;
    for (const row of kind === "symbol" ? this.found : []) {
      this.tally.needs += needsOf(row.facet, filter.values.consumer);
    }
  }

  addressOf(row) {
    return addressOfRow(row, this);
  }

  draw(mode) {
    this.mode = mode;
    if (this.own && !this.isLinked) this.addLink();
    this.layout?.draw();
    if (!this.fold) return;
    show(this.fold, this.found.length > 0);
    const part = this.found.length < this.rows.length ? `${figure(this.found.length)} of ` : "";
    setText(this.fold.querySelector(".count"), part + countOf(this.rows.length, this.nouns));
    if (this.found.length) this.drawExample(this.found[0]);
    this.drawRows();
  }

  addLink() {
    this.isLinked = true;
    Object.assign(this.node.querySelector(".badge"), { href: this.addressOf(this.own), title: "Link to this" });
    if (!this.isFinding) return;
    const key = copyButton("key", () => this.own.keys[0]);
    key.className = "key";
    this.node.querySelector("h3").after(key);
  }

  drawExample(row) {
    const message = row.message?.join("");
    const text = message?.length <= EXAMPLE_LETTERS ? message : row.name;
    const name = text.length > EXAMPLE_LETTERS ? `${text.slice(0, EXAMPLE_LETTERS - 3)}...` : text;
    const example = this.fold.querySelector(".example");
    const lead = this.found.length > 1 ? ", such as " : ": ";
    if (example.textContent !== lead + name) example.replaceChildren(lead, element("code", "", name));
  }

  drawRows() {
    if (!this.mode) return;
    this.isDrawn = this.fold.open;
    this.copyAll?.remove();
    if (!this.isDrawn) return this.pager.clear();
    this.pager.draw(this.mode);
    const named = this.found.filter((row) => row.linkNames && !row.message);
    if (named.length < 2) return;
    const side = this.labels[0] === "old" ? "old " : "";
    const names = () => named.map((row) => row.linkNames[0]).join("\n");
    this.copyAll = element("div", "actions", copyButton(`${figure(named.length)} ${side}linker names`, names));
    this.fold.append(this.copyAll);
  }
}

// A table or a chart sums the report up, so on paper it is not cut to the length of the lists.
const asSummary = (mode) => ({ ...mode, printedRows: PRINTED_ROWS });

class Table extends Block {
  constructor(node, data, section) {
    super(node, data, section);
    // A grid of links leads to the rest of the page, so it stays whatever is searched for.
    this.isGuide = this.rows.some((row) => row.cells.some((cell) => cell.target));
    const drawRow = (row, { words }) => drawTableRow(row, this.columns, words);
    this.pager = new Pager(node.querySelector(".rows"), node, PAGE_LINES, drawRow);
  }

  get hasMatches() {
    return this.isGuide || super.hasMatches;
  }

  find(filter) {
    this.findLines(filter);
    this.pager.setRows(this.isGuide ? this.rows : this.found);
  }

  draw(mode) {
    this.pager.draw(asSummary(mode));
  }
}

class Bars extends Block {
  constructor(node, data, section) {
    super(node, data, section);
    const showRest = () => {
      const first = this.summary.length - 1;
      this.summary = this.rows;
      this.pager.setRows(this.rows);
      focusOn(this.pager.nodeOf(this.rows[first], this.pager.mode));
    };
    const drawRow = (row, { words }) => drawBar(row, this, words, showRest);
    this.pager = new Pager(node.querySelector(".rows"), node, PAGE_LINES, drawRow);
  }

  find(filter) {
    this.findLines(filter);
    this.pager.setRows(filter.isActive ? this.found : this.summary);
  }

  draw(mode) {
    this.pager.draw(asSummary(mode));
  }
}

// Notes, a checklist, a gauge, a tree or a picture. They are small, and whole in the page.
class Lines extends Block {
  constructor(node, data, section) {
    super(node, data, section);
    // A picture has each box twice: drawn, and in a list for where the drawing does not fit.
    const boxes = all("g", node);
    this.rows = all("li, pre > span, .gauge figcaption", node).map((line, position) => {
      const paths = searchable(line.textContent);
      const text = node.matches(".tree, .picture") ? paths.replace(FOLDER, "") : paths;
      return { nodes: [line, boxes[position] ?? []].flat(), text, paths };
    });
    const marked = node.querySelector("g.fail, g.warn");
    if (marked) {
      const frame = marked.closest("div");
      frame.scrollLeft = marked.getBoundingClientRect().right - frame.getBoundingClientRect().right + 16;
    }
  }

  find(filter) {
    this.findLines(filter);
  }

  draw() {
    const found = new Set(this.found);
    for (const row of this.rows) {
      for (const node of row.nodes) node.classList.toggle("passed-over", !found.has(row));
    }
  }
}

const BLOCKS = { group: Group, table: Table, bars: Bars, lines: Lines };

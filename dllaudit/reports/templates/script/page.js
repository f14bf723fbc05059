// Decides, for a filter, which sections and blocks are in view and which folds are open.

const GROUPS_IN_VIEW = 12;
const SECTIONS_IN_VIEW = 20;
const MORE_AT_A_TIME = 50;
// A filter opens lists until they have this many rows.
const OPENED_ROWS = 25;

// Shows the first of a long run of groups or sections, and a button for more.
class Run {
  constructor(parent, first, nouns, redraw) {
    Object.assign(this, { first, nouns, limit: first, usualLimit: first, members: [] });
    this.more = button("", () => {
      const next = this.members[this.limit];
      this.limit += MORE_AT_A_TIME;
      redraw();
      focusOn(next.node);
    });
    this.more.className = "more";
    this.more.hidden = true;
    parent.append(this.more);
  }

  include(member) {
    this.limit = Math.max(this.limit, this.members.indexOf(member) + 1);
  }

  // Returns those in view.
  layOut(everyone, isWhole) {
    const fits = isWhole || this.members.length <= Math.max(this.limit, 2 * this.first);
    const shown = new Set(fits ? this.members : this.members.slice(0, this.limit));
    for (const member of everyone) show(member.node, shown.has(member));
    const rest = this.members.length - shown.size;
    show(this.more, rest > 0);
    if (rest > 0) {
      const part = rest > MORE_AT_A_TIME ? `${MORE_AT_A_TIME} of the other ` : "the other ";
      setText(this.more, `Show ${part}${countOf(rest, this.nouns)}`);
    }
    return [...shown];
  }
}

class Section {
  constructor(node, nextData, page) {
    this.node = node;
    this.title = node.querySelector("h2").textContent.toLowerCase();
    this.blocks = all(".block", node).map((part) => {
      const data = nextData();
      return new BLOCKS[data.kind](part, data, this);
    });
    this.fold = node.matches("details") ? node : null;
    this.fold?.addEventListener("toggle", () => this.fold.open && !this.isDrawn && this.draw(page.mode));
    this.run = new Run(node, GROUPS_IN_VIEW, ["group", "groups"], () => this.draw(page.mode));
    this.caption = node.querySelector("h2").appendChild(element("span", "found"));
    // The run takes over from the fold that a reader with no script has.
    for (const rest of all(".rest", node)) rest.open = true;
  }

  find(filter, facets) {
    this.tally = new Tally();
    for (const block of this.blocks) {
      block.find(filter, facets);
      this.tally.add(block.tally);
    }
    this.run.members = filter.isActive ? this.blocks.filter((block) => block.hasMatches) : this.blocks;
  }

  // Opens the first lists until they have `room` rows, and returns the room that is left.
  openLists(room, staysOpen) {
    for (const [position, block] of this.run.members.entries()) {
      if (!block.fold) continue;
      const hasRoom = room > 0 && position < GROUPS_IN_VIEW;
      setOpen(block.fold, hasRoom || staysOpen(block));
      if (hasRoom) room -= Math.min(block.found.length, PAGE_SYMBOLS);
    }
    return room;
  }

  draw(mode) {
    setText(this.caption, mode.isFiltered ? ` ${this.tally.caption()}` : "");
    this.isDrawn = this.fold?.open ?? true;
    if (!this.isDrawn) return;
    for (const block of this.run.layOut(this.blocks, mode.isPrinting)) block.draw(mode);
  }
}

class Page {
  constructor(data) {
    const remaining = data.blocks.values();
    this.sections = all(".section").map((node) => new Section(node, () => remaining.next().value, this));
    this.blocks = this.sections.flatMap((section) => section.blocks);
    this.symbols = this.blocks.flatMap((block) => block.rows.filter((row) => row.lines));
    const layouts = this.blocks.flatMap((block) => block.layout ?? []);
    this.folded = [...this.sections, ...this.blocks, ...layouts].filter((part) => part.fold);
    this.run = new Run(document.querySelector("main"), SECTIONS_IN_VIEW, ["section", "sections"], () => this.draw());
    this.runs = [this.run, ...this.sections.map((section) => section.run)];
    this.filter = new Filter();
    this.printedRows = 0;
  }

  get mode() {
    const { printedRows, filter } = this;
    return { words: filter.words, isFiltered: filter.isActive, isPrinting: printedRows > 0, printedRows };
  }

  apply(filter) {
    if (!this.filter.isActive) this.rememberFolds();
    this.filter = filter;
    this.facets = new Map();
    this.tally = new Tally();
    for (const section of this.sections) {
      section.find(filter, this.facets);
      this.tally.add(section.tally);
    }
    this.run.members = this.sections.filter((section) => section.run.members.length > 0);
    if (filter.isActive) this.openMatches();
    else this.restoreFolds();
    this.draw();
  }

  draw() {
    const { mode } = this;
    for (const section of this.run.layOut(this.sections, mode.isPrinting)) section.draw(mode);
  }

  rememberFolds() {
    for (const part of this.folded) part.wasOpen = part.fold.open;
    for (const run of this.runs) run.usualLimit = run.limit;
  }

  restoreFolds() {
    for (const part of this.folded) setOpen(part.fold, part.wasOpen);
    for (const run of this.runs) run.limit = run.usualLimit;
  }

  // A list that the reader opened stays open.
  openMatches() {
    let room = OPENED_ROWS;
    for (const run of this.runs) run.limit = run.first;
    for (const section of this.run.members) {
      if (section.fold) setOpen(section.fold, true);
      room = section.openLists(room, (block) => block.wasOpen && !block.opensAtFirst);
    }
  }
}

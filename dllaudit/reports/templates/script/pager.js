// Shows a list of any length a page at a time, so that the page never holds more than it can draw.

// A signature takes several lines to lay out, and a row of a table one.
const PAGE_SYMBOLS = 25;
const PAGE_LINES = 50;

class Pager {
  // Rows go into `list`, and the controls to the end of `parent`.
  constructor(list, parent, size, drawRow) {
    Object.assign(this, { list, parent, size, drawRow, rows: [], page: 0, controls: null });
  }

  get pages() {
    return Math.ceil(this.rows.length / this.size);
  }

  setRows(rows) {
    this.rows = rows;
    this.page = 0;
  }

  clear() {
    if (this.list.firstChild) this.list.replaceChildren();
  }

  draw(mode) {
    this.mode = mode;
    const start = mode.isPrinting ? 0 : this.page * this.size;
    const shown = this.rows.slice(start, start + (mode.isPrinting ? mode.printedRows : this.size));
    this.list.replaceChildren(...shown.map((row) => this.drawRow(row, mode)));
    const isPartial = shown.length < this.rows.length;
    if (isPartial) this.updateControls(start, shown.length);
    if (this.controls) show(this.controls.node, isPartial);
  }

  // Turns to the page that has the row, and returns the row's element.
  nodeOf(row, mode) {
    const position = this.rows.indexOf(row);
    this.page = Math.floor(position / this.size);
    this.draw(mode);
    return this.list.children[position % this.size];
  }

  turnTo(page) {
    const before = this.page;
    this.page = Math.min(Math.max(page, 0), this.pages - 1);
    this.draw(this.mode);
    if (this.page !== before) scrollBackTo(this.parent);
  }

  updateControls(start, count) {
    this.controls ??= this.makeControls();
    const { place, number, previous, next, pages } = this.controls;
    const rest = this.mode.isPrinting ? ". Filter the report to print others" : "";
    setText(place, `Rows ${figure(start + 1)} to ${figure(start + count)} of ${figure(this.rows.length)}${rest}`);
    setText(pages, ` of ${figure(this.pages)}`);
    Object.assign(number, { max: this.pages, value: this.page + 1 });
    // Not `disabled`, which would drop the keyboard's focus.
    previous.setAttribute("aria-disabled", this.page === 0);
    next.setAttribute("aria-disabled", this.page === this.pages - 1);
  }

  makeControls() {
    const place = element("span", "place");
    const pages = element("span");
    const number = Object.assign(element("input"), { type: "number", min: 1 });
    const previous = button("Previous", () => this.turnTo(this.page - 1));
    const next = button("Next", () => this.turnTo(this.page + 1));
    number.addEventListener("change", () => this.turnTo(Math.trunc(number.value) - 1));
    for (const control of [previous, next]) {
      control.addEventListener("click", () => (byId("announcement").textContent = place.textContent));
    }
    const node = element("div", "pager", place, previous, element("label", "", "Page ", number, pages), next);
    this.parent.append(node);
    return { node, place, number, previous, next, pages };
  }
}

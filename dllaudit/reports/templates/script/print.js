// On paper nothing can be unfolded, so failures are printed open and whole, and what passes is not.

const PRINTED_ROWS = 2000;
const FEW_ROWS = 5;
const ROWS_OF_A_LIST = [Infinity, 500, 100, 20, 5, 1];

function followPrinting(page) {
  let wereOpen = null;

  function start() {
    if (wereOpen) return;
    wereOpen = page.folded.map((part) => part.fold.open);
    for (const section of page.sections) {
      if (section.fold) section.fold.open = isPrinted(section, page.filter);
    }
    const blocks = page.sections.filter((section) => section.fold?.open ?? true).flatMap((s) => s.run.members);
    for (const block of blocks) if (block.fold && (block.isPrinted || block.found.length <= FEW_ROWS)) block.fold.open = true;
    for (const { layout } of blocks) if (layout) layout.fold.open = true;
    const listed = blocks.filter((block) => block.fold?.open);
    const lengths = listed.map((block) => block.pager.rows.length);
    const fits = (most) => lengths.reduce((sum, length) => sum + Math.min(length, most), 0) <= PRINTED_ROWS;
    page.printedRows = ROWS_OF_A_LIST.find(fits) ?? 1;
    page.draw();
    const chosen = Object.values(page.filter.values).filter(Boolean).join(", ");
    byId("printed-filter").textContent = `Only what matches ${chosen}: ${page.tally.caption() || "nothing"}.`;
    show(byId("printed-filter"), page.filter.isActive);
  }

  function end() {
    if (!wereOpen) return;
    page.folded.forEach((part, position) => setOpen(part.fold, wereOpen[position]));
    wereOpen = null;
    page.printedRows = 0;
    page.draw();
    show(byId("printed-filter"), false);
  }

  addEventListener("beforeprint", start);
  addEventListener("afterprint", end);
  // Tools that make a PDF may only switch the medium.
  const paper = matchMedia("print");
  paper.addEventListener("change", () => (paper.matches ? start() : end()));
  if (paper.matches) start();
}

function isPrinted(section, filter) {
  const { tone } = section.node.dataset;
  if (tone === "pass") return filter.values.status === "ok";
  return tone !== "info" || section.fold.open;
}

// Finds what an address names, a section or a row by its key, and brings it into view.

// For each key the rows that have it. In a matrix, one key is in several sections.
const places = new Map();

function indexKeys(page) {
  for (const block of page.blocks.filter((block) => block instanceof Group)) {
    for (const row of [block.own ?? [], block.rows].flat()) {
      for (const key of keysOf(row)) {
        if (!places.has(key)) places.set(key, []);
        places.get(key).push({ section: block.section, block, row });
      }
    }
  }
}

function addressOfRow(row, block) {
  const [key] = keysOf(row);
  const isFirst = places.get(key)[0].section === block.section;
  return addressOf({ at: key, in: isFirst ? "" : block.section.node.id });
}

function placeOf(page, view) {
  const section = page.sections.find((section) => section.node.id === view.at);
  if (section) return { section };
  const found = places.get(view.at) ?? [];
  return found.find((place) => place.section.node.id === view.in) ?? found[0];
}

function passesFilter({ section, block, row }) {
  if (!block) return section.run.members.length > 0;
  return row === block.own ? block.isOwnFound : block.found.includes(row);
}

function reveal(page, { section, block, row }) {
  page.run.include(section);
  if (section.fold) section.fold.open = true;
  if (block) section.run.include(block);
  // Whoever follows a cell of a matrix wants to see what is broken there.
  else if (section.node.matches(".cell")) section.openLists(OPENED_ROWS, (other) => other.fold.open);
  const isListed = block && row !== block.own;
  if (isListed) block.fold.open = true;
  page.draw();
  const node = isListed ? block.pager.nodeOf(row, page.mode) : (block ?? section).node;
  node.classList.add("target");
  focusOn(node, { preventScroll: true });
  scrollToStart(node);
}

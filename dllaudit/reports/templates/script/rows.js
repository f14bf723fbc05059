// Draws one row: a symbol, a finding, a line of a table or a bar.

const MARKS = ["del", "ins"];
const SIDES = { needs: "needed", has: "exported" };

// The text, with what the search found in it marked.
function highlighted(text, words) {
  const lowered = text.toLowerCase();
  const nodes = [];
  let done = 0;
  while (lowered.length === text.length) {
    const hits = words.map((word) => [lowered.indexOf(word, done), word.length]).filter(([at]) => at >= 0);
    if (hits.length === 0) break;
    const [at, length] = hits.sort((a, b) => a[0] - b[0])[0];
    nodes.push(text.slice(done, at), element("mark", "", text.slice(at, at + length)));
    done = at + length;
  }
  return [...nodes, text.slice(done)];
}

// Every second run goes into `tag`.
function drawRuns(runs, tag, words) {
  // One or two letters are everywhere, and marking them all helps no one.
  const telling = words.filter((word) => word.length > 2);
  return runs.flatMap((text, position) => {
    const nodes = highlighted(text, telling);
    return position % 2 ? element(tag, "", ...nodes) : nodes;
  });
}

// Whole on paper, and where shortening would cut what was searched for.
function linesToShow(row, { words, isPrinting }) {
  if (!row.short || isPrinting) return row.lines;
  const [short, whole] = [row.short, row.lines].map((lines) => lines.flat().join("").toLowerCase());
  return words.some((word) => whole.includes(word) && !short.includes(word)) ? row.lines : row.short;
}

function drawLines(lines, labels, words) {
  return lines.map((runs, side) => {
    const label = lines.length > 1 ? [element("span", "label", labels[side]), " "] : [];
    return element("p", "line", ...label, element("code", "", ...drawRuns(runs, MARKS[side], words)));
  });
}

function drawOwners(facet) {
  const named = (word, names) => (names.length ? [`${word} `, element("b", "", names.join(", ")), " "] : []);
  return [...named("in", facet.dll), ...named("for", facet.consumer)];
}

function drawItem(row, group, mode) {
  const item = element("li", "");
  const facts = element("p", "note");
  if (row.message) {
    item.append(element("p", "", ...drawRuns(row.message, "code", mode.words)));
    facts.append(element("code", "cause", ...row.facet.status), " ");
  } else {
    item.append(...drawLines(linesToShow(row, mode), group.labels, mode.words));
  }
  // A finding's own heading says where its symbols are.
  if (row.message || !group.own) facts.append(...drawOwners(row.facet));
  for (const note of row.notes ?? []) facts.append(element("span", "", ...drawRuns(note, "code", mode.words)), " ");
  item.append(facts);
  if (!mode.isPrinting) item.append(drawDetails(row, group));
  return item;
}

// A button, as a page of `details` elements is slow to lay out.
function drawDetails(row, group) {
  let details = null;
  const opener = button("Details", () => {
    if (details) show(details, details.hidden);
    else opener.after((details = element("div", "details", ...detailsOf(row, group))));
    opener.setAttribute("aria-expanded", !details.hidden);
  });
  opener.className = "opener";
  opener.setAttribute("aria-expanded", false);
  opener.setAttribute("aria-label", `Details of ${row.name}`);
  return opener;
}

function detailsOf(row, group) {
  const names = row.linkNames ?? [];
  const sided = (what, side) => `${SIDES[group.labels[side]] ?? group.labels[side]} ${what}`;
  const nameOf = (position) => {
    if (names.length === 1) return "linker name";
    const isContrast = names.length === 2 && row.lines?.length === 2;
    return isContrast ? sided("linker name", position) : `linker name ${position + 1}`;
  };
  const signatures = (row.lines ?? []).map((runs, side) =>
    copyButton(row.lines.length > 1 ? sided("signature", side) : "signature", () => runs.join("")),
  );
  const address = group.addressOf(row);
  return [
    ...(row.short ? drawLines(row.lines, group.labels, []) : []),
    ...names.map((name) => element("samp", "", name)),
    element(
      "div",
      "actions",
      ...names.map((name, position) => copyButton(nameOf(position), () => name)),
      ...signatures,
      ...(row.message ? [copyButton("key", () => row.keys[0])] : []),
      copyButton("link", () => location.href.split("#")[0] + address),
      link(address, "Link to this"),
    ),
  ];
}

function drawTableRow(row, columns, words) {
  const cells = row.cells.map((cell, position) => {
    let content = drawRuns([cell.text], "", words);
    if (cell.target) content = [link(`#${cell.target}`, ...content)];
    else if (cell.isCode) content = [element("code", "", ...content)];
    const classes = [cell.needsOtherDll ? "elsewhere" : cell.tone, cell.isNumber && "number", cell.isCode && "code"];
    const node = element("td", classes.filter(Boolean).join(" "), ...content);
    node.dataset.column = columns[position];
    return node;
  });
  return element("tr", "", ...cells);
}

function drawBar(row, chart, words, showRest) {
  const share = (whole) => `${((100 * row.size) / Math.max(whole, 1)).toFixed(1)}%`;
  const name = row.isRest ? button(row.label, showRest) : element("code", "", ...drawRuns([row.label], "", words));
  const label = element("th", "", name);
  label.scope = "row";
  const bar = element("div");
  bar.style.width = share(chart.rows[0].size);
  const numbers = [figure(row.size), share(chart.total)].map((text) => element("td", "number", text));
  return element("tr", "", label, element("td", "", row.isRest ? "" : bar), ...numbers);
}

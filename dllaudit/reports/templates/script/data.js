// Unpacks the rows that html.py wrote, and gives each the text that a search looks at.

async function loadData() {
  const packed = atob(byId("data").content.textContent);
  const bytes = new Uint8Array(packed.length);
  for (let at = 0; at < packed.length; at++) bytes[at] = packed.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const data = await new Response(stream).json();
  for (const facet of data.facets) {
    facet.words = [...facet.dll, ...facet.consumer, ...facet.cause].map((name) => name.toLowerCase());
  }
  for (const block of data.blocks) {
    for (const row of [block.own ?? [], block.rows ?? []].flat()) {
      row.facet = data.facets[row.facet];
      row.text = searchable(searchedParts(row).join("\n"));
    }
  }
  return data;
}

function searchedParts(row) {
  if (row.cells) {
    row.paths = row.cells.filter((cell) => cell.isPath).map((cell) => cell.text).join("\n").toLowerCase();
    return row.cells.map((cell) => (cell.isPath ? cell.text.replace(/[^,]*[\\/]/g, " ") : cell.text));
  }
  if (row.label !== undefined) return [row.label];
  const names = [...(row.linkNames ?? []), ...(row.keywords ?? [])];
  if (row.message) return [row.message.join(""), ...row.facet.status, ...names];
  return [...row.lines.map((runs) => runs.join("")), ...names];
}

// A symbol that is no result has no key in the JSON, so its DLL and linker name stand for one.
function keysOf(row) {
  return row.keys ?? [[...row.facet.dll, row.linkNames?.[0] ?? row.name].join("|")];
}

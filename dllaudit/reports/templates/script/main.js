// Joins the parts. The address holds the view, so that a reload, Back or a copied link gives the same.

const data = await loadData();
const page = new Page(data);
indexKeys(page);
const tools = new Tools(page, data.facets, (values, isTyping) => {
  showView(values);
  writeAddress(values, !isTyping);
  scrollBackTo(document.querySelector("main"));
});

function showView(view) {
  document.querySelector(".target")?.classList.remove("target");
  let filter = new Filter(view, page.symbols);
  if (!page.tally || filter.signature !== page.filter.signature) page.apply(filter);
  const place = view.at && placeOf(page, view);
  if (place && !passesFilter(place)) {
    filter = new Filter();
    page.apply(filter);
  }
  tools.update(filter.values);
  if (place) reveal(page, place);
  else if (view.at) setText(byId("shown"), `This report has no ${view.at}`);
}

// The table of contents keeps the filter. Any other link leads to all of its target.
document.querySelector("nav")?.addEventListener("click", (event) => {
  const entry = event.target.closest("a");
  if (!entry || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const view = { ...page.filter.values, at: entry.getAttribute("href").slice(1) };
  writeAddress(view, true);
  showView(view);
});

addEventListener("popstate", () => showView(readAddress()));
document.body.classList.add("live");
showView(readAddress());
followPrinting(page);

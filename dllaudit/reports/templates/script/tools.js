// The search box, the choices beside it and the table of contents, which all follow the filter.

function bySeverity(counts) {
  if (!counts.error && !counts.warning) return figure(counts.other ?? 0);
  const kinds = Object.keys(counts).filter((kind) => counts[kind]);
  return kinds.map((kind) => countOf(counts[kind], [kind, `${kind}s`])).join(", ");
}

class Tools {
  // `onChange` gets the fields' values, and whether they only go on from the last keystroke.
  constructor(page, facets, onChange) {
    this.page = page;
    this.form = byId("tools");
    this.fields = this.form.elements;
    for (const name of FACETS) {
      const values = [...new Set(facets.flatMap((facet) => facet[name]))].sort(new Intl.Collator("en").compare);
      for (const value of values) this.fields[name].add(new Option(value, value));
    }
    const sections = new Map(page.sections.map((section) => [`#${section.node.id}`, section]));
    this.entries = all("nav a").map((node) => ({
      node: node.parentElement,
      section: sections.get(node.getAttribute("href")),
      count: node.appendChild(element("span", "found")),
    }));

    this.form.addEventListener("submit", (event) => event.preventDefault());
    this.form.addEventListener("input", (event) => {
      const values = Object.fromEntries(FIELDS.map((name) => [name, this.fields[name].value]));
      onChange(values, event.target.name === "q" && Boolean(values.q && page.filter.values.q));
    });
    byId("clear").addEventListener("click", () => {
      onChange({}, false);
      this.fields.q.focus();
    });
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input")) return;
      event.preventDefault();
      this.fields.q.focus();
    });
    this.form.hidden = false;
    new ResizeObserver(measureTools).observe(this.form);
  }

  update(values) {
    const { filter, tally } = this.page;
    if (this.fields.q.value !== values.q) this.fields.q.value = values.q;
    for (const name of FACETS) this.updateChoice(name);
    const caption = filter.isActive ? tally.caption() || "Nothing matches" : tally.caption(["symbol", "finding"]);
    setText(byId("shown"), caption);
    show(byId("clear"), filter.isActive);
    for (const { node, section, count } of this.entries) {
      show(node, section.run.members.length > 0);
      setText(count, filter.isActive ? ` ${figure(section.tally.total)}` : "");
    }
  }

  // Each option says what choosing it would leave. It counts as the headline does, where a symbol
  // that two consumers miss is two errors.
  updateChoice(name) {
    const { filter, facets } = this.page;
    const select = this.fields[name];
    const chosen = filter.values[name];
    // An address may come from a report on another build.
    if (![...select.options].some((option) => option.value === chosen)) select.add(new Option(chosen, chosen));
    const counts = new Map();
    for (const [facet, { symbol, finding }] of facets) {
      if (!filter.allows(facet, name)) continue;
      const [severity = "other"] = facet.severity;
      for (const value of facet[name]) {
        if (!counts.has(value)) counts.set(value, { error: 0, warning: 0, other: 0 });
        const needs = needsOf(facet, name === "consumer" ? value : filter.values.consumer);
        counts.get(value)[severity] += finding + symbol * needs;
      }
    }
    for (const option of [...select.options].slice(1)) {
      const found = counts.get(option.value) ?? {};
      const caption = name === "severity" ? figure(found[option.value] ?? 0) : bySeverity(found);
      setText(option, `${option.value} (${caption})`);
    }
    select.value = chosen;
    select.classList.toggle("chosen", Boolean(chosen));
    show(select, select.options.length > 1);
  }
}

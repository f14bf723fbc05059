"use strict";
(() => {
  const all = (selector, root = document) => Array.from(root.querySelectorAll(selector));
  // Opening more symbols than this at once would make typing slow.
  const MOST_OPENED = 300;

  function reveal() {
    const target = document.getElementById(location.hash.slice(1));
    for (let node = target; node; node = node.parentElement) {
      node.hidden = false;
      if (node.tagName === "DETAILS") node.open = true;
    }
    if (target) target.scrollIntoView();
  }

  async function copy(name, button) {
    try {
      await navigator.clipboard.writeText(name.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(name);
      button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
    }
  }

  // Buttons are made when a symbol is opened: a report can hold 20,000 symbols.
  function addActions(details) {
    if (!details.open || !details.parentElement.matches("li") || details.querySelector(".actions")) return;
    const names = all("samp", details);
    const actions = Object.assign(document.createElement("div"), { className: "actions" });
    names.forEach((name, position) => {
      const which = names.length === 2 ? ["first ", "second "][position] : "";
      const button = document.createElement("button");
      button.textContent = `Copy ${which}linker name`;
      button.addEventListener("click", () => copy(name, button));
      actions.append(button);
    });
    const href = `#${details.parentElement.id}`;
    actions.append(Object.assign(document.createElement("a"), { href, textContent: "Link to this" }));
    details.append(actions);
  }

  let groups;
  const hide = (node, hidden) => { if (node.hidden !== hidden) node.hidden = hidden; };

  function filter() {
    groups ??= all(".group").map((node) => ({
      node,
      list: node.querySelector(".symbols"),
      wasOpen: node.querySelector(".symbols")?.open,
      text: all("h3, .facts", node).map((part) => part.textContent).join(" ").toLowerCase(),
      items: all("li", node).map((item) => [item, item.textContent.toLowerCase()]),
    }));
    const words = document.getElementById("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const off = new Set(all("#tools input[type=checkbox]:not(:checked)").map((box) => box.value));
    let total = 0;
    for (const group of groups) {
      const rest = words.filter((word) => !group.text.includes(word));
      let found = group.items.length === 0 && rest.length === 0 ? 1 : 0;
      for (const [item, text] of group.items) {
        const matches = rest.every((word) => text.includes(word));
        hide(item, !matches);
        found += matches;
      }
      if (off.has(group.node.dataset.status)) found = 0;
      hide(group.node, found === 0);
      total += found;
      if (group.list) group.list.open = words.length ? found > 0 && total <= MOST_OPENED : group.wasOpen;
      for (const folded of [group.node.closest(".rest"), group.node.closest("details.section")]) {
        if (folded && found && words.length) folded.open = true;
      }
    }
    for (const section of [...all(".rest"), ...all(".section")]) {
      const blocks = all(":scope > :not(h2, summary)", section);
      hide(section, blocks.every((block) => block.hidden));
    }
    const summary = `${total.toLocaleString("en")} ${total === 1 ? "match" : "matches"}`;
    document.getElementById("shown").textContent = words.length || off.size ? summary : "";
  }

  const tools = document.getElementById("tools");
  if (tools) {
    let timer;
    tools.hidden = false;
    tools.addEventListener("submit", (event) => event.preventDefault());
    tools.addEventListener("input", () => { clearTimeout(timer); timer = setTimeout(filter, 120); });
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target.matches("input[type=search]")) return;
      event.preventDefault();
      document.getElementById("search").focus();
    });
  }
  document.addEventListener("toggle", (event) => addActions(event.target), true);
  addEventListener("hashchange", reveal);
  addEventListener("beforeprint", () => {
    for (const details of all("details.section, .rest, .symbols")) {
      if (details.querySelectorAll("li").length <= MOST_OPENED) details.open = true;
    }
  });
  reveal();
})();

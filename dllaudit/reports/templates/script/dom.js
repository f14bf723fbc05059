// Small helpers. Text reaches the page only as text nodes, so a name can never become markup.

const all = (selector, root = document) => Array.from(root.querySelectorAll(selector));
const byId = (id) => document.getElementById(id);

const numbers = new Intl.NumberFormat("en");
const figure = (number) => numbers.format(number);
const countOf = (number, [one, several]) => `${figure(number)} ${number === 1 ? one : several}`;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function button(label, onClick) {
  const node = element("button", "", label);
  node.type = "button";
  node.addEventListener("click", onClick);
  return node;
}

function link(href, ...children) {
  return Object.assign(element("a", "", ...children), { href });
}

// Setting a property to the value that it has still costs a layout.
function show(node, isShown) {
  if (node.hidden === isShown) node.hidden = !isShown;
}

function setOpen(fold, isOpen) {
  if (fold.open !== isOpen) fold.open = isOpen;
}

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// The bar of tools stays on top, and is as high as its fields wrap.
function measureTools() {
  const tools = byId("tools");
  const height = getComputedStyle(tools).position === "sticky" ? tools.offsetHeight : 0;
  const style = document.documentElement.style;
  if (style.getPropertyValue("--tools") !== `${height}px`) style.setProperty("--tools", `${height}px`);
  return height;
}

function scrollToStart(node) {
  measureTools();
  node.scrollIntoView();
}

// Scrolls only if the reader is past the node's start.
function scrollBackTo(node) {
  if (scrollY > 0 && node.getBoundingClientRect().top < measureTools()) scrollToStart(node);
}

function focusOn(node, options) {
  node.tabIndex = -1;
  node.focus(options);
}

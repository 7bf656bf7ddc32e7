"use strict";
// Every string reaches the page as a text node or an attribute, never as markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child != null && child !== false) node.append(child);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// A case's name has no spaces, so it is told where it may wrap.
const wrapping = (text) => text.split(/(?<=\S\(|,|[a-z]\.)/).map((part, index) => [index > 0 && html("wbr", {}), part]);

const state = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const address = (values) => "#" + new URLSearchParams(Object.entries(values).filter(([, value]) => value != null));
const link = (values, ...children) => html("a", { href: address({ machine: state().machine, ...values }) }, children);

function chooser(label, name, values, chosen, describe = String) {
  const change = (event) => (location.hash = address({ ...state(), [name]: event.target.value }));
  const options = values.map((value) => html("option", { value, selected: value === chosen && "" }, describe(value)));
  return html("label", {}, label + " ", html("select", { id: "choose-" + name, change }, options));
}

function table(label, headers, rows) {
  const head = html("thead", {}, html("tr", {}, headers.map((header) => html("th", { scope: "col" }, header))));
  const body = html("tbody", {}, rows.map(([first, ...rest]) => html("tr", {}, html("th", { scope: "row" }, first), rest)));
  return html("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": label }, html("table", {}, head, body));
}

// The contents are built when it is first opened, which keeps a long history quick to load.
function folded(summary, contents) {
  const toggle = ({ target }) => target.children.length === 1 && target.append(contents());
  return html("details", { toggle }, html("summary", {}, summary));
}

function median(values = []) {
  const sorted = [...values].sort((a, b) => a - b);
  return sorted.length ? (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2 : null;
}
const short = (value) => String(value >= 10 ? Math.round(value) : Number(value.toPrecision(2)));
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function amount(value, metric) {
  if (metric === "memory") return short(value / 1e6) + " MB";
  return value >= 1 ? short(value) + " s" : value >= 1e-3 ? short(value * 1e3) + " ms" : short(value * 1e6) + " µs";
}

const METRICS = { run: "time per call", first_call: "first call", memory: "peak memory" };
const OUTCOMES = {
  crash: "✖ crash", hang: "‖ hang", "wrong-result": "≠ wrong", error: "! error", timeout: "… timeout",
  "silent-exit": "○ silent exit", unsupported: "n/a",
};

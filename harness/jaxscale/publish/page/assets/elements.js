"use strict";
// Every string reaches the page as a text node or an attribute, never as markup.

const { machines, atlas, method } = JSON.parse(document.getElementById("data").textContent);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child != null && child !== false) node.append(child);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const soft = (...children) => html("p", { class: "soft" }, children);
const tag = (style, text) => html("span", { class: "tag " + style }, text);
const section = (title, ...children) => html("section", {}, html("h2", {}, title), children);
const joined = (items, separator = ", ") => items.map((item, index) => [index > 0 && separator, item]);

// A case's name has no spaces, so it is told where it may wrap.
const wrapping = (text) => text.split(/(?<=\S\(|,|[a-z]\.(?=.{24}))/).map((part, index) => [index > 0 && html("wbr", {}), part]);

function commandBox(command, code = html("code", {}, command)) {
  const click = ({ target }) => {
    // A page that is served without TLS has no clipboard, but the selection is then ready to copy.
    getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(command).then(() => (target.textContent = "Copied"));
  };
  return html("div", { class: "command" }, code, html("button", { click, "aria-live": "polite" }, "Copy"));
}

const codeBox = (text) => commandBox(text + "\n", html("pre", { tabindex: 0 }, text));
const DIFF_STYLES = { "+": "added", "-": "removed" };
const diffBox = (diff) => commandBox(diff, html("pre", { tabindex: 0 },
  diff.split(/(?<=\n)/).map((line) => html("span", { class: !/^(--- a|\+\+\+ b)/.test(line) && DIFF_STYLES[line[0]] }, line))));

const detailList = (details) => html("dl", {}, details.map(([label, text]) => [
  html("dt", {}, label),
  html("dd", { class: label }, label === "notes" && text.startsWith("https://") ? html("a", { href: text }, "release notes") : text),
]));

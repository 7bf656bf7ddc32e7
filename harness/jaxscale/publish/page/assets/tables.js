// A table that can be searched and sorted. Both are kept in the address, under the table's id.

// `order` stands in for the text when its column is sorted.
const td = (children, order, attributes = {}) => html("td", { "data-order": order, ...attributes }, children);

// A cell may stand for more than it shows.
const findableIn = (line) => [line.textContent, ...[...line.cells].map((cell) => cell.dataset.find)].join("\n").toLowerCase();

const collator = new Intl.Collator("en", { numeric: true });

// Numbers come before text, whichever way a column is sorted.
function compareCells(one, other, direction) {
  const [a, b] = [one, other].map((cell) => Number(cell.dataset.order ?? NaN));
  if (Number.isNaN(a) !== Number.isNaN(b)) return Number.isNaN(a) ? 1 : -1;
  return direction * (Number.isNaN(a) ? collator.compare(one.textContent, other.textContent) : a - b);
}

// Each row is its heading's content, and then its cells. `newestLast` starts it scrolled to the last column.
function table(id, label, headers, rows, { style = "", newestLast = false } = {}) {
  const lines = rows.map(([first, ...rest]) => html("tr", {}, html("th", { scope: "row" }, first), rest));
  const [body, tally] = [html("tbody", {}), html("span", { class: "soft", "aria-live": "polite" })];
  const heads = headers.map((header, index) => {
    const click = () => arrange({ [id + "-sort"]: state()[id + "-sort"] === String(index + 1) ? -index - 1 : index + 1 });
    return html("th", { scope: "col" }, html("button", { click }, html("span", {}, header)));
  });

  function arrange(values) {
    if (values) refine(values);
    const words = (state()[id + "-find"] ?? "").toLowerCase().split(/\s+/).filter(Boolean);
    const sort = Number(state()[id + "-sort"]);
    const [column, direction] = [Math.abs(sort) - 1, Math.sign(sort)];
    const shown = lines.filter((line) => words.every((word) => findableIn(line).includes(word)));
    if (heads[column]) shown.sort((a, b) => compareCells(a.cells[column], b.cells[column], direction));
    heads.forEach((head, index) =>
      head.setAttribute("aria-sort", index !== column ? "none" : direction > 0 ? "ascending" : "descending"));
    body.replaceChildren(...shown);
    tally.textContent = words.length ? `${shown.length} of ${counted(lines.length, "row")}` : counted(lines.length, "row");
  }
  arrange();

  const input = ({ target }) => arrange({ [id + "-find"]: target.value });
  const search = html("input", { type: "search", placeholder: "Search", "aria-label": `Search ${label}`, value: state()[id + "-find"], input });
  return html("div", { class: "table " + style },
    html("p", {}, search, tally),
    html("div", { class: "scroll", "data-newest-last": newestLast, tabindex: 0, role: "region", "aria-label": label },
      html("table", {}, html("thead", {}, html("tr", {}, heads)), body)));
}

const legend = (entries) => soft(entries.map(([style, text]) => [tag(style, text), " "]));

// A log-scale chart of single launches, with a line through their medians.
// Each column is {label, cell, fair}, where fair is the fair-share time if there is one.
function chart(title, columns, metric) {
  const values = columns.flatMap(({ cell, fair }) => [...(cell?.[metric] ?? []), ...(fair ? [fair] : [])]);
  if (!values.length) return html("section", {}, html("h2", {}, title), html("p", {}, "Nothing was timed."));
  const [width, height, left, bottom] = [480, 270, 62, 58];
  const [low, high] = [Math.log10(Math.min(...values)) - 0.2, Math.log10(Math.max(...values)) + 0.2];
  const x = (index) => left + ((index + 0.5) * (width - left)) / columns.length;
  const y = (value) => 8 + ((high - Math.log10(value)) / (high - low)) * (height - bottom - 8);

  const ticks = [];
  for (let power = Math.floor(low); power <= high; power++)
    for (const step of high - low > 2.5 ? [1] : [1, 2, 5])
      if (Math.log10(step) + power >= low && Math.log10(step) + power <= high) ticks.push(step * 10 ** power);
  const line = (name, valueOf) => {
    const points = columns.map((column, index) => valueOf(column) && `${x(index)},${y(valueOf(column))}`);
    return svg("polyline", { class: name, points: points.filter(Boolean).join(" ") });
  };
  const every = Math.ceil(columns.length / 16);
  const slanted = columns.length > 6;
  const marks = columns.map(({ label, cell }, index) => [
    (cell?.[metric] ?? []).map((value, launch) =>
      svg("circle", { cx: x(index) + ((launch % 5) - 2) * Math.min(2.5, 40 / columns.length), cy: y(value), r: 3 },
        svg("title", {}, `${label}: ${amount(value, metric)}`))),
    cell?.failures && svg("text", { class: "failed", x: x(index), y: height - bottom - 4, "text-anchor": "middle" },
      OUTCOMES[cell.outcome][0], svg("title", {}, `${label}: ${cell.outcome}`)),
    index % every === 0 && svg("text", {
      transform: `translate(${x(index)},${height - bottom + 18}) rotate(${slanted ? -45 : 0})`,
      "text-anchor": slanted ? "end" : "middle",
    }, label),
  ]);
  const axis = ticks.map((tick) => [
    svg("line", { class: "rule", x1: left, x2: width, y1: y(tick), y2: y(tick) }),
    svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, amount(tick, metric)),
  ]);
  const hasFair = columns.some(({ fair }) => fair);
  return html("section", {},
    html("h2", {}, title),
    svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
      axis, hasFair && line("fair", ({ fair }) => fair), line("median", ({ cell }) => median(cell?.[metric])), marks),
    html("p", { class: "soft" }, "Dots are launches; the line joins their medians." + (hasFair ? " Dashed: fair share." : "")));
}

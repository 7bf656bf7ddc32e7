// What every chart shares: its box, its axes, and what a point tells when the pointer is on it. D3 draws them.

const MARGIN = { left: 56, right: 24, top: 8, bottom: 30 };
const colour = (name) => `var(--${name})`;
const keys = (entries) => soft(entries.map(([name, text]) => html("span", { class: "key", style: `color: ${colour(name)}` }, text)));

// `draw` gets the empty drawing and its width, once the box is on the page and whenever its width changes.
function chart(label, height, draw) {
  const tip = html("div", { class: "tip" });
  const box = html("div", { class: "chart", role: "img", "aria-label": label, style: `height: ${height}px` }, tip);
  const svg = d3.select(box).append("svg").attr({ width: "100%", height });
  // A shape's datum may have lines that it `tells`, and an `address` that it leads to.
  const pointed = () => (d3.event.target === svg.node() ? null : d3.select(d3.event.target).datum());
  svg.on("mousemove", () => {
    const [x, y] = d3.mouse(box);
    tip.textContent = pointed()?.tells?.filter(Boolean).join("\n") ?? "";
    d3.select(tip).style({ left: `${Math.max(0, Math.min(x + 12, box.clientWidth - tip.offsetWidth))}px`, top: `${y + 14}px` });
  });
  svg.on("mouseleave", () => (tip.textContent = ""));
  svg.on("click", () => pointed()?.address && (location.hash = pointed().address));
  new ResizeObserver(() => box.isConnected && draw(svg.text(""), box.clientWidth)).observe(box);
  return box;
}

const shapes = (svg, shape, style, data) => svg.append("g").attr("class", style).selectAll(shape).data(data).enter().append(shape);

function drawAxis(svg, side, [x, y], axis) {
  svg.append("g").attr({ class: "axis " + side, transform: `translate(${x},${y})` }).call(axis.orient(side).outerTickSize(0));
}

// A log scale with at most so many ticks, each with its unit, and room above for the marks of failures.
function amountScale(svg, width, [top, bottom], values, metric, mostTicks) {
  const scale = d3.scale.log().range([bottom, top]);
  const [least, most] = d3.extent(values.filter(Boolean), Math.log10);
  if (least == null) return scale;
  const padding = Math.max(0.12 * (most - least), 0.4 - (most - least) / 2);
  const all = scale.domain([10 ** (least - padding), 10 ** (most + 1.6 * padding)]).ticks();
  const choices = [/^[125]/, /^[13]/, /^1/, /^1e.\d*[02468]$/, /^1e.[0369]$/].map((digits) => all.filter((tick) => digits.test(tick.toExponential(0))));
  const ticks = choices.find((choice) => choice.length <= mostTicks) ?? choices.at(-1);
  const axis = d3.svg.axis().scale(scale).tickValues(ticks).tickFormat((tick) => amount(tick, metric));
  drawAxis(svg, "left", [MARGIN.left, 0], axis.innerTickSize(MARGIN.left + MARGIN.right - width));
  return scale;
}

// From the index of a value to its place. As many are labelled as there is room for, and always the newest.
function trackScale(svg, width, height, track, [first, last]) {
  const valueAt = (at) => track.numbers?.[at] ?? at;
  const scale = (track.numbers ? d3.scale.log() : d3.scale.linear()).domain([first, last].map(valueAt));
  scale.range([MARGIN.left + 12, width - MARGIN.right - 12]);
  const every = Math.ceil((last - first + 1) / Math.max(2, Math.floor(width / 75)));
  const labelled = d3.range(last, first - 1, -every).reverse();
  const axis = d3.svg.axis().scale(scale).tickValues(labelled.map(valueAt)).tickFormat((_, index) => track.values[labelled[index]]);
  drawAxis(svg, "bottom", [0, height - MARGIN.bottom], axis);
  return (at) => scale(valueAt(at));
}

// Each line is a list of spots, and breaks at one without a `value`. Long lines have dots only where they break.
function drawLines(svg, style, lines, x, y) {
  const path = d3.svg.line().x(({ at }) => x(at)).y(({ value }) => y(value)).defined(({ value }) => value);
  const areShort = lines.every((line) => line.length <= 12);
  const dots = lines.flatMap((line) => line.map((spot, index) =>
    ({ ...spot, isShown: areShort || !(line[index - 1]?.value || line[index + 1]?.value) })));
  shapes(svg, "path", "lines " + style, lines).attr("d", path);
  drawDots(svg, "dots " + style, dots, x, y).classed("unseen", ({ isShown }) => !isShown);
}

const drawDots = (svg, style, spots, x, y) =>
  shapes(svg, "circle", style, spots.filter(({ value }) => value)).attr({ cx: ({ at }) => x(at), cy: ({ value }) => y(value) });

// The pictures of an explanation: the differential profile, and the ranks' timelines.

// Each row has a label above its bars. A bar has `start` and `end` along the axis, and a `lane` within its row.
function barChart(label, metric, rows, lanes) {
  const rowHeight = 22 + 12 * lanes;
  const bars = rows.flatMap((row, index) => row.bars.map((bar) => ({ ...bar, top: index * rowHeight + 18 + 12 * bar.lane })));
  return chart(label, rows.length * rowHeight + MARGIN.bottom, (svg, width) => {
    const x = d3.scale.linear().domain([0, d3.max(bars, ({ end }) => end)]).range([8, width - MARGIN.right]);
    const axis = d3.svg.axis().scale(x).ticks(width / 140).tickFormat((tick) => (tick ? amount(tick, metric) : "0"));
    drawAxis(svg, "bottom", [0, rows.length * rowHeight], axis);
    shapes(svg, "text", "labels", rows).attr({ x: x(0), y: (_, index) => index * rowHeight + 14 }).text((row) => row.label);
    shapes(svg, "rect", "bars", bars).attr({
      x: ({ start }) => x(start), width: ({ start, end }) => x(end) - x(start), y: ({ top }) => top, height: 11, fill: (bar) => colour(bar.colour),
    });
  });
}

function profileChart(places) {
  const [metric, unit] = places[0].after_s == null ? ["memory", "bytes"] : ["run", "s"];
  const sides = [["before", "line", "■ baseline"], ["after", "worse-mark", "■ this case"]]
    .filter(([side]) => places.some((place) => place[`${side}_${unit}`] != null));
  const rows = places.map((place) => {
    const amounts = sides.map(([side]) => place[`${side}_${unit}`] ?? 0);
    const change = amounts.map((value) => amount(value, metric)).join(" → ");
    const tells = [`${place.file}:${place.line} in ${place.function}: ${place.op}`, change];
    return {
      label: `${place.file.split("/").at(-1)}:${place.line} ${place.op.slice(0, 28)}: ${change}`,
      bars: amounts.map((end, lane) => ({ start: 0, end, lane, colour: sides[lane][1], tells })),
    };
  });
  return section(sides.length > 1 ? "Where it changed" : "Where it goes",
    keys(sides.map((side) => side.slice(1))), barChart("The profile, line by line", metric, rows, sides.length));
}

const DOING = { JAX: "link", BLAS: "worse-mark", MPI: "blowup-mark", compiling: "better-mark", Python: "line" };

function timelineChart(spans) {
  const rows = [...Map.groupBy(spans, (span) => span.rank)].map(([rank, own]) => ({
    label: `rank ${rank}`,
    bars: own.map(({ start_s: start, end_s: end, doing }) =>
      ({ start, end, lane: 0, colour: DOING[doing], tells: [`rank ${rank}: ${doing} for ${amount(end - start, "run")}`] })),
  }));
  return section("What each rank was doing",
    keys([...new Set(spans.map((span) => span.doing))].map((doing) => [DOING[doing], "■ " + doing])),
    barChart("What each rank was doing", "run", rows, 1), soft("The library that each rank was in, over one profiled launch."));
}

function explanationBlock({ sentence, details, places, timeline, patches = [] }, title) {
  return section(title,
    html("p", {}, wrapping(sentence)),
    detailList(details.filter(([label]) => label !== "no cure")),
    patches.map(([caption, diff]) => [html("h3", {}, caption), diffBox(diff)]),
    html("div", { class: "cards" }, places && profileChart(places), timeline && timelineChart(timeline)),
    details.some(([label]) => label === "no cure") && html("details", {}, html("summary", {}, "Settings that did not help"),
      html("ul", {}, details.filter(([label]) => label === "no cure").map(([, text]) => html("li", {}, text)))));
}

// The pictures of an explanation: the differential profile, and the ranks' timelines.

function profileChart(places) {
  const inBytes = places[0].after_s == null;
  const [metric, unit] = inBytes ? ["memory", "bytes"] : ["run", "s"];
  const sides = [["before", "line"], ["after", "worse-mark"]].filter(([side]) => places.some((one) => one[`${side}_${unit}`] != null));
  const box = chart("The profile, line by line", 70 + 44 * places.length, (width) => {
    const most = Math.max(...places.flatMap((one) => sides.map(([side]) => one[`${side}_${unit}`] ?? 0)));
    const step = [0.2, 0.5, 1, 2, 5].map((one) => one * 10 ** Math.floor(Math.log10(most))).find((one) => most / one <= width / 160);
    const ticks = Array.from({ length: Math.floor(most / (step ?? most)) + 1 }, (_, index) => index * (step ?? most));
    const traces = sides.map(([side, name]) => {
      const x = places.map((one) => one[`${side}_${unit}`] ?? 0);
      return {
        type: "bar", orientation: "h", name: side === "before" ? "baseline" : "this case", x, y: places.map((_, index) => index),
        marker: { color: colour(name) }, text: x.map((one) => amount(one, metric)), textposition: "outside", cliponaxis: false,
        hovertext: places.map((one, index) => hover(`${one.file}:${one.line} in ${one.function}: ${one.op}`, amount(x[index], metric))),
      };
    });
    const labels = places.map((one) => `${plain(one.file.split("/").at(-1))}:${one.line}<br>${plain(one.op.slice(0, 28))}`);
    const layout = {
      showlegend: true, margin: { l: 10, r: 50, t: 28, b: 24 },
      xaxis: { ...plainAxis(), tickvals: ticks, ticktext: ticks.map((tick) => (tick ? amount(tick, metric) : "0")) },
      yaxis: { ...plainAxis(), showgrid: false, autorange: "reversed", tickvals: labels.map((_, index) => index), ticktext: labels, ticksuffix: " " },
    };
    return { traces, layout };
  });
  return section(sides.length > 1 ? "Where it changed" : "Where it goes", box);
}

const DOING = { JAX: "link", BLAS: "worse-mark", MPI: "blowup-mark", compiling: "better-mark", Python: "line" };

function timelineChart(spans) {
  const ranks = [...new Set(spans.map((span) => span.rank))];
  const box = chart("What each rank was doing", 80 + 30 * ranks.length, () => ({
    traces: Object.entries(Object.groupBy(spans, (span) => span.doing)).map(([doing, each]) => ({
      type: "bar", orientation: "h", name: doing, marker: { color: colour(DOING[doing]) },
      base: each.map((span) => span.start_s), x: each.map((span) => span.end_s - span.start_s), y: each.map((span) => `rank ${span.rank} `),
      hovertext: each.map((span) => `rank ${span.rank}: ${doing} for ${amount(span.end_s - span.start_s, "run")}`),
    })),
    layout: {
      showlegend: true, barmode: "overlay", margin: { l: 10, r: 10, t: 28, b: 24 },
      xaxis: { ...plainAxis(), ticksuffix: " s" },
      yaxis: { ...plainAxis(), showgrid: false, categoryorder: "array", categoryarray: ranks.map((rank) => `rank ${rank} `).reverse() },
    },
  }));
  return section("What each rank was doing", box, soft("The library that each rank was in, over one profiled launch."));
}

function explanationBlock({ sentence, details, places, timeline }, title) {
  return section(title,
    html("p", {}, wrapping(sentence)),
    detailList(details.filter(([label]) => label !== "no cure")),
    html("div", { class: "cards" }, places && profileChart(places), timeline && timelineChart(timeline)),
    details.some(([label]) => label === "no cure") && html("details", {}, html("summary", {}, "Settings that did not help"),
      html("ul", {}, details.filter(([label]) => label === "no cure").map(([, text]) => html("li", {}, text)))));
}

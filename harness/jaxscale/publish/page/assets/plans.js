// The picture of a plan: memory on each device against the count of devices, in its parts, under the limit.

const MEMORY_PARTS = [["arguments", "link"], ["outputs", "better-mark"], ["temporaries", "worse-mark"]];

function memoryChart(plans, on) {
  const drawn = plans.filter((plan) => plan.parts);
  if (!drawn.length) return null;
  const [title, limit] = [`Memory on each device, on ${on}`, drawn.at(-1).limit];
  const bars = drawn.flatMap((plan, at) => {
    let top = 0;
    const tells = [`${counted(plan.devices, "device")}: ${amount(plan.values.device_memory, "memory")}`,
      ...MEMORY_PARTS.map(([part]) => `${part}: ${amount(plan.parts[part], "memory")}`)];
    return MEMORY_PARTS.map(([part, name]) => ({ at, start: top, end: (top += plan.parts[part]), name, tells }));
  });
  const most = d3.max(bars, ({ end }) => end);
  // A limit far above every bar would flatten them all.
  const isLimitDrawn = limit && limit < 20 * most;
  const box = chart(title, 270, (svg, width) => {
    const x = d3.scale.ordinal().domain(d3.range(drawn.length)).rangeBands([MARGIN.left, width - MARGIN.right], 0.5);
    const y = d3.scale.linear().domain([0, 1.08 * Math.max(most, isLimitDrawn ? limit : 0)]).range([270 - MARGIN.bottom, MARGIN.top]);
    const left = d3.svg.axis().scale(y).ticks(5).tickFormat((tick) => amount(tick, "memory"));
    drawAxis(svg, "left", [MARGIN.left, 0], left.innerTickSize(MARGIN.left + MARGIN.right - width));
    drawAxis(svg, "bottom", [0, 270 - MARGIN.bottom], d3.svg.axis().scale(x).tickFormat((at) => counted(drawn[at].devices, "device")));
    shapes(svg, "rect", "bars", bars).attr({
      x: ({ at }) => x(at), width: x.rangeBand(), y: ({ end }) => y(end), height: ({ start, end }) => y(start) - y(end), fill: ({ name }) => colour(name),
    });
    if (isLimitDrawn) shapes(svg, "line", "limit", [{}]).attr({ x1: MARGIN.left, x2: width - MARGIN.right, y1: y(limit), y2: y(limit) });
  });
  const limitKey = limit ? [["bad", `${isLimitDrawn ? "╌ the limit," : "The limit is far above, at"} ${amount(limit, "memory")}`]] : [];
  return section(title, box, keys([...MEMORY_PARTS.map(([part, name]) => [name, "■ " + part]), ...limitKey]));
}

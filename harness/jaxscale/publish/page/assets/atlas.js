// The atlas: whether each operation shards, release by release, and the plans behind one of them.

// A style and a sign for each state, so that none rests on colour alone.
const SHARDINGS = {
  splits: ["splits", ""], "splits with traffic": ["traffic", "·"], replicated: ["replicated", "R"],
  "wrong-result": ["failure", "≠"], unsupported: ["unsupported", ""], "no verdict": ["missing", "?"],
};
const shardingOf = (state) => SHARDINGS[state] ?? ["failure", "!"];
const stretchAt = (primitive, at) => primitive.stretches.find((stretch) => stretch.at.includes(at));
const primitiveAddress = (primitive, at) => ({ view: "primitive", primitive: primitive.key, on: atlas.environments[at] });

function atlasView() {
  const heading = [
    html("h1", {}, "Will it shard?"),
    html("p", { class: "lede" }, "Each operation is compiled for many devices and not run. The compiler's plan shows whether every device "
      + "gets its share of the work, or all of it. Plans do not depend on the machine, but each compiler makes its own."),
  ];
  if (!atlas.primitives.length) return [heading, html("p", {}, "No plans are stored. Try:"), commandBox("jaxscale run atlas.cumsum")];
  const rows = atlas.primitives.map((primitive) => {
    const states = new Map(primitive.stretches.flatMap((stretch) => stretch.at.map((at) => [at, stretch.state])));
    const newest = primitive.stretches.at(-1);
    const cells = atlas.environments.map((name, at) => {
      if (!states.has(at)) return td("", null, { title: "not compiled" });
      const [[style, sign], title] = [shardingOf(states.get(at)), `${primitive.title} on ${name}: ${states.get(at)}`];
      // The row's own link serves the keyboard, which would otherwise have thousands of stops.
      const cell = html("a", { href: addressOf(primitiveAddress(primitive, at)), "aria-label": title, tabindex: -1 }, sign);
      return td(cell, Object.keys(SHARDINGS).indexOf(states.get(at)), { class: style, title });
    });
    const newestLink = (text) => link(primitiveAddress(primitive, newest.at.at(-1)), text);
    return [[newestLink(wrapping(primitive.subject)), " ", tag("missing", primitive.compiler), primitive.own && [" ", tag("own", "yours")]], ...cells, td(newestLink(newest.state), null, { class: "words" })];
  });
  return [
    heading,
    legend([
      ["splits", "splits"], ["traffic", "· splits with traffic"], ["replicated", "R replicated on every device"], ["failure", "≠ wrong result"],
      ["failure", "! fails"], ["unsupported", "unsupported"], ["missing", "? no verdict"],
    ]),
    table("atlas", "the atlas", ["operation", ...atlas.environments, "newest"], rows, { style: "atlas", newestLast: true }),
  ];
}

function planChart(title, metric, track, points, fair = []) {
  const spots = points.map((point) => ({ ...point, tells: [`${track.values[point.at]}: ${point.value ? amount(point.value, metric) : "none"}`, point.note] }));
  const shares = fair.map((value, at) => ({ at, value, tells: [`an even share: ${amount(value, metric)}`] }));
  return section(title, chart(title, 270, (svg, width) => {
    const x = trackScale(svg, width, 270, track, [points[0].at, points.at(-1).at]);
    const y = amountScale(svg, width, [MARGIN.top, 270 - MARGIN.bottom], [...spots, ...shares].map(({ value }) => value), metric, 8);
    drawLines(svg, "fair", [shares], x, y);
    drawLines(svg, "single", [spots], x, y);
  }), fair.length > 0 && soft("Dashed: an even share."));
}

// For each compiler, how it shards and since when.
const verdictsOn = (subject) => html("ul", { class: "verdicts" }, atlas.primitives.filter((one) => one.subject === subject).map((one) => {
  const changes = one.stretches.filter((stretch, index) => stretch.state !== one.stretches[index - 1]?.state);
  // After releases that were not compiled, the change may have come earlier.
  const since = (at) => `${at === changes[0].at[0] || stretchAt(one, at - 1) ? "from" : "by"} ${atlas.environments[at]}`;
  return html("li", {}, `${one.compiler} compiler: `,
    joined(changes.map(({ at: [first], state }) => link(primitiveAddress(one, first), `${state} ${since(first)}`)), "; "));
}));

function rewriteSection({ subject, about }) {
  return section("The rewrite",
    codeBox(about.rewrite_code),
    soft(html("code", {}, "original"), " is the operation as you wrote it, and ", html("code", {}, "mesh"), " has the axis ", html("code", {}, '"d"'), "."),
    subject !== about.rewrite && [html("p", {}, `Measured as ${about.rewrite}:`), verdictsOn(about.rewrite)]);
}

function primitiveView() {
  const primitive = atlas.primitives.find((one) => one.key === state().primitive);
  if (!primitive) return [html("h1", {}, "No such operation"), html("p", {}, "Pick one from ", link({ view: "atlas" }, "the atlas"), ".")];
  const environments = primitive.stretches.flatMap((stretch) => stretch.at.map((at) => atlas.environments[at]));
  const on = chosen("on", environments, environments.at(-1), "plan for this operation on");
  const { state: sharding, plans } = stretchAt(primitive, atlas.environments.indexOf(on));
  const [metric, metricChooser] = metricChoice(primitive.stretches.flatMap((stretch) => stretch.plans));
  const [most, name] = [plans.at(-1).devices, capital(METRICS[metric].name)];
  const byRelease = primitive.stretches.flatMap((stretch) => stretch.at.map((at) => ({
    at, value: stretch.plans.find((plan) => plan.devices === most)?.values[metric], note: stretch.state, address: addressOf(primitiveAddress(primitive, at)),
  })));
  const counts = { values: plans.map((plan) => String(plan.devices)), numbers: plans.map((plan) => plan.devices) };
  const whole = metric !== "traffic" && plans[0].values[metric] * plans[0].devices;
  const figures = ["device_memory", "flops", "traffic"];
  const rows = plans.map((plan) => [
    String(plan.devices), ...figures.map((one) => td(one in plan.values ? amount(plan.values[one], one) : "–", plan.values[one])),
    td(plan.note ?? "", null, { class: "words" }),
  ]);
  return [
    html("h1", {}, wrapping(primitive.subject), " ", tag(shardingOf(sharding)[0], `${sharding} by the ${primitive.compiler} compiler`)),
    primitive.about && html("p", {}, html("code", {}, primitive.about.code), `, sharded along ${primitive.about.sharded}.`),
    verdictsOn(primitive.subject),
    primitive.about?.rewrite && rewriteSection(primitive),
    html("p", {}, chooser("Release", "on", environments, on), metricChooser),
    html("div", { class: "cards" },
      memoryChart(plans, on),
      planChart(`${name} against release, at ${counted(most, "device")}`, metric, { values: atlas.environments }, byRelease),
      planChart(`${name} against devices, on ${on}`, metric, counts, plans.map((plan, at) => ({ at, value: plan.values[metric] })),
        whole ? plans.map((plan) => whole / plan.devices) : [])),
    section(`The plans on ${on}`, table("plans", "the plans", ["devices", "memory", "flops", "traffic", "exchanges, or how it fails"], rows)),
    primitive.explanations.map((one) => explanationBlock(one, "The investigation")),
    commandBox(primitive.command),
  ];
}

// One case: its chart along every axis, how it fails, and its findings.

// Each track with the line on it that holds a cell and at least one more.
const linesThrough = (machine, cell) => machine.tracks.flatMap((track) =>
  track.lines.filter((line) => line.points.length > 1 && line.points.some((point) => point.cell === cell)).map((line) => [track, line]));

function failureSection(machine, cell) {
  const { failure } = cell;
  const facts = [["rank", failure.rank], ["signal", failure.signal], ["phase", failure.phase || null]];
  const stacks = Map.groupBy(Object.entries(failure.stacks ?? {}).filter(([, stack]) => stack), ([, stack]) => stack.replace(/0x[0-9a-f]+/g, ""));
  return section(`${capital(cell.outcome)} on ${machine.titles[cell.on]}` + (cell.failures ? `, in ${cell.failures} of ${cell.launches} launches` : ""),
    html("p", {}, failure.detail),
    soft(facts.filter(([, value]) => value != null).map((fact) => fact.join(" ")).join(" · ")),
    [...stacks.values()].map((alike) => [
      html("p", {}, `Stack of rank${alike.length > 1 ? "s" : ""} ${alike.map(([rank]) => rank).join(", ")}:`), html("pre", { tabindex: 0 }, alike[0][1]),
    ]),
    failure.output && [html("p", {}, "Its last output:"), html("pre", { tabindex: 0 }, failure.output)]);
}

function caseView(machine) {
  const row = machine.rows.findIndex((one) => one.key === state().case);
  if (row < 0) return [html("h1", {}, "No such case"), html("p", {}, "Pick one from ", link({ view: "grid" }, "the grid"), ".")];
  const cells = machine.cells.filter((cell) => cell.row === row);
  const environments = Object.keys(machine.titles).filter((on) => cells.some((cell) => cell.on === on));
  const on = chosen("on", environments, environments.at(-1), "result for this case on");
  const cell = cells.find((one) => one.on === on);
  const [[metric, metricChooser], lines] = [metricChoice(cells), linesThrough(machine, machine.cells.indexOf(cell))];
  const metrics = Object.keys(METRICS).filter((one) => cells.some((each) => each.values[one]));
  // A blow-up at a larger count is this case's finding too, and so is a step along any of its lines.
  const related = [cell, ...lines.flatMap(([, line]) => line.points.map((point) => machine.cells[point.cell]))];
  const indices = [...new Set([...(cell.stories ?? []), ...related.flatMap((one) => one.stories ?? []).sort((a, b) => a - b)])];
  const [track, line] = lines.find(([one]) => one.question === "change") ?? [];
  const places = line && placesOf([line]);
  return [
    html("h1", {}, wrapping(machine.rows[row].title), machine.own === "some" && cell.own && [" ", tag("own", "yours")]),
    html("p", {}, chooser("On", "on", environments, on, { describe: (one) => environmentName(machine, one) }), metricChooser),
    metrics.length > 0 && !cell.failures && html("p", {}, `On ${machine.titles[on]}: `,
      metrics.filter((one) => cell.values[one]).map((one) => `${METRICS[one].name} ${cellText(cell, one)}`).join(", ") || "no time",
      `, from ${cell.launches} launch${cell.launches > 1 ? "es" : ""}.`, cell.joint && ` Measured on ${cell.joint}, and continued by its ratio.`),
    machine.diagnoses.filter((one) => machine.cells[one.cell] === cell).map(({ explanation }) => explanationBlock(explanation, "Why is it slow?")),
    html("div", { class: "cards" }, lines.map(([each, along]) => lineChart(machine, each, along, metric))),
    cell.failure && failureSection(machine, cell),
    indices.length > 0 && section("Findings", storyList(machine, indices.map((index) => machine.stories[index]))),
    line && metrics.length > 0 && section(`By ${track.name}`, table("values", "the values", ["metric", ...places.map((at) => track.values[at])],
      metrics.map((one) => [METRICS[one].name, ...lineCells(machine, line, places, one)]), { newestLast: true })),
  ];
}

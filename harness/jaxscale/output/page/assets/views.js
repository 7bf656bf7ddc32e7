// The grid, one case, two releases side by side, and the method.

const chosenMetric = () => (Object.hasOwn(METRICS, state().metric ?? "") ? state().metric : "run");
const metricChooser = () => chooser("Show", "metric", Object.keys(METRICS), chosenMetric(), (metric) => METRICS[metric]);
const caseLink = (row, on) => link({ view: "case", case: row.key, on, metric: state().metric }, wrapping(row.title));

function cellOf(cell, metric, step) {
  if (!cell) return html("td", { class: "missing", title: "not measured" }, "–");
  if (cell.failures || !cell[metric]) {
    const share = cell.failures < cell.launches ? ` ${cell.failures}/${cell.launches}` : "";
    return html("td", { class: cell.outcome, title: cell.failure?.detail }, (OUTCOMES[cell.outcome] ?? "–") + share);
  }
  const value = (cell.outcome === "timeout" ? "> " : "") + amount(median(cell[metric]), metric);
  if (!step) return html("td", {}, value);
  const [style, mark, sentence] = step;
  return html("td", { class: style, title: sentence }, html("div", {}, mark), value);
}

function gridView(machine) {
  const groups = [...new Set(machine.rows.map((row) => row.group))];
  const [group, metric] = [groups.find((one) => one === state().group) ?? groups[0], chosenMetric()];
  const rows = machine.rows.filter((row) => row.group === group);
  const environments = machine.environments.filter((environment) => rows.some((row) => row.cells[environment]));
  const legend = [
    ["regression", "▲ slower or larger"], ["improvement", "▼ faster or smaller"], ["unconfirmed", "? inconclusive, or not confirmed"],
    ...["crash", "hang", "wrong-result"].map((outcome) => [outcome, OUTCOMES[outcome]]),
    ["unsupported", "n/a unsupported"], ["missing", "– not measured"],
  ];
  return [
    html("h1", {}, "Cases by releases"),
    html("p", {}, chooser("Family", "group", groups, group), metricChooser()),
    html("p", { class: "soft" }, legend.map(([name, text]) => [html("span", { class: "tag " + name }, text), " "])),
    table("Cases by releases", ["case", ...environments], rows.map((row) =>
      [caseLink(row), ...environments.map((on) => cellOf(row.cells[on], metric, row.cells[on]?.steps?.[metric]))])),
  ];
}

function failureOf(cell, title) {
  const failure = cell.failure;
  const facts = [["rank", failure.rank], ["signal", failure.signal], ["phase", failure.phase || null]];
  return html("section", {},
    html("h2", {}, `${cell.outcome} on ${title}` + (cell.failures ? `, in ${cell.failures} of ${cell.launches} launches` : "")),
    html("p", {}, failure.detail),
    html("p", { class: "soft" }, facts.filter(([, value]) => value != null).map((fact) => fact.join(" ")).join(" · ")),
    Object.entries(failure.stacks ?? {}).map(([rank, stack]) => [html("p", {}, `Stack of rank ${rank}:`), html("pre", { tabindex: 0 }, stack)]),
    failure.output && [html("p", {}, "Its last output:"), html("pre", { tabindex: 0 }, failure.output)]);
}

function caseView(machine) {
  const byKey = new Map(machine.rows.map((row) => [row.key, row]));
  const [row, metric] = [byKey.get(state().case), chosenMetric()];
  if (!row) return [html("h1", {}, "No such case"), html("p", {}, "Pick one from ", link({ view: "grid" }, "the grid"), ".")];
  const environments = machine.environments.filter((environment) => row.cells[environment]);
  const on = environments.find((one) => one === state().on) ?? environments.at(-1);
  const scaling = Object.entries(row.lines).map(([axis, keys]) => {
    const cells = keys.map((key) => byKey.get(key).cells[on]);
    const first = metric === "run" && median(cells.find((cell) => cell?.fair?.[axis])?.run);
    const columns = keys.map((key, index) =>
      ({ label: String(byKey.get(key).counts[axis]), cell: cells[index], fair: first && first * cells[index]?.fair?.[axis] }));
    return chart(`Against ${axis}, on ${machine.titles[on]}`, columns, metric);
  });
  const findings = machine.findings.filter((finding) => finding.row === row.key);
  return [
    html("h1", {}, wrapping(row.title)),
    html("p", {}, chooser("Release", "on", environments, on), metricChooser()),
    row.cells[on].failure && failureOf(row.cells[on], machine.titles[on]),
    html("div", { class: "cards" },
      chart("Against release", environments.map((label) => ({ label, cell: row.cells[label] })), metric), scaling),
    table("This case on each release", ["", ...environments],
      Object.entries(METRICS).map(([key, name]) => [name, ...environments.map((one) => cellOf(row.cells[one], key))])),
    findings.length > 0 && [html("h2", {}, "Findings"), findingList(machine, findings.map((finding) => [finding]))],
  ];
}

function compareView(machine) {
  const [[from, to], metric] = [chosenPair(machine), chosenMetric()];
  const [before, after] = [machine.packages[from], machine.packages[to]];
  const differing = Object.keys(before).filter((name) => after[name] && before[name] !== after[name]);
  const [{ answer, marks }, byKey] = [upgradeOf(machine, from, to), new Map(machine.rows.map((row) => [row.key, row]))];
  const rows = marks.map(([key, byMetric]) => {
    const [row, [style, text] = []] = [byKey.get(key), byMetric[metric]];
    return [caseLink(row, to), cellOf(row.cells[from], metric), cellOf(row.cells[to], metric), html("td", { class: style }, text)];
  });
  return [
    html("h1", {}, `${machine.titles[from]} beside ${machine.titles[to]}`),
    pairChoosers(machine, from, to), html("p", {}, html("strong", {}, answer)), html("p", {}, metricChooser()),
    html("p", {}, html("strong", {}, "Packages that differ: "),
      differing.map((name) => `${name} ${before[name]} → ${after[name]}`).join(", ") || "none"),
    html("p", { class: "soft" }, "A ratio with ? is inconclusive or not confirmed. To settle it, give its case to ",
      html("code", {}, "jaxscale run"), " with these two."),
    table("Side by side", ["case", from, to, "ratio"], rows),
  ];
}

function methodView(machine) {
  const { cpu, arch, cores, memory_gb, accelerator } = machine.hardware;
  return [
    html("h1", {}, "Hardware and method"),
    html("p", {}, `${cpu} (${arch}), ${counted(cores, "core")}, ${memory_gb} GB of memory, ${accelerator || "no accelerator"}. `,
      "Results from different hardware are never compared."),
    html("ul", {}, method.map((text) => html("li", {}, text))),
  ];
}

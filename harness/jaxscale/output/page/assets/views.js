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
  const mark = `${step.ratio > 1 ? "▲" : "▼"}${short(Math.max(step.ratio, 1 / step.ratio))}x${step.confirmed ? "" : "?"}`;
  return html("td", { class: step.kind + (step.confirmed ? "" : " unconfirmed"), title: step.sentence }, html("div", {}, mark), value);
}

function gridView(machine) {
  const groups = [...new Set(machine.rows.map((row) => row.group))];
  const [group, metric] = [groups.find((one) => one === state().group) ?? groups[0], chosenMetric()];
  const rows = machine.rows.filter((row) => row.group === group);
  const environments = machine.environments.filter((environment) => rows.some((row) => row.cells[environment]));
  const steps = new Map(machine.findings
    .filter((one) => one.metric === metric && ["regression", "improvement"].includes(one.kind))
    .map((one) => [one.row + one.on, one]));
  const legend = [
    ["regression", "▲ slower or larger"], ["improvement", "▼ faster or smaller"], ["unconfirmed", "? not confirmed"],
    ...["crash", "hang", "wrong-result"].map((outcome) => [outcome, OUTCOMES[outcome]]),
    ["unsupported", "n/a unsupported"], ["missing", "– not measured"],
  ];
  return [
    html("h1", {}, "Cases by releases"),
    html("p", {}, chooser("Family", "group", groups, group), metricChooser()),
    html("p", { class: "soft" }, legend.map(([name, text]) => [html("span", { class: "tag " + name }, text), " "])),
    table("Cases by releases", ["case", ...environments], rows.map((row) =>
      [caseLink(row), ...environments.map((on) => cellOf(row.cells[on], metric, steps.get(row.key + on)))])),
  ];
}

function failureOf(cell, on) {
  const failure = cell.failure;
  const facts = [["rank", failure.rank], ["signal", failure.signal], ["phase", failure.phase || null]];
  return html("section", {},
    html("h2", {}, `${cell.outcome} on ${named(on)}` + (cell.failures ? `, in ${cell.failures} of ${cell.launches} launches` : "")),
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
    return chart(`Against ${axis}, on ${named(on)}`, columns, metric);
  });
  const findings = machine.findings.filter((finding) => finding.row === row.key);
  const ambient = Object.entries(row.cells[on].ambient ?? {}).map((pair) => pair.join("="));
  return [
    html("h1", {}, wrapping(row.title)),
    html("p", {}, chooser("Release", "on", environments, on), metricChooser()),
    ambient.length > 0 && html("p", { class: "soft" }, "Measured with " + ambient.join(" ")),
    row.cells[on].failure && failureOf(row.cells[on], on),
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
  const change = ({ ratio, confirmed }) => {
    if (!ratio) return html("td", {});
    const clear = confirmed || Math.max(ratio, 1 / ratio) >= NOTICEABLE;
    const kind = clear ? (ratio > 1 ? "regression" : "improvement") + (confirmed ? "" : " unconfirmed") : "";
    return html("td", { class: kind }, `${clear ? (ratio > 1 ? "▲" : "▼") : ""}${short(ratio)}x${clear && !confirmed ? "?" : ""}`);
  };
  return [
    html("h1", {}, `${named(from)} beside ${named(to)}`),
    pairChoosers(machine, from, to), html("p", {}, metricChooser()),
    html("p", {}, html("strong", {}, "Packages that differ: "),
      differing.map((name) => `${name} ${before[name]} → ${after[name]}`).join(", ") || "none"),
    html("p", { class: "soft" }, "A ratio with ? compares medians and is not confirmed. To test it, give its case to ",
      html("code", {}, "jaxscale run"), " with these two."),
    table("Side by side", ["case", from, to, "ratio"], sideBySide(machine, from, to, metric).map((one) =>
      [caseLink(one.row, to), cellOf(one.before, metric), cellOf(one.after, metric), change(one)])),
  ];
}

function methodView(machine) {
  const { cpu, arch, cores, memory_gb, accelerator } = machine.hardware;
  return [
    html("h1", {}, "Hardware and method"),
    html("p", {}, `${cpu} (${arch}), ${counted(cores, "core")}, ${memory_gb} GB of memory, ${accelerator || "no accelerator"}. `,
      "Results from different hardware are never compared."),
    html("ul", {}, [
      "One launch is a fresh process, and gives one observation: the median over its calls of the slowest rank.",
      "Compared cases alternate. Three pairs screen, and fresh pairs confirm. Intervals are 99%.",
      "A change between releases is reported from 1.2x, when its interval excludes 1. From the seven pairs of an asv run, it must reach 1.5x. Among hundreds of comparisons, expect a few false ones.",
      "Fair share is what the cores explain: three ranks that each do the whole job on two cores may take 1.5x, and a fixed total split over more devices no longer. A blow-up is 3x beyond that, and loses at least 10 ms a call.",
      "Not confirmed means that the stored times differ, but too few launches alternated to rule out drift. The finding's command confirms or clears it.",
      "Threads are never limited and cores never bound, unless a case says so.",
    ].map((text) => html("li", {}, text))),
  ];
}

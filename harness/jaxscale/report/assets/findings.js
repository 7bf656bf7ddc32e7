// The findings in sentences, and the first screen that leads with them.

const isRelease = (environment) => /^\d/.test(environment);
const named = (environment) => (isRelease(environment) ? "jax " + environment : environment);
const alongCount = (finding) => !["jax", "python"].includes(finding.axis);
const NOTICEABLE = 1.5;

// The first later release on which a failing case runs, or a confirmed improvement has won a regression back.
function mendedOn(machine, finding) {
  const { cells } = machine.rows.find((row) => row.key === finding.row) ?? {};
  if (!cells || !isRelease(finding.on)) return null;
  const later = machine.environments.slice(machine.environments.indexOf(finding.on) + 1)
    .filter((on) => isRelease(on) && cells[on]?.outcome === "ok" && cells[on].version === cells[finding.on]?.version);
  if (finding.kind === "failure") return later[0];
  if (finding.kind !== "regression") return null;
  const level = (on) => median(cells[on]?.[finding.metric]);
  const improved = (on) => machine.findings.some((one) =>
    one.row === finding.row && one.on === on && one.metric === finding.metric && one.kind === "improvement" && one.confirmed);
  return later.find((on) => level(on) < NOTICEABLE * level(finding.from) && improved(on));
}

function similarItems(machine, similar) {
  const where = machine.environments.filter((environment) => similar.some((one) => one.on === environment));
  const span = where.length > 2 ? `${where.length} releases from ${where[0]} to ${where.at(-1)}` : where.join(" and ");
  return folded(`${similar.length} more like it, on ${span}`, () => findingList(machine, similar.map((one) => [one])));
}

function findingItem(machine, [finding, ...similar]) {
  const mended = mendedOn(machine, finding);
  return html("li", {},
    html("span", { class: "tag " + finding.kind }, finding.title),
    !finding.confirmed && finding.kind !== "inconclusive" && html("span", { class: "tag unconfirmed" }, "not confirmed"),
    wrapping(finding.sentence), " ", link({ view: "case", case: finding.row, on: finding.on }, "details"),
    mended && html("div", {}, html("strong", {}, "later "),
      (finding.kind === "failure" ? "runs again" : `back within ${NOTICEABLE}x of ${finding.from}`) + ` on ${named(mended)}`),
    finding.details.map(([label, text]) => html("div", {}, html("strong", {}, label + " "),
      label === "notes" && text.startsWith("https://") ? html("a", { href: text }, "release notes") : text)),
    html("code", {}, finding.command),
    similar.length > 0 && similarItems(machine, similar));
}

const findingList = (machine, groups) => html("ul", { class: "findings" }, groups.map((group) => findingItem(machine, group)));

// One entry for each workload and kind. The best explained and newest leads, and among equals the worst.
function grouped(machine, findings) {
  const groups = new Map();
  for (const finding of findings) {
    const step = alongCount(finding) || finding.kind === "failure" ? "" : finding.on;
    const key = JSON.stringify([finding.kind, finding.workload, step]);
    groups.has(key) ? groups.get(key).push(finding) : groups.set(key, [finding]);
  }
  const age = (finding) => machine.environments.indexOf(finding.on);
  return [...groups.values()].map((group) => group.sort((a, b) => b.details.length - a.details.length || age(b) - age(a)));
}

function findingsView(machine) {
  const groups = grouped(machine, machine.findings);
  const [first, rest] = [groups.slice(0, 20), groups.slice(20)];
  return [
    html("h1", {}, "JAX across releases, devices and ranks"),
    answerCards(machine),
    html("h2", {}, "Findings, worst first"),
    groups.length ? findingList(machine, first) : html("p", {}, "No blow-up, regression or failure in these results."),
    rest.length > 0 && folded(`${rest.length} more findings`, () => findingList(machine, rest)),
  ];
}

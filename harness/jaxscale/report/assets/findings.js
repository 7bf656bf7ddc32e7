// The first screen: the two questions that readers come with, then the findings.

const isRelease = (environment) => /^\d/.test(environment);
const named = (environment) => (isRelease(environment) ? "jax " + environment : environment);
const alongCount = (finding) => !["jax", "python"].includes(finding.axis);
const NOTICEABLE = 1.5;

function findingItem(finding, similar = []) {
  return html("li", {},
    html("span", { class: "tag " + finding.kind }, finding.title),
    !finding.confirmed && finding.kind !== "inconclusive" && html("span", { class: "tag unconfirmed" }, "not confirmed"),
    finding.sentence, " ", link({ view: "case", case: finding.row, on: finding.on }, "details"),
    finding.details.map(([label, text]) => html("div", {}, html("strong", {}, label + " "),
      label === "notes" && text.startsWith("https://") ? html("a", { href: text }, "release notes") : text)),
    html("code", {}, finding.command),
    similar.length > 0 && folded(`${similar.length} more like it`, () => findingList(similar.map((one) => [one]))));
}

const findingList = (groups) => html("ul", { class: "findings" }, groups.map(([first, ...rest]) => findingItem(first, rest)));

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

// The releases with the broadest results are the ones that a reader can ask about.
function mainReleases(machine) {
  const size = (environment) => machine.rows.filter((row) => row.cells[environment]).length;
  const largest = Math.max(...machine.environments.map(size));
  const broad = machine.environments.filter((environment) => size(environment) >= largest / 2);
  return broad.length > 1 ? broad : machine.environments;
}

function chosenPair(machine) {
  const [known, main] = [(name) => machine.environments.find((one) => one === name), mainReleases(machine)];
  return [known(state().from) ?? main.at(-2) ?? main[0], known(state().to) ?? main.at(-1)];
}

const pairChoosers = (machine, from, to) =>
  html("p", {}, chooser("From", "from", machine.environments, from), chooser("to", "to", machine.environments, to));

function sideBySide(machine, from, to, metric) {
  const steps = new Map(machine.findings
    .filter((one) => one.from === from && one.on === to && one.metric === metric && one.confirmed && !alongCount(one))
    .map((one) => [one.row, one]));
  return machine.rows.filter((row) => row.cells[from] && row.cells[to]).map((row) => {
    const [before, after] = [row.cells[from], row.cells[to]];
    const timed = before[metric] && after[metric] && before.version === after.version;
    const ratio = steps.get(row.key)?.ratio ?? (timed ? median(after[metric]) / median(before[metric]) : null);
    const lost = before.outcome === "ok" && (after.failures || after.outcome === "unsupported");
    return { row, before, after, ratio, lost, confirmed: steps.has(row.key) };
  }).sort((a, b) => Boolean(b.lost) - Boolean(a.lost) || (b.ratio ?? 1) - (a.ratio ?? 1));
}

function upgradeCard(machine) {
  const card = (...children) => html("section", { class: "card" }, html("h2", {}, "Can I upgrade?"), children);
  if (machine.environments.length < 2)
    return card(html("p", {}, "Only one release has results. Compare two with ", html("code", {}, "jaxscale run --jax A,B"), "."));
  const [from, to] = chosenPair(machine);
  const cases = sideBySide(machine, from, to, "run");
  const slower = cases.filter((one) => one.ratio >= NOTICEABLE || (one.confirmed && one.ratio > 1));
  const faster = cases.filter((one) => one.ratio && (one.ratio <= 1 / NOTICEABLE || (one.confirmed && one.ratio < 1)));
  const [lost, sure] = [cases.filter((one) => one.lost), slower.filter((one) => one.confirmed)];
  const mended = cases.filter((one) => one.before.failures && one.after.outcome === "ok");
  const verdict = !cases.length ? "No case was measured on both."
    : lost.length ? `Not without checking: ${counted(lost.length, "case")} stopped working.`
    : sure.length ? `With care: ${counted(sure.length, "case")} got slower, by up to ${short(sure[0].ratio)}x.`
    : slower.length ? "Nothing breaks, but some slowdowns are still to be confirmed."
    : "Yes, as far as these cases show: none breaks or gets slower.";
  return card(pairChoosers(machine, from, to), html("p", {}, html("strong", {}, verdict)),
    cases.length > 0 && html("p", {},
      `Of ${counted(cases.length, "case")}: ${slower.length} slower (${sure.length} confirmed), ${faster.length} faster, `,
      `${mended.length} no longer failing. `, link({ view: "compare", from, to }, "See them side by side")));
}

function ranksCard(machine) {
  const card = (...children) => html("section", { class: "card" }, html("h2", {}, "How many ranks?"), children);
  const scaled = machine.rows.filter((row) => row.lines.ranks);
  const measured = machine.environments.filter((environment) => scaled.some((row) => row.cells[environment]));
  const on = measured.includes(chosenPair(machine)[1]) ? chosenPair(machine)[1] : measured.at(-1);
  if (!on) return card(html("p", {}, "No rank counts were compared. Try ", html("code", {}, "jaxscale run 'diffrax*' --ranks 1,3"), "."));
  const answers = new Map();
  for (const workload of new Set(scaled.filter((row) => row.cells[on]).map((row) => row.workload))) {
    const rows = scaled.filter((row) => row.workload === workload && row.cells[on] && row.cells[on].outcome !== "unsupported");
    const marked = (row, kind) => machine.findings.some((one) => one.row === row.key && one.on === on && one.axis === "ranks" && one.kind === kind);
    const first = (test) => rows.filter(test).sort((a, b) => a.counts.ranks - b.counts.ranks)[0];
    const [blown, failed, unsure] = [first((row) => marked(row, "blowup")), first((row) => row.cells[on].failures), first((row) => marked(row, "inconclusive"))];
    const row = blown ?? failed ?? unsure ?? rows.sort((a, b) => b.counts.ranks - a.counts.ranks)[0];
    if (!row) continue;
    const answer = (blown ? "Blows up from " : failed ? "Fails at " : unsure ? "Unclear at " : "No blow-up up to ") + counted(row.counts.ranks, "rank");
    answers.set(answer, [...(answers.get(answer) ?? []), link({ view: "case", case: row.key, on }, workload)]);
  }
  const items = [...answers].sort(([a], [b]) => a.localeCompare(b)).map(([answer, links]) =>
    html("li", {}, html("strong", {}, answer + ": "), links.map((one, index) => [index ? ", " : "", one])));
  return card(html("p", {}, `On ${named(on)}, with ${counted(machine.hardware.cores, "core")}:`), html("ul", {}, items));
}

function findingsView(machine) {
  const groups = grouped(machine, machine.findings);
  const [first, rest] = [groups.slice(0, 20), groups.slice(20)];
  return [
    html("h1", {}, "JAX across releases, devices and ranks"),
    html("div", { class: "cards" }, upgradeCard(machine), ranksCard(machine)),
    html("h2", {}, "Findings, worst first"),
    groups.length ? findingList(first) : html("p", {}, "No blow-up, regression or failure in these results."),
    rest.length > 0 && folded(`${rest.length} more findings`, () => findingList(rest)),
  ];
}

// The findings in sentences, and the first screen that leads with them.

function similarItems(machine, similar) {
  const where = machine.environments.filter((environment) => similar.some((one) => one.on === environment));
  const span = where.length > 2 ? `${where.length} releases from ${where[0]} to ${where.at(-1)}` : where.join(" and ");
  return folded(`${similar.length} more like it, on ${span}`, () => findingList(machine, similar.map((one) => [one])));
}

function findingItem(machine, [finding, ...similar]) {
  return html("li", {},
    html("span", { class: "tag " + finding.kind }, finding.title),
    !finding.confirmed && finding.kind !== "inconclusive" && html("span", { class: "tag unconfirmed" }, "not confirmed"),
    wrapping(finding.sentence), " ", link({ view: "case", case: finding.row, on: finding.on }, "details"),
    finding.mended && html("div", {}, html("strong", {}, "later "), finding.mended),
    finding.details?.map(([label, text]) => html("div", {}, html("strong", {}, label + " "),
      label === "notes" && text.startsWith("https://") ? html("a", { href: text }, "release notes") : text)),
    html("code", {}, finding.command),
    similar.length > 0 && similarItems(machine, similar));
}

const findingList = (machine, groups) => html("ul", { class: "findings" }, groups.map((group) => findingItem(machine, group)));

// One entry for each group. The best explained and newest leads, and among equals the worst.
function grouped(machine, findings) {
  const groups = Map.groupBy(findings, (finding) => finding.group);
  const explained = (finding) => finding.details?.length ?? 0;
  const age = (finding) => machine.environments.indexOf(finding.on);
  return [...groups.values()].map((group) => group.sort((a, b) => explained(b) - explained(a) || age(b) - age(a)));
}

function findingsSection(machine, title, findings) {
  const groups = grouped(machine, findings);
  const [first, rest] = [groups.slice(0, 10), groups.slice(10)];
  return html("section", {},
    html("h2", {}, title),
    groups.length ? findingList(machine, first) : html("p", {}, "No blow-up, regression or failure has been shown in these results."),
    rest.length > 0 && folded(counted(rest.length, "more finding"), () => findingList(machine, rest)));
}

// What still stands comes first: it is worse for a reader than any fault that an upgrade avoids.
const SECTIONS = {
  standing: "Findings, worst first", mended: "Mended in a later release", gains: "Recoveries and improvements",
  doubts: "Inconclusive",
};

function findingsView(machine) {
  const sections = Object.groupBy(machine.findings, (finding) => finding.section);
  return [
    html("h1", {}, "JAX across releases, devices and ranks"),
    answerCards(machine),
    Object.entries(SECTIONS).map(([name, title]) =>
      (sections[name] || name === "standing") && findingsSection(machine, title, sections[name] ?? [])),
  ];
}

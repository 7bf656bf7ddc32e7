// The two questions that readers come with: can I upgrade, and how many ranks?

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

function upgradeAnswer(machine) {
  if (machine.environments.length < 2)
    return html("p", {}, "Only one release has results. Compare two with ", html("code", {}, "jaxscale run --jax A,B"), ".");
  const [from, to] = chosenPair(machine);
  const cases = sideBySide(machine, from, to, "run");
  const slower = cases.filter((one) => one.ratio >= NOTICEABLE || (one.confirmed && one.ratio > 1));
  const faster = cases.filter((one) => one.ratio && (one.ratio <= 1 / NOTICEABLE || (one.confirmed && one.ratio < 1)));
  const [lost, sure] = [cases.filter((one) => one.lost), slower.filter((one) => one.confirmed)];
  const mended = cases.filter((one) => one.before.failures && one.after.outcome === "ok");
  const broken = cases.filter((one) => one.before.failures && one.after.failures);
  const worse = (metric) => sideBySide(machine, from, to, metric).filter((one) => one.confirmed && one.ratio > 1);
  const [starts, memory] = [worse("first_call"), worse("memory")];
  const upTo = (some) => `by up to ${short(Math.max(...some.map((one) => one.ratio)))}x`;
  const verdict = !cases.length ? "No case was measured on both."
    : lost.length ? `Not without checking: ${counted(lost.length, "case")} stopped working.`
    : sure.length ? `With care: ${counted(sure.length, "case")} got slower, ${upTo(sure)}.`
    : starts.length ? `With care: the first call got slower in ${counted(starts.length, "case")}, ${upTo(starts)}.`
    : memory.length ? `With care: peak memory grew in ${counted(memory.length, "case")}, ${upTo(memory)}.`
    : slower.length ? `Check first: ${counted(slower.length, "case")} may be slower, ${upTo(slower)}.`
    : "Yes, as far as these cases show: none breaks or takes longer per call.";
  const counts = [
    [slower, `slower (${sure.length} confirmed)`], [faster, "faster"], [starts, "with a slower first call"],
    [memory, "using more memory"], [mended, "no longer failing"], [broken, "failing on both"],
  ].filter(([some]) => some.length).map(([some, text]) => `${some.length} ${text}`);
  return [pairChoosers(machine, from, to), html("p", {}, html("strong", {}, verdict)),
    cases.length > 0 && html("p", {},
      `Of ${counted(cases.length, "case")}: ${counts.join(", ") || "no change in time per call"}. `, link({ view: "compare", from, to }, "See them side by side"))];
}

// What one workload's rows say about ranks, and the row that shows it.
function rankLimit(machine, rows, on) {
  const marked = (row, test) => machine.findings.some((one) =>
    one.row === row.key && one.on === on && one.axis === "ranks" && one.metric && test(one));
  const byRanks = [...rows].sort((a, b) => a.counts.ranks - b.counts.ranks);
  const failing = byRanks.find((row) => row.cells[on].failures);
  const candidates = [
    ["Blows up from", byRanks.find((row) => marked(row, (one) => one.kind === "blowup" && one.confirmed))],
    ["Fails at", failing, failing?.counts.devices > 1 ? ` with ${failing.counts.devices} devices` : ""],
    ["Unclear at", byRanks.find((row) => marked(row, (one) => !one.confirmed))],
    ["No blow-up up to", byRanks.findLast((row) => row.cells[on].run)],
  ];
  const [words, row, condition = ""] = candidates.find(([, row]) => row) ?? [];
  return row ? [`${words} ${counted(row.counts.ranks, "rank")}${condition}`, row] : [];
}

function ranksAnswer(machine) {
  const comparedOn = (on) => machine.rows.filter((row) => row.cells[on]?.fair?.ranks);
  const measured = machine.environments.filter((environment) => comparedOn(environment).length);
  const on = measured.includes(chosenPair(machine)[1]) ? chosenPair(machine)[1] : measured.at(-1);
  if (!on) return html("p", {}, "No rank counts were compared. Try ", html("code", {}, "jaxscale run 'diffrax*' --ranks 1,3"), ".");
  const [rows, answers] = [comparedOn(on), new Map()];
  for (const workload of new Set(rows.map((row) => row.workload))) {
    const [answer, row] = rankLimit(machine, rows.filter((row) => row.workload === workload), on);
    if (row) answers.set(answer, [...(answers.get(answer) ?? []), link({ view: "case", case: row.key, on }, workload)]);
  }
  const items = [...answers].sort(([a], [b]) => a.localeCompare(b)).map(([answer, links]) =>
    html("li", {}, html("strong", {}, answer + ": "), links.map((one, index) => [index ? ", " : "", one])));
  return [html("p", {}, `On ${named(on)}, with ${counted(machine.hardware.cores, "core")}:`), html("ul", {}, items)];
}

const answerCards = (machine) => html("div", { class: "cards" },
  [["Can I upgrade?", upgradeAnswer], ["How many ranks?", ranksAnswer]].map(([question, answer]) =>
    html("section", { class: "card" }, html("h2", {}, question), answer(machine))));

// The two questions that readers come with: can I upgrade, and how many ranks?

// The releases with the broadest results are the ones that a reader can ask about.
function mainReleases(machine) {
  const size = (environment) => machine.rows.filter((row) => row.cells[environment]).length;
  const largest = Math.max(...machine.environments.map(size));
  const broad = machine.environments.filter((environment) => size(environment) >= largest / 2);
  return broad.length > 1 ? broad : machine.environments;
}

function newestPair(machine) {
  const main = mainReleases(machine);
  return [main.at(-2) ?? main[0], main.at(-1)];
}

const chosenPair = (machine) => newestPair(machine).map((newest, side) =>
  machine.environments.find((one) => one === state()[["from", "to"][side]]) ?? newest);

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

function weighUpgrade(machine, from, to) {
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
  return { verdict, tally: cases.length > 0 && `Of ${counted(cases.length, "case")}: ${counts.join(", ") || "no change in time per call"}. ` };
}

// Releases are compared only on one machine, so the newest upgrade may have its answer on another.
function newerElsewhere(machine) {
  const order = (a, b) => a.localeCompare(b, "en", { numeric: true });
  const [other, from, to] = machines.map((one) => [one, ...newestPair(one)])
    .filter(([, from, to]) => from !== to && isRelease(to) && order(to, newestPair(machine)[1]) > 0)
    .sort((a, b) => order(a[2], b[2])).at(-1) ?? [];
  return other && html("p", {}, link({ machine: other.name }, `${from} to ${to}, on other hardware`), ". ",
    html("strong", {}, weighUpgrade(other, from, to).verdict));
}

function upgradeAnswer(machine) {
  if (machine.environments.length < 2)
    return html("p", {}, "Only one release has results. Compare two with ", html("code", {}, "jaxscale run --jax A,B"), ".");
  const [from, to] = chosenPair(machine);
  const { verdict, tally } = weighUpgrade(machine, from, to);
  return [pairChoosers(machine, from, to), html("p", {}, html("strong", {}, verdict)),
    tally && html("p", {}, tally, link({ view: "compare", from, to }, "See them side by side"))];
}

// What one workload's rows say about ranks, and the row that shows it.
function rankLimit(machine, rows, on) {
  const marked = (row, test) => machine.findings.find((one) =>
    one.row === row.key && one.on === on && one.axis === "ranks" && one.metric && test(one));
  const byRanks = [...rows].sort((a, b) => a.counts.ranks - b.counts.ranks);
  const failing = byRanks.find((row) => row.cells[on].failures);
  const blowUps = byRanks.map((row) => marked(row, (one) => one.kind === "blowup" && one.confirmed));
  const later = new Set(blowUps.filter(Boolean).map((one) => one.mended));
  const mended = later.size === 1 && [...later][0];
  const candidates = [
    ["Blows up from", byRanks[blowUps.findIndex(Boolean)], "", mended],
    ["Fails at", failing, failing?.counts.devices > 1 ? ` with ${failing.counts.devices} devices` : ""],
    ["Unclear at", byRanks.find((row) => marked(row, (one) => !one.confirmed))],
    ["No blow-up up to", byRanks.findLast((row) => row.cells[on].run)],
  ];
  const [words, row, condition = "", note] = candidates.find(([, row]) => row) ?? [];
  return row ? [`${words} ${counted(row.counts.ranks, "rank")}${condition}`, row, note] : [];
}

function ranksAnswer(machine) {
  const comparedOn = (on) => machine.rows.filter((row) => row.cells[on]?.fair?.ranks);
  const measured = machine.environments.filter((environment) => comparedOn(environment).length);
  const on = measured.includes(chosenPair(machine)[1]) ? chosenPair(machine)[1] : measured.at(-1);
  if (!on) return html("p", {}, "No rank counts were compared. Try ", html("code", {}, "jaxscale run 'diffrax*' --ranks 1,3"), ".");
  const [rows, answers, notes] = [comparedOn(on), new Map(), new Map()];
  const add = (groups, key, one) => groups.set(key, [...(groups.get(key) ?? []), one]);
  for (const workload of new Set(rows.map((row) => row.workload))) {
    const [answer, row, mended] = rankLimit(machine, rows.filter((row) => row.workload === workload), on);
    if (row) add(answers, answer, link({ view: "case", case: row.key, on }, workload));
    if (mended) add(notes, mended, workload);
  }
  const items = [...answers].sort(([a], [b]) => a.localeCompare(b)).map(([answer, links]) =>
    html("li", {}, html("strong", {}, answer + ": "), links.map((one, index) => [index ? ", " : "", one])));
  return [html("p", {}, `On ${named(on)}, with ${counted(machine.hardware.cores, "core")}:`), html("ul", {}, items),
    [...notes].map(([note, workloads]) => html("p", {}, html("strong", {}, `Later, ${note}: `), workloads.join(", ")))];
}

const answerCards = (machine) => html("div", { class: "cards" },
  html("section", { class: "card" }, html("h2", {}, "Can I upgrade?"), upgradeAnswer(machine), newerElsewhere(machine)),
  html("section", { class: "card" }, html("h2", {}, "How many ranks?"), ranksAnswer(machine)));

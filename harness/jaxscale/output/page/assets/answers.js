// The two questions that readers come with: can I upgrade, and how many ranks? The answers come ready-made.

const chosenPair = (machine) => machine.newest_pair.map((newest, side) =>
  machine.environments.find((one) => one === state()[["from", "to"][side]]) ?? newest);

const pairChoosers = (machine, from, to) =>
  html("p", {}, chooser("From", "from", machine.environments, from), chooser("to", "to", machine.environments, to));

const upgradeOf = (machine, from, to) => machine.upgrades[from]?.[to] ?? {
  answer: from === to ? "Choose two different releases."
    : `This page has no verdict on that pair: try a nearer one, or asv compare ${from} ${to}.`,
  marks: [],
};

function newerElsewhere(machine) {
  const other = machines.find((one) => one.name === machine.newer_elsewhere);
  return other && html("p", {}, link({ machine: other.name }, `${other.newest_pair.join(" to ")}, on other hardware`), ". ",
    html("strong", {}, upgradeOf(other, ...other.newest_pair).answer));
}

function upgradeAnswer(machine) {
  if (machine.environments.length < 2)
    return html("p", {}, "Only one release has results. Compare two with ", html("code", {}, "jaxscale run --jax A,B"), ".");
  const [from, to] = chosenPair(machine);
  const { answer, tally } = upgradeOf(machine, from, to);
  return [pairChoosers(machine, from, to), html("p", {}, html("strong", {}, answer)),
    tally && html("p", {}, tally, " ", link({ view: "compare", from, to }, "See them side by side"))];
}

function ranksAnswer(machine) {
  const on = [chosenPair(machine)[1], ...machine.environments.toReversed()].find((one) => machine.ranks[one]);
  if (!on) return html("p", {}, "No rank counts were compared. Try ", html("code", {}, "jaxscale run 'diffrax*' --ranks 1,3"), ".");
  const items = machine.ranks[on].map(({ answer, workloads }) =>
    html("li", {}, html("strong", {}, answer + ": "),
      workloads.map(([name, key], index) => [index ? ", " : "", key ? link({ view: "case", case: key, on }, name) : name])));
  return [html("p", {}, `On ${machine.titles[on]}, with ${counted(machine.hardware.cores, "core")}:`), html("ul", {}, items)];
}

const answerCards = (machine) => html("div", { class: "cards" },
  html("section", { class: "card" }, html("h2", {}, "Can I upgrade?"), upgradeAnswer(machine), newerElsewhere(machine)),
  html("section", { class: "card" }, html("h2", {}, "How many ranks?"), ranksAnswer(machine)));

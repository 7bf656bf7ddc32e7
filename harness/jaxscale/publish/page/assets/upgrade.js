// "Can I upgrade from X to Y?": the card on the first screen, and the two side by side.

function shardingChanges(from, to) {
  const [before, after] = [from, to].map((name) => atlas.environments.indexOf(name));
  return atlas.primitives.flatMap((primitive) => {
    const [old, now] = [before, after].map((at) => stretchAt(primitive, at)?.state);
    return old && now && old !== now ? [[primitive, old, now]] : [];
  });
}

function upgradeOf(machine, track, lines) {
  const [from, to] = ["from", "to"].map((side, index) => chosen(side, track.values, track.values[track.usual_pairs[lines[0].on ?? ""][index]], track.name));
  const [start, end] = [from, to].map((value) => track.values.indexOf(value));
  const unknown = from === to ? `Both sides are ${from}: choose two that differ.` : "No case was measured on both, with the same settings.";
  const [tone, answer, tally, reasons, decisive, command, crossings] =
    track.upgrades[`${lines[0].on ?? ""} ${start} ${end}`] ?? ["unknown", unknown, "", [], [], "", {}];
  const all = Object.entries(crossings).map(([index, crossing]) => {
    const [line, [fate, , moves]] = [track.lines[index], track.crossings[crossing]];
    const [old, now] = [start, end].map((at) => machine.cells[line.points.find((point) => point.at === at).cell]);
    return { line, old, now, moves, isLost: fate === "lost", isGained: fate === "gained" };
  });
  const options = { keeps: { from, to }, describe: (value) => valueName(track, value) };
  const named = decisive.map((index) => all.find((one) => one.line === track.lines[index]))
    .map(({ line, now }) => link(caseAddress(machine, now), wrapping(line.title)));
  const stories = reasons.map(([index]) => machine.stories[index]);
  const members = reasons.map(([, cell], index) => stories[index].members.find((member) => member.cell === cell));
  return {
    from, to, start, end, all, isOfEnvironments: lines[0].on == null, reasons: stories, members,
    head: [
      html("p", {}, chooser("From", "from", track.values, from, options), chooser("to", "to", track.values, to, options)),
      html("p", { class: "answer " + tone, "aria-live": "polite" }, answer),
      named.length > 0 && html("p", { class: "decisive" }, "Above all: ", joined(named, "; "), "."),
      all.length > 0 && html("p", {}, tally),
      command && commandBox(command),
    ],
  };
}

const comparableTracks = (machine) => machine.tracks.filter((track) => track.question === "change" && track.values.length > 1);
const questionOf = (track) => (track.name === "commit" ? "Did it get slower?" : track.is_a_history ? "Can I upgrade?" : "Can I switch?");
const nothingToCompare = () => [html("p", {}, "Only one release has results. Compare two with:"), commandBox("jaxscale run 'scan*' --jax 0.12.1,0.12.2")];

function upgradeCard(machine, track, lines) {
  if (!comparableTracks(machine).includes(track)) return html("section", { class: "card" }, html("h2", {}, "Can I upgrade?"), nothingToCompare());
  const { from, to, all, reasons, members, head, isOfEnvironments } = upgradeOf(machine, track, lines);
  const plans = isOfEnvironments ? shardingChanges(from, to) : [];
  const along = track === comparableTracks(machine)[0] ? null : track.name;
  return html("section", { class: "card" }, html("h2", {}, questionOf(track)), head,
    storyList(machine, reasons.slice(0, 2), ["package", "where", "cause", "suspected", "cure"], members),
    plans.length > 0 && html("p", {}, `${counted(plans.length, "operation")} in the atlas will shard differently.`),
    all.length > 0 && html("p", {}, link({ view: "compare", along, on: lines[0].on, from, to },
      reasons.length > 2 ? `See all ${reasons.length} reasons, and every case` : "See every case")));
}

function compareView(machine) {
  if (!comparableTracks(machine).length) return [html("h1", {}, "Compare"), nothingToCompare()];
  const { track, lines, choosers } = trackChoice(machine, comparableTracks(machine), []);
  const { from, to, start, end, all, reasons, members, head, isOfEnvironments } = upgradeOf(machine, track, lines);
  const [metric, metricChooser] = metricChoice(machine.cells);
  const [before, after] = [from, to].map((on) => (isOfEnvironments ? machine.packages[on] : {}));
  const differing = Object.keys(before).filter((name) => after[name] && before[name] !== after[name]);
  const moveOf = (one) => moveOn(metric, one.moves, one.old, one.now);
  const order = (one) => (one.isLost ? Number.MAX_VALUE : moveOf(one)?.ratio ?? 1);
  const rows = all.toSorted((a, b) => order(b) - order(a)).map((one) => {
    const move = moveOf(one);
    const text = one.isLost ? "stops working" : one.isGained ? "runs again" : move ? moveText(move, metric) : "–";
    // The ratio may come from another run than the cells do, so they show its own figures.
    const sides = [one.old, one.now].map((cell, side) => (move?.ratio ? { ...cell, figures: { [metric]: move.figures[side] } } : cell));
    return [
      link(caseAddress(machine, one.now), wrapping(one.line.title)),
      td(link(caseAddress(machine, one.now), text), order(one), { class: one.isLost ? "failure" : MOVE_STYLES[move?.state], title: move?.reason }),
      ...sides.map((cell) => caseCell(machine, cell, metric)),
    ];
  });
  const plans = (isOfEnvironments ? shardingChanges(from, to) : []).map(([primitive, old, now]) =>
    html("li", {}, link({ view: "primitive", primitive: primitive.key, on: to }, primitive.title), `: ${old} → ${now}`));
  return [
    html("h1", {}, `${track.captions[start]} beside ${track.captions[end]}`),
    html("p", {}, choosers), head,
    differing.length > 0 && soft("Packages that differ: ", differing.map((name) => `${name} ${before[name]} → ${after[name]}`).join(", ")),
    reasons.length > 0 && section("Why", storyList(machine, reasons, undefined, members)),
    plans.length > 0 && section("What shards differently", html("ul", {}, plans)),
    all.length > 0 && section("Every case", html("p", {}, metricChooser),
      soft("A change with ? is not confirmed. To settle it, give its case to ", html("code", {}, "jaxscale run"), " with these two."),
      table("cases", "the cases", ["case", "change", from, to], rows)),
  ];
}

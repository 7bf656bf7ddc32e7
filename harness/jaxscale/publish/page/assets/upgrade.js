// "Can I upgrade from X to Y?": the card on the first screen, and the two side by side.

const SLOWDOWNS = {
  run: [(cases) => `${cases} got slower`, "slower"],
  first_call: [(cases) => `the first call got slower in ${cases}`, "with a slower first call"],
  memory: [(cases) => `peak memory grew in ${cases}`, "using more memory"],
  value: [(cases) => `a tracked value rose in ${cases}`, "with a higher tracked value"],
};

const movesIn = (crossing, state, metric) =>
  Object.entries(crossing.moves).filter(([own, move]) => move[0] === state && (metric ?? own) === own).map(([, move]) => move);

// The tone and the sentence. "Yes" takes a verdict of same or better on every metric of every case that both have.
function upgradeAnswer(all) {
  const having = (state, metric) => all.filter((crossing) => movesIn(crossing, state, metric).length);
  const cases = (some) => counted(some.length, "case");
  const upTo = (state, metric) => `by up to ${times(Math.max(...all.flatMap((one) => movesIn(one, state, metric).map((move) => move[1]))))}`;
  const reason = (state) => all.flatMap((one) => movesIn(one, state))[0][2];
  const [lost, wrong] = [all.filter((one) => one.isLost), all.filter((one) => one.changesAnswer)];
  if (!all.length) return ["unknown", "No case was measured on both, with the same settings."];
  if (lost.length) return ["bad", `Not without checking: ${cases(lost)} stopped working.`];
  if (wrong.length) return ["bad", `Not without checking: the answer changed in ${cases(wrong)}.`];
  for (const [metric, [words]] of Object.entries(SLOWDOWNS))
    if (having("worse", metric).length) return ["care", `With care: ${words(cases(having("worse", metric)))}, ${upTo("worse", metric)}.`];
  if (having("maybe-worse").length)
    return ["care", `Check first: ${cases(having("maybe-worse"))} may be slower, ${upTo("maybe-worse")} (${reason("maybe-worse")}).`];
  if (withoutVerdict(all).length) {
    const why = reason(having("open").length ? "open" : "maybe-better");
    return ["unknown", `Not known: no slowdown was shown, but there is no verdict on ${cases(withoutVerdict(all))} (${why}).`];
  }
  if (all.some((one) => one.isIndirect)) return ["unknown", "Probably: the steps between them leave no case slower or broken, but no run has compared the two."];
  return ["good", `Yes, as far as these cases show: none breaks, or takes ${threshold}x as long.`];
}

const withoutVerdict = (all) => all.filter((one) => ["open", "maybe-worse", "maybe-better"].some((state) => movesIn(one, state).length));

function upgradeTally(all) {
  const count = (state, metric) => all.filter((crossing) => movesIn(crossing, state, metric).length).length;
  const counts = [
    [all.filter((one) => one.isLost).length, "no longer working"], [all.filter((one) => one.changesAnswer).length, "with another answer"],
    ...Object.entries(SLOWDOWNS).map(([metric, [, words]]) => [count("worse", metric), words]),
    [count("better", "run"), "faster"], [all.filter((one) => one.isGained).length, "no longer failing"],
    [withoutVerdict(all).length, "with a metric in doubt"],
  ];
  return `Of ${counted(all.length, "case")}: ${counts.filter(([number]) => number).map((one) => one.join(" ")).join(", ") || "no change"}.`;
}

// The stories behind what is lost or worse, the largest first. Going backwards, it is the gains that are lost.
function reasonsFor(machine, all, isBackwards) {
  const failures = all.filter((one) => one.isLost).flatMap((one) => (one.now.stories ?? []).map((index) => machine.stories[index]));
  const answers = all.filter((one) => one.changesAnswer).flatMap((one) => one.steps).filter((story) => story.kind === "changed-answer");
  const worst = (one) => Math.max(0, ...movesIn(one, "worse").map((move) => move[1]));
  const steps = all.filter(worst).sort((a, b) => worst(b) - worst(a)).map((one) => {
    const sizeOf = (story) => Math.max(0, ...story.members.filter((member) =>
      one.line.points.some(({ cell }) => cell === member.cell) && movesIn(one, "worse", member.metric).length).map((member) => member.size));
    const own = one.steps.filter((story) => story.confirmed && story.kind === (isBackwards ? "improvement" : "regression") && sizeOf(story));
    // A step that a later one on the way has undone is no reason.
    const undone = (story) => Boolean(story.mended) && own.some((other) => !other.mended);
    return own.sort((a, b) => undone(a) - undone(b) || sizeOf(b) - sizeOf(a))[0];
  });
  return [...new Set([...failures.filter((story) => story.kind === "failure"), ...answers, ...steps.filter(Boolean)])];
}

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
  const all = from === to ? [] : crossings(machine, track, lines, start, end);
  const [tone, answer] = from === to ? ["unknown", `Both sides are ${from}: choose two that differ.`] : upgradeAnswer(all);
  const options = { keeps: { from, to } };
  return {
    from, to, start, end, all, isOfEnvironments: lines[0].on == null, reasons: reasonsFor(machine, all, start > end),
    head: [
      html("p", {}, chooser("From", "from", track.values, from, options), chooser("to", "to", track.values, to, options)),
      html("p", { class: "answer " + tone, "aria-live": "polite" }, answer),
      all.length > 0 && html("p", {}, upgradeTally(all)),
    ],
  };
}

const comparableTracks = (machine) => machine.tracks.filter((track) => track.question === "change" && track.values.length > 1);
const questionOf = (track) => (track.is_a_history ? "Can I upgrade?" : "Can I switch?");
const nothingToCompare = () => [html("p", {}, "Only one release has results. Compare two with:"), commandBox("jaxscale run 'scan*' --jax 0.12.1,0.12.2")];

function upgradeCard(machine, track, lines) {
  if (!comparableTracks(machine).includes(track)) return html("section", { class: "card" }, html("h2", {}, "Can I upgrade?"), nothingToCompare());
  const { from, to, all, reasons, head, isOfEnvironments } = upgradeOf(machine, track, lines);
  const plans = isOfEnvironments ? shardingChanges(from, to) : [];
  const along = track === comparableTracks(machine)[0] ? null : track.name;
  return html("section", { class: "card" }, html("h2", {}, questionOf(track)), head,
    storyList(machine, reasons.slice(0, 2), ["package", "cause", "suspected", "cure"]),
    plans.length > 0 && html("p", {}, `${counted(plans.length, "operation")} in the atlas will shard differently.`),
    all.length > 0 && html("p", {}, link({ view: "compare", along, on: lines[0].on, from, to },
      reasons.length > 2 ? `See all ${reasons.length} reasons, and every case` : "See every case")));
}

function compareView(machine) {
  if (!comparableTracks(machine).length) return [html("h1", {}, "Compare"), nothingToCompare()];
  const { track, lines, choosers } = trackChoice(machine, comparableTracks(machine), []);
  const { from, to, start, end, all, reasons, head, isOfEnvironments } = upgradeOf(machine, track, lines);
  const [metric, metricChooser] = metricChoice(machine.cells);
  const [before, after] = [from, to].map((on) => (isOfEnvironments ? machine.packages[on] : {}));
  const differing = Object.keys(before).filter((name) => after[name] && before[name] !== after[name]);
  const order = (one) => (one.isLost ? Number.MAX_VALUE : one.moves[metric]?.[1] ?? 1);
  const rows = all.toSorted((a, b) => order(b) - order(a)).map((one) => {
    const move = one.moves[metric];
    const text = one.isLost ? "stops working" : one.isGained ? "runs again" : move ? moveText(move, metric) : "–";
    return [
      link(caseAddress(machine, one.now), wrapping(one.line.title)), caseCell(machine, one.old, metric), caseCell(machine, one.now, metric),
      td(link(caseAddress(machine, one.now), text), order(one), { class: one.isLost ? "failure" : MOVE_STYLES[move?.[0]], title: move?.[2] }),
    ];
  });
  const plans = (isOfEnvironments ? shardingChanges(from, to) : []).map(([primitive, old, now]) =>
    html("li", {}, link({ view: "primitive", primitive: primitive.key, on: to }, primitive.title), `: ${old} → ${now}`));
  return [
    html("h1", {}, `${track.captions[start]} beside ${track.captions[end]}`),
    html("p", {}, choosers), head,
    differing.length > 0 && soft("Packages that differ: ", differing.map((name) => `${name} ${before[name]} → ${after[name]}`).join(", ")),
    reasons.length > 0 && section("Why", storyList(machine, reasons)),
    plans.length > 0 && section("What shards differently", html("ul", {}, plans)),
    all.length > 0 && section("Every case", html("p", {}, metricChooser),
      soft("A change with ? is not confirmed. To settle it, give its case to ", html("code", {}, "jaxscale run"), " with these two."),
      table("cases", "the cases", ["case", from, to, "change"], rows)),
  ];
}

// What happens to a line between two values: the verdict on that pair, or else where the judge's levels put it.

const pointAt = (line, at) => line.points.find((point) => point.at === at);

function moveByLevels(before, after) {
  const [bySteps, byPairs] = [after[0] / before[0], after[1] / before[1]];
  const [hasDoubts, hasGaps, low, high] = [after[2] !== before[2], after[3] !== before[3], before[4], before[5]];
  const gap = "a step between them has no ratio";
  const doubt = hasGaps ? gap : "no confirmed step accounts for it";
  if (byPairs >= high) return bySteps >= high && !hasGaps ? ["worse", bySteps] : ["maybe-worse", byPairs, doubt];
  if (hasGaps) return ["open", null, gap];
  if (byPairs <= low) return bySteps <= low ? ["better", bySteps] : ["maybe-better", byPairs, doubt];
  return hasDoubts ? ["open", byPairs, "a step between them has no verdict"] : ["level", byPairs];
}

const OPPOSITES = { worse: "better", better: "worse", "maybe-worse": "maybe-better", "maybe-better": "maybe-worse" };
const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));

// The verdicts on this very pair, if there are any. By metric, each is a state, a ratio and a reason.
function verdictsOn(before, after) {
  const backwards = before.moves?.[after.at];
  return after.moves?.[before.at] ?? (backwards && mapValues(backwards, ([state, ratio, reason]) => [OPPOSITES[state] ?? state, ratio && 1 / ratio, reason]));
}

function movesBetween(before, after) {
  const shared = Object.keys(after.levels).filter((metric) => before.levels[metric]);
  return verdictsOn(before, after) ?? Object.fromEntries(shared.map((metric) => [metric, moveByLevels(before.levels[metric], after.levels[metric])]));
}

// Every line that has both values, and is supported on one of them at least.
function crossings(machine, track, lines, from, to) {
  return lines.flatMap((line) => {
    const [before, after] = [pointAt(line, from), pointAt(line, to)];
    if (!before || !after) return [];
    const [old, now] = [machine.cells[before.cell], machine.cells[after.cell]];
    if (old.outcome === "unsupported" && now.outcome === "unsupported") return [];
    const [ran, runs] = [old, now].map((cell) => !cell.failures && cell.outcome !== "unsupported");
    const isTimed = Boolean(before.levels && after.levels);
    const moves = isTimed ? { ...movesBetween(before, after) } : {};
    if (!ran && !runs) moves.outcome = ["open", null, `it works on neither: ${now.outcome}`];
    if (ran && runs && !isTimed) moves.outcome = ["open", null, "its times are from different hardware"];
    const passed = line.points.filter(({ at }) => at > Math.min(from, to) && at <= Math.max(from, to));
    const stories = [...new Set(passed.flatMap((point) => machine.cells[point.cell].stories ?? []))].map((index) => machine.stories[index]);
    return [{
      line, old, now, moves, isLost: ran && !runs, isGained: runs && !ran, isIndirect: isTimed && !verdictsOn(before, after),
      changesAnswer: isTimed && before.answer !== after.answer,
      steps: stories.filter((story) => story.track === track.name && story.kind !== "failure"),
    }];
  });
}

const MOVE_STYLES = { worse: "regression", better: "improvement", "maybe-worse": "unconfirmed", "maybe-better": "unconfirmed" };

function moveText([state, ratio], metric) {
  if (ratio == null) return "no verdict";
  if (state === "same") return "same";
  const change = `${times(ratio)} ${METRICS[metric][ratio > 1 ? "worse" : "better"]}`;
  if (state === "level") return "no step";
  return state === "open" ? `no verdict (${change})` : change + (state.startsWith("maybe") ? "?" : "");
}

const moveMark = ([state, ratio]) => MOVE_STYLES[state] && `${ratio > 1 ? "▲" : "▼"}${times(ratio)}${state.startsWith("maybe") ? "?" : ""}`;

const environmentsOf = (machine, track) => Object.keys(machine.titles).filter((on) => track.lines.some((line) => line.on === on));
const linesOn = (track, on = null) => track.lines.filter((line) => line.on === on);

// The track and its lines that the address names. A track other than of environments is shown for one environment.
function trackChoice(machine, tracks, resets) {
  const { from, to } = state();
  const implied = tracks.find((one) => (from || to) && [from, to].every((value) => !value || one.values.includes(value)));
  const name = chosen("along", tracks.map((one) => one.name), (implied ?? tracks[0]).name, "axis");
  const track = tracks.find((one) => one.name === name);
  const environments = environmentsOf(machine, track);
  const on = environments.length ? chosen("on", environments, environments.at(-1), "release") : null;
  return {
    track, lines: linesOn(track, on),
    choosers: [
      tracks.length > 1 && chooser("Along", "along", tracks.map((one) => one.name), name, { resets: ["from", "to", "on", ...resets] }),
      environments.length > 1 && chooser("On", "on", environments, on),
    ],
  };
}

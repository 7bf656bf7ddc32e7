// What happens to a line between two values: the verdict on that pair, or else where the judge's levels put it.

const pointAt = (line, at) => line.points.find((point) => point.at === at);

function moveByLevels([stepsBefore, pairsBefore, doubtsBefore, low, high], [stepsAfter, pairsAfter, doubtsAfter]) {
  const [bySteps, byPairs] = [stepsAfter / stepsBefore, pairsAfter / pairsBefore];
  if (byPairs >= high) return bySteps >= high ? ["worse", bySteps] : ["maybe-worse", byPairs, "no confirmed step accounts for it"];
  if (byPairs <= low) return bySteps <= low ? ["better", bySteps] : ["maybe-better", byPairs, "no confirmed step accounts for it"];
  return doubtsAfter === doubtsBefore ? ["level", byPairs] : ["open", byPairs, "a step between them has no verdict"];
}

// By metric: a state, a ratio and a reason.
function movesBetween(before, after) {
  const shared = Object.keys(after.levels ?? {}).filter((metric) => before.levels?.[metric]);
  return after.moves?.[before.at] ?? Object.fromEntries(shared.map((metric) => [metric, moveByLevels(before.levels[metric], after.levels[metric])]));
}

// Every line that has both values, and is supported on one of them at least.
function crossings(machine, track, lines, from, to) {
  return lines.flatMap((line) => {
    const [before, after] = [pointAt(line, from), pointAt(line, to)];
    if (!before || !after) return [];
    const [old, now] = [machine.cells[before.cell], machine.cells[after.cell]];
    if (old.outcome === "unsupported" && now.outcome === "unsupported") return [];
    const [ran, runs] = [old, now].map((cell) => !cell.failures && cell.outcome !== "unsupported");
    const passed = line.points.filter(({ at }) => at > Math.min(from, to) && at <= Math.max(from, to));
    const stories = [...new Set(passed.flatMap((point) => machine.cells[point.cell].stories ?? []))].map((index) => machine.stories[index]);
    const neither = { run: ["open", null, `it gave no time on either: ${now.outcome}`] };
    return [{
      line, old, now, isLost: ran && !runs, isGained: runs && !ran,
      moves: ran && runs ? movesBetween(before, after) : ran || runs ? {} : neither,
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

// The track and its lines that the address names. A track other than of environments is shown for one environment.
function trackChoice(machine, tracks, resets) {
  const { from, to } = state();
  const implied = tracks.find((one) => (from || to) && [from, to].every((value) => !value || one.values.includes(value)));
  const name = chosen("along", tracks.map((one) => one.name), (implied ?? tracks[0]).name, "axis");
  const track = tracks.find((one) => one.name === name);
  const environments = Object.keys(machine.titles).filter((on) => track.lines.some((line) => line.on === on));
  const on = environments.length ? chosen("on", environments, environments.at(-1), "release") : null;
  return {
    track, lines: track.lines.filter((line) => line.on === on),
    choosers: [
      tracks.length > 1 && chooser("Along", "along", tracks.map((one) => one.name), name, { resets: ["from", "to", "on", ...resets] }),
      environments.length > 1 && chooser("On", "on", environments, on),
    ],
  };
}

// The ledger's verdicts in words. A move is a metric, a state, its two figures and a reason.

const MOVE_STYLES = { worse: "regression", better: "improvement", "maybe-worse": "unconfirmed", "maybe-better": "unconfirmed" };

// Without figures of its own, a move has those of its two cells.
function moveOn(metric, moves = [], old, now) {
  const [, state, own, reason] = moves.find(([name]) => name === metric) ?? [];
  const figures = own ?? [old?.figures[metric], now?.figures[metric]];
  return state && { state, reason, figures, ratio: figures.every(Boolean) ? figures[1] / figures[0] : null };
}

function moveText({ state, ratio }, metric) {
  if (ratio == null) return "no verdict";
  if (state === "same") return "same";
  if (state === "no-step") return "no step";
  const change = `${times(ratio)} ${METRICS[metric][ratio > 1 ? "worse" : "better"]}`;
  return state === "open" ? `no verdict (${change})` : change + (state.startsWith("maybe") ? "?" : "");
}

const moveMark = ({ state, ratio }) => MOVE_STYLES[state] && `${ratio > 1 ? "▲" : "▼"}${times(ratio)}${state.startsWith("maybe") ? "?" : ""}`;

// A release goes by its number alone, so that it can be typed.
const environmentName = (machine, on) => (machine.titles[on] === "jax " + on ? on : machine.titles[on]);
const valueName = (track, value) => {
  const caption = track.captions[track.values.indexOf(value)];
  return caption.startsWith(value) || !caption.endsWith(value) ? caption : value;
};

const environmentsOf = (machine, track) => Object.keys(machine.titles).filter((on) => track.lines.some((line) => line.on === on));
const linesOn = (track, on = null) => track.lines.filter((line) => line.on === on);

// The track and its lines that the address names. A track other than of environments is shown for one environment.
function trackChoice(machine, tracks, resets, usual = null) {
  const { from, to } = state();
  const implied = tracks.find((one) => (from || to) && [from, to].every((value) => !value || one.values.includes(value)));
  const name = chosen("along", tracks.map((one) => one.name), (implied ?? tracks.find((one) => one.name === usual) ?? tracks[0]).name, "axis");
  const track = tracks.find((one) => one.name === name);
  const environments = environmentsOf(machine, track);
  const on = environments.length ? chosen("on", environments, environments.at(-1), "release") : null;
  return {
    track, lines: linesOn(track, on),
    choosers: [
      tracks.length > 1 && chooser("Along", "along", tracks.map((one) => one.name), name, { resets: ["from", "to", "on", ...resets] }),
      environments.length > 1 && chooser("On", "on", environments, on, { describe: (one) => environmentName(machine, one) }),
    ],
  };
}

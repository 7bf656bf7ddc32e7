// Numbers and outcomes in words.

const short = (value) => String(value >= 10 ? Math.round(value) : Number(value.toPrecision(2)));
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);

// How many times larger or smaller: a speed-up never reads as a fraction.
function times(ratio) {
  const size = Math.max(ratio, 1 / ratio);
  return (size >= 9.95 ? size.toFixed(0) : size.toFixed(size >= 1.95 ? 1 : 2)) + "x";
}

const SECONDS = [[1, "s"], [1e-3, "ms"], [1e-6, "µs"]];
const BYTES = [[1e9, "GB"], [1e6, "MB"], [1e3, "kB"], [1, "B"]];
const METRICS = {
  run: { name: "time per call", units: SECONDS, worse: "slower", better: "faster" },
  first_call: { name: "first call", units: SECONDS, worse: "slower", better: "faster" },
  memory: { name: "peak memory", units: BYTES, worse: "more", better: "less" },
  value: { name: "tracked value", units: [[1, ""]], worse: "higher", better: "lower" },
  device_memory: { name: "memory on each device", units: BYTES },
  flops: { name: "flops on each device", units: [[1e9, "G"], [1e6, "M"], [1e3, "k"], [1, ""]] },
  traffic: { name: "traffic for each device", units: BYTES },
};

function amount(value, metric) {
  const { units } = METRICS[metric];
  const [size, unit] = units.find(([least]) => value >= least) ?? units.at(-1);
  return `${short(value / size)} ${unit}`.trim();
}

const OUTCOMES = {
  crash: "✖ crash", hang: "‖ hang", "wrong-result": "≠ wrong", error: "! error", timeout: "… timeout",
  "silent-exit": "○ silent exit", unsupported: "n/a",
};

const levelOf = (cell, metric) => (cell.failures ? null : cell.figures[metric] ?? null);

function cellText(cell, metric) {
  const level = levelOf(cell, metric);
  if (level != null) return (cell.outcome === "timeout" ? "> " : "") + amount(level, metric);
  const share = cell.failures < cell.launches ? ` ${cell.failures}/${cell.launches}` : "";
  return (OUTCOMES[cell.outcome] ?? "–") + share;
}

function metricChoice(cells) {
  const metrics = Object.keys(METRICS).filter((metric) => cells.some((cell) => cell.values[metric]));
  const metric = chosen("metric", metrics.length ? metrics : ["run"]);
  return [metric, metrics.length > 1 && chooser("Show", "metric", metrics, metric, { describe: (one) => METRICS[one].name })];
}

// What every chart shares: its box, its axes, and Plotly, which draws it once the box is on the page.

const waitingCharts = [];
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue("--" + name).trim();
// Plotly reads its labels as markup.
const plain = (text) => text.replace(/[&<>]/g, (one) => `&#${one.charCodeAt(0)};`);
const hover = (...lines) => lines.filter(Boolean).map((line) =>
  line.match(/.{1,54}(?:[ ,]|$)|.{54}/g).map(plain).join("<br>")).join("<br>");

// `figure` gets the box's width, and gives Plotly's traces and layout. A point's `customdata` is the address it leads to.
function chart(label, height, figure) {
  const box = html("div", { class: "chart", role: "img", "aria-label": label, style: `height: ${height}px` });
  waitingCharts.push(() => {
    if (!box.isConnected) return;
    const { traces, layout } = figure(box.clientWidth);
    const usual = {
      paper_bgcolor: "transparent", plot_bgcolor: "transparent", showlegend: false, dragmode: false, hovermode: "closest",
      font: { family: "system-ui, sans-serif", size: 12, color: colour("soft") },
      hoverlabel: { bgcolor: colour("panel"), bordercolor: colour("rule"), font: { color: colour("text") }, align: "left" },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
      margin: { l: 56, r: 10, t: 8, b: 30 },
    };
    Plotly.newPlot(box, traces.map((trace) => ({ hoverinfo: "text", ...trace })), { ...usual, ...layout }, { displayModeBar: false, responsive: true });
    box.on("plotly_click", ({ points: [{ customdata }] }) => customdata && (location.hash = customdata));
  });
  return box;
}

// Plotly takes longer to load than all the rest, so it waits until a view has a chart, and the text has been painted.
function drawCharts() {
  if (!waitingCharts.length) return;
  if (window.Plotly) return waitingCharts.splice(0).forEach((drawOne) => drawOne());
  requestAnimationFrame(() => setTimeout(() => {
    if (!window.Plotly) document.head.append(html("script", {}, document.getElementById("plotly").textContent));
    drawCharts();
  }));
}

const plainAxis = () => ({ gridcolor: colour("rule"), linecolor: colour("rule"), zeroline: false, fixedrange: true, automargin: true });

// A log axis with at most so many ticks, each with its unit, and room above for the marks of failures.
function amountAxis(values, metric, mostTicks) {
  const logs = values.filter(Boolean).map(Math.log10);
  if (!logs.length) return { ...plainAxis(), type: "log", range: [0, 1], showticklabels: false, showgrid: false };
  const [least, most] = [logs.reduce((a, b) => Math.min(a, b)), logs.reduce((a, b) => Math.max(a, b))];
  const padding = Math.max(0.12 * (most - least), 0.4 - (most - least) / 2);
  const [low, high] = [least - padding, most + 1.6 * padding];
  const ticksOf = (steps, every) => {
    const ticks = [];
    for (let power = Math.floor(low / every) * every; power <= high; power += every) ticks.push(...steps.map((step) => step * 10 ** power));
    return ticks.filter((tick) => Math.log10(tick) >= low && Math.log10(tick) <= high);
  };
  const choices = [[[1, 2, 5], 1], [[1, 3], 1], [[1], 1], [[1], 2], [[1], 3]].map((choice) => ticksOf(...choice));
  const ticks = choices.find((one) => one.length <= mostTicks) ?? choices.at(-1);
  return { ...plainAxis(), type: "log", range: [low, high], tickvals: ticks, ticktext: ticks.map((tick) => amount(tick, metric)) };
}

const xOf = (track, at) => track.numbers?.[at] ?? at;

// As many of the values as there is room for, and always the newest.
function trackAxis(track, first, last, width) {
  const every = Math.ceil((last - first + 1) / Math.max(2, Math.floor(width / 75)));
  const places = track.values.map((_, at) => at).filter((at) => at >= first && at <= last && (last - at) % every === 0);
  const ticks = { tickvals: places.map((at) => xOf(track, at)), ticktext: places.map((at) => plain(track.values[at])) };
  const margin = Math.max(0.5, (last - first) / 60);
  const scale = track.numbers ? { type: "log" } : { range: [first - margin, last + margin] };
  return { ...plainAxis(), ...ticks, ...scale, showgrid: false, showline: true, ticks: "outside", tickcolor: colour("rule") };
}

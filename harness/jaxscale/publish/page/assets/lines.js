// Charts of the lines along a track, with their findings marked.

const MARKS = {
  regression: ["triangle-up", "worse-mark", "▲ slower"], improvement: ["triangle-down", "better-mark", "▼ faster"],
  blowup: ["diamond", "blowup-mark", "◆ blow-up"], failure: ["x", "bad", "✖ failure"],
  "changed-answer": ["square", "bad", "■ changed answer"],
};
const markLegend = () => soft(Object.values(MARKS).map(([, name, text]) => html("span", { class: "key", style: `color: var(--${name})` }, text)));

// The confirmed stories that a point shows for this metric. A step is marked only on the track that it is taken on.
function storiesAt(machine, track, point, metric) {
  return (machine.cells[point.cell].stories ?? []).map((index) => machine.stories[index]).flatMap((story) => {
    const member = story.members.find((one) => one.cell === point.cell && (one.metric ?? metric) === metric);
    const belongs = story.track === track.name || story.kind === "failure" || (story.kind === "blowup" && track.question === "change");
    return member && story.confirmed && belongs && MARKS[story.kind] ? [{ story, member }] : [];
  });
}

// What is drawn of each point of a line. One with a finding leads to that, and any other to its case.
function spotsOf(machine, track, line, metric) {
  return line.points.map((point, index) => {
    const [cell, before] = [point, line.points[index - 1]].map((one) => machine.cells[one?.cell]);
    const marks = storiesAt(machine, track, point, metric);
    const told = marks.flatMap(({ story, member }) => [member.sentence, ...(story.gist ?? []).map((detail) => detail.join(": "))]);
    return {
      x: xOf(track, point.at), y: levelOf(cell, metric), marks, isJoint: before && cell.joint !== before.joint && !line.on,
      hovertext: hover(!marks.length && line.title, `${track.captions[point.at]}: ${cellText(cell, metric)}`,
        cell.joint && `measured on ${cell.joint}, and continued by its ratio`, ...told),
      customdata: address(marks.length ? storyAddress(machine, marks[0].story) : caseAddress(machine, cell, metric)),
    };
  });
}

const traceOf = (spots, style) => ({
  ...Object.fromEntries(["x", "y", "hovertext", "customdata"].map((key) => [key, spots.map((spot) => spot[key] ?? null)])), ...style,
});

// All the lines are one trace, which is far quicker to draw. A line breaks where its case fails.
function lineTraces(lines, color, width) {
  const spots = lines.flatMap((line, index) => (index ? [{}, ...line] : line));
  const isAlone = (index) => spots[index - 1]?.y == null && spots[index + 1]?.y == null;
  const dots = spots.filter((spot, index) => spot.y != null && (lines.every((line) => line.length <= 12) || isAlone(index)));
  const ring = { symbol: "circle-open", size: 7 + 3 * width, color: colour("text"), opacity: 0.6 };
  return [
    traceOf(spots, { mode: "lines", line: { color, width } }),
    traceOf(dots, { mode: "markers", marker: { color, size: 2 + 2 * width } }),
    traceOf(spots.filter((spot) => spot.isJoint), { name: "joint", mode: "markers", marker: ring }),
  ].filter((trace) => trace.x.length);
}

// A step's mark grows with its size, so that the large ones stand out among hundreds.
const markSize = ({ story, member }) => (["regression", "improvement"].includes(story.kind) ? Math.min(15, 6 + 6 * Math.log10(member.size)) : 7);

// Failures have no time, so they are marked along the top of the axis.
function markTraces(lines, axis, sizeOf) {
  const ceiling = 10 ** (axis.range[1] - 0.05 * (axis.range[1] - axis.range[0]));
  const marks = lines.flat().flatMap((spot) => spot.marks.map((mark) => ({ ...spot, ...mark, y: spot.y ?? ceiling })));
  return Object.entries(Object.groupBy(marks, ({ story }) => story.kind)).map(([kind, each]) => traceOf(each, {
    name: kind, mode: "markers", cliponaxis: false,
    marker: { symbol: MARKS[kind][0], color: colour(MARKS[kind][1]), size: each.map(sizeOf), opacity: 1, line: { width: 0 } },
  }));
}

const extent = (lines) => [Math.min(...lines.map((line) => line.points[0].at)), Math.max(...lines.map((line) => line.points.at(-1).at))];

// A strip for each group of lines, over one axis of the track's values.
function stripsChart(machine, track, groups, metric) {
  const names = [...groups.keys()];
  const height = Math.max(240, 80 * names.length) + 36;
  return chart(`${capital(METRICS[metric].name)} of every family against ${track.name}`, height, (width) => {
    const layout = { annotations: [], xaxis: trackAxis(track, ...extent([...groups.values()].flat()), width) };
    const traces = names.flatMap((name, index) => {
      const [lines, suffix] = [groups.get(name).map((line) => spotsOf(machine, track, line, metric)), index ? index + 1 : ""];
      const top = 1 - index / names.length;
      const axis = amountAxis(lines.flat().map((spot) => spot.y), metric, names.length > 2 ? 3 : 6);
      layout["yaxis" + suffix] = { ...axis, tickfont: { size: 10 }, domain: [Math.max(0, top - 1 / names.length), top - 15 / height] };
      layout.xaxis.anchor = "y" + suffix;
      layout.annotations.push({
        text: `<b>${plain(name)}</b>`, xref: "paper", yref: "paper", x: 0, y: top, xanchor: "left", yanchor: "top",
        showarrow: false, borderpad: 0, font: { color: colour("text") },
      });
      return [...lineTraces(lines, colour("line"), 1.1), ...markTraces(lines, axis, markSize)].map((trace) => ({ ...trace, yaxis: "y" + suffix }));
    });
    return { traces, layout };
  });
}

// One line, with every launch and what would be fair.
function lineChart(machine, track, line, metric) {
  const title = `${capital(METRICS[metric].name)} against ${track.name}` + (line.on ? `, on ${machine.titles[line.on]}` : "");
  const launches = line.points.flatMap((point) => (machine.cells[point.cell].values[metric] ?? []).map((y) => ({ x: xOf(track, point.at), y })));
  const fair = metric === "run" ? line.points.filter((point) => point.fair) : [];
  const fairTimes = fair.map((point) => point.fair * median(machine.cells[fair[0].cell].values.run));
  const fairName = track.question === "growth" ? "linear growth" : "fair share";
  const box = chart(title, 270, (width) => {
    const yaxis = amountAxis([...launches.map(({ y }) => y), ...fairTimes], metric, 8);
    const spots = spotsOf(machine, track, line, metric);
    const traces = [
      { name: "launches", x: launches.map(({ x }) => x), y: launches.map(({ y }) => y), mode: "markers", hoverinfo: "skip", marker: { color: colour("link"), opacity: 0.3, size: 5 } },
      {
        name: fairName, x: fair.map((point) => xOf(track, point.at)), y: fairTimes, mode: "lines",
        hovertext: fairTimes.map((time) => `${fairName}: ${amount(time, metric)}`), line: { color: colour("text"), width: 1.2, dash: "dash" },
      },
      ...lineTraces([spots], colour("link"), 2), ...markTraces([spots], yaxis, () => 11),
    ];
    return { traces: traces.filter((trace) => trace.x.length), layout: { yaxis, xaxis: trackAxis(track, ...extent([line]), width) } };
  });
  const isJoined = line.points.some((point) => machine.cells[point.cell].joint);
  return section(title, box, soft("Dots are launches, and the line joins their medians.",
    fair.length > 0 && ` Dashed: ${fairName}.`, isJoined && " A ring marks a joint to other hardware."));
}

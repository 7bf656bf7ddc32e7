// Charts of the lines along a track, with their findings marked.

const MARKS = {
  regression: ["triangle-up", "worse-mark", "▲ slower"], improvement: ["triangle-down", "better-mark", "▼ faster"],
  blowup: ["diamond", "blowup-mark", "◆ blow-up"], failure: ["cross", "bad", "✚ failure"],
  "changed-answer": ["square", "bad", "■ changed answer"],
};
const markLegend = () => keys(Object.values(MARKS).map((mark) => mark.slice(1)));

// The confirmed stories that a point shows for this metric. A step is marked only on the track that it is taken on.
function storiesAt(machine, track, point, metric) {
  return (machine.cells[point.cell].stories ?? []).map((index) => machine.stories[index]).flatMap((story) => {
    const member = story.members.find((one) => one.cell === point.cell && (one.metric ?? metric) === metric);
    const belongs = story.track === track.name || story.kind === "failure" || (story.kind === "blowup" && track.question === "change");
    return member && story.confirmed && belongs && MARKS[story.kind] ? [{ story, member }] : [];
  });
}

// What is drawn of each point of a line. It leads to its case, and a mark on it to that very finding.
function spotsOf(machine, track, line, metric) {
  return line.points.map((point, index) => {
    const [cell, before] = [point, line.points[index - 1]].map((one) => machine.cells[one?.cell]);
    const marks = storiesAt(machine, track, point, metric);
    const facts = [`${track.captions[point.at]}: ${cellText(cell, metric)}`, cell.joint && `measured on ${cell.joint}, and continued by its ratio`];
    return {
      at: point.at, value: levelOf(cell, metric), isJoint: before && cell.joint !== before.joint && !line.on,
      tells: [line.title, ...facts], address: address(caseAddress(machine, cell, metric)),
      marks: marks.map(({ story, member }) => ({
        story, member, address: address(storyAddress(machine, story, member)),
        tells: [...facts, member.sentence, ...(member.gist ?? []).map((detail) => detail.join(": "))],
      })),
    };
  });
}

// A step's mark grows with its size, so that the large ones stand out among hundreds.
const markSize = ({ story, member }) => (["regression", "improvement"].includes(story.kind) ? Math.min(12, 5 + 5 * Math.log10(member.size)) : 6);

// Failures have no time, so they are marked along the top of the axis.
function drawMarks(svg, spots, x, y, sizeOf) {
  drawDots(svg, "joints", spots.filter(({ isJoint }) => isJoint), x, y);
  const marks = spots.flatMap((spot) => spot.marks.map((mark) => ({ ...spot, ...mark })));
  shapes(svg, "path", "marks", marks).attr({
    class: ({ story }) => story.kind, fill: ({ story }) => colour(MARKS[story.kind][1]),
    d: d3.svg.symbol().type(({ story }) => MARKS[story.kind][0]).size((mark) => sizeOf(mark) ** 2),
    transform: ({ at, value }) => `translate(${x(at)},${value ? y(value) : y.range()[1] + 5})`,
  });
}

const extent = (lines) => [d3.min(lines, (line) => line.points[0].at), d3.max(lines, (line) => line.points.at(-1).at)];

// A strip for each group of lines, over one axis of the track's values.
function stripsChart(machine, track, groups, metric) {
  const strip = Math.max(240 / groups.size, 80);
  const height = strip * groups.size + MARGIN.bottom;
  return chart(`${capital(METRICS[metric].name)} of every family against ${track.name}`, height, (svg, width) => {
    const x = trackScale(svg, width, height, track, extent([...groups.values()].flat()));
    [...groups].forEach(([name, own], index) => {
      const [lines, top] = [own.map((line) => spotsOf(machine, track, line, metric)), index * strip];
      const y = amountScale(svg, width, [top + 16, top + strip], lines.flat().map(({ value }) => value), metric, groups.size > 2 ? 3 : 6);
      svg.append("text").attr({ class: "name", x: MARGIN.left, y: top + 14 }).text(name);
      drawLines(svg, "many", lines, x, y);
      drawMarks(svg, lines.flat(), x, y, markSize);
    });
  });
}

// One line, with every launch and what would be fair.
function lineChart(machine, track, line, metric) {
  const title = `${capital(METRICS[metric].name)} against ${track.name}` + (line.on ? `, on ${machine.titles[line.on]}` : "");
  const launches = line.points.flatMap(({ at, cell }) => (machine.cells[cell].values[metric] ?? []).map((value) => ({ at, value })));
  const fairName = track.question === "growth" ? "linear growth" : "fair share";
  const fair = line.points.filter((point) => metric === "run" && point.fair).map((point, _, [first]) => {
    const value = point.fair * machine.cells[first.cell].figures.run;
    return { at: point.at, value, tells: [`${fairName}: ${amount(value, metric)}`] };
  });
  const box = chart(title, 270, (svg, width) => {
    const x = trackScale(svg, width, 270, track, extent([line]));
    const y = amountScale(svg, width, [MARGIN.top, 270 - MARGIN.bottom], [...launches, ...fair].map(({ value }) => value), metric, 8);
    const spots = spotsOf(machine, track, line, metric);
    drawDots(svg, "launches", launches, x, y);
    drawLines(svg, "fair", [fair], x, y);
    drawLines(svg, "single", [spots], x, y);
    drawMarks(svg, spots, x, y, () => 9);
  });
  const isJoined = line.points.some((point) => machine.cells[point.cell].joint);
  return section(title, box, soft("Dots are launches, and the line joins their medians.",
    fair.length > 0 && ` Dashed: ${fairName}.`, isJoined && " A ring marks a joint to other hardware."));
}

// Cases by the values of one track.

// A cell leads to its case. With its point on a line, it also shows the step that was taken there.
function caseCell(machine, cell, metric, step) {
  if (!cell) return td("–", null, { class: "missing", title: "not measured" });
  const blowUp = (cell.stories ?? []).map((one) => machine.stories[one])
    .flatMap((story) => (story.kind === "blowup" && story.confirmed ? story.members : []))
    .find((member) => machine.cells[member.cell] === cell && member.metric === metric);
  const hasAnotherAnswer = (cell.stories ?? []).some((one) => machine.stories[one].kind === "changed-answer");
  const marks = [step && moveMark(step), blowUp && "◆", hasAnotherAnswer && "■", cell.joint && "○"].filter(Boolean).join(" ");
  const level = levelOf(cell, metric);
  const style = level == null ? cell.outcome : MOVE_STYLES[step?.state] ?? (blowUp ? "blowup" : hasAnotherAnswer && "changed-answer");
  const title = cell.failure?.detail ?? blowUp?.sentence ?? (cell.joint && `measured on ${cell.joint}`) ?? step?.reason;
  return td(link(caseAddress(machine, cell, metric), marks && [html("small", {}, marks), " "], cellText(cell, metric)), level, { class: style, title });
}

function lineCells(machine, line, places, metric) {
  const points = new Map(line.points.map((point) => [point.at, point]));
  return places.map((at) => points.get(at)).map((point) => caseCell(machine, machine.cells[point?.cell], metric, point && moveOn(metric, point.step)));
}

const placesOf = (lines) => [...new Set(lines.flatMap((line) => line.points.map((point) => point.at)))].sort((a, b) => a - b);

function gridView(machine) {
  const { track, lines, choosers } = trackChoice(machine, machine.tracks, ["group"]);
  const groups = [...new Set(lines.map((line) => line.group))];
  const isLarge = lines.reduce((sum, line) => sum + line.points.length, 0) > 4000;
  // Older addresses name one group for all of a user's programs.
  const group = chosen("group", ["all", ...groups, "your workloads"], isLarge ? groups[0] : "all", "family");
  const isOwn = (line) => line.points.some((point) => machine.cells[point.cell].own);
  const shown = lines.filter((line) => !groups.includes(group) || line.group === group)
    .sort((a, b) => isOwn(b) - isOwn(a) || b.points.length - a.points.length);
  const [metric, metricChooser] = metricChoice(machine.cells);
  const places = placesOf(shown);
  const rows = shown.map((line) => [
    [link(caseAddress(machine, machine.cells[line.points.at(-1).cell]), wrapping(line.title)), machine.own === "some" && isOwn(line) && [" ", tag("own", "yours")]],
    ...lineCells(machine, line, places, metric),
  ]);
  const groupsElsewhere = machine.tracks.flatMap((other) =>
    [...new Set(other.lines.map((line) => line.group))].filter((name) => !groups.includes(name)).map((name) => [name, other]));
  const elsewhere = [...new Map(groupsElsewhere.toReversed())].map(([name, other]) => link({ view: "grid", along: other.name }, `${name}, by ${other.name}`));
  return [
    html("h1", {}, `Cases by ${track.name}`),
    html("p", {}, chooser("Family", "group", ["all", ...groups], group), metricChooser, choosers),
    elsewhere.length > 0 && html("p", {}, "Measured along another axis: ", joined(elsewhere, "; "), "."),
    legend([
      ["regression", "▲ slower or larger"], ["improvement", "▼ faster or smaller"], ["unconfirmed", "? not confirmed"], ["blowup", "◆ blow-up"],
      ["changed-answer", "■ changed answer"],
      ...["crash", "hang", "wrong-result"].map((outcome) => [outcome, OUTCOMES[outcome]]), ["unsupported", "n/a unsupported"],
      ...(machine.cells.some((cell) => cell.joint) ? [["missing", "○ from other hardware"]] : []),
    ]),
    table("cases", "the cases", ["case", ...places.map((at) => track.values[at])], rows, { newestLast: true }),
  ];
}

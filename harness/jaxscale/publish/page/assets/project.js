// What the first screen shows of a user's own project: its programs, and the answer to what their run asked.

const MOST_PROGRAMS = 8;

// Each program with its newest cell.
function programsSection(machine) {
  const newest = [...new Map(machine.cells.map((cell) => [machine.rows[cell.row].group, cell]))];
  const items = newest.slice(0, MOST_PROGRAMS).map(([name, cell]) => {
    const count = machine.rows.filter((row) => row.group === name).length;
    return [link(caseAddress(machine, cell), wrapping(name)), ` (${counted(count, "case")})`];
  });
  return html("p", { class: "programs" }, "Programs: ", joined(items), newest.length > MOST_PROGRAMS && [", and ", link({ view: "grid" }, "more")], ".");
}

function diagnosisCard(machine, { cell, explanation }) {
  const details = explanation.details.filter(([label]) => ["where", "cause", "suspected", "try", "cure", "suggestion"].includes(label));
  return html("section", { class: "card" }, html("h2", {}, "Why is it slow?"),
    html("p", { class: "answer" }, link(caseAddress(machine, machine.cells[cell]), wrapping(explanation.sentence))), detailList(details));
}

function scalingCard(machine, track) {
  const [tone, answer] = track.answer;
  const stories = machine.stories.filter((story) => story.track === track.name && story.status !== "gain");
  return html("section", { class: "card" }, html("h2", {}, `Does it scale with ${track.name}?`),
    html("p", { class: "answer " + tone }, answer), storyList(machine, stories.slice(0, 2)));
}

function explainedView(machine) {
  const blocks = [
    ...machine.diagnoses.map(({ cell, explanation }) => [caseAddress(machine, machine.cells[cell]), explanation]),
    ...machine.stories.flatMap((story) => (story.explanations ?? []).map((one) => [storyAddress(machine, story), one])),
  ];
  const rows = blocks.map(([at, { sentence, details }]) => [
    [link(at, wrapping(sentence)), detailList(details.filter(([label]) => !["no cure", "ruled out", "notes"].includes(label)))],
  ]);
  return [
    html("h1", {}, "Explained"),
    rows.length ? table("explained", "the explanations", ["case, line, cause and cure"], rows, { style: "prose" })
      : [html("p", {}, "Nothing has been explained yet. Try:"), commandBox("jaxscale explain app.py")],
  ];
}

// Findings: one in brief, wherever it is mentioned; one in full; and the table of all.

const STATUSES = { standing: "still there", mended: "mended", gain: "a gain", doubt: "inconclusive" };

const storyTags = (machine, story, member) => [
  tag(story.kind, story.title),
  !story.confirmed && story.kind !== "inconclusive" && tag("unconfirmed", "not confirmed"),
  machine.cells[member.cell].own && tag("own", "yours"),
];

const ownMember = (machine, story) => story.members.find((member) => machine.cells[member.cell].own);

// A line and its share belong to one case. The cause and the cure go with the whole story.
const gistOf = (story, member) => member.gist ?? (story.gist ?? []).filter(([label]) => label !== "where");

function storyFacts(story) {
  const cases = new Set(story.members.map((member) => member.row)).size;
  const isAStretch = ["failure", "blowup"].includes(story.kind);
  return [isAStretch && `Seen on ${story.when}`, cases > 1 && counted(cases, "case"), story.mended && capital(story.mended)].filter(Boolean).join(" · ");
}

function storyItem(machine, story, labels = ["package", "where", "cause", "suspected", "cure"], member = story.members[0]) {
  const gist = gistOf(story, member).filter(([label]) => labels.includes(label));
  return html("li", {},
    storyTags(machine, story, member), link(storyAddress(machine, story, member), wrapping(member.sentence)),
    storyFacts(story) && soft(storyFacts(story)),
    gist.length > 0 && detailList(gist));
}

// `members` are those to tell the stories by, in place of their leads.
const storyList = (machine, stories, labels, members = []) =>
  html("ul", { class: "findings" }, stories.map((story, index) => storyItem(machine, story, labels, members[index])));

function storyView(machine) {
  const story = machine.stories.find((one) => one.id === state().finding);
  if (!story) return [html("h1", {}, "No such finding"), html("p", {}, "Later results may have cleared it. See ", link({ view: "list" }, "all findings"), ".")];
  const isAsked = ({ cell, metric }) =>
    machine.rows[machine.cells[cell].row].key === state().case && machine.cells[cell].on === state().on && metric == state().metric;
  const lead = story.members.find(isAsked) ?? story.members[0];
  const metric = lead.metric ?? "run";
  const lines = linesThrough(machine, lead.cell).filter(([track, line]) => track.name === story.track || !line.on);
  const rows = story.members.map((member) => [
    link(caseAddress(machine, machine.cells[member.cell], member.metric), wrapping(member.sentence)),
    td(member.size ? times(member.size) : "", member.size), td(member.mended ?? "", null, { class: "words" }),
  ]);
  const explanations = story.explanations ?? [];
  return [
    html("p", {}, storyTags(machine, story, lead)),
    html("h1", {}, wrapping(lead.sentence)),
    html("p", {}, storyFacts(story), story.status === "standing" && `${storyFacts(story) && " · "}Not mended in these results`),
    gistOf(story, lead).length ? detailList(gistOf(story, lead)) : story.status !== "gain" && soft("No cause is stored. This command looks for one:"),
    commandBox(lead.command ?? story.command),
    html("div", { class: "cards" }, lines.map(([track, line]) => lineChart(machine, track, line, metric))),
    machine.cells[lead.cell].failures > 0 && failureSection(machine, machine.cells[lead.cell]),
    explanations.map((one) => explanationBlock(one, "The investigation")),
    section("The cases that show it", table("cases", "the cases", ["finding", "size", "afterwards"], rows, { style: "prose" })),
  ];
}

function listView(machine) {
  const statuses = ["all", ...Object.keys(STATUSES).filter((status) => machine.stories.some((story) => story.status === status))];
  const status = chosen("status", statuses, "all", "findings with the status");
  const stories = machine.stories.filter((story) => status === "all" || story.status === status);
  const rows = stories.toSorted((a, b) => !ownMember(machine, a) - !ownMember(machine, b)).map((story) => {
    const member = (machine.own === "some" && ownMember(machine, story)) || story.members[0];
    const findable = story.members.flatMap((one) => [one.sentence, ...(one.gist ?? []).flat()]).join("\n");
    return [
      [link(storyAddress(machine, story, member), wrapping(member.sentence)), detailList(gistOf(story, member))],
      td(storyTags(machine, story, member), null, { "data-find": findable }), td(member.size ? times(member.size) : "", member.size),
      td(story.when, null, { class: "words" }), td(story.mended ?? STATUSES[story.status], null, { class: "words" }),
    ];
  });
  return [
    html("h1", {}, "Findings"),
    soft("Each row is one finding, however many cases show it. What still stands comes first."),
    html("p", {}, chooser("Status", "status", statuses, status, { describe: (one) => STATUSES[one] ?? one })),
    table("findings", "the findings", ["finding", "kind", "size", "when", "status"], rows, { style: "prose" }),
  ];
}

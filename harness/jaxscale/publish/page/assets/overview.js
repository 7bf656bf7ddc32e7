// The first screen: what this is, the reader's own results, every family's chart, and the two usual questions.

const MOST_STRIPS = 8;
const MOST_STORIES = 6;

function ownResults(current) {
  return machines.filter((machine) => machine.own === "some" || (machine.own === "all" && machine !== current)).map((machine) => {
    const problems = machine.stories.filter((story) => ownMember(machine, story) && ["standing", "mended"].includes(story.status));
    const at = (values) => ({ machine: machineInAddress(machine), ...values });
    return html("section", { class: "card yours" },
      html("h2", {}, "Your results"),
      html("p", {}, `${counted(machine.cells.filter((cell) => cell.own).length, "case")} on ${machine.title}. `,
        machine !== current && [link(at({}), "Open them"), " · "], link(at({ view: "grid" }), "Their times"), " · ",
        problems.length ? link(at({ view: "list" }), counted(problems.length, "finding")) : "No problem was shown"),
      storyList(machine, problems.slice(0, 2), ["cause", "suspected", "cure"], problems.map((story) => ownMember(machine, story))));
  });
}

// A group's short lines would only crowd its last values, so they are drawn only if they have something to mark.
function linesWorthDrawing(machine, track, lines, metric) {
  const groups = [...Map.groupBy(lines, (line) => line.group)].slice(0, MOST_STRIPS);
  return new Map(groups.map(([name, each]) => {
    const longest = Math.max(...each.map((line) => line.points.length));
    const isTroubled = (line) => line.points.some((point) => storiesAt(machine, track, point, metric).some(({ story }) => story.status === "standing"));
    return [name, each.filter((line) => 2 * line.points.length >= longest || isTroubled(line))];
  }));
}

function historySection(machine, { track, lines, choosers }) {
  const [metric, metricChooser] = metricChoice(machine.cells);
  const groups = linesWorthDrawing(machine, track, lines, metric);
  const hidden = new Set(lines.map((line) => line.group)).size - groups.size;
  const isJoined = lines.some((line) => line.points.some((point) => machine.cells[point.cell].joint));
  return html("section", {},
    html("p", {}, metricChooser, choosers),
    stripsChart(machine, track, groups, metric),
    fill(markLegend(), {}, [isJoined && html("span", { class: "key" }, "○ joint to other hardware"), " Each line is a case.",
      hidden > 0 && [" ", link({ view: "grid" }, `${hidden} more in the grid`)]]));
}

function ranksSection(machine) {
  const environments = Object.keys(machine.titles).filter((one) => machine.ranks[one]);
  if (!environments.length)
    return !machine.project && section("How many ranks?", html("p", {}, "No rank counts were compared. Try:"), commandBox("jaxscale run 'diffrax*' --ranks 1,3"));
  const usual = environments.includes(state().to) ? state().to : environments.at(-1);
  const on = chosen("ranks-on", environments, usual, "release with rank counts");
  const name = (one) => link(caseAddress(machine, machine.cells[one.cell]), one.workload);
  const { plain = [], telling = [] } = Object.groupBy(machine.ranks[on], (one) => (one.is_fine && one.story == null ? "plain" : "telling"));
  const items = telling.map((one) => {
    const story = machine.stories[one.story];
    return html("li", {}, name(one), ": ", html("strong", { class: one.is_fine ? null : "trouble" }, one.answer),
      story && soft(link(storyAddress(machine, story), `${capital(story.title)} on ${story.when}`), story.mended && `; ${story.mended}`),
      story?.gist && detailList(story.gist.filter(([label]) => ["cause", "suspected", "cure"].includes(label))));
  });
  const rest = Object.entries(Object.groupBy(plain, (one) => one.answer)).map(([answer, each]) =>
    html("li", {}, html("strong", {}, answer + ": "), joined(each.map(name))));
  return section("How many ranks?", html("p", {}, chooser("On", "ranks-on", environments, on)), html("ul", { class: "findings ranks" }, items, rest));
}

function storiesSection(machine, title, status) {
  const stories = machine.stories.filter((story) => story.status === status);
  if (!stories.length) return status === "standing" && section(title, html("p", {}, "No blow-up, regression or failure stands in these results."));
  return section(title, storyList(machine, stories.slice(0, MOST_STORIES)),
    stories.length > MOST_STORIES && html("p", {}, link({ view: "list", status }, `All ${stories.length}`)));
}

function otherHardware(machine) {
  const joined = machine.cells.filter((cell) => cell.joint);
  const [names, on] = [(cell) => cell.joint, (cell) => cell.on].map((field) => new Set(joined.map(field)));
  const releases = Object.keys(machine.titles).filter((one) => on.has(one));
  const which = releases.length > 1 ? `${releases.length} releases, from ${releases[0]} to ${releases.at(-1)},` : releases[0];
  return joined.length > 0 && ` Results for ${which} come from ${names.size > 1 ? `${names.size} other machines` : [...names][0]}, joined by their ratios.`;
}

// The answer to the question that the newest run asked, or for JAX's own history "can I upgrade?".
function answerCard(machine, { track, lines }) {
  const isCompared = lines.some((line) => line.points.length > 1);
  if (machine.project && machine.diagnoses.length && (!machine.asked || !isCompared)) return diagnosisCard(machine, machine.diagnoses[0]);
  if (machine.project && track.answer) return scalingCard(machine, track);
  const [usual] = comparableTracks(machine);
  if (comparableTracks(machine).includes(track)) return upgradeCard(machine, track, lines);
  return upgradeCard(machine, usual, usual && linesOn(usual, environmentsOf(machine, usual).at(-1)));
}

function overview(machine) {
  const compared = machine.tracks.filter((track) => track.lines.some((line) => line.points.length > 1));
  const choice = trackChoice(machine, compared.length ? compared : machine.tracks, [], machine.project && machine.asked);
  const titles = Object.values(machine.titles);
  const span = titles.length > 1 ? `${titles.length} ${machine.project ? "environments" : "releases"}, from ${titles[0]} to ${titles.at(-1)}` : titles[0];
  return html("div", { class: "overview" },
    html("h1", {}, machine.project ?? "How fast is JAX, release by release?", machine.own === "all" && [" ", tag("own", "your results")]),
    html("div", { class: "about" },
      html("p", { class: "lede" }, `${counted(machine.rows.length, "case")} on ${span}, measured ${machine.measured} on ${machine.title}.`,
        otherHardware(machine)),
      machine.project && programsSection(machine), ownResults(machine)),
    html("div", { class: "first-screen" }, answerCard(machine, choice), historySection(machine, choice)),
    html("div", { class: "later" },
      html("div", { class: "cards" }, storiesSection(machine, "Still there", "standing"), storiesSection(machine, "Mended later", "mended")),
      ranksSection(machine)));
}

const methodView = (machine) => [
  html("h1", {}, "Hardware and method"),
  machine && html("p", {}, `These results were measured ${machine.measured} on ${machine.title}.`, otherHardware(machine)),
  html("ul", { class: "method" }, method.map((text) => html("li", {}, text))),
];

// Draw the view that the address names, and keep the reader's place in each entry of the browser's history.

// A tab's title, the view, and whether it needs timed results.
const VIEWS = new Map([
  ["findings", ["Overview", overview, true]],
  ["list", ["Findings", listView, true]],
  ["explained", ["Explained", explainedView, true]],
  ["grid", ["Grid", gridView, true]],
  ["compare", ["Compare", compareView, true]],
  ["atlas", ["Atlas", atlasView, false]],
  ["method", ["Method", methodView, false]],
  ["finding", [null, storyView, true]],
  ["case", [null, caseView, true]],
  ["primitive", [null, primitiveView, false]],
]);
const main = document.getElementById("view");

const emptyView = () => [
  html("h1", {}, "No timed results yet"),
  html("p", {}, "Measure something, then build this page again:"),
  html("pre", {}, "jaxscale run 'scan*'\njaxscale run app.py --ranks 1,3\njaxscale report"),
];

function machineChooser(machine) {
  const describe = (name) => machines.filter((one) => one.name === name).map((one) =>
    `${one.own === "none" ? "" : "Yours: "}${one.title} (${counted(Object.keys(one.titles).length, "release")})`)[0];
  const ownFirst = machines.toSorted((a, b) => (a.own === "none") - (b.own === "none")).map((one) => one.name);
  return chooser("Machine", "machine", ownFirst, machine.name, { describe, resets: ["from", "to", "on", "along", "group", "ranks-on"] });
}

function draw() {
  notices.clear();
  const machineName = machines.length ? chosen("machine", machines.map((one) => one.name)) : null;
  const machine = machines.find((one) => one.name === machineName);
  const name = chosen("view", [...VIEWS.keys()], machine || !atlas.primitives.length ? "findings" : "atlas");
  const [, view, isTimed] = VIEWS.get(name);
  const tabs = [...VIEWS].filter(([, [title]]) => title).map(([one, [title]]) =>
    fill(link({ view: one }, title), { "aria-current": one === name && "page" }, []));
  document.getElementById("views").replaceChildren(...tabs);
  const contents = machine || !isTimed ? view(machine) : emptyView();
  main.replaceChildren();
  fill(main, {}, [
    [...notices].map((text) => html("p", { class: "notice", role: "alert" }, text)),
    machines.length > 1 && isTimed && html("p", { class: "machine" }, machineChooser(machine)),
    contents,
  ]);
  document.title = main.querySelector("h1").textContent + " · jaxscale";
  for (const box of main.querySelectorAll("[data-newest-last]")) box.scrollLeft = box.scrollWidth;
}

const stops = () => [...document.querySelectorAll("a, button, select, input, summary, [tabindex]")];
const boxes = () => [...main.querySelectorAll(".scroll")];

const currentPlace = () => ({
  page: [scrollX, scrollY], boxes: boxes().map((box) => [box.scrollLeft, box.scrollTop]),
  id: document.activeElement.id, stop: stops().indexOf(document.activeElement),
});

function returnTo(place) {
  (document.getElementById(place.id) ?? stops()[place.stop] ?? main).focus({ preventScroll: true });
  boxes().forEach((box, index) => place.boxes[index] && box.scrollTo(...place.boxes[index]));
  scrollTo(...place.page);
}

function redraw() {
  const place = { ...currentPlace(), boxes: [] };
  draw();
  returnTo(place);
}

// An entry that has been shown before has a key in its state, which is how Back is told from a link.
const places = new Map();
let shownEntry;

function show(event) {
  if (event) places.set(shownEntry, currentPlace());
  if (!history.state) history.replaceState({ entry: Math.random() }, "");
  shownEntry = history.state.entry;
  draw();
  if (event) returnTo(places.get(shownEntry) ?? { page: [0, 0], boxes: [], id: main.id });
}

history.scrollRestoration = "manual";
addEventListener("hashchange", show);
show();

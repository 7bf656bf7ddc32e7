// The address after # holds the whole state, so every view can be shared.

const { machines, method } = JSON.parse(document.getElementById("data").textContent);
const VIEWS = new Map([
  ["findings", ["Findings", findingsView]],
  ["grid", ["Grid", gridView]],
  ["compare", ["Compare", compareView]],
  ["method", ["Method", methodView]],
  ["case", [null, caseView]],
]);

const emptyView = () => [
  html("h1", {}, "No results yet"),
  html("p", {}, "Measure something, then build this page again:"),
  html("pre", {}, "jaxscale run 'scan*'\njaxscale run app.py --ranks 1,3\njaxscale report"),
];

function render(event) {
  const [main, focused] = [document.getElementById("view"), document.activeElement?.id];
  const machine = machines.find((one) => one.name === state().machine) ?? machines[0];
  const view = VIEWS.has(state().view) ? state().view : "findings";
  const tabs = [...VIEWS].filter(([, [title]]) => title && machine).map(([name, [title]]) =>
    fill(link({ view: name }, title), { "aria-current": name === view && "page" }, []));
  document.getElementById("views").replaceChildren(...tabs);
  main.replaceChildren();
  fill(main, {}, [
    machines.length > 1 && html("p", {}, chooser("Machine", "machine", machines.map((one) => one.name), machine.name)),
    machine ? VIEWS.get(view)[1](machine) : emptyView(),
  ]);
  document.title = main.querySelector("h1").textContent + " · jaxscale";
  if (!event) return;
  // A chooser keeps the keyboard's focus; any other move starts at the top of the new view.
  const chooserAgain = focused?.startsWith("choose-") && document.getElementById(focused);
  (chooserAgain || main).focus({ preventScroll: true });
  if (!chooserAgain) scrollTo(0, 0);
}

addEventListener("hashchange", render);
render();

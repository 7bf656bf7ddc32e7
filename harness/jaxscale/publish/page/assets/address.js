// The address after # holds the whole state, so every view can be shared.

const state = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const address = (values) => "#" + new URLSearchParams(Object.entries(values).filter(([, value]) => value != null && value !== ""));
const addressOf = (values) => address({ machine: state().machine, ...values });
const link = (values, ...children) => html("a", { href: addressOf(values) }, children);

// Choosing, searching and sorting refine a view, so they add nothing for Back to go through.
const refine = (values) => history.replaceState(history.state, "", address({ ...state(), ...values }));

// What the address asks for and this page lacks. The router shows it above the view.
const notices = new Set();

// The one of `values` that the address names, or else the usual one, with a notice if another was asked for.
function chosen(name, values, usual = values[0], noun = name) {
  const asked = state()[name];
  if (asked != null && !values.includes(asked)) notices.add(`These results have no ${noun} “${asked}”. Showing ${usual} instead.`);
  return values.includes(asked) ? asked : usual;
}

// The browser forgets what was typed into a chooser when the view is drawn anew, which every choice does.
const PAUSE_MS = 1500;
let typing = {};
function typedInto(name, { key, timeStamp }) {
  const isGoingOn = typing.name === name && timeStamp - typing.timeStamp < PAUSE_MS;
  typing = { name, timeStamp, text: (isGoingOn ? typing.text : "") + key.toLowerCase() };
  return typing.text;
}

// `resets` are the parts of the address that mean nothing under another choice.
function chooser(label, name, values, current, { describe = String, resets = [], keeps = {} } = {}) {
  const choose = (value) => {
    refine({ ...Object.fromEntries(resets.map((one) => [one, null])), ...keeps, [name]: value });
    redraw();
  };
  const change = ({ target }) => choose(target.value);
  const keydown = (event) => {
    if (event.key.length > 1 || event.key === " " || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    const text = typedInto(name, event);
    const fitting = values.filter((value) => describe(value).toLowerCase().startsWith(text));
    if (fitting.length) choose(fitting.find((value) => value.toLowerCase() === text) ?? fitting[0]);
  };
  const options = values.map((value) => html("option", { value, selected: value === current && "" }, describe(value)));
  return html("label", {}, label + " ", html("select", { id: "choose-" + name, change, keydown }, options));
}

const caseAddress = (machine, cell, metric = state().metric) =>
  ({ machine: machineInAddress(machine), view: "case", case: machine.rows[cell.row].key, on: cell.on, metric });
const storyAddress = (machine, story, member = story.members[0]) => ({
  ...(member === story.members[0] ? {} : caseAddress(machine, machine.cells[member.cell], member.metric)),
  machine: machineInAddress(machine), view: "finding", finding: story.id,
});
const machineInAddress = (machine) => (machine === machines[0] ? null : machine.name);

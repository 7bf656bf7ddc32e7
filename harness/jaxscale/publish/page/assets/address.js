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

// `resets` are the parts of the address that mean nothing under another choice.
function chooser(label, name, values, current, { describe = String, resets = [], keeps = {} } = {}) {
  const change = ({ target }) => {
    refine({ ...Object.fromEntries(resets.map((one) => [one, null])), ...keeps, [name]: target.value });
    redraw();
  };
  const options = values.map((value) => html("option", { value, selected: value === current && "" }, describe(value)));
  return html("label", {}, label + " ", html("select", { id: "choose-" + name, change }, options));
}

const caseAddress = (machine, cell, metric = state().metric) =>
  ({ machine: machineInAddress(machine), view: "case", case: machine.rows[cell.row].key, on: cell.on, metric });
const storyAddress = (machine, story) => ({ machine: machineInAddress(machine), view: "finding", finding: story.id });
const machineInAddress = (machine) => (machine === machines[0] ? null : machine.name);

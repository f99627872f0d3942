// Shows the view that the address names, in place of the map.
//
// A view has a `title`, `filters`, and `draw`, which takes the address and resolves to elements.
// A filter has a `name` in the address, a `label`, and either `choices` or a `type` of input.
import {addressWith, followAddress, readAddress, setAddress} from "./address.js";
import {portView} from "./charts.js";
import {maintenanceView} from "./drains.js";
import {byId, dateAndTime, element, fill, OWN_ZONE, sentence, timeOf, zoneInUse} from "./dom.js";
import {auditView, eventsView} from "./events.js";
import {jobsView, jobView} from "./jobs.js";

const VIEWS = new Map(Object.entries({events: eventsView, audit: auditView, jobs: jobsView,
  job: jobView, port: portView, maintenance: maintenanceView}));
const FILTERS = ["before", ...[...VIEWS.values()].flatMap(view => view.filters)
  .map(filter => filter.name)];
const ZONES = [OWN_ZONE, "UTC", ...Intl.supportedValuesOf("timeZone")];

let drawn = null, latest = 0;

const isTime = filter => filter.type === "datetime-local";

function makeFilter(filter) {
  const onchange = ({target: {value}}) =>
    setAddress({[filter.name]: value && isTime(filter) ? timeOf(value) : value, before: null});
  return element("label", filter.label, element(filter.choices ? "select" : "input",
    {name: filter.name, onchange}, !filter.choices && {type: filter.type || "search", step: 1}));
}

function showChoices(select, choices, chosen, unset = "any") {
  fill(select, [...new Set([...choices, chosen])]
    .map(value => element("option", {value}, value || unset)));
  select.value = chosen;
}

// What is being typed is left alone, unless the address has changed.
function showFilters(view, address, isNewAddress) {
  for (const filter of view.filters) {
    const field = byId("filters").elements[filter.name], value = address[filter.name] || "";
    const wanted = value && isTime(filter) ? dateAndTime(Number(value) || 0) : value;
    if (filter.choices) showChoices(field, ["", ...filter.choices], value, filter.unset);
    else if (isNewAddress && !(isTime(filter) && field === document.activeElement))
      field.value = wanted;
  }
}

// What cannot be refreshed stays, and says so.
export async function refreshView() {
  const address = readAddress(), view = VIEWS.get(address.view), turn = ++latest;
  if (!view) return;
  if (drawn !== addressWith({})) fill(byId("view-failure"));
  byId("content").ariaBusy = drawn !== addressWith({});
  const answer = await view.draw(address).then(parts => ({parts}), failure => ({failure}));
  if (turn !== latest) return;
  if (answer.failure && answer.failure.status === undefined) throw answer.failure;
  const isOld = answer.failure && drawn === addressWith({}) && byId("content").hasChildNodes();
  fill(byId("view-failure"), answer.failure && sentence(answer.failure.message),
    isOld && " What is shown is old.");
  if (!isOld) fill(byId("content"), answer.parts);
  byId("content").ariaBusy = false;
  drawn = addressWith({});
  showFilters(view, address, false);
}

let shown;

function show(address) {
  const view = VIEWS.get(address.view), isAnother = view !== shown;
  shown = view;
  byId("view").hidden = !view;
  byId("overview").hidden = Boolean(view);
  showChoices(byId("zone"), ZONES, zoneInUse());
  for (const link of document.querySelectorAll("a[data-view]")) {
    link.href = addressWith({...Object.fromEntries(FILTERS.map(name => [name, null])),
      view: link.dataset.view, job: link.dataset.view ? null : address.job});
    link.ariaCurrent = VIEWS.get(link.dataset.view) === view ? "page" : null;
  }
  if (!view) return;
  if (isAnother) {
    fill(byId("view-title"), view.title);
    byId("filters").replaceChildren(...view.filters.map(makeFilter));
    fill(byId("content"));
    byId("view-title").focus();
  }
  showFilters(view, address, true);
  refreshView();
}

byId("filters").onsubmit = event => event.preventDefault();
byId("zone").onchange = () => setAddress({zone: byId("zone").value});
followAddress(null, show);

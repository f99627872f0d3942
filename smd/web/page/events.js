// The events and the audit trail, a page at a time, and the latest events under the map.
import {addressWith} from "./address.js";
import {run} from "./api.js";
import {byId, clock, dateAndTime, element, fill, table} from "./dom.js";
import {numberOf, PERIOD, periodOf} from "./links.js";
import {may} from "./session.js";

const LATEST = 50, PAGE = 200;
const RESULT_TONES = {ok: "ok", failed: "critical", refused: "warning"};

export async function refreshLatestEvents() {
  const {events} = await run("events", {limit: LATEST});
  fill(byId("events"), events.slice(-LATEST).reverse().map(event =>
    element(`li.${event.level}`, element("time", clock(event.time_ms)),
      element("span.kind", event.kind), element("span", event.text))));
}

const selectionOf = address => ({...periodOf(address), text: address.text, node: address.about,
  before: numberOf(address.before), limit: PAGE});

function page(address, entries, more, makeTable) {
  const link = (id, before, words) => element("a", {id, href: addressWith({before})}, words);
  return [entries.length ? makeTable([...entries].reverse())
    : element("p.quiet", "Nothing matches."),
    element("p.pages", address.before && link("newest", null, "Newest"),
      more && link("older", entries[0].number, "Older"))];
}

export const eventTable = events => table(["Time", "Level", "Kind", "Event"], events.map(event =>
  [element("time", dateAndTime(event.time_ms)), element(`span.toned.${event.level}`, event.level),
    element("span.whole", event.kind), event.text]));

const kinds = {name: "kind", label: "Kind", choices: []};
const WORDS = [{name: "text", label: "Text"}, {name: "about", label: "Node"}];

export const eventsView = {
  title: "Events",
  filters: [...WORDS, kinds,
    {name: "level", label: "At least", choices: ["info", "notice", "warning", "error"]}, ...PERIOD],
  async draw(address) {
    const answer =
      await run("events", {...selectionOf(address), kind: address.kind, level: address.level});
    kinds.choices = answer.kinds || [];
    return page(address, answer.events, answer.more, eventTable);
  },
};

const describeArguments = given => Object.entries(given || {})
  .map(([name, value]) => ` ${name}=${typeof value === "string" ? value : JSON.stringify(value)}`);

const auditTable = entries => table(["Time", "Who", "From", "Command", "Result"],
  entries.map(entry => [element("time", dateAndTime(entry.time_ms)),
    [entry.person || "nobody", entry.role && element("span.quiet", `, ${entry.role}`)],
    entry.front === "http" ? `${entry.address}, through ${entry.member}` : entry.member,
    [element("b", entry.command), ...describeArguments(entry.arguments)],
    [element(`span.toned.${RESULT_TONES[entry.result]}`, entry.result),
      entry.repeats > 1 && ` ${entry.repeats} times`, entry.error && `: ${entry.error}`]]));

export const auditView = {
  title: "Audit trail",
  filters: [...WORDS, {name: "person", label: "Person"}, {name: "command", label: "Command"},
    {name: "result", label: "Result", choices: Object.keys(RESULT_TONES)},
    {name: "routine", label: "Jobs", choices: ["included"], unset: "left out"}, ...PERIOD],
  async draw(address) {
    // Asking in vain would fill the trail with refusals.
    if (!may("audit")) return element("p", "Sign in as an operator to read the audit trail.");
    const {person, command, result, routine} = address;
    const {entries, more} = await run("audit",
      {...selectionOf(address), person, command, result, routine: Boolean(routine)});
    return page(address, entries, more, auditTable);
  },
};

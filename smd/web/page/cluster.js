// The header, the members, the routing engine and the events.
import {change} from "./api.js";
import {byId, clock, count, element, fill} from "./dom.js";

const EVENTS_SHOWN = 300;
const STATE_TONES = {master: "manager", standby: "notice", unreachable: "critical"};

const handOver = name => change({
  question: `Make ${name} the master?`,
  consequence: "Traffic goes on, and hosts register again with the new master. It then leads, "
    + "whatever the priorities, until you let those decide again.",
  verb: "Hand over", command: "handover", args: {to: name},
  done: result => `${result.master} is master.`,
});

const letPrioritiesDecide = () => change({
  question: "Let the priorities decide?",
  consequence: "The member with the highest priority becomes master, once it is in sync.",
  verb: "Hand over", command: "handover", args: {auto: true},
  done: result => `${result.master} is master.`,
});

byId("engine-form").onsubmit = event => {
  const chain = byId("chain").value.trim();
  event.preventDefault();
  change({
    question: `Route with ${chain}?`,
    consequence: "This may rewrite every switch's table, and disturb running jobs for a moment. "
      + "An engine that does not suit the fabric declines, and the next is tried.",
    verb: "Reroute", command: "routing-engine", args: {chain},
    done: () => "The fabric has been routed again.",
  });
};

function describeMember(sm, select) {
  const isStandby = sm.state === "standby" && !sm.foreign;
  const sync = !isStandby ? "" : sm.in_sync ? " · in sync" : " · behind";
  const tone = sm.foreign || (isStandby && !sm.in_sync) ? "warning" : STATE_TONES[sm.state];
  return element(`li.${sm.state}`, {"data-name": sm.name},
    element("div.row",
      element("button.link", {title: sm.guid, onclick: () => select(sm.guid)}, sm.name),
      element(`span.pill.${tone || "warning"}`, sm.foreign && "foreign ", sm.state)),
    element("div.row",
      element("span.quiet.grow", `priority ${sm.priority}${sync}`),
      isStandby && element("button.small.hand-over",
        {disabled: !sm.in_sync, onclick: () => handOver(sm.name)}, "Hand over")),
    sm.note && element("p.quiet", sm.note));
}

export function showStatus(status, select) {
  const {subnet, sweep, election, choice} = status;
  const figure = (number, what) => [element("b", count(number)), ` ${what}`];
  fill(byId("source"), `seen from ${status.name}`);
  fill(byId("summary"), subnet && [figure(subnet.switches, "switches"),
    figure(subnet.adapter_ports, "adapter ports"), figure(subnet.links, "links"),
    subnet.aggregation_nodes ? figure(subnet.aggregation_nodes, "aggregation nodes") : []].flat(),
  !status.converged && status.master && element("b", sweep.stage || "sweeping", "…"));
  fill(byId("members"), status.members.map(sm => describeMember(sm, select)));
  fill(byId("election"), `Last election, ${clock(election.time_ms)}: ${election.reason}. `,
    choice && choice.by === "operator"
    && element("button.small", {onclick: letPrioritiesDecide}, "Let priorities decide"));
  fill(byId("engine"), subnet ? [element("b", subnet.engine), element("span.quiet", " in force")]
    : "Nothing is routed yet.");
  fill(byId("declined"), subnet && subnet.declined);
}

export function showVerdict(tone, words) {
  Object.assign(byId("verdict"), {className: `pill ${tone}`, textContent: words});
  document.title = `smd · ${words}`;
}

export function showEvents(events, afresh) {
  const list = byId("events");
  if (afresh) list.replaceChildren();
  for (const event of events.slice(-EVENTS_SHOWN)) {
    list.prepend(element(`li.${event.level}`, element("time", clock(event.time_ms)),
      element("span.kind", event.kind), element("span", event.text)));
  }
  while (list.children.length > EVENTS_SHOWN) list.lastChild.remove();
}

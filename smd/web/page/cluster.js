// The header, the members and the routing engine.
import {run} from "./api.js";
import {change} from "./change.js";
import {byId, clock, count, element, fill, span} from "./dom.js";
import {may} from "./session.js";

const STATE_TONES = {master: "manager", standby: "notice", unreachable: "critical"};

const handOver = name => change({
  question: `Make ${name} the master?`,
  consequence: "Traffic goes on, and hosts register again with the new master. It then leads, "
    + "whatever the priorities, until you let those decide again.",
  verb: "Hand over", command: "handover", args: () => ({to: name}),
  effect: async () => (await run("status")).master === name && ["ok", `${name} is master.`],
});

const letPrioritiesDecide = () => change({
  question: "Let the priorities decide?",
  consequence: "The member with the highest priority becomes master, once it is in sync.",
  verb: "Hand over", command: "handover", args: () => ({auto: true}),
  effect: async () => {
    const {choice, master} = await run("status");
    return choice?.by !== "operator" && Boolean(master)
      && ["ok", `The priorities decide. ${master} is master.`];
  },
});

byId("engine-form").onsubmit = event => {
  const chain = byId("chain").value.trim().split(/[\s,]+/).join(",");
  event.preventDefault();
  change({
    question: `Route with ${chain}?`,
    consequence: "This may rewrite every switch's table, and disturb running jobs for a moment. "
      + "An engine that does not suit the fabric declines, and the next is tried.",
    verb: "Reroute", command: "routing-engine", args: () => ({chain}),
    effect: async () => {
      const routing = await run("routing");
      return routing.chain.toLowerCase() === chain.toLowerCase() && (routing.declined
        ? ["warning", `${routing.engine} routes the fabric instead. Declined: ${routing.declined}`]
        : ["ok", `${routing.engine} routes the fabric.`]);
    },
  });
};

function describeMember(sm, select) {
  const isStandby = sm.state === "standby" && !sm.foreign;
  const sync = !isStandby ? "" : sm.in_sync ? " · in sync"
    : ` · ${sm.lag_ms ? span(sm.lag_ms) : ""} behind`;
  const tone = sm.foreign || (isStandby && !sm.in_sync) ? "warning" : STATE_TONES[sm.state];
  return element(`li.${sm.state}`, {"data-name": sm.name},
    element("div.row",
      element("button.link", {title: sm.guid, onclick: () => select(sm.guid)}, sm.name),
      element(`span.pill.${tone || "warning"}`, sm.foreign && "foreign ", sm.state)),
    element("div.row",
      element("span.quiet.grow", `priority ${sm.priority}${sync}`),
      isStandby && may("handover") && element("button.small.hand-over",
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
    choice && choice.by === "operator" && may("handover")
    && element("button.small", {onclick: letPrioritiesDecide}, "Let priorities decide"));
  fill(byId("engine"), subnet ? [element("b", subnet.engine), element("span.quiet", " in force")]
    : "Nothing is routed yet.");
  fill(byId("declined"), subnet && subnet.declined);
}

// The panels beside the map. `select` takes anything that names a node, and a port.
import {addressWith, setAddress} from "./address.js";
import {byId, clock, count, element, fill, scaled} from "./dom.js";
import {drainButton} from "./drains.js";
import {byName, otherEnd, portAt} from "./fabric.js";
import {counted} from "./scene.js";

const PROBLEMS_SHOWN = 200, PARTITIONS_SHOWN = 500, PORTS_SHOWN = 500;

const more = left => left > 0 && element("li.quiet", `and ${count(left)} more`);
const percent = share => `${Math.round(share * 100)}%`;
const nameOf = end => `${end.name}[${end.port}]`;
const linkTo = (end, words, select) =>
  element("button.link", {title: `${end.node_guid}[${end.port}]`,
    onclick: () => select(end.node_guid, end.port)}, words);
const heading = (words, close) => element("div.row", element("h3.grow", words),
  element("button.small", {"aria-label": "Close", "onclick": close}, "×"));
const farEnd = (link, node) => {
  const far = otherEnd(link, node);
  return {name: far.name, node_guid: far.guid, port: portAt(link, far)};
};

function fillPanel(id, ...children) {
  byId(id).hidden = !children[0];
  fill(byId(id), ...children);
}

const portList = (items, describe) => element("ul.ports",
  items.slice(0, PORTS_SHOWN).map(item => element("li", describe(item))),
  more(items.length - PORTS_SHOWN));

export function showProblems({problems, counts}, select) {
  const describe = ({severity, kind, text, advice, at, gone}) => {
    const place = gone || at;
    return element("li", {"data-kind": kind},
      element("button", {disabled: !place, onclick: () => select(place.node_guid, place.port)},
        element(`i.swatch.${severity}`),
        element("span", text, advice && severity !== "notice" && element("span.advice", advice))));
  };
  const shown = problems.slice(0, PROBLEMS_SHOWN);
  fill(byId("problems"), shown.map(describe),
    more(counts.critical + counts.warning + counts.notice - shown.length),
    !problems.length && element("li.quiet", "Nothing needs attention."));
}

export function showPartitions(partitions, chosen, choose) {
  const describe = partition => element("li",
    element("button", {
      "aria-pressed": partition.pkey === chosen, "title": "Show its members on the map",
      "onclick": () => choose(partition.pkey === chosen ? null : partition.pkey),
    }, element("code", partition.pkey), element("span.grow", partition.name),
    element("span.quiet", partition.ipoib && "IPoIB")));
  fill(byId("partitions"), partitions.slice(0, PARTITIONS_SHOWN).map(describe),
    more(partitions.length - PARTITIONS_SHOWN));
}

// `holders` is the command's answer, and `members` the nodes of its LIDs.
export function showMembers(pkey, holders, members, fabric, select) {
  if (!holders) return fillPanel("holders");
  const limited = new Set(holders.limited);
  return fillPanel("holders", heading(`Partition ${pkey}`, () => setAddress({pkey: null})),
    element("p.quiet", holders.missing || `${counted(members.length, "port")} with this key`),
    members && portList([...members].sort(byName), node => [
      linkTo({node_guid: node.guid, port: node.port}, fabric.label(node), select),
      element("span.quiet", `${limited.has(node.lid) ? "limited · " : ""}LID ${node.lid}`)]));
}

export function showJob(job, select) {
  if (!job) return fillPanel("map-job");
  const title = heading(`Job ${job.name}`, () => setAddress({job: null}));
  if (job.missing) return fillPanel("map-job", title, element("p.quiet", job.missing));
  return fillPanel("map-job", title,
    element("p.quiet", `${job.state} · ${counted(job.host_count, "host")} · routes over `,
      counted(job.routes.length, "link"),
      job.ended_ms && ". These are the routes of now, which may not be those that it had."),
    portList(job.hosts, ({name, down}) => [
      element("button.link", {onclick: () => select(name)}, name),
      down.length > 0 && element("span.pill.critical", `${counted(down.length, "port")} down`)]));
}

function counterRows(counters) {
  return Object.entries(counters).filter(([name]) => name !== "time_ms").map(([name, total]) => {
    const isTraffic = /_(bytes|packets|ticks)$/.test(name);
    const shown = isTraffic ? scaled(total, name.endsWith("bytes") ? "B" : "") : count(total);
    return {name: name.replace(/_/g, " "), shown, isTraffic, total};
  });
}

// `node` and `link` are the map's, if it has them.
function describePort(port, node, link, select) {
  const parallel = link && link.a.isSwitch && link.b.isSwitch
    ? node.links.filter(each => otherEnd(each, node) === otherEnd(link, node)) : [];
  const lost = !port.peer && link && link.isDown && farEnd(link, node);
  const row = (name, value, tone = "") =>
    value && element(`tr.${tone}`, element("th", name), element("td", value));
  const counters = port.counters ? counterRows(port.counters) : [];
  const errors = counters.filter(({isTraffic}) => !isTraffic);
  return element("table",
    row(`port ${port.port}`, [port.state, port.rate, port.mtu && `MTU ${port.mtu}`]
      .filter(Boolean).join(" · ")),
    row("cabled to", port.peer && linkTo(port.peer, nameOf(port.peer), select)),
    row("was cabled to", lost && linkTo(lost, nameOf(lost), select)),
    row("down since", lost && clock(link.downMs)),
    row("parallel cables", parallel.length > 1
      && `${parallel.filter(each => !each.isDown).length} of ${parallel.length} up`),
    row("problems", port.problems.join(", "), "warning"),
    row("P_Keys", port.pkeys.join(" ")),
    port.counters && [
      row("sending", [scaled(port.sent_bytes_per_s * 8, "b/s"), ` · ${percent(port.load)}`]),
      row("receiving", scaled(port.received_bytes_per_s * 8, "b/s")),
      ...counters.filter(({isTraffic}) => isTraffic).map(({name, shown}) => row(name, shown)),
      ...errors.filter(({total}) => total).map(({name, shown}) => row(name, shown, "warning")),
      row("errors", errors.every(({total}) => !total) && "none"),
    ],
    port.peer && row("counters read", port.counters ? clock(port.counters.time_ms) : "not yet"));
}

// For a node that has left the fabric, or else with the daemon's words for one that is `missing`.
export function showGone(node, missing, select) {
  if (!node) return fillPanel("node", missing && heading("Not found", () => select(null)), missing);
  return fillPanel("node", heading(node.name, () => select(null)),
    element("p", element("span.pill.critical", "gone"), ` down since ${clock(node.downMs)}`),
    element("p.quiet", `It had LID ${node.lid} · `, element("code", node.guid)),
    portList(node.links, link => [element("span.quiet", `port ${portAt(link, node)} was cabled to`),
      linkTo(farEnd(link, node), nameOf(farEnd(link, node)), select)]));
}

function toneOf({problems, peer, state}, link) {
  if (problems.includes("drained")) return "drained";
  if (!peer && link && link.isDown) return "critical";
  if (!problems.length) return state;
  return !peer ? "critical" : problems.join() === "congested" ? "congested" : "warning";
}

// The other adapters of the same host.
function siblings(node, fabric, select) {
  const others = node.type === "switch" ? []
    : fabric.called(node.name.split(" ")[0]).filter(({guid}) => guid !== node.guid);
  return others.length > 0 && others.every(({name}) => name !== node.name)
    && portList(others, other => [
      linkTo({node_guid: other.guid, port: other.port}, fabric.label(other), select),
      element("span.quiet", other.isGone ? "down" : `LID ${other.lid}`)]);
}

export function showNode(node, number, fabric, {select, setEnd}) {
  const chosen = node.ports.find(port => port.port === number);
  const end = {node_guid: node.guid, port: number}, target = `${node.guid}[${number}]`;
  const socket = port => element(`button.${toneOf(port, fabric.linkAt({...end, ...port}))}`, {
    "aria-pressed": port === chosen,
    "title": [port.peer ? nameOf(port.peer) : "no link", ...port.problems].join(", "),
    "data-node": node.guid, "onclick": () => setAddress({port: port.port}),
  }, port.port);
  const endButton = side => element("button.small",
    {title: target, onclick: () => setEnd(side, node, chosen && number)}, `Path ${side}`);
  const drainSwitch = node.type === "switch" && drainButton(node.guid, node.name);
  fillPanel("node", heading(node.name, () => select(null)),
    node.description !== node.name && element("p.quiet", node.description),
    element("p.quiet", `${node.type} · LID ${node.addresses.map(({lid}) => lid).join(", ")} · `,
      element("code", node.guid)),
    node.ports.length > 1 && element("div.faceplate", node.ports.map(socket)),
    element("div.row", endButton("from"), endButton("to"),
      chosen && chosen.peer && !chosen.problems.includes("drained")
        && drainButton(target, `${node.name}[${number}]`),
      chosen && element("a", {href: addressWith({view: "port"})}, "Charts")),
    chosen ? describePort(chosen, fabric.nodeAt(end), fabric.linkAt(end), select)
      : element("p", `It has no port ${number}.`),
    drainSwitch && element("div.row", element("span.quiet.grow", "The whole switch"), drainSwitch),
    siblings(node, fabric, select));
}

export function showPath(answer, select, clear) {
  if (!answer) {
    fill(byId("path"));
    return;
  }
  const hops = answer.hops || [], last = hops[hops.length - 1];
  const stop = (end, words, note, tone = "") =>
    element(`li.${tone}`, linkTo(end, words, select), element("span.quiet", note));
  fill(byId("path"),
    element("div.row",
      element(`span.pill.${answer.reachable ? "ok" : "critical"}`,
        answer.reachable ? "reachable" : answer.cause ? "unreachable" : "unknown"),
      element("span.quiet.grow", (answer.pkeys || []).slice(0, 3).join(" ")),
      element("button.small", {"aria-label": "Clear", "onclick": clear}, "×")),
    element("p", `${answer.reason.replace(/[.?]$/, "")}.`),
    answer.notes.map(note => element("p.quiet", note)),
    last && element("ol",
      hops.map(hop => stop(hop.from, nameOf(hop.from), [...hop.problems, hop.rate].join(" · "),
        hop.problems.length ? "warning" : "")),
      stop(last.to, nameOf(last.to), "")));
}

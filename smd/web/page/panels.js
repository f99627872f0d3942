// Health, partitions, one node and one path. `select` takes anything that names a node, and a port.
import {byId, clock, count, element, fill, scaled} from "./dom.js";

const PROBLEMS_SHOWN = 200, PARTITIONS_SHOWN = 500;

const more = left => left > 0 && element("li.quiet", `and ${count(left)} more`);
const percent = share => `${Math.round(share * 100)}%`;
const nameOf = end => `${end.name}[${end.port}]`;
const linkTo = (end, words, select) =>
  element("button.link", {title: end.node_guid, onclick: () => select(end.node_guid, end.port)},
    words);

export function showProblems({problems, counts}, select) {
  const describe = ({severity, kind, text, at}) => element("li", {"data-kind": kind},
    element("button", {disabled: !at, onclick: () => select(at.node_guid, at.port)},
      element(`i.swatch.${severity}`), element("span", text)));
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

function counterRows(counters) {
  return Object.entries(counters).filter(([name]) => name !== "time_ms").map(([name, total]) => {
    const isTraffic = /_(bytes|packets|ticks)$/.test(name);
    const shown = isTraffic ? scaled(total, name.endsWith("bytes") ? "B" : "") : count(total);
    return {name: name.replace(/_/g, " "), shown, isTraffic, total};
  });
}

function describePort(port, select) {
  const row = (name, value, tone = "") =>
    value && element(`tr.${tone}`, element("th", name), element("td", value));
  const counters = port.counters ? counterRows(port.counters) : [];
  const errors = counters.filter(({isTraffic}) => !isTraffic);
  return element("table",
    row(`port ${port.port}`, [port.state, port.rate, port.mtu && `MTU ${port.mtu}`]
      .filter(Boolean).join(" · ")),
    row("cabled to", port.peer && linkTo(port.peer, nameOf(port.peer), select)),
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

export function showNode(node, number, select, setEnd) {
  byId("node").hidden = !node;
  if (!node) return;
  const chosen = node.ports.find(port => port.port === number)
    || node.ports.find(port => port.problems.length) || node.ports.find(port => port.peer)
    || node.ports[0];
  const toneOf = port => !port.problems.length ? port.state : port.peer ? "warning" : "critical";
  const socket = port => element(`button.${toneOf(port)}`, {
    "aria-pressed": port === chosen, "title": port.peer ? nameOf(port.peer) : "no link",
    "data-node": node.guid, "onclick": () => select(node.guid, port.port, false),
  }, port.port);
  const endButton = end =>
    element("button.small", {title: node.guid, onclick: () => setEnd(end, node)}, `Path ${end}`);
  fill(byId("node"),
    element("div.row", element("h3.grow", node.name),
      element("button.small", {"aria-label": "Close", "onclick": () => select(null)}, "×")),
    node.description !== node.name && element("p.quiet", node.description),
    element("p.quiet", `${node.type} · LID ${node.addresses.map(({lid}) => lid).join(", ")} · `,
      element("code", node.guid)),
    element("div.row", endButton("from"), endButton("to")),
    node.ports.length > 1 && element("div.faceplate", node.ports.map(socket)),
    chosen && describePort(chosen, select));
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
    last && element("ol",
      hops.map(hop => stop(hop.from, nameOf(hop.from), [...hop.problems, hop.rate].join(" · "),
        hop.problems.length ? "warning" : "")),
      stop(last.to, nameOf(last.to), "")));
}

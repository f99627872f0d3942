// Works out what the map marks, from the answers of the commands, once for each change.
import {count} from "./dom.js";
import {groupBy, otherEnd} from "./fabric.js";

// A later tone covers an earlier one. Each is a colour in map.css.
export const TONES = {
  congested: "congested", warning: "in trouble", critical: "down", miscabled: "not as planned",
  drained: "drained",
};
const rank = tone => Object.keys(TONES).indexOf(tone);

export const counted = (number, one, many = `${one}s`) =>
  `${count(number)} ${number === 1 ? one : many}`;

// A lost cable is marked from the fabric itself, and so is not blamed on the end that remains.
function toneOf({kind, severity, lost_peer: lostPeer}) {
  if (kind in TONES) return kind;
  return lostPeer || severity === "notice" ? null : "warning";
}

// Returns the tone of each node and link that has one. A host stands for its own cable.
function findTones(fabric, {problems, plan}) {
  const tones = new Map();
  const mark = (thing, tone) => {
    if (thing && tone && rank(tone) > rank(tones.get(thing))) tones.set(thing, tone);
  };
  const markPort = (end, tone) => {
    const link = fabric.linkAt(end);
    mark(link ? [link.a, link.b].find(node => node.leaf) || link : fabric.nodeAt(end), tone);
  };
  for (const link of fabric.links)
    if (link.isDown && link.a.isSwitch && link.b.isSwitch) mark(link, "critical");
  for (const node of fabric.nodes) if (node.isGone && node.isSwitch) mark(node, "critical");
  for (const problem of problems) if (problem.at) markPort(problem.at, toneOf(problem));
  for (const {at} of plan) markPort(at, "miscabled");
  return tones;
}

// Such as "1 down". A switch that has gone counts once, not for each of its cables too.
function countTones(card, tones) {
  const isOwn = thing => thing.card ? thing.card === card
    : (thing.a.card.isBand ? thing.b : thing.a).card === card && !thing.a.isGone && !thing.b.isGone;
  return [...groupBy(tones.filter(([thing]) => isOwn(thing)), ([, tone]) => tone)]
    .map(([tone, some]) => ({tone, number: some.length, words: `${some.length} ${TONES[tone]}`}))
    .sort((a, b) => rank(b.tone) - rank(a.tone));
}

const upLinks = bundles => bundles.flatMap(({links}) => links).filter(link => !link.isDown);
const meanLoad = links => links.reduce((sum, {load}) => sum + load, 0) / (links.length || 1);

function summarise(card, tones, members) {
  const present = card.nodes.filter(node => !node.isGone);
  const ports = present.filter(node => !node.isSwitch).length, cables = upLinks(card.bundles);
  const switches = counted(present.length - ports, "switch", "switches");
  const parallel = Math.max(0, ...card.bundles.map(({links}) => links.length));
  const links = card.switches.flatMap(node => node.links.filter(link => !link.isDown
    && (link.a === node || otherEnd(link, node).card !== card)));
  const chosen = members ? present.filter(node => members.has(node)).length : 0;
  return {
    chosen, load: meanLoad(links), peak: links.reduce((most, {load}) => Math.max(most, load), 0),
    tones: countTones(card, tones), size: ports ? counted(ports, "adapter port") : switches,
    caption: [card.title, switches, ports && counted(ports, "adapter port"),
      cables.length && counted(cables.length, "cable") + (parallel > 1 ? ` (×${parallel})` : "")]
      .filter(Boolean).join(" · "),
  };
}

// `shown` names ports as the commands do, so that it outlives a change to the fabric.
export function makeScene(fabric, layout, shown) {
  const nodesAt = ends => ends.map(end => fabric.nodeAt(end)).filter(Boolean);
  const linksAt = ends => ends.map(end => fabric.linkAt(end)).filter(Boolean);
  const tones = findTones(fabric, shown), listed = [...tones];
  const members = shown.members && new Set(nodesAt(shown.members));
  const routes = new Set(linksAt(shown.routes));
  return {
    layout, tones, members, routes,
    markedLinks: listed.filter(([thing]) => !thing.card),
    path: linksAt(shown.hops.map(hop => hop.from)),
    selected: shown.selected && fabric.nodeAt(shown.selected),
    selectedLink: shown.selected && fabric.linkAt(shown.selected),
    planned: shown.plan.filter(({expected}) => expected)
      .map(({at, expected}) => ({a: fabric.nodeAt(at), b: fabric.nodeAt(expected)}))
      .filter(({a, b}) => a && b),
    managers: shown.sms.map(({lid, isMaster}) => ({node: fabric.byLid.get(lid), isMaster}))
      .filter(({node}) => node),
    summaries: new Map(layout.cards.map(card => [card, summarise(card, listed, members)])),
    trunks: layout.pods.map(pod => {
      const links = upLinks(pod.cards.flatMap(card => card.uplinks));
      return {pod, cables: links.length, load: meanLoad(links),
        isOnRoutes: links.some(link => routes.has(link))};
    }),
  };
}

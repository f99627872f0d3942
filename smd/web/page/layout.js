// Gives each node a box. The core lies in a band; each group beneath it gets a card, with a row
// for each level and the hosts as cells under their switch. A pod's cards lie together, and pods
// wrap like words, so a fabric of any size keeps the shape of the window.
import {groupBy, otherEnd} from "./fabric.js";
import {findPods} from "./groups.js";

export const SLOT = 30;
const SWITCH = {w: 27, h: 10}, CELL = 6.25, CELLS_ACROSS = 4;
const PAD = 10, TITLE = 16, GAP = 16, ROW = 18, WIDEST_CARD = 40, SHELF_GAP_SHARE = 1 / 34;
// Beyond these, single cables and hosts cannot be told apart in a view of the whole.
const MOST_CABLES_TO_CORE = 400, MOST_NODES_OPEN = 800;

function byLevel(switches) {
  const levels = [...new Set(switches.map(node => node.level))].sort((a, b) => b - a);
  return levels.map(level => switches.filter(node => node.level === level));
}

// Spreads the nodes over the width, in as many rows as they need. Returns where they end.
function placeRows(nodes, width, top) {
  const across = Math.ceil(nodes.length / Math.ceil(nodes.length / Math.floor(width / SLOT)));
  for (let first = 0; first < nodes.length; first += across) {
    const row = nodes.slice(first, first + across);
    row.forEach((node, index) => {
      Object.assign(node, SWITCH, {x: PAD + (index + 0.5) * width / across, y: top + SWITCH.h / 2});
      const columns = Math.min(node.hosts.length, CELLS_ACROSS);
      node.hosts.forEach((host, place) => Object.assign(host, {
        x: node.x + (place % columns - (columns - 1) / 2) * CELL,
        y: node.y + SWITCH.h / 2 + 2 + (Math.floor(place / columns) + 0.5) * CELL,
        w: CELL - 1.1, h: CELL - 1.1,
      }));
    });
    top += ROW + CELL * Math.ceil(Math.max(...row.map(node => node.hosts.length)) / CELLS_ACROSS);
  }
  return top;
}

// Nodes are placed as if the card were at the origin. Its caption goes where no cables cross.
function makeCard(title, levels, width, levelGap, isBand = false) {
  const switches = levels.flat(), nodes = switches.flatMap(node => [node, ...node.hosts]);
  const card = {title, switches, nodes, isBand, x: 0, y: 0, w: width + 2 * PAD};
  let bottom = PAD + (isBand ? TITLE : 0) - levelGap;
  for (const level of levels) bottom = placeRows(level, width, bottom + levelGap);
  for (const node of nodes) node.card = card;
  return Object.assign(card, {h: bottom + PAD - 6 + (isBand ? 0 : TITLE)});
}

function cardFor({title, switches}, isAlone, narrowest, aspect) {
  const widest = Math.max(...byLevel(switches).map(level => level.length));
  const most = isAlone ? Math.max(24, Math.ceil(Math.sqrt(widest * aspect * 2))) : WIDEST_CARD;
  const width = SLOT * Math.max(Math.ceil(widest / Math.ceil(widest / most)), narrowest);
  return makeCard(isAlone ? "" : title, byLevel(switches), width,
    isAlone ? Math.max(24, width / 7) : 44);
}

function move(box, x, y) {
  box.x += x;
  box.y += y;
  for (const inner of box.cards || box.nodes || []) move(inner, x, y);
}

// The rails of a pod lie in a frame: in one row where cables come down to them, or else in a grid.
function makePod(title, inOneRow, cards) {
  const w = Math.max(...cards.map(card => card.w)), h = Math.max(...cards.map(card => card.h));
  const across = inOneRow ? cards.length : Math.ceil(Math.sqrt(cards.length * h / w) - 0.5) || 1;
  const edge = cards.length > 1 ? GAP : 0;
  cards.forEach((card, index) => {
    move(card, edge + index % across * (w + GAP) + (w - card.w) / 2,
      edge + Math.floor(index / across) * (h + GAP));
    Object.assign(card, {x: card.x - (w - card.w) / 2, w, h});
  });
  return {title, cards, x: 0, y: 0, w: across * (w + GAP) - GAP + 2 * edge,
    h: Math.ceil(cards.length / across) * (h + GAP) - GAP + 2 * edge};
}

function shelve(pods, width) {
  const shelves = [];
  for (const pod of pods) {
    let shelf = shelves[shelves.length - 1];
    if (!shelf || shelf.w + GAP + pod.w > width) shelves.push(shelf = {pods: [], w: -GAP, h: 0});
    shelf.pods.push(pod);
    shelf.w += GAP + pod.w;
    shelf.h = Math.max(shelf.h, pod.h);
  }
  return shelves;
}

// Tries every width at which the first shelf would break, and takes the one that fits largest.
function bestShelves(pods, core, aspect, hasFewCables) {
  let best = null, reach = -GAP;
  for (const pod of pods) {
    const shelves = shelve(pods, reach += GAP + pod.w);
    const w = Math.max(...shelves.map(shelf => shelf.w));
    const h = shelves.reduce((sum, shelf) => sum + shelf.h + w * SHELF_GAP_SHARE, 0)
      + core.length * SLOT * ROW / w;
    // Cables can be followed only to the first shelf, so one shelf is worth some size.
    const size = Math.max(w / aspect, h) * (shelves.length === 1 && hasFewCables ? 0.45 : 1);
    if (!best || size < best.size) best = {shelves, w, size};
  }
  return best;
}

// Parallel cables are drawn as one bundle. A host's own cable is not drawn: it sits on its leaf.
function bundle(card) {
  const bundles = card.switches.flatMap(a =>
    [...groupBy(a.links.filter(link => !otherEnd(link, a).leaf), link => otherEnd(link, a))]
      .map(([b, links]) => ({a, b, links})));
  for (const [node, own] of groupBy(bundles, ({a}) => a)) node.bundles = own;
  card.bundles = bundles.filter(({a, b}) => b.card === card && a.guid < b.guid);
  card.uplinks = card.isBand ? [] : bundles.filter(({b}) => b.card !== card);
}

// Returns {band, pods, cards, w, h, shelfGap, hasTrunks, closes}. With `hasTrunks` each pod is
// joined to the band by one line. With `closes` a card shows its nodes only from nearby.
export function layOut(fabric, aspect) {
  const {core, pods: found} = findPods(fabric);
  if (!found.length) return {pods: [], cards: [], w: 1, h: 1};
  const isLarge = fabric.nodes.length > MOST_NODES_OPEN;
  const hasFewCables = !isLarge
    && core.flatMap(node => node.links).length <= MOST_CABLES_TO_CORE;
  const pods = found.map(({title, groups}) => makePod(title, hasFewCables,
    groups.map(group => cardFor(group, !core.length, isLarge ? 10 : 5, aspect))));
  const {shelves, w} = bestShelves(pods, core, aspect, hasFewCables);
  const hasTrunks = core.length > 0 && (shelves.length > 1 || !hasFewCables);
  const shelfGap = Math.max(36, w * (hasTrunks ? SHELF_GAP_SHARE : 1 / 6));
  const left = hasTrunks ? shelfGap : 0;
  const band = core.length ? makeCard("core", [core], left + w - 2 * PAD, 22, true) : null;
  let y = band ? band.h + shelfGap : 0;
  for (const shelf of shelves) {
    let x = left;
    for (const pod of shelf.pods) {
      move(pod, x, y);
      x += pod.w + GAP;
    }
    y += shelf.h + shelfGap;
  }
  const cards = [band || [], ...pods.map(pod => pod.cards)].flat();
  cards.forEach(bundle);
  return {band, pods, cards, w: left + w, h: y - shelfGap, shelfGap, hasTrunks,
    closes: hasTrunks && isLarge};
}

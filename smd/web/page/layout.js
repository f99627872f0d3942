// Gives each node a box. The top level lies in a band; each pod beneath it gets a card, with a row
// for each level and the hosts as cells under their switch. Cards wrap like words, so a fabric
// of any size keeps the shape of the window.
import {byName, otherEnd} from "./fabric.js";

export const SLOT = 30;
const SWITCH = {w: 24, h: 10}, CELL = 6.25, CELLS_ACROSS = 4;
const PAD = 10, TITLE = 16, GAP = 16, ROW = 18, WIDEST_CARD = 40;

const neighbours = node => node.links.map(link => otherEnd(link, node));

// Hosts that are cabled only to each other stand where switches would.
function hangHosts(nodes) {
  for (const node of nodes) node.hosts = [];
  return nodes.filter(node => {
    const leaf = !node.level && neighbours(node).find(other => other.level);
    if (leaf) leaf.hosts.push(node);
    return !leaf;
  });
}

function findGroups(switches) {
  const left = new Set(switches), groups = [];
  for (const first of switches) {
    if (!left.delete(first)) continue;
    const group = [first];
    for (const node of group) group.push(...neighbours(node).filter(other => left.delete(other)));
    groups.push(group.sort(byName));
  }
  return groups;
}

// The band takes the levels from the top down, until the rest falls apart into pods.
function split(switches) {
  for (let cut = Math.max(0, ...switches.map(node => node.level)); cut >= 3; cut--) {
    const groups = findGroups(switches.filter(node => node.level < cut));
    if (groups.length > 1) return {band: switches.filter(node => node.level >= cut), groups};
  }
  return {band: [], groups: switches.length ? [switches] : []};
}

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
        w: CELL - 1.1, h: CELL - 1.1, leaf: node,
      }));
    });
    top += ROW + CELL * Math.ceil(Math.max(...row.map(node => node.hosts.length)) / CELLS_ACROSS);
  }
  return top;
}

// Nodes are placed as if the card were at the origin. Its title goes where no cables cross.
function makeCard(levels, width, levelGap, isBand = false) {
  const switches = levels.flat();
  const card = {switches, isBand, x: 0, y: 0, w: width + 2 * PAD};
  let bottom = PAD + (isBand ? TITLE : 0) - levelGap;
  for (const level of levels) bottom = placeRows(level, width, bottom + levelGap);
  for (const node of switches) node.card = card;
  return Object.assign(card, {h: bottom + PAD - 6 + (isBand ? 0 : TITLE)});
}

function cardFor(group, isAlone, aspect) {
  const widest = Math.max(...byLevel(group).map(level => level.length));
  const most = isAlone ? Math.max(24, Math.ceil(Math.sqrt(widest * aspect * 2))) : WIDEST_CARD;
  const width = SLOT * Math.max(Math.ceil(widest / Math.ceil(widest / most)), isAlone ? 4 : 3);
  return makeCard(byLevel(group), width, isAlone ? Math.max(24, width / 7) : 44);
}

function moveCard(card, x, y) {
  Object.assign(card, {x, y});
  for (const node of card.switches.flatMap(each => [each, ...each.hosts])) {
    node.x += x;
    node.y += y;
  }
}

function shelve(cards, width) {
  const shelves = [];
  for (const card of cards) {
    let shelf = shelves[shelves.length - 1];
    if (!shelf || shelf.w + GAP + card.w > width) shelves.push(shelf = {cards: [], w: -GAP, h: 0});
    shelf.cards.push(card);
    shelf.w += GAP + card.w;
    shelf.h = Math.max(shelf.h, card.h);
  }
  return shelves;
}

// Tries every width at which the first shelf would break, and takes the one that fits largest.
function bestShelves(cards, band, aspect) {
  let best = null, reach = -GAP;
  for (const card of cards) {
    const shelves = shelve(cards, reach += GAP + card.w);
    const w = Math.max(...shelves.map(shelf => shelf.w));
    const h = shelves.reduce((sum, shelf) => sum + shelf.h + GAP, 0) + band.length * SLOT * ROW / w;
    // Cables can be followed only to the first shelf, so one shelf is worth some size.
    const size = Math.max(w / aspect, h) * (shelves.length === 1 ? 0.45 : 1);
    if (!best || size < best.size) best = {shelves, w, size};
  }
  return best;
}

// Returns {cards, w, h}; the band, if there is one, is the first card.
export function layOut(fabric, aspect) {
  const {band, groups} = split(hangHosts(fabric.nodes));
  const cards = groups.sort((a, b) => b.length - a.length || byName(a[0], b[0]))
    .map(group => cardFor(group, groups.length === 1, aspect));
  if (!cards.length) return {cards, w: 1, h: 1};
  const {shelves, w} = bestShelves(cards, band, aspect);
  let y = 0;
  if (band.length) {
    cards.unshift(makeCard([band], w - 2 * PAD, 22, true));
    y = cards[0].h + Math.max(36, w / (shelves.length === 1 ? 6 : 30));
  }
  for (const shelf of shelves) {
    let x = (w - shelf.w) / 2;
    for (const card of shelf.cards) {
      moveCard(card, x, y);
      x += card.w + GAP;
    }
    y += shelf.h + GAP;
  }
  return {cards, w, h: y - GAP};
}

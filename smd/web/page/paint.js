// Draws a scene on the canvas. Lines and text keep their size on screen at any zoom.
import {count} from "./dom.js";
import {otherEnd} from "./fabric.js";
import {SLOT} from "./layout.js";

// With more cables than these between cards, each card gets one trunk, and only busy cables show.
const MOST_CABLES = 1500, MOST_BUSY_CABLES = 400, BUSY = 3;

const loadStep = load => [2, 25, 50, 75].filter(least => load >= least).length;

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

class Painter {
  constructor(canvas, scene) {
    const style = getComputedStyle(canvas), ratio = canvas.width / canvas.clientWidth;
    const {x, y, scale} = scene.camera;
    Object.assign(this, scene, {pen: canvas.getContext("2d"), pixel: 1 / scale});
    this.colour = name => style.getPropertyValue(`--${name}`);
    this.family = style.fontFamily;
    this.window = {x: -x / scale, y: -y / scale,
      w: canvas.clientWidth / scale, h: canvas.clientHeight / scale};
    this.pen.setTransform(1, 0, 0, 1, 0, 0);
    this.pen.clearRect(0, 0, canvas.width, canvas.height);
    this.pen.setTransform(scale * ratio, 0, 0, scale * ratio, x * ratio, y * ratio);
  }

  sees(node) {
    const {x, y, w, h} = this.window;
    return node.x > x - SLOT && node.x < x + w + SLOT && node.y > y - SLOT && node.y < y + h + SLOT;
  }

  curve(a, b) {
    const [high, low] = a.y < b.y ? [a, b] : [b, a], top = high.y + high.h / 2;
    const bottom = low.y - low.h / 2, middle = (top + bottom) / 2;
    if (a.y === b.y) {
      this.pen.moveTo(a.x, bottom);
      this.pen.quadraticCurveTo((a.x + b.x) / 2, bottom - 6 - Math.min(Math.abs(a.x - b.x) / 5, 24),
        b.x, bottom);
    } else {
      this.pen.moveTo(high.x, top);
      this.pen.bezierCurveTo(high.x, middle, low.x, middle, low.x, bottom);
    }
  }

  // Straight lines are far cheaper, and in a crowd look the same.
  cables(links, colour, pixels, alpha, dashes = []) {
    const pen = this.pen;
    Object.assign(pen, {strokeStyle: this.colour(colour), globalAlpha: alpha});
    pen.lineWidth = pixels * this.pixel;
    pen.setLineDash(dashes.map(length => length * this.pixel));
    for (const {a, b} of links) {
      pen.beginPath();
      if (links.length > MOST_CABLES && a.y !== b.y) {
        pen.moveTo(a.x, a.y);
        pen.lineTo(b.x, b.y);
      } else {
        this.curve(a, b);
      }
      pen.stroke();
    }
    pen.setLineDash([]);
    pen.globalAlpha = 1;
  }

  loadedCables(links) {
    const faint = Math.min(Math.max(5 / Math.sqrt(links.length), 0.07), 0.6) * this.dimming;
    for (const [step, some] of [...groupBy(links, link => loadStep(link.load))].sort()) {
      const alpha = step ? Math.min(faint * (1 + step / 2), 1) : faint;
      this.cables(some, step ? `load-${step}` : "cable", step >= BUSY ? 1.4 : 1, alpha);
    }
  }

  box(node, margin = 0) {
    this.pen.roundRect(node.x - node.w / 2 - margin, node.y - node.h / 2 - margin,
      node.w + 2 * margin, node.h + 2 * margin, node.h / 4 + margin);
  }

  boxes(nodes, colour, alpha = 1) {
    const pen = this.pen;
    Object.assign(pen, {fillStyle: this.colour(colour), globalAlpha: alpha});
    for (const node of nodes) {
      if (node.h < 7 * this.pixel) {
        pen.fillRect(node.x - node.w / 2, node.y - node.h / 2, node.w, node.h);
      } else {
        pen.beginPath();
        this.box(node);
        pen.fill();
      }
    }
    pen.globalAlpha = 1;
  }

  ring(node, colour, pixels = 2) {
    Object.assign(this.pen, {strokeStyle: this.colour(colour), lineWidth: pixels * this.pixel});
    this.pen.beginPath();
    this.box(node, 3 * this.pixel);
    this.pen.stroke();
  }

  // Text is set in screen units, since browsers round very small fonts.
  text(words, x, y, {colour, size = 11, align = "center", room = Infinity, backing}) {
    const pen = this.pen;
    pen.save();
    pen.translate(x, y);
    pen.scale(this.pixel, this.pixel);
    Object.assign(pen, {font: `600 ${size}px ${this.family}`, textAlign: align});
    pen.textBaseline = "middle";
    let shown = words;
    // Names mostly differ at their ends, so it is the middle that goes.
    for (let keep = words.length - 2; keep > 1; keep--) {
      if (pen.measureText(shown).width <= room / this.pixel) break;
      shown = `${words.slice(0, Math.floor(keep * 0.4))}…${words.slice(-Math.ceil(keep * 0.6))}`;
    }
    if (backing) {
      const width = pen.measureText(shown).width + 12;
      pen.fillStyle = this.colour(backing);
      pen.beginPath();
      pen.roundRect(-width / 2, -9, width, 18, 9);
      pen.fill();
    }
    pen.fillStyle = this.colour(colour);
    pen.fillText(shown, 0, 0.5);
    pen.restore();
  }

  tag(node, words, backing) {
    const below = node.leaf && node.y - node.leaf.y < SLOT;
    this.text(words, node.x, node.y + (below ? 1 : -1) * (node.h / 2 + 15 * this.pixel),
      {colour: "page", backing, room: 190 * this.pixel});
  }

  card(card) {
    const pen = this.pen, hosts = card.switches.reduce((sum, node) => sum + node.hosts.length, 0);
    Object.assign(pen, {fillStyle: this.colour("card"), strokeStyle: this.colour("line")});
    pen.lineWidth = this.pixel;
    pen.beginPath();
    pen.roundRect(card.x, card.y, card.w, card.h, Math.min(10 * this.pixel, 14));
    pen.fill();
    pen.stroke();
    if (this.pixel > 1.9) return;
    const size = card.switches.length;
    const title = `${count(size)} ${card.isBand ? "core " : ""}switch${size > 1 ? "es" : ""}`
      + (hosts ? ` · ${count(hosts)} adapter${hosts > 1 ? "s" : ""}` : "");
    const inset = Math.min(16 * this.pixel, 13);
    this.text(title, card.x + inset, card.y + (card.isBand ? inset : card.h - inset),
      {colour: "quiet", align: "left", room: card.w - 20, size: this.pixel > 1.2 ? 9 : 11});
  }

  trunks(links) {
    for (const [card, some] of groupBy(links, ({a, b}) => (a.card.isBand ? b : a).card)) {
      const step = loadStep(some.reduce((sum, link) => sum + link.load, 0) / some.length);
      const above = this.layout.cards.filter(other => other.y < card.y);
      const b = {x: card.x + card.w / 2, y: card.y, h: 0};
      const a = {...b, y: Math.max(...above.map(other => other.y + other.h))};
      this.cables([{a, b}], step ? `load-${step}` : "cable", 1 + Math.log2(some.length) / 2, 0.5);
    }
  }

  fabricItself() {
    const drawn = this.fabric.links.filter(({a, b}) => a.card && b.card);
    const between = drawn.filter(({a, b}) => a.card !== b.card);
    const within = drawn.filter(({a, b}) => a.card === b.card && (this.sees(a) || this.sees(b)));
    const crowded = between.length > MOST_CABLES;
    if (crowded) this.trunks(between);
    this.layout.cards.forEach(card => this.card(card));
    this.loadedCables(within);
    this.loadedCables(!crowded ? between : between.filter(link => loadStep(link.load) >= BUSY)
      .sort((a, b) => b.load - a.load).slice(0, MOST_BUSY_CABLES));
    const colourOf = node =>
      loadStep(node.load) ? `load-${loadStep(node.load)}` : node.level ? "switch" : "host";
    for (const [colour, nodes] of groupBy(this.fabric.nodes.filter(n => this.sees(n)), colourOf))
      this.boxes(nodes, colour, this.members ? 0.3 : 1);
    if (this.members) this.boxes(this.members, "accent");
  }

  marks() {
    for (const tone of ["warning", "critical"]) {
      const marks = this.troubles.filter(mark => mark.tone === tone);
      const cables = marks.filter(({node, far}) => far && far.leaf !== node && node.leaf !== far)
        .map(({node, far, lost}) => ({a: node, b: far, lost}));
      this.cables(cables.filter(cable => !cable.lost), tone, 2, 1);
      this.cables(cables.filter(cable => cable.lost), tone, 2, 1, [5, 4]);
      // A switch that has only lost a cable should not look dead, so it gets just a ring.
      for (const {node, far, lost} of marks) {
        const culprit = far && !far.level ? far : node;
        if (!lost) this.boxes([culprit], tone);
        if (lost || this.pixel > 1) this.ring(culprit, tone, 1.5);
        if (lost && far) this.ring(far, tone, 1.5);
      }
    }
  }

  names() {
    if (this.pixel > SLOT / 44) return;
    for (const node of this.fabric.nodes.filter(each => each.card && this.sees(each))) {
      this.text(node.name.replace(/^MF0;|:\w+\/\w+$/g, ""), node.x, node.y,
        {colour: "page", room: node.w - 1.5, size: Math.min(4.4 / this.pixel, 14)});
    }
  }

  focus() {
    for (const node of [this.hovered, this.selected].filter(Boolean)) {
      const links = node.links.filter(link => otherEnd(link, node).leaf !== node);
      this.cables(links, "text", 1, node === this.selected ? 0.55 : 0.3);
      this.ring(node, "text");
    }
    this.cables(this.path, "page", 6, 0.7);
    this.cables(this.path, "accent", 2.5, 1);
    const stops = new Set(this.path.flatMap(({a, b}) => [a, b]));
    stops.forEach(node => this.ring(node, "accent"));
    for (const {node, isMaster} of this.managers) {
      this.boxes([node], "accent");
      this.ring(node, "accent", isMaster ? 2 : 1);
    }
    const master = this.managers.find(({isMaster}) => isMaster);
    if (master && !stops.has(master.node)) this.tag(master.node, "master", "accent");
    for (const node of stops) if (!node.level) this.tag(node, node.name, "accent");
  }
}

export function paint(canvas, scene) {
  const painter = new Painter(canvas, scene);
  painter.dimming = scene.path.length || scene.members ? 0.5 : 1;
  painter.fabricItself();
  painter.marks();
  painter.names();
  painter.focus();
}

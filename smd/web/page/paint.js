// Draws a scene. What was asked for lies beneath what is wrong, and is wider, so both are seen.
import {groupBy, shortName} from "./fabric.js";
import {SLOT} from "./layout.js";
import {Pen} from "./pen.js";
import {counted} from "./scene.js";

const MOST_CABLES = 1500, MOST_COUNTED = 48, DASHES = [5, 4], DRAINED_DASHES = [12, 3];
const LETTER = 0.7; // its width, as a share of its size

const loadStep = load => [2, 25, 50, 75].filter(least => load >= least).length;
const loadColour = (load, idle) => loadStep(load) ? `load-${loadStep(load)}` : idle;
const working = ({links}) => links.filter(link => !link.isDown);
const busiest = bundle => bundle.links.reduce((most, {load}) => Math.max(most, load), 0);

class Painter extends Pen {
  constructor(canvas, scene, view) {
    super(canvas, view.camera);
    Object.assign(this, scene, view);
    this.cards = this.layout.cards.filter(({x, y, w, h}) => this.sees(x, y, w, h));
    this.nodes = !this.isOpen ? [] : this.cards.flatMap(card => card.nodes)
      .filter(({x, y}) => this.sees(x - SLOT, y - SLOT, 2 * SLOT, 2 * SLOT));
    this.bundles = !this.isOpen ? []
      : [...this.cards.flatMap(card => card.bundles),
        ...this.layout.hasTrunks ? [] : this.layout.cards.flatMap(card => card.uplinks)]
        .filter(({a, b, links}) => links.some(link => !link.isDown)
          && this.sees(Math.min(a.x, b.x), Math.min(a.y, b.y) - SLOT, Math.abs(a.x - b.x),
            Math.abs(a.y - b.y) + SLOT));
  }

  // A line comes down from the core beside the pods, and never passes through one.
  podsAndTrunks() {
    const {band, shelfGap, hasTrunks} = this.layout, most = Math.max(shelfGap / this.pixel / 2, 9);
    for (const {pod} of this.trunks) if (pod.cards.length > 1) this.panel(pod, "pod", "line");
    if (!hasTrunks) {
      for (const {pod: {title, x, y, w, h}} of this.trunks)
        this.text(title, x + w / 2, y + h - 8, {colour: "text", size: 10, room: w});
      return;
    }
    const way = ({x, y}) => [[shelfGap / 2, band.h], [shelfGap / 2, y - shelfGap * 0.8],
      [x + SLOT, y - shelfGap * 0.8], [x + SLOT, y]];
    this.lines(this.trunks.filter(({cables}) => cables).map(({pod}) => way(pod)), "cable", 2);
    for (const {pod, cables, load, isOnRoutes} of this.trunks) {
      const room = pod.w - SLOT - 7 * this.pixel, uplinks = counted(cables, "uplink");
      const both = [pod.title, uplinks].filter(Boolean).join(" · ");
      if (cables)
        this.lines([way(pod).slice(2)], isOnRoutes ? "accent" : loadColour(load, "cable"), 5);
      if (shelfGap < 9 * this.pixel) continue;
      this.text(both.length * LETTER * 9 * this.pixel < room ? both : pod.title || uplinks,
        pod.x + SLOT + 7 * this.pixel, pod.y - shelfGap * 0.36,
        {colour: "text", align: "left", size: Math.min(this.sizeFor(both, room), most), room});
    }
  }

  sizeFor(words, room) {
    return Math.min(Math.max(Math.floor(room / this.pixel / words.length / LETTER), 9), 13);
  }

  openCard(card) {
    const inset = Math.min(16 * this.pixel, 13);
    this.panel(card, "card", "line");
    const parts = this.summaries.get(card).caption.split(" · ");
    while (parts.length > 1 && parts.join(" · ").length * 6.2 * this.pixel > card.w - 20)
      parts.pop();
    this.text(parts.join(" · "), card.x + inset,
      card.y + (card.isBand ? inset : card.h - inset),
      {colour: "quiet", align: "left", room: card.w - 20, size: this.pixel > 1.2 ? 9 : 11});
  }

  // Its bar is as long as the mean load, and has the colour of the busiest link.
  closedCard(card) {
    const {chosen, load, peak, size, tones} = this.summaries.get(card), {pixel} = this;
    const isRoomy = card.h > 42 * pixel, inset = (isRoomy ? 8 : 3) * pixel;
    const room = card.w - 2 * inset, left = card.x + inset, barY = card.y + card.h - 4 * pixel;
    const style = {align: "left", room, size: isRoomy ? 12 : 9};
    this.panel(card, "card", chosen ? "accent" : "line", chosen ? 2 : 1);
    const title = card.isBand && !isRoomy ? `core · ${size}` : card.title;
    if (card.isBand) style.size = 11;
    const titleY = card.y + Math.min(13 * pixel, card.h * 0.42);
    this.text(room < 70 * pixel ? title.replace(/^rail /, "") : title, left, titleY,
      {...style, colour: "text", size: Math.min(style.size, this.sizeFor(title, room))});
    if (isRoomy) {
      const words = chosen ? `${chosen} of ${size.replace("adapter ", "")}` : size;
      this.text(words, left, card.y + 28 * pixel,
        {...style, size: 10, colour: chosen ? "accent" : "quiet"});
    }
    if (loadStep(peak)) {
      this.lines([[[left, barY], [left + Math.max(room * load / 100, 6 * pixel), barY]]],
        loadColour(peak), 3);
    }
    let right = card.x + card.w;
    for (const {tone, number, words} of tones) {
      right -= 2 * pixel + this.text(tones.length * 90 * pixel < room ? words : `${number}`, right,
        card.y + card.h - 7 * pixel, {colour: "card", backing: tone, align: "right", size: 10});
    }
  }

  loadedCables() {
    const faint = Math.min(Math.max(5 / Math.sqrt(this.bundles.length), 0.12), 0.7)
      * (this.path.length || this.members ? 0.5 : 1);
    const styleOf = bundle => loadStep(busiest(bundle)) * 2 + (bundle.links.length > 1);
    for (const [style, some] of [...groupBy(this.bundles, styleOf)].sort(([a], [b]) => a - b)) {
      const step = style >> 1, isFew = some.length < MOST_CABLES / 4;
      this.cables(some, step ? `load-${step}` : "cable", isFew ? 1 + style % 2 + (step > 2) : 1,
        {alpha: step && isFew ? 1 : Math.min(faint * (1 + step / 2), 1)});
    }
  }

  routesAndPath() {
    const isOnRoutes = ({links}) => links.some(link => this.routes.has(link));
    if (this.routes.size && this.isOpen && this.layout.hasTrunks) {
      this.cables(this.cards.flatMap(card => card.uplinks).filter(isOnRoutes).slice(0, MOST_CABLES),
        "accent", 1, {alpha: 0.25});
    }
    const routes = this.routes.size ? this.bundles.filter(isOnRoutes) : [];
    this.cables(routes, "accent", routes.length > MOST_COUNTED ? 1 : 5,
      {alpha: routes.length > MOST_COUNTED ? 0.6 : 1});
    this.cables(this.path.filter(({a, b}) => !a.leaf && !b.leaf), "accent", this.isOpen ? 7 : 5,
      {alpha: this.isOpen ? 1 : 0.6});
  }

  // From afar a card counts its troubles instead, but for those on the path.
  troubledCables() {
    const seen = new Set(this.cards);
    const near = this.markedLinks.filter(([link]) =>
      this.isOpen ? seen.has(link.a.card) || seen.has(link.b.card) : this.path.includes(link));
    for (const [tone, marks] of groupBy(near.slice(0, MOST_CABLES), ([, each]) => each)) {
      const links = marks.map(([link]) => link);
      this.cables(links, "card", 3.5);
      this.cables(links.filter(link => !link.isDown), tone, 2.5,
        {dashes: tone === "drained" ? DRAINED_DASHES : []});
      this.cables(links.filter(link => link.isDown), tone, 2, {dashes: DASHES});
    }
    if (this.isOpen)
      this.cables(this.planned.slice(0, MOST_CABLES), "miscabled", 1.5, {dashes: [2, 3]});
  }

  fillOf(node) {
    if (node.isGone) return "card";
    if (this.members) return this.members.has(node) ? "accent" : "dimmed";
    return this.tones.get(node) || loadColour(node.load, node.isSwitch ? "switch" : "host");
  }

  allNodes() {
    for (const [fill, nodes] of groupBy(this.nodes, node => this.fillOf(node)))
      this.boxes(nodes, fill);
    for (const [tone, nodes] of groupBy(this.nodes, node => this.tones.get(node)))
      if (tone) this.rings(nodes, 1, tone, 2);
    const gone = this.nodes.filter(node => node.isGone);
    this.rings(gone.filter(node => node.leaf), -0.5, "quiet", 1);
    this.lines(gone.filter(node => node.leaf || this.pixel > 0.7)
      .map(({x, y, w, h}) => [[x - w / 2, y + h / 2], [x + w / 2, y - h / 2]]), "critical", 1);
  }

  names() {
    for (const node of this.nodes) {
      if (node.w < 38 * this.pixel) continue;
      const fill = this.fillOf(node), name = shortName(node.name);
      const style = {colour: {card: "critical", dimmed: "text", host: "text"}[fill] || "card",
        room: node.w - 2 * this.pixel, size: this.sizeFor(name, node.w)};
      const lines = node.leaf ? name.trim().split(/ (.*)/, 2) : [name];
      lines.forEach((line, index) => this.text(line, node.x,
        node.y + (index - (lines.length - 1) / 2) * style.size * 1.2 * this.pixel, style));
    }
  }

  // Such as "×2", or "1 of 2" when one is down. Those come first, as only one fits in a place.
  countCables(bundles, share) {
    const lost = bundle => bundle.links.length - working(bundle).length, taken = [];
    const parallel = bundles.filter(({links}) => links.length > 1);
    for (const bundle of parallel.sort((a, b) => lost(b) - lost(a))) {
      const {x, y} = this.along(bundle, share), up = working(bundle).length;
      const covers = other =>
        Math.abs(other.x - x) < 40 * this.pixel && Math.abs(other.y - y) < 15 * this.pixel;
      if ((!lost(bundle) && this.pixel > 0.6) || taken.some(covers)) continue;
      taken.push({x, y});
      this.text(lost(bundle) ? `${up} of ${bundle.links.length}` : `×${up}`, x, y,
        {colour: "text", backing: "pod", size: 10});
    }
  }

  tag(node, words, backing) {
    const half = Math.min(words.length * 4 + 6, 100) * this.pixel, {x, w} = this.window;
    const isInSight = this.sees(node.x, node.y, 0, 0);
    this.text(words, isInSight ? Math.min(Math.max(node.x, x + half), x + w - half) : node.x,
      node.y + (node.leaf ? 1 : -1) * (node.h / 2 + 14 * this.pixel),
      {colour: "card", backing, room: 190 * this.pixel});
  }

  pointedAt() {
    return [this.cursor, this.selected].filter(node => node && !node.nodes);
  }

  cablesOfPointedAt() {
    for (const node of this.pointedAt())
      this.cables(node.bundles || [], "text", 1, {alpha: node === this.selected ? 0.55 : 0.3});
    const link = this.selectedLink;
    if (link && !link.a.leaf && !link.b.leaf) this.cables([link], "text", 2);
  }

  labels() {
    if (this.bundles.length > MOST_COUNTED)
      this.countCables(this.pointedAt().flatMap(node => node.bundles || []), 0.8);
    else
      this.countCables(this.bundles, 0.3);
    const stops = new Set(this.path.flatMap(({a, b}) => [a, b]));
    this.rings(stops, 4, "accent", 2);
    this.rings(this.pointedAt(), 3, "text", 2);
    if (this.cursor && this.cursor.nodes) {
      const {x, y, w, h} = this.cursor;
      this.lines([[[x, y], [x + w, y], [x + w, y + h], [x, y + h], [x, y]]], "text", 2);
    }
    for (const {node, isMaster} of this.managers) {
      if (this.isOpen) this.rings([node], 1.5, "text", 1);
      if (!stops.has(node) && (this.isOpen || isMaster))
        this.tag(node, isMaster ? "master" : "SM", "text");
    }
    for (const node of stops) if (!node.isSwitch) this.tag(node, node.name, "accent");
  }
}

// `view` is {camera, isOpen, cursor}, where the cursor is a node or a closed card.
export function paint(canvas, scene, view) {
  const painter = new Painter(canvas, scene, view);
  painter.podsAndTrunks();
  for (const card of painter.cards) view.isOpen ? painter.openCard(card) : painter.closedCard(card);
  painter.loadedCables();
  if (view.isOpen) painter.cablesOfPointedAt();
  painter.routesAndPath();
  painter.troubledCables();
  painter.allNodes();
  painter.names();
  painter.labels();
}

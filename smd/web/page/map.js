// The map: what it shows, where it looks, and what its cursor is on.
import {byId, element, fill} from "./dom.js";
import {endOf, Fabric} from "./fabric.js";
import {layOut} from "./layout.js";
import {paint} from "./paint.js";
import {makeScene, TONES} from "./scene.js";

const MARGIN = 16, LARGEST_FIT = 4.5, LARGEST = 16, OPENS_AT = 1.1, READABLE = 2.6;

// A card is placed by its corner, and a node by its middle.
export const middleOf = thing =>
  thing.nodes ? {x: thing.x + thing.w / 2, y: thing.y + thing.h / 2} : thing;

export class FabricMap {
  constructor() {
    this.canvas = byId("map");
    this.camera = {x: 0, y: 0, scale: 1};
    this.isFitted = true;
    this.shown = {problems: [], plan: [], sms: [], hops: [], routes: [], selected: null,
      members: null};
    this.setFabric(new Fabric());
    new ResizeObserver(() => this.resize()).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.redraw();
  }

  get isOpen() {
    return !this.layout.closes || this.camera.scale >= OPENS_AT;
  }

  // The shape is kept while the map is zoomed or hidden, so that nothing moves from under the eye.
  setFabric(fabric) {
    const {clientWidth, clientHeight} = this.canvas, was = this.cursor;
    const aspect = this.isFitted && clientHeight ? clientWidth / clientHeight : this.aspect || 1;
    if (fabric !== this.fabric || aspect !== this.aspect) {
      Object.assign(this, {fabric, aspect, layout: layOut(fabric, aspect)});
      const node = was && fabric.nodeAt(endOf(was.nodes ? was.nodes[0] : was));
      this.cursor = node && was.nodes ? node.card : node;
      if (this.isFitted) this.fit();
    }
    this.madeScene = null;
    this.redraw();
  }

  show(changes) {
    const same = name => this.shown[name] === changes[name]
      || JSON.stringify(this.shown[name]) === JSON.stringify(changes[name]);
    if (Object.keys(changes).every(same)) return;
    Object.assign(this.shown, changes);
    this.madeScene = null;
    this.redraw();
  }

  get scene() {
    return this.madeScene || (this.madeScene = makeScene(this.fabric, this.layout, this.shown));
  }

  redraw() {
    this.frame = this.frame || requestAnimationFrame(() => {
      const {canvas, camera, isOpen, cursor} = this;
      this.frame = null;
      if (!canvas.clientWidth) return;
      paint(canvas, this.scene, {camera, isOpen, cursor});
      if (this.fabric.version && !this.drawn) this.drawn = performance.mark("map drawn");
    });
  }

  resize() {
    if (!this.canvas.clientWidth) return;
    this.canvas.width = Math.round(this.canvas.clientWidth * devicePixelRatio);
    this.canvas.height = Math.round(this.canvas.clientHeight * devicePixelRatio);
    this.setFabric(this.fabric);
    if (this.isFitted) this.fit();
  }

  scaleFor({w, h}) {
    const {clientWidth, clientHeight} = this.canvas;
    return Math.max(0.01,
      Math.min((clientWidth - 2 * MARGIN) / w, (clientHeight - 2 * MARGIN) / h, LARGEST_FIT));
  }

  setCamera(camera) {
    Object.assign(this, {camera, isFitted: false});
    if (this.cursor && Boolean(this.cursor.nodes) === this.isOpen) this.point(null);
    this.redraw();
  }

  lookAt({x, y}, scale) {
    const {clientWidth, clientHeight} = this.canvas;
    this.setCamera({scale, x: clientWidth / 2 - x * scale, y: clientHeight / 2 - y * scale});
  }

  fit() {
    this.lookAt({x: this.layout.w / 2, y: this.layout.h / 2}, this.scaleFor(this.layout));
    this.isFitted = true;
  }

  open(card) {
    this.lookAt(middleOf(card), Math.max(this.scaleFor(card), card.isBand ? READABLE : OPENS_AT));
  }

  reveal(end) {
    const node = this.fabric.nodeAt(end);
    if (!node || !this.canvas.clientWidth) return;
    if (this.isOpen && this.camera.scale > READABLE / 2 && this.isInSight(node)) return;
    this.lookAt(node, Math.max(this.camera.scale, READABLE));
  }

  pan(right, down) {
    this.setCamera({...this.camera, x: this.camera.x + right, y: this.camera.y + down});
  }

  zoom(factor, atX = this.canvas.clientWidth / 2, atY = this.canvas.clientHeight / 2) {
    const {x, y, scale} = this.camera, by = Math.min(factor, LARGEST / scale);
    if (by < 1 && scale * by <= this.scaleFor(this.layout)) this.fit();
    else this.setCamera({scale: scale * by, x: atX - (atX - x) * by, y: atY - (atY - y) * by});
  }

  onScreen(thing) {
    const {x, y} = middleOf(thing), {camera} = this;
    return {x: camera.x + x * camera.scale, y: camera.y + y * camera.scale};
  }

  isInSight(thing) {
    const {x, y} = this.onScreen(thing), {clientWidth, clientHeight} = this.canvas;
    return x > MARGIN && x < clientWidth - MARGIN && y > MARGIN && y < clientHeight - MARGIN;
  }

  // What can be pointed at, in order: the nodes, or from afar the cards.
  things() {
    return this.isOpen ? this.layout.cards.flatMap(card => card.nodes) : this.layout.cards;
  }

  thingAt(screenX, screenY, reach = 6) {
    const {x, y, scale} = this.camera;
    let nearest = null, least = reach / scale;
    for (const thing of this.things()) {
      const middle = middleOf(thing);
      const distance = Math.max(Math.abs((screenX - x) / scale - middle.x) - thing.w / 2,
        Math.abs((screenY - y) / scale - middle.y) - thing.h / 2);
      if (distance < least) [nearest, least] = [thing, distance];
    }
    return nearest;
  }

  describe(thing) {
    const {summaries, tones, members} = this.scene;
    if (thing.nodes) {
      const {caption, load, peak, tones: troubles} = summaries.get(thing);
      return [caption, `mean load ${Math.round(load)}%`, `busiest link at ${peak}%`,
        ...troubles.map(({words}) => words)];
    }
    return [this.fabric.label(thing), thing.lid && `LID ${thing.lid}`,
      thing.isGone ? "gone" : `busiest link at ${thing.load}%`,
      !thing.isGone && TONES[tones.get(thing)], members && members.has(thing) && "member"];
  }

  // Moves the cursor, whose tip a screen reader speaks too.
  point(thing) {
    const tip = byId("tip");
    if (thing !== this.cursor) this.redraw();
    this.cursor = thing;
    this.canvas.classList.toggle("over", Boolean(thing));
    if (!thing) {
      fill(tip);
      return;
    }
    const [name, ...facts] = this.describe(thing), {x, y} = this.onScreen(thing);
    fill(tip, element("b", name), element("p.quiet", facts.filter(Boolean).join(" · ")));
    const within = (wanted, most) => `${Math.max(Math.min(wanted, most - 4), 0)}px`;
    const below = y + thing.h * this.camera.scale / 2 + 8;
    tip.style.left = within(x + 8, this.canvas.clientWidth - tip.offsetWidth);
    tip.style.top = within(below, this.canvas.clientHeight - tip.offsetHeight);
  }
}

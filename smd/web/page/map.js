// The map: what it shows, where it looks, and what the pointer does.
import {byId, element, fill} from "./dom.js";
import {Fabric} from "./fabric.js";
import {layOut} from "./layout.js";
import {paint} from "./paint.js";

const MARGIN = 22, LEGEND = 24, LARGEST_FIT = 4.5, LARGEST = 12, READABLE = 2.2;

export class FabricMap {
  constructor(onPick) {
    this.canvas = byId("map");
    this.camera = {x: 0, y: 0, scale: 1};
    this.isFitted = true;
    // Nodes are kept by GUID or by LID, so that these outlive a change to the fabric.
    this.shown = {problems: [], sms: [], hops: [], selected: null, partition: null};
    this.setFabric(new Fabric());
    this.listen(onPick);
    new ResizeObserver(() => this.resize()).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.redraw();
  }

  setFabric(fabric) {
    const {clientWidth, clientHeight} = this.canvas;
    Object.assign(this, {fabric, hovered: null});
    this.layout = layOut(fabric, clientWidth / Math.max(clientHeight - LEGEND, 1));
    if (this.isFitted) this.fit();
    this.redraw();
  }

  show(changes) {
    const same = name => JSON.stringify(this.shown[name]) === JSON.stringify(changes[name]);
    if (Object.keys(changes).every(same)) return;
    Object.assign(this.shown, changes);
    this.redraw();
  }

  scene() {
    const {fabric, layout, camera, hovered, shown} = this;
    const lids = shown.partition && new Set(shown.partition);
    return {
      fabric, layout, camera, hovered,
      selected: fabric.byGuid.get(shown.selected),
      members: lids && fabric.nodes.filter(node => lids.has(node.lid)),
      troubles: shown.problems.map(problem => fabric.place(problem)).filter(Boolean),
      path: shown.hops.map(hop => fabric.linkAt(hop.from)).filter(Boolean),
      managers: shown.sms.map(({lid, isMaster}) =>
        ({node: fabric.nodes.find(node => node.lid === lid), isMaster})).filter(sm => sm.node),
    };
  }

  redraw() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => paint(this.canvas, this.scene()));
  }

  resize() {
    this.canvas.width = Math.round(this.canvas.clientWidth * devicePixelRatio);
    this.canvas.height = Math.round(this.canvas.clientHeight * devicePixelRatio);
    this.setFabric(this.fabric);
  }

  fittingScale() {
    const {clientWidth, clientHeight} = this.canvas;
    return Math.max(0.01, Math.min((clientWidth - 2 * MARGIN) / this.layout.w,
      (clientHeight - 2 * MARGIN - LEGEND) / this.layout.h, LARGEST_FIT));
  }

  lookAt(x, y, scale) {
    const width = this.canvas.clientWidth, height = this.canvas.clientHeight - LEGEND;
    this.camera = {scale, x: width / 2 - x * scale, y: height / 2 - y * scale};
    this.redraw();
  }

  fit() {
    this.isFitted = true;
    this.lookAt(this.layout.w / 2, this.layout.h / 2, this.fittingScale());
  }

  reveal(guid) {
    const node = this.fabric.byGuid.get(guid);
    if (!node || (this.isFitted && this.camera.scale > READABLE / 2)) return;
    this.isFitted = false;
    this.lookAt(node.x, node.y, Math.max(this.camera.scale, READABLE));
  }

  zoom(factor, atX = this.canvas.clientWidth / 2, atY = this.canvas.clientHeight / 2) {
    const {x, y, scale} = this.camera, by = Math.min(factor, LARGEST / scale);
    this.isFitted = false;
    this.camera = {scale: scale * by, x: atX - (atX - x) * by, y: atY - (atY - y) * by};
    if (this.camera.scale <= this.fittingScale()) this.fit();
    this.redraw();
  }

  nodeAt({offsetX, offsetY}) {
    const {x, y, scale} = this.camera;
    let nearest = null, least = 6 / scale;
    for (const node of this.fabric.nodes) {
      const distance = Math.max(Math.abs((offsetX - x) / scale - node.x) - node.w / 2,
        Math.abs((offsetY - y) / scale - node.y) - node.h / 2);
      if (distance < least) [nearest, least] = [node, distance];
    }
    return nearest;
  }

  hover(node, event) {
    const tip = byId("tip");
    if (node !== this.hovered) this.redraw();
    this.hovered = node;
    this.canvas.classList.toggle("over", Boolean(node));
    tip.hidden = !node;
    if (!node) return;
    fill(tip, element("b", node.name),
      element("p.quiet", `LID ${node.lid} · busiest link at ${node.load}%`));
    const {clientWidth, clientHeight} = this.canvas;
    tip.style.left = `${Math.min(event.offsetX + 14, clientWidth - tip.offsetWidth - 4)}px`;
    tip.style.top = `${Math.min(event.offsetY + 16, clientHeight - tip.offsetHeight - 4)}px`;
  }

  listen(onPick) {
    const canvas = this.canvas;
    let grip = null;
    canvas.onpointerdown = event => {
      grip = {x: event.offsetX, y: event.offsetY, camera: this.camera, hasMoved: false};
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = event => {
      this.hover(grip ? null : this.nodeAt(event), event);
      if (!grip) return;
      const dx = event.offsetX - grip.x, dy = event.offsetY - grip.y;
      if (!grip.hasMoved && Math.hypot(dx, dy) < 4) return;
      grip.hasMoved = true;
      this.isFitted = false;
      this.camera = {...grip.camera, x: grip.camera.x + dx, y: grip.camera.y + dy};
      this.redraw();
    };
    canvas.onpointerup = event => {
      if (grip && !grip.hasMoved) onPick(this.nodeAt(event), event.shiftKey);
      grip = null;
    };
    canvas.onpointercancel = () => grip = null;
    canvas.onpointerleave = () => this.hover(null);
    canvas.addEventListener("wheel", event => {
      event.preventDefault();
      const turns = event.deltaY / (event.deltaMode ? 15 : 400);
      this.zoom(Math.exp(-turns), event.offsetX, event.offsetY);
    }, {passive: false});
    byId("zoom-in").onclick = () => this.zoom(1.6);
    byId("zoom-out").onclick = () => this.zoom(1 / 1.6);
    byId("zoom-fit").onclick = () => this.fit();
  }
}

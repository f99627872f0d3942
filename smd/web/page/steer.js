// What the mouse, fingers and the keyboard do on the map.
import {byId} from "./dom.js";
import {middleOf} from "./map.js";

const STEP = 1.6, PAN_PIXELS = 80, SLACK_PIXELS = 5, FINGER_PIXELS = 14;
const ARROWS = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1]};

function spread(pointers) {
  const [a, b = a] = pointers.values();
  return {x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, width: Math.hypot(a.x - b.x, a.y - b.y)};
}

function followPointers(map, choose) {
  const {canvas} = map, pointers = new Map();
  const placeOf = event => ({x: event.offsetX, y: event.offsetY});
  let hasMoved = false;
  canvas.onpointerdown = event => {
    pointers.set(event.pointerId, placeOf(event));
    hasMoved = pointers.size > 1;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = event => {
    const was = pointers.get(event.pointerId), {x, y} = placeOf(event);
    map.point(was ? null : map.thingAt(x, y));
    if (!was || (!hasMoved && Math.hypot(x - was.x, y - was.y) < SLACK_PIXELS)) return;
    hasMoved = true;
    const before = spread(pointers), after = spread(pointers.set(event.pointerId, {x, y}));
    map.pan(after.x - before.x, after.y - before.y);
    if (before.width && after.width) map.zoom(after.width / before.width, after.x, after.y);
  };
  canvas.onpointerup = event => {
    if (!pointers.delete(event.pointerId) || hasMoved) return;
    const reach = event.pointerType === "touch" ? FINGER_PIXELS : undefined;
    choose(map.thingAt(event.offsetX, event.offsetY, reach), event.shiftKey);
  };
  canvas.onpointercancel = event => pointers.delete(event.pointerId);
  canvas.onpointerleave = () => map.point(null);
  canvas.addEventListener("wheel", event => {
    event.preventDefault();
    map.point(null);
    map.zoom(Math.exp(-event.deltaY / (event.deltaMode ? 15 : 400)), event.offsetX, event.offsetY);
  }, {passive: false});
}

// Left and right go through everything in turn. Up and down take the nearest that way.
function nextThing(map, [right, down]) {
  const things = map.things(), {canvas, cursor} = map, {selected} = map.scene;
  if (!cursor) {
    return map.isOpen && selected && map.isInSight(selected) ? selected
      : map.thingAt(canvas.clientWidth / 2, canvas.clientHeight / 2, Infinity);
  }
  if (right) return things[(things.indexOf(cursor) + right + things.length) % things.length];
  const from = middleOf(cursor);
  let nearest = cursor, least = Infinity;
  for (const thing of things) {
    const {x, y} = middleOf(thing), distance = (y - from.y) * down + 2 * Math.abs(x - from.x);
    if ((y - from.y) * down > 1 && distance < least) [nearest, least] = [thing, distance];
  }
  return nearest;
}

function followKeys(map, choose) {
  const moveCursor = arrow => {
    const thing = nextThing(map, arrow);
    if (thing && !map.isInSight(thing)) map.lookAt(middleOf(thing), map.camera.scale);
    map.point(thing);
  };
  map.canvas.onkeydown = event => {
    const arrow = ARROWS[event.key];
    const act = arrow && event.shiftKey
      ? () => map.pan(-arrow[0] * PAN_PIXELS, -arrow[1] * PAN_PIXELS)
      : arrow ? () => moveCursor(arrow) : {
        "Enter": () => map.cursor && choose(map.cursor, event.shiftKey),
        "+": () => map.zoom(STEP), "=": () => map.zoom(STEP), "-": () => map.zoom(1 / STEP),
        "0": () => map.fit(), "Escape": () => choose(null),
      }[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
    map.point(map.cursor);
  };
  map.canvas.onblur = () => map.point(null);
}

// `onPick` takes a node or null, and whether Shift was held.
export function steer(map, onPick) {
  const choose = (thing, withShift) =>
    thing && thing.nodes ? map.open(thing) : onPick(thing, withShift);
  followPointers(map, choose);
  followKeys(map, choose);
  byId("zoom-in").onclick = () => map.zoom(STEP);
  byId("zoom-out").onclick = () => map.zoom(1 / STEP);
  byId("zoom-fit").onclick = () => map.fit();
}

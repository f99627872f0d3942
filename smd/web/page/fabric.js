// The fabric as objects, from the flat arrays of the commands "map" and "history-map". A node here
// is a switch or one port of an adapter, since that is what has a LID and belongs to a partition.

const collator = new Intl.Collator("en", {numeric: true});
export const byName = (a, b) => collator.compare(a.name, b.name);
export const otherEnd = (link, node) => link.a === node ? link.b : link.a;
export const portAt = (link, node) => link.a === node ? link.aPort : link.bPort;
export const neighbours = node => node.links.map(link => otherEnd(link, node));
export const endOf = node => ({node_guid: node.guid, port: node.port});

// A managed switch calls itself "MF0;NAME:MODEL/U1".
export const shortName = name => name.replace(/^MF0;(.*):.*$/, "$1");

export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

export class Fabric {
  constructor({version, nodes = [], links = [], port_lids: portLids = [], lost = []} = {}) {
    Object.assign(this, {version, byGuid: new Map(), links: [], listed: []});
    const devices = nodes.map(([name, guid, lid, level]) =>
      ({name, guid, lid, isSwitch: level > 0, isHidden: level < 0}));
    for (const [index, port, lid] of portLids)
      devices[index].lids = {...devices[index].lids, [port]: lid};
    for (const device of devices) if (device.isSwitch) this.nodeFor(device, 0);
    for (let at = 0; at < links.length; at += 4) {
      this.listed.push(
        this.join(devices[links[at]], links[at + 1], devices[links[at + 2]], links[at + 3]));
    }
    const present = new Set(devices.map(({guid}) => guid));
    lost.forEach(cable => this.addLost(cable));
    const all = [...this.byGuid.values()].flat();
    this.nodes = all.filter(node => !node.isHidden).sort(byName);
    for (const node of this.nodes) {
      node.isGone = node.isSwitch ? !present.has(node.guid) : node.links[0].isDown;
      if (node.isGone) node.downMs = Math.max(...node.links.map(link => link.downMs));
    }
    this.byLid = new Map(all.filter(node => node.lid && !node.isGone).map(n => [n.lid, n]));
    this.findLevels();
  }

  nodeFor({name, guid, lid, lids, isSwitch, isHidden}, number) {
    const port = isSwitch ? 0 : number, known = this.byGuid.get(guid) || [];
    let node = known.find(each => each.port === port);
    if (!node) {
      node = {name, guid, port, lid: lids ? lids[port] : lid, isSwitch, isHidden, links: [],
        load: 0, level: 0, isGone: false};
      this.byGuid.set(guid, [...known, node]);
    }
    return node;
  }

  // What sits inside a switch, such as a SHARP aggregation node, is known but not drawn.
  join(aDevice, aPort, bDevice, bPort) {
    const a = this.nodeFor(aDevice, aPort), b = this.nodeFor(bDevice, bPort);
    const link = {a, aPort, b, bPort, load: 0, isDown: false};
    if (a.isHidden || b.isHidden) return link;
    this.links.push(link);
    a.links.push(link);
    b.links.push(link);
    return link;
  }

  // The latest comes first, so a port that has lost several cables keeps its last.
  addLost({ends, down_ms: downMs}) {
    if (ends.some(end => this.linkAt(end))) return;
    const [a, b] = ends.map(({name, node_guid: guid, lid, on_switch: isSwitch}) =>
      ({name, guid, lid, isSwitch, isHidden: name.includes("Aggregation Node")}));
    Object.assign(this.join(a, ends[0].port, b, ends[1].port), {isDown: true, downMs});
  }

  // Lost cables count, so that a leaf stays where it was when its hosts go down.
  findLevels() {
    const switches = this.nodes.filter(node => node.isSwitch);
    const reached = switches.filter(node => neighbours(node).some(other => !other.isSwitch));
    for (const node of reached) node.level = 1;
    for (const node of reached) {
      for (const other of neighbours(node)) {
        if (!other.isSwitch || other.level) continue;
        other.level = node.level + 1;
        reached.push(other);
      }
    }
    for (const node of switches) node.level = node.level || 1;
  }

  // A node shows its busiest link. Only the history lists links that are `down`, by their place.
  setLoads(loads, down) {
    this.listed.forEach((link, place) => link.load = loads[place] || 0);
    for (const node of this.nodes) node.load = Math.max(0, ...node.links.map(link => link.load));
    if (!down) return;
    for (const link of this.links) link.isDown = false;
    for (const place of down) this.listed[place].isDown = true;
    for (const node of this.nodes)
      node.isGone = node.links.length > 0 && node.links.every(link => link.isDown);
  }

  // `end` is a port, as the commands give one.
  nodeAt(end) {
    return (this.byGuid.get(end.node_guid) || [])
      .find(node => !node.isHidden && (node.isSwitch || node.port === end.port));
  }

  linkAt(end) {
    const node = this.nodeAt(end);
    return node && node.links.find(link => portAt(link, node) === end.port);
  }

  // An adapter's name, with the port where it has several.
  label(node) {
    return shortName(node.name) + (this.byGuid.get(node.guid).length > 1 ? `[${node.port}]` : "");
  }

  // The nodes that a name, a host's name, a LID or a GUID stands for, with or without "[PORT]".
  called(text) {
    const [, name, port] = text.trim().toLowerCase().match(/^(.*?) *(?:\[(\d+)\])?$/s);
    const fits = node => {
      const own = shortName(node.name).toLowerCase(), word = own.split(" ")[0];
      return [node.name.toLowerCase(), own, word, word.split(".")[0], node.guid].includes(name)
        || (node.lid > 0 && node.lid === Number(name));
    };
    return this.nodes.filter(node => fits(node) && (!port || node.isSwitch || node.port === +port));
  }
}

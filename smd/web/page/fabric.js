// The fabric as objects, from the flat arrays of the command "map".

export const byName = (() => {
  const collator = new Intl.Collator("en", {numeric: true});
  return (a, b) => collator.compare(a.name, b.name);
})();

export const otherEnd = (link, node) => link.a === node ? link.b : link.a;

export class Fabric {
  constructor(map = {nodes: [], links: []}) {
    this.version = map.version;
    const all = map.nodes.map(([name, guid, lid, level]) =>
      ({name, guid, lid, level, links: [], load: 0}));
    // A level below 0 marks what sits inside a switch.
    this.nodes = all.filter(node => node.level >= 0).sort(byName);
    this.byGuid = new Map(this.nodes.map(node => [node.guid, node]));
    this.links = [];
    for (let at = 0; at < map.links.length; at += 4) {
      const [a, aPort, b, bPort] = map.links.slice(at, at + 4);
      const link = {a: all[a], aPort, b: all[b], bPort, index: at / 4, load: 0};
      if (link.a.level < 0 || link.b.level < 0) continue;
      this.links.push(link);
      link.a.links.push(link);
      link.b.links.push(link);
    }
  }

  // A node shows its busiest link.
  setLoads(loads) {
    for (const link of this.links) link.load = loads[link.index];
    for (const node of this.nodes) node.load = Math.max(0, ...node.links.map(link => link.load));
  }

  // `end` is a port, as the commands give one.
  linkAt(end) {
    const node = this.byGuid.get(end.node_guid);
    return node && node.links.find(link =>
      (link.a === node && link.aPort === end.port) || (link.b === node && link.bPort === end.port));
  }

  // What to mark on the map: {tone, node, far, lost}, where `far` is the other end, if known.
  place(problem) {
    const node = problem.at && this.byGuid.get(problem.at.node_guid);
    if (!node) return null;
    const link = this.linkAt(problem.at), lost = Boolean(problem.lost_peer);
    const far = link ? otherEnd(link, node) : this.byGuid.get(problem.lost_peer);
    const tone = lost && problem.severity !== "notice" ? "critical" : problem.severity;
    return {tone, node, far, lost};
  }
}

// Finds a fabric's parts. Beneath the core, the switches fall into groups that only the core joins.
// Groups that serve the same hosts are the rails of one pod.
import {byName, groupBy, neighbours, shortName} from "./fabric.js";

// Hosts that are cabled only to each other stand where switches would.
function hangHosts(nodes) {
  for (const node of nodes) node.hosts = [];
  return nodes.filter(node => {
    node.leaf = !node.isSwitch && neighbours(node).find(other => other.isSwitch);
    if (node.leaf) node.leaf.hosts.push(node);
    return !node.leaf;
  });
}

function connected(switches) {
  const left = new Set(switches), groups = [];
  for (const first of switches) {
    if (!left.delete(first)) continue;
    const group = [first];
    for (const node of group) group.push(...neighbours(node).filter(other => left.delete(other)));
    groups.push(group.sort(byName));
  }
  return groups;
}

// The core takes the levels from the top down, until the rest falls apart.
function split(switches) {
  for (let cut = Math.max(0, ...switches.map(node => node.level)); cut >= 3; cut--) {
    const groups = connected(switches.filter(node => node.level < cut));
    if (groups.length > 1) return {core: switches.filter(node => node.level >= cut), groups};
  }
  return {core: [], groups: switches.length ? [switches] : []};
}

const span = names => names.length > 1 ? `${names[0]} – ${names[names.length - 1]}` : names[0];
const commonest = (items, keyOf) =>
  [...groupBy(items, keyOf)].sort((a, b) => b[1].length - a[1].length)[0] || ["", []];

// An adapter calls itself "HOST DEVICE". One whose name others share tells nothing of its host.
function describe(switches, namesakes) {
  const named = switches.flatMap(node => node.hosts)
    .filter(({name, guid}) => namesakes.get(name).every(other => other.guid === guid));
  const [device, alike] = commonest(named, ({name}) => name.split(" ").slice(1).join(" ").trim());
  const leaves = switches.filter(node => node.level <= 1);
  return {switches, hosts: new Set(named.map(({name}) => name.split(" ")[0])),
    device: alike.length > named.length / 2 ? device : "",
    title: span((leaves.length ? leaves : switches).map(({name}) => shortName(name)))};
}

const shareHosts = (a, b) =>
  [...a.hosts].filter(host => b.hosts.has(host)).length > Math.max(a.hosts.size, b.hosts.size) / 2;

// A pod is named after its hosts, less the odd ones such as login nodes.
function podOf(groups) {
  if (groups.length === 1) return {groups, title: ""};
  const hosts = [...groups[0].hosts].filter(host => groups[1].hosts.has(host));
  const [, usual] = commonest(hosts, host => host.replace(/\d+/g, ""));
  for (const group of groups) if (group.device) group.title = `rail ${group.device}`;
  return {groups: groups.sort((a, b) => byName({name: a.title}, {name: b.title})),
    title: span(usual.map(name => ({name})).sort(byName).map(({name}) => name))};
}

// Returns {core, pods}. A pod is {title, groups}, and a group {title, switches}. It sets each
// switch's `hosts` and each adapter port's `leaf`.
export function findPods(fabric) {
  const {core, groups} = split(hangHosts(fabric.nodes));
  const namesakes = groupBy(fabric.nodes, node => node.name), pods = [];
  for (const group of groups.map(switches => describe(switches, namesakes))) {
    const pod = pods.find(([first]) => shareHosts(first, group));
    if (pod) pod.push(group);
    else pods.push([group]);
  }
  return {core, pods: pods.map(podOf).sort((a, b) => b.groups.length - a.groups.length
    || byName({name: a.title || a.groups[0].title}, {name: b.title || b.groups[0].title}))};
}

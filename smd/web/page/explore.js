// The map and its panels: what has been asked for, and reading it.
import {run} from "./api.js";
import {byId, notify} from "./dom.js";
import {Fabric} from "./fabric.js";
import {FabricMap} from "./map.js";
import {showNode, showPartitions, showPath, showProblems} from "./panels.js";
import {startSearch} from "./search.js";

const chosen = {node: null, port: null, path: null, pkey: null};

const map = new FabricMap((node, withShift) => {
  if (node && withShift && chosen.node) trace(chosen.node, node.guid);
  else select(node && node.guid, null, false);
});

async function refreshNode() {
  const asked = chosen.node;
  const node = asked && await run("node", {node: asked}).catch(failure => {
    if (failure.status !== 404) throw failure;
    notify("warning", failure.message, 6);
    return null;
  });
  if (asked !== chosen.node) return;
  Object.assign(chosen, {node: node && node.guid});
  showNode(node, chosen.port, select, setEnd);
  map.show({selected: chosen.node});
}

export async function select(name, port, reveal = true) {
  Object.assign(chosen, {node: name, port});
  await refreshNode().catch(failure => notify("critical", failure.message, 6));
  byId("node").scrollIntoView({block: "nearest"});
  if (reveal) map.reveal(chosen.node);
}

async function refreshPath() {
  const asked = chosen.path;
  const answer = asked && await run("why", asked).catch(failure => ({reason: failure.message}));
  if (asked !== chosen.path) return;
  showPath(answer, select, () => trace(null));
  map.show({hops: answer && answer.hops || []});
}

function trace(from, to) {
  chosen.path = from && {from, to};
  if (from) map.fit();
  else byId("path-form").reset();
  refreshPath();
}

function setEnd(end, node) {
  const isUnique = map.fabric.nodes.filter(({name}) => name === node.name).length === 1;
  byId(end).value = isUnique ? node.name : node.guid;
  if (byId("from").value && byId("to").value) trace(byId("from").value, byId("to").value);
}

async function refreshPartitions() {
  const {partitions} = await run("partition-list");
  if (!partitions.some(({pkey}) => pkey === chosen.pkey)) chosen.pkey = null;
  showPartitions(partitions, chosen.pkey, pkey => {
    chosen.pkey = pkey;
    refreshPartitions();
  });
  map.show({partition: chosen.pkey && (await run("holders", {pkey: chosen.pkey})).lids});
}

async function refreshFabric() {
  const answer = await run("map", {have: map.fabric.version});
  if (answer.nodes) map.setFabric(new Fabric(answer));
  map.fabric.setLoads(answer.loads);
  map.redraw();
}

export function showHealth(health) {
  showProblems(health, select);
  map.show({problems: health.problems});
}

export function showSms(status) {
  map.show({sms: status.members.filter(sm => sm.lid && sm.state !== "unreachable")
    .map(sm => ({lid: sm.lid, isMaster: sm.state === "master"}))});
}

export async function refreshMap() {
  await Promise.all([refreshFabric(), refreshPartitions(), refreshNode(), refreshPath()]);
}

byId("path-form").onsubmit = event => {
  event.preventDefault();
  trace(byId("from").value, byId("to").value);
};
startSearch(() => map.fabric.nodes, select);

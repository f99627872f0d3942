// The map and its panels: reads what the address asks for, and shows it.
import {followAddress, readAddress, setAddress} from "./address.js";
import {run} from "./api.js";
import {byId, notify} from "./dom.js";
import {endOf, Fabric} from "./fabric.js";
import {FabricMap} from "./map.js";
import {showGone, showJob, showMembers, showNode, showPartitions, showPath, showProblems}
  from "./panels.js";
import {followTime} from "./past.js";
import {startSearch} from "./search.js";
import {steer} from "./steer.js";

// A job's routes and the cable plan are costly to work out, and seldom change without an event.
const COSTLY_MS = 60000;

export const map = new FabricMap();
const present = {fabric: new Fabric(), problems: [], plan: [], sms: []};
const chosen = {partition: null, job: null};
const costly = {news: null, time: 0};
let past = null, revealed = null, searches = 0;

function showFabric() {
  const {fabric, problems, plan = [], sms = []} = past || present;
  if (fabric !== map.fabric) map.setFabric(fabric);
  map.show({problems, plan, sms});
}

function showChosen() {
  const {partition, job} = chosen;
  map.show({members: partition || (job && job.members), routes: job ? job.routes : []});
}

// Resolves to the failure, as `missing`, if the daemon does not know what was named.
const ask = (command, args) => run(command, args).catch(failure => {
  if (![400, 404].includes(failure.status)) throw failure;
  return {missing: failure.message};
});

// An answer is dropped if, meanwhile, the address has come to ask for something else.
async function whileAsked(names, read, show) {
  const asked = readAddress(), answer = await read(asked), now = readAddress();
  if (names.every(name => asked[name] === now[name])) show(answer, asked);
}

// Resolves to {node, port} for what is on the fabric, {gone, port} for what has left, or {missing}.
async function findNode(text, number) {
  const node = await ask("node", {node: text, all_ports: true});
  const port = number || node.named_port || Number((text.match(/\[(\d+)\]\s*$/) || [])[1]);
  const lost = node.missing ? present.fabric.called(text).filter(each => each.isGone) : [];
  const gone = lost.find(each => each.port === port) || lost[0];
  if (gone) return {gone, port: gone.port || port};
  if (node.missing) return node;
  const usual = node.ports.find(each => each.problems.length) || node.ports.find(({peer}) => peer);
  return {node, port: port || (usual || {port: 1}).port};
}

// `name` is anything that names a node. Resolves to whether it did.
export async function select(name, number) {
  const search = ++searches;
  if (!name) {
    setAddress({node: null, port: null});
    return false;
  }
  const {node, gone, port, missing} = await findNode(name, number)
    .catch(failure => ({missing: failure.message}));
  if (search !== searches) return false;
  if (missing) {
    setAddress({node: null, port: null});
    notify("warning", missing, 8);
    return false;
  }
  setAddress({view: null, node: (node || gone).guid, port});
  map.reveal({node_guid: (node || gone).guid, port});
  return true;
}

// A name that several nodes have would not lead back to this one.
function pathEnd({guid, name}, port) {
  const isUnique = present.fabric.called(name).every(other => other.guid === guid);
  return `${isUnique ? name : guid}${port ? `[${port}]` : ""}`;
}

function setEnd(end, node, port) {
  byId(end).value = pathEnd(node, port);
  if (byId("from").value && byId("to").value) byId("path-form").requestSubmit();
}

const refreshNode = () => whileAsked(["node", "port"],
  ({node, port}) => node ? findNode(node, Number(port)) : {},
  ({node, gone, port, missing}, asked) => {
    const selected = (node || gone) && {node_guid: (node || gone).guid, port};
    if (node) showNode(node, port, present.fabric, {select, setEnd});
    else showGone(gone, missing, select);
    map.show({selected: selected || null});
    // The port is then in the address, and stays whatever happens to the others.
    if (node && !asked.port) setAddress({port}, {replace: true});
    const key = JSON.stringify(selected);
    if (!selected || key === revealed || !map.fabric.nodeAt(selected)) return;
    revealed = key;
    map.reveal(selected);
    if (document.activeElement !== map.canvas) byId("node").scrollIntoView({block: "nearest"});
  });

// A route belongs to its two ends. A switch's port stands for the host that is cabled to it.
async function routeEnd(text) {
  const node = /\]\s*$/.test(text) ? await ask("node", {node: text}) : {};
  if (node.type !== "switch" || node.ports.length !== 1) return {text};
  const {peer} = node.ports[0], far = peer && present.fabric.nodeAt(peer);
  return far && !far.isSwitch
    ? {text: `${far.guid}[${far.port}]`, note: `${text} stands for ${far.name}, its host.`}
    : {text, note: `No host is cabled to ${text}, so this is the path of the switch itself.`};
}

async function trace({from, to, pkey}) {
  if (!from || !to) return null;
  const ends = await Promise.all([from, to].map(routeEnd));
  const answer = await ask("why", {from: ends[0].text, to: ends[1].text, pkey});
  return {reason: answer.missing, ...answer, notes: ends.map(end => end.note).filter(Boolean)};
}

const refreshPath = () => whileAsked(["from", "to", "pkey"], trace, answer => {
  showPath(answer, select, () => setAddress({from: null, to: null}));
  map.show({hops: answer && answer.hops || []});
});

const refreshPartitions = () => whileAsked(["pkey"],
  ({pkey}) => Promise.all([run("partition-list"), pkey && ask("holders", {pkey})]),
  ([{partitions}, holders], {pkey}) => {
    const {fabric} = present, lids = holders && holders.lids;
    const members = lids && lids.map(lid => fabric.byLid.get(lid)).filter(Boolean);
    showPartitions(partitions, pkey, key => setAddress({pkey: key, job: null}));
    showMembers(pkey, holders, members, fabric, select);
    chosen.partition = members ? members.map(endOf) : null;
    showChosen();
  });

async function readJob({job: name}) {
  if (!name) return null;
  const known = present.fabric;
  const [job, answer] = await Promise.all([ask("job-show", {name}),
    ask("map", {have: known.version, job: name})]);
  if (job.missing) return {name, ...job};
  if (!answer.job) return {name, missing: "This member cannot tell its routes."};
  const {listed} = answer.nodes ? new Fabric(answer) : known;
  const members = answer.job.ports.flatMap(place => [listed[place].a, listed[place].b])
    .filter(node => !node.isSwitch);
  return {...job, members: members.map(endOf), routes: answer.job.routes
    .map(place => ({node_guid: listed[place].a.guid, port: listed[place].aPort}))};
}

const refreshJob = () => whileAsked(["job"], readJob, job => {
  showJob(job, select);
  chosen.job = job && !job.missing ? job : null;
  showChosen();
});

async function refreshPlan() {
  const {wrong = [], missing, extra = []} = await ask("cables-check");
  present.plan = [...wrong, ...Array.isArray(missing) ? missing : [], ...extra];
  showFabric();
}

async function refreshFabric() {
  const known = present.fabric, answer = await run("map", {have: known.version});
  Object.assign(present, {fabric: answer.nodes ? new Fabric(answer) : known});
  present.fabric.setLoads(answer.loads);
  if (!past) map.setFabric(present.fabric);
}

export function showHealth(health) {
  showProblems(health, select);
  present.problems = health.problems;
  showFabric();
}

export function showSms(status) {
  present.sms = status.members.filter(sm => sm.lid && sm.state !== "unreachable")
    .map(sm => ({lid: sm.lid, isMaster: sm.state === "master"}));
  showFabric();
}

// Throws if a read fails.
export async function refreshMap(status) {
  await refreshFabric();
  const news = JSON.stringify([status.last_event, status.converged, present.fabric.version]);
  const isDue = news !== costly.news || Date.now() > costly.time + COSTLY_MS;
  await Promise.all([refreshNode(), refreshPath(), refreshPartitions(),
    isDue && refreshJob(), isDue && refreshPlan()]);
  if (isDue) Object.assign(costly, {news, time: Date.now()});
}

// Until the fabric has been read, the first refresh sees to the address.
function follow(names, refresh) {
  followAddress(names, () => present.fabric.version
    && refresh().catch(failure => notify("critical", failure.message, 6)));
}

follow(["node", "port"], refreshNode);
follow(["from", "to", "pkey"], refreshPath);
follow(["pkey"], refreshPartitions);
follow(["job"], refreshJob);
followAddress(["from", "to"], ({from = "", to = ""}) => {
  [byId("from").value, byId("to").value] = [from, to];
  if (from && to) map.fit();
});
followTime(then => {
  past = then;
  map.setFabric((past || present).fabric);
  showFabric();
});
byId("path-form").onsubmit = event => {
  event.preventDefault();
  setAddress({from: byId("from").value, to: byId("to").value});
};
startSearch(() => present.fabric, select);
steer(map, (node, withShift) => {
  const {selected} = map.scene;
  if (!node || !withShift || !selected) select(node && node.guid, node && node.port);
  else setAddress({from: pathEnd(selected, selected.port), to: pathEnd(node, node.port)});
});

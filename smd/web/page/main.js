// Keeps the page up to date: the status twice a second, and the rest when something has happened.
import {readStatus, run} from "./api.js";
import {showEvents, showStatus, showVerdict} from "./cluster.js";
import {byId, notify} from "./dom.js";
import {Fabric} from "./fabric.js";
import {FabricMap} from "./map.js";
import {showNode, showPartitions, showPath, showProblems} from "./panels.js";
import {startSearch} from "./search.js";

const STATUS_MS = 500, REFRESH_MS = 5000, HIDDEN_MS = 5000, MISSES_UNTIL_STALE = 4;

const chosen = {node: null, port: null, path: null, pkey: null};
const history = {last: 0, source: null};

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

async function select(name, port, reveal = true) {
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

async function refreshHealth() {
  const health = await run("health"), {critical, warning} = health.counts;
  showVerdict(health.health, critical ? `${critical} critical`
    : warning ? `${warning} warning${warning > 1 ? "s" : ""}` : "Healthy");
  showProblems(health, select);
  map.show({problems: health.problems});
}

// Numbers hold within one master's history, so the list starts afresh with each.
async function refreshEvents(status) {
  const source = `${status.name} ${status.election.epoch}`;
  const afresh = source !== history.source || status.last_event < history.last;
  const {events, last} = await run("events", {after: afresh ? 0 : history.last});
  Object.assign(history, {last, source});
  showEvents(events, afresh);
}

const refreshed = {news: null, time: 0, isBusy: false, isSettled: false};

// A sweep's events come before its result, so news is followed up once more.
async function refresh(status) {
  const news = JSON.stringify([status.name, status.last_event, status.subnet, status.converged,
    status.members.map(sm => [sm.state, sm.in_sync])]);
  const isNews = news !== refreshed.news;
  if (refreshed.isBusy
      || (!isNews && refreshed.isSettled && Date.now() < refreshed.time + REFRESH_MS)) return;
  refreshed.isBusy = true;
  await Promise.allSettled([refreshEvents(status), refreshFabric(), refreshHealth(),
    refreshPartitions(), refreshNode(), refreshPath()]);
  Object.assign(refreshed, {news, time: Date.now(), isBusy: false, isSettled: !isNews});
}

async function follow() {
  for (let misses = 0; ;) {
    try {
      const status = await readStatus();
      if (misses >= MISSES_UNTIL_STALE) notify(null);
      misses = 0;
      showStatus(status, select);
      map.show({sms: status.members.filter(sm => sm.lid && sm.state !== "unreachable")
        .map(sm => ({lid: sm.lid, isMaster: sm.state === "master"}))});
      refresh(status);
    } catch (failure) {
      if (failure.status === undefined) throw failure;
      if (++misses >= MISSES_UNTIL_STALE) {
        refreshed.news = null;
        showVerdict("critical", "No answer");
        notify("critical", "No member answers, so what is shown is old. Still trying.");
      }
    }
    document.body.classList.toggle("stale", misses >= MISSES_UNTIL_STALE);
    await new Promise(resolve => setTimeout(resolve, document.hidden ? HIDDEN_MS : STATUS_MS));
  }
}

byId("path-form").onsubmit = event => {
  event.preventDefault();
  trace(byId("from").value, byId("to").value);
};
startSearch(() => map.fabric.nodes, select);
follow();
